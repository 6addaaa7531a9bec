import pytest
from hypothesis import given
from hypothesis import strategies as st

from bernstein.core.proof import failure_of
from bernstein.core.values import FailureKind
from bernstein.core.verdicts import SHOWN_OF_EACH_GATE, Finding, GateResult, GateStatus, against_target
from bernstein.text import clip

PASSED, FAILED, BROKEN = GateStatus.PASSED, GateStatus.FAILED, GateStatus.COULD_NOT_RUN
RED, TOLERATED = GateStatus.ALREADY_RED, GateStatus.TOLERATED

TESTS = st.none() | st.lists(st.sampled_from("abcd"), unique=True).map(tuple)
RESULTS = st.builds(GateResult, st.just("tests"), st.sampled_from(GateStatus), required=st.booleans())


def result(status, gate="tests", **fields):
    return GateResult(gate, status, **fields)


@pytest.mark.parametrize("tolerate", [False, True])
@pytest.mark.parametrize(
    ("with_change", "without", "meaning"),
    [
        (FAILED, PASSED, FAILED),
        (FAILED, GateStatus.FLAKY, FAILED),
        (FAILED, BROKEN, FAILED),
        (FAILED, FAILED, RED),
        (BROKEN, BROKEN, BROKEN),
        (BROKEN, PASSED, FAILED),
        (BROKEN, FAILED, FAILED),
    ],
)
def test_the_target_decides_whose_fault_it_is(with_change, without, meaning, tolerate):
    assert against_target(result(with_change), result(without), tolerate=tolerate).status is meaning


@given(TESTS, TESTS, st.booleans())
def test_failures_are_tolerated_only_on_request_and_when_each_is_known_to_be_old(now, before, tolerate):
    judged = against_target(
        result(FAILED, failed_tests=now), result(FAILED, failed_tests=before), tolerate=tolerate
    )
    all_old = bool(now and before and set(now) <= set(before))
    assert judged.blocks is not (tolerate and all_old)
    assert judged.blocks or judged.status is TOLERATED


def test_a_new_failure_among_old_ones_is_named():
    now, before = result(FAILED, failed_tests=("old", "new")), result(FAILED, failed_tests=("old", "mended"))
    judged = against_target(now, before, tolerate=True)
    assert (judged.status, judged.summary) == (FAILED, "newly failing: new")


@given(st.lists(RESULTS, max_size=5))
def test_what_the_agent_can_mend_comes_first_and_optional_gates_never_block(results):
    statuses = {it.status for it in results if it.required}
    kinds = {FAILED: FailureKind.GATE, BROKEN: FailureKind.GATE_BROKEN, RED: FailureKind.TARGET_RED}
    failure = failure_of(results)
    assert (failure and failure.kind) == next((kinds[it] for it in kinds if it in statuses), None)


def test_a_failure_holds_every_failed_gate_and_no_other():
    failure = failure_of(
        [
            result(FAILED, "lint", summary="2 errors", output="line too long"),
            result(PASSED, "types", output="all is well"),
            result(BROKEN, "audit", output="offline"),
            result(FAILED),
        ]
    )
    assert failure.message == "lint failed: 2 errors; tests failed"
    assert failure.output == "[lint] 2 errors\nline too long\n\n[tests] \n"


def test_signals_and_findings_have_their_own_kinds():
    assert failure_of([result(FAILED, "signal 1")]).kind is FailureKind.SIGNAL
    finding = Finding("secrets", "a.py", "a key", "f1")
    failure = failure_of([result(FAILED, "secrets", findings=(finding,))])
    assert (failure.kind, failure.findings) == (FailureKind.FINDING, (finding,))


def test_a_failure_stays_small_whatever_the_gates_say():
    findings = tuple(Finding("pii", "a.csv", "an address", str(n)) for n in range(100))
    failure = failure_of([result(FAILED, summary="s" * 200, output="x" * 10**5, findings=findings)] * 30)
    assert len(failure.message) <= 600 and len(failure.findings) <= 500
    assert len(failure.output) < 9 * SHOWN_OF_EACH_GATE


@given(st.text("ab\n", max_size=200), st.integers(1, 100))
def test_clipping_keeps_both_ends_and_counts_the_rest(text, size):
    head, note, tail = clip(text, size).partition(f"\n[... {len(text) - size} characters left out ...]\n")
    assert bool(note) == (len(text) > size)
    assert text.startswith(head) and text.endswith(tail)
    assert len(head + tail) == min(size, len(text))
