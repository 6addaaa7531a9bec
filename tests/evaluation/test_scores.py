import itertools
import random
from pathlib import Path

import pytest
from hypothesis import given, strategies

from bernstein.errors import BernsteinError, InputError
from bernstein.extras.measure.evaluation import statistics
from bernstein.extras.measure.evaluation.results import open_results, read_results

SAMPLE = Path(__file__).with_name("results-v1.jsonl")


def write(name, solved, /, **changes):
    sample = read_results(SAMPLE)
    with open_results(Path(name), sample.heading) as results_file:
        for number, it in enumerate(solved):
            own = {"case": f"case-{number}", "solved": it == "1"}
            results_file.add(sample.trials[0].model_copy(update=own | changes))


@given(strategies.lists(strategies.integers(-3, 3), max_size=7))
def test_the_exact_test_counts_every_way_that_the_cases_could_have_gone(changes):
    totals = [sum(it) for it in itertools.product(*((change, -change) for change in changes))]
    expected = sum(abs(it) >= abs(sum(changes)) for it in totals) / len(totals)
    assert statistics.sign_flip_test(changes) == pytest.approx(expected)


def test_intervals_cover_the_truth():
    draw, rates, differences = random.Random(1), 0, 0
    for _ in range(400):
        found = statistics.rate([draw.random() < 0.8 for _ in range(20)])
        rates += found.low <= 0.8 <= found.high
        found = statistics.rate_difference(draw.choices([1, 0, -1], [0.15, 0.8, 0.05], k=20))
        differences += found.low <= 0.1 <= found.high
    assert 370 <= rates < 400 and 370 <= differences < 400
    assert statistics.rate([1] * 20).low == pytest.approx(20 / (20 + 1.96**2), abs=1e-4)
    assert statistics.rate_difference([0] * 20).high > 0.1


def test_a_drop_fails_unless_it_is_allowed(evaluate):
    write("a", "1111111100")
    write("slightly", "111111001")
    write("far", "0000001100")
    write("ungraded", "1", solved=None)
    write("other", "1", fingerprint="changed")
    said = evaluate("compare", "a", "slightly", expect=3)
    assert all(
        it in said for it in ("B won: case-8.", "p = 1,", "Left out: 1 trial", "REGRESSION", "SCRIPTED")
    )
    evaluate("compare", "a", "slightly", "--tolerance=12")
    evaluate("compare", "a", "slightly", "--alpha=0.05")
    assert evaluate("compare", "a", "far", "--alpha=0.05", "--json", expect=3)["p_value"] == 2 / 64
    assert "No regression" in evaluate("compare", "far", "a")
    assert "no case in common" in evaluate("compare", "a", "other", expect=2)
    assert "not graded" in evaluate("compare", "a", "ungraded", expect=2)


def test_the_first_format_still_reads_and_replays(evaluate):
    assert evaluate("show", SAMPLE, "--json")["solved"] == 1
    assert evaluate("run", "golden", "--replay", SAMPLE, "--json")["solved"] == 1


def test_a_torn_line_is_dropped_and_nothing_else_is_overwritten(tmp_path):
    path, sample = tmp_path / "results", read_results(SAMPLE)
    path.write_bytes(SAMPLE.read_bytes()[:-30])
    with open_results(path, sample.heading) as results_file:
        assert not results_file.results.trials and results_file.results.unfinished
        results_file.add(sample.trials[0])
        with pytest.raises(BernsteinError, match="Another evaluation"), open_results(path, sample.heading):
            pass
    assert read_results(path) == sample
    for text, error in (("my notes", "not a line of results"), ('{"version": 2}\n', "Upgrade")):
        path.write_text(text)
        with pytest.raises(InputError, match=error), open_results(path, sample.heading):
            pass
        assert path.read_text() == text
