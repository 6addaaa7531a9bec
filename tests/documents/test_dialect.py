from typing import Literal

import pytest
from pydantic import Field, model_validator

from bernstein.config.reader.dialect import Dialect
from bernstein.config.reader.parse import parse
from bernstein.config.reader.records import Spelling
from bernstein.config.reader.report import Report
from bernstein.config.reader.schema import Model
from bernstein.config.reader.shapes import read
from bernstein.config.reader.unsupported import refused
from bernstein.errors import InputError


class Inner(Model):
    low: int = 0
    high: int = 9

    @model_validator(mode="after")
    def in_order(self):
        if self.low > self.high:
            raise ValueError("low is above high")
        return self


class Outer(Model):
    note: str = ""
    mode: Literal["read-only", "full"] = "full"
    quiet: bool = False
    daily_budget: float | None = Field(5, ge=0)
    wait_s: float = Field(1, gt=0)
    skip_paths: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    ranges: dict[str, Inner] = Field(default_factory=dict)


def load(text):
    report = Report("f")
    record = Dialect({Outer: Spelling(unsupported={"quiet": refused(), "loud": refused()})}).record(Outer)
    value = read(record, parse(text, report), report)
    report.raise_problems()
    return value


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("note: 1.10", {"note": "1.10"}),
        ("Mode: Read Only", {"mode": "read-only"}),
        ("quiet: On", {"quiet": True}),
        ("dailyBudget: $1,000", {"daily_budget": 1000}),
        ("daily-budget: 0", {"daily_budget": None}),
        ("wait_s: 2m", {"wait_s": 120}),
        ("skip_paths: a, b", {"skip_paths": ("a", "b")}),
        ("skip_paths: 'src/*.{js,ts}'", {"skip_paths": ("src/*.{js,ts}",)}),
        ("remarks: short, plain", {"remarks": ("short, plain",)}),
        ("ranges: {Mine: {low: '2'}}", {"ranges": {"Mine": Inner(low=2)}}),
        ("note:\nmode: ''\nquiet: null\nremarks: [~]\nloud: off", {}),
    ],
)
def test_types_and_names_decide_how_a_field_is_read(text, fields):
    assert load(text) == Outer(**fields)


def test_every_problem_comes_at_once_with_its_line():
    with pytest.raises(InputError) as caught:
        load("mode: ful\nwait_s: 0\nnote: [a]\nranges:\n  a: {low: 10}\nloud: yes\nquite: yes")
    assert [problem.line for problem in caught.value.problems] == [1, 2, 3, 5, 6, 7]
    assert "low is above high" in str(caught.value) and "Did you mean 'quiet'?" in str(caught.value)
