"""Starting a task on its dependencies' unlanded work."""

import pytest

from bernstein.core import events as ev
from bernstein.core.state import AheadTally, State
from bernstein.core.values import Failure, FailureKind
from tests.core.driver import Driver, task


def chain(length=2, **settings):
    tasks = [task(f"t{it}", *[f"t{it - 1}"] * (it > 0), files=("shared",)) for it in range(length)]
    driver = Driver(*tasks, **{"plan_ahead": True, "max_retries": 1} | settings)
    driver.end("t0", cost=1)
    return driver


def test_work_that_is_finished_ahead_waits_for_its_dependency_and_needs_no_second_agent():
    driver = chain()
    driver.end("t1")
    assert (driver.status("t1"), driver.working) == ("planned", [])
    driver.land("t0")
    driver.land("t1")
    assert driver.run.state == "succeeded" and driver.run.tasks["t1"].sessions == ["t1.1"]
    assert driver.run.ahead_tally == AheadTally(started=1, kept=1)


def test_when_the_dependency_is_sent_back_the_agent_is_stopped_and_its_work_carried_over_for_free():
    driver = chain()
    driver.reject("t0", FailureKind.GATE)
    assert driver.run.sessions["t1.1"].status == "stopping" and "t0" in driver.working
    driver.end("t1", cost=0.25, interrupted=True)
    assert (driver.status("t1"), driver.run.tasks["t1"].attempts) == ("planned", 0)
    driver.land("t0")
    assert driver.run.sessions["t1.2"].request.work.commit == "t1.1"
    driver.land("t1")
    assert driver.run.tasks["t1"].attempts == 1
    assert driver.run.ahead_tally == AheadTally(started=2, kept=1, given_up=1, wasted_usd=0.25)


def test_a_failure_ahead_is_not_held_against_the_task_nor_tried_again_on_the_same_work():
    driver = chain(max_retries=0)
    driver.end("t1", work=None, failure=Failure(FailureKind.AGENT_ERROR, "no"))
    assert driver.working == []
    driver.land("t0")
    assert driver.working == ["t1"]


@pytest.mark.parametrize("meddling", [ev.Steered("t1", "use tabs"), ev.CancelRequested("t0", "no")])
def test_finished_work_is_not_queued_once_the_user_has_changed_what_it_rests_on(meddling):
    driver = chain()
    driver.end("t1")
    driver.tell(ev.HoldTaken("hold", "the run goes on", 60))
    driver.tell(meddling)
    driver.tell(ev.MarkedDone("t0", "me")) if isinstance(meddling, ev.CancelRequested) else driver.land("t0")
    assert driver.working == ["t1"] and not driver.run.tasks["t1"].queue_number


def test_a_task_that_was_suspended_while_ahead_waits_for_its_dependency_when_it_is_retried():
    driver = chain()
    driver.tell(ev.SuspendRequested("t1"))
    driver.end("t1", interrupted=True)
    driver.tell(ev.RetryRequested("t1"))
    assert (driver.status("t1"), driver.working) == ("planned", [])


def test_it_runs_only_two_tasks_ahead():
    driver = chain(4)
    driver.end("t1")
    driver.end("t2")
    assert driver.working == [] and list(driver.events(ev.StartedAhead)[-1].on) == ["t0", "t1"]
    driver.land("t0")
    assert driver.working == ["t3"]


def test_a_task_that_runs_alone_starts_ahead_only_beside_what_it_depends_on():
    driver = Driver(task("a", alone=True), task("b", "a", alone=True), task("c", "a"), plan_ahead=True)
    driver.end("a")
    driver.end("b")
    driver.land("a")
    assert driver.working == [] and driver.status("b") == "done"
    driver.land("b")
    assert driver.working == ["c"]


def test_a_task_that_could_start_goes_first_and_none_starts_on_a_strangers_work():
    driver = Driver(task("a"), task("b", "a"), task("c"), plan_ahead=True, max_agents=1)
    driver.end("a")
    assert driver.working == ["c"]
    driver = Driver(task("a", trust="public"), task("b", "a"), plan_ahead=True)
    driver.end("a")
    assert driver.working == []


@pytest.mark.parametrize(
    ("waits", "settings", "starts"),
    [
        ([60] * 5, {}, True),
        ([60] * 4, {}, False),
        ([2] * 9, {}, False),
        ([60] * 5 + [None] * 3, {}, False),
        ([60] * 5, {"budget": 20}, True),
        ([60] * 5, {"budget": 5}, False),
        ([60] * 5, {"plan_ahead": False}, False),
    ],
)
def test_auto_follows_the_record_and_the_budget(waits, settings, starts):
    driver = chain(state=State(waits_to_land=waits), **{"plan_ahead": "auto"} | settings)
    assert driver.working == ["t1"] * starts


def test_auto_learns_how_long_work_waits_and_stops_once_it_has_wasted_a_tenth():
    driver = chain(state=State(waits_to_land=[60] * 9), plan_ahead="auto")
    driver.reject("t0", FailureKind.GATE)
    driver.end("t1", cost=1, interrupted=True)
    driver.end("t0", cost=1)
    assert driver.working == []
    driver.wait(30)
    driver.land("t0")
    assert driver.state.waits_to_land[-2:] == [None, 30]
