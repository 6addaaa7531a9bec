import copy

import pytest

from bernstein.core import events as ev
from bernstein.core.agent_reports import AgentErrorKind
from bernstein.core.decide import apply, next_deadline
from bernstein.core.decision import Decision, Refused
from bernstein.core.statuses import SESSION_MOVES, TASK_MOVES, IllegalMove, SessionStatus, TaskStatus
from bernstein.core.values import Failure, FailureKind
from tests.core.driver import Driver, task


@pytest.mark.parametrize(
    ("table", "first"), [(TASK_MOVES, TaskStatus.PLANNED), (SESSION_MOVES, SessionStatus.ROUTING)]
)
def test_every_state_is_in_its_table_and_can_be_reached(table, first):
    reached = {first}
    for _ in table:
        reached |= {target for source in reached for target in table[source]}
    assert reached == set(table) == set(type(first))


def test_a_move_outside_the_table_is_a_bug():
    run = Driver(task("a"), task("b", "a"))
    with pytest.raises(IllegalMove):
        Decision(run.state, 0, apply).move(run.run.tasks["b"], TaskStatus.IN_PROGRESS)


def test_stale_results_change_nothing():
    run = Driver(task("a"))
    run.end("a")
    run.reject("a", FailureKind.GATE)
    run.end("a")
    before = copy.deepcopy(run.state)
    for stale in (ev.AgentEnded("a", "a.1"), ev.Verified("a", 1, "c", "t", ()), ev.Routed("a", "a.1", None)):
        with pytest.raises(Refused):
            run.tell(stale)
    assert run.state == before


def test_a_long_chain_is_blocked_and_freed_without_recursion():
    run = Driver(task("t0"), *(task(f"t{n}", f"t{n - 1}") for n in range(1, 3000)), max_retries=0)
    run.end("t0", work=None)
    assert run.status("t2999") == "blocked" and run.run.state == "failed"
    run.tell(ev.RetryRequested("t0"))
    assert run.status("t2999") == "planned"


def overloaded(run, name):
    run.end(name, trouble=AgentErrorKind.OVERLOAD, failure=Failure(FailureKind.AGENT_ERROR, "overloaded"))


def test_overload_backs_off_and_probes_with_one_agent():
    run = Driver(task("a"), task("b"), task("c"), max_retries=0)
    for name in "abc":
        overloaded(run, name)
    waits = []
    for _ in range(3):
        assert run.working == []
        waits.append(next_deadline(run.run, run.now) - run.now)
        run.wait(waits[-1])
        assert run.working == ["a"]
        overloaded(run, "a")
    assert waits == sorted(set(waits))

    run.wait(300)
    run.land("a")
    assert run.working == ["b", "c"] and run.run.tasks["a"].attempts == 1


def test_a_provider_that_stays_down_ends_the_run_with_the_reason():
    run = Driver(task("a"), timeouts={"provider": 3600})
    while run.run.state == "running":
        overloaded(run, "a") if run.working else run.wait(next_deadline(run.run, run.now) - run.now)
    assert "overloaded" in run.run.reason and run.status("a") == "open" and run.now < 1000 + 3600


@pytest.mark.parametrize("away", ["stopped", "asleep in the pause", "asleep or at work after it"])
def test_only_time_spent_waiting_counts_against_a_provider(away):
    run = Driver(task("a"), timeouts={"provider": 3600})
    pause = 5 if away == "asleep or at work after it" else 3000
    run.end("a", trouble=AgentErrorKind.LIMIT, reset_at=run.now + pause)
    if away == "asleep or at work after it":
        run.wait(pause + 1)
    run.now += 50_000
    if away == "stopped":
        run.resume()
    elif away == "asleep in the pause":
        run.tell(ev.ClockJumped(50_000))

    run.end("a", trouble=AgentErrorKind.LIMIT, reset_at=run.now + 3000)
    assert run.run.state == "running"
    run.wait(3001)
    run.end("a", trouble=AgentErrorKind.LIMIT, reset_at=run.now + 3000)
    assert "longer than timeouts.provider" in run.run.reason


def test_a_pause_that_several_agents_meet_counts_once():
    run = Driver(task("a"), task("b"), task("c"), timeouts={"provider": 3600})
    for late, name in enumerate("abc"):
        run.end(name, trouble=AgentErrorKind.LIMIT, reset_at=run.now + 3000 + 10 * late)
    run.wait(3021)
    assert run.working == ["a", "b", "c"]


def test_a_limit_whose_reset_has_passed_is_not_retried_in_a_tight_loop():
    run = Driver(task("a"))
    run.end("a", trouble=AgentErrorKind.LIMIT, reset_at=run.now - 5)
    assert run.working == [] and next_deadline(run.run, run.now) > run.now + 1


def test_a_hold_keeps_the_run_open_until_it_expires():
    run = Driver(task("a"))
    run.tell(ev.HoldTaken("h", "more is coming", 45))
    run.land("a")
    run.wait(44)
    assert run.run.state == "running"
    run.wait(1)
    assert run.run.state == "succeeded"


def test_timeouts_start_by_scope_and_follow_what_attempts_took():
    sizes = [{"scope": "small"}, {}, {"scope": "large"}, {"scope": "large", "complexity": "high"}]
    first = Driver(*(task(f"t{n}", **size) for n, size in enumerate(sizes)))
    assert sorted(event.timeout / 60 for event in first.events(ev.SessionOpened)) == [15, 30, 60, 120]

    slow = Driver(*(task(f"t{n}") for n in range(5)))
    for name in slow.working:
        slow.land(name, seconds=25 * 60)
    assert Driver(task("x"), state=copy.deepcopy(slow.state)).events(ev.SessionOpened)[0].timeout == 50 * 60
    assert (
        Driver(task("x"), state=slow.state, timeouts={"medium": 99}).events(ev.SessionOpened)[0].timeout == 99
    )


def test_cancelling_a_split_task_cancels_its_subtasks():
    run = Driver(task("big"))
    run.end("big", work=None, subtasks=(task("x"), task("y", "x")))

    run.tell(ev.CancelRequested("big", "not wanted"))

    assert {run.status(name) for name in ("big", "big.x", "big.y")} == {TaskStatus.CANCELLED}
    assert [run.run.sessions[name].status for name in run.run.live] == [SessionStatus.STOPPING]
