import contextlib
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bernstein.config.fields import parse_duration, parse_money, parse_path, parse_whole_number


@pytest.mark.parametrize(
    ("text", "dollars"),
    [
        *[(text, 15) for text in ("15", "$15", "15 USD", "usd 15", "US$15.00", " 15$ ", "$ 15")],
        ("$1,000", 1000),
        ("1,234,567.5", 1234567.5),
        ("0.125", 0.125),
        ("0", 0),
        ("None", None),
        ("unlimited", None),
    ],
)
def test_money(text, dollars):
    assert parse_money(text) == dollars


@pytest.mark.parametrize(
    "text", ["1,50", "1.000", "1.000,50", "0,500", "€15", "-5", "nan", "1e999", "5k", ""]
)
def test_money_that_could_be_misread_is_refused_with_a_fix(text):
    with pytest.raises(ValueError, match="Write"):
        parse_money(text)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("90s", 90), ("15m", 900), ("2H", 7200), ("1h 30m", 5400), ("1.5 hours", 5400)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["1:30", "1h30", "soon", "-5", "3 months", "inf", ""])
def test_unclear_durations_are_refused(text):
    with pytest.raises(ValueError, match="90s"):
        parse_duration(text)


@pytest.mark.parametrize(("text", "number"), [("010", 10), ("4.0", 4), ("1,000", 1000)])
def test_whole_numbers_are_decimal(text, number):
    assert parse_whole_number(text) == number


@pytest.mark.parametrize("text", ["2.5", "1.000", "0x10", "true"])
def test_other_numbers_are_not_whole(text):
    with pytest.raises(ValueError, match="whole"):
        parse_whole_number(text)


@pytest.mark.parametrize(
    ("text", "path"), [("src\\a.py", "src/a.py"), ("a/../b", "b"), ("a..b/", "a..b/"), ("~x.doc", "~x.doc")]
)
def test_paths(text, path):
    assert parse_path(text) == path


@pytest.mark.parametrize(
    "text", ["/etc/x", "../x", "a/../../x", "..\\x", "~/x", "C:\\x", "\\\\host\\x", ".."]
)
def test_paths_may_not_leave_the_repository(text):
    with pytest.raises(ValueError, match="leaves the repository"):
        parse_path(text)


@given(st.integers(0, 10**11))
def test_any_printed_amount_reads_back(cents):
    assert parse_money(f"${cents / 100:,.2f}") == cents / 100


@given(st.text("0123456789.,_$-+e hms", max_size=12))
def test_what_is_accepted_is_finite_and_not_negative(text):
    for parser in (parse_money, parse_duration):
        with contextlib.suppress(ValueError):
            assert 0 <= (parser(text) or 0) < math.inf
