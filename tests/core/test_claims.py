import pytest

from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.values import FailureKind, Work
from tests.core.driver import Driver, task

WORK = Work("commit", "base", "refs/x")


def claimed():
    run = Driver(
        task("a", cli="outside", files=("x",)), task("b", cli="outside", files=("x",)), task("local")
    )
    assert run.working == ["local"]
    run.tell(ev.Claimed("a", "lease", "worker", 60))
    return run


def test_a_claim_is_exclusive_and_holds_its_files():
    run = claimed()
    for name in ("a", "b", "local"):
        with pytest.raises(Refused):
            run.tell(ev.Claimed(name, "other", "rival", 60))


def test_outside_work_is_gated_and_a_failure_is_charged():
    run = claimed()
    run.tell(ev.ClaimEnded("a", "lease", WORK))
    assert run.status("a") == "done"
    run.reject("a", FailureKind.GATE)
    run.tell(ev.Claimed("a", "again", "worker", 60))
    assert run.run.tasks["a"].attempts == 2 and run.run.claims["a"].request.work == WORK


def test_a_lease_that_is_not_renewed_runs_out_and_its_late_work_is_refused():
    run = claimed()
    run.wait(50)
    run.tell(ev.Claimed("a", "lease", "worker", 60))
    run.wait(50)
    assert run.status("a") == "claimed"
    run.wait(10)
    run.tell(ev.Claimed("a", "second", "rival", 60))
    with pytest.raises(Refused):
        run.tell(ev.ClaimEnded("a", "lease", WORK))
    assert run.run.tasks["a"].attempts == 1
