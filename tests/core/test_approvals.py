import pytest

from bernstein.core import events as ev
from bernstein.core.approvals import pending
from bernstein.core.decision import Refused
from bernstein.core.values import FailureKind, PriorWork
from tests.core.driver import Driver, task

HOUR = 3600


def cards(run):
    return pending(run.run, run.now)


def answer(run, card, approved=True, note=""):
    run.tell(ev.Answered(card.task, approved, card.digest, note))


def waiting_to_land(*others):
    run = Driver(task("a"), *others, approvals={"landing_paths": ["db/"]})
    run.end("a")
    run.verify("a", files=("db/schema.sql",))
    assert run.status("a") == "pending_approval"
    return run, cards(run)[0]


def test_only_a_landing_on_chosen_paths_waits_and_the_others_go_on():
    run, card = waiting_to_land(task("b"))
    run.land("b")
    assert "db/schema.sql" in card.blast_radius and run.run.state == "running"
    answer(run, card)
    run.verify("a", files=("db/schema.sql",))
    run.tell(ev.Landed("a", "commit"))
    assert run.run.state == "succeeded"


def test_an_approval_cannot_apply_to_a_changed_diff():
    run, card = waiting_to_land()
    answer(run, card)
    run.reject("a", FailureKind.CONFLICT)
    run.end("a")
    run.verify("a", files=("db/schema.sql",))
    assert run.status("a") == "pending_approval"
    with pytest.raises(Refused, match="changed"):
        answer(run, card)


def test_a_card_outlasts_the_run_and_a_resume_waits_for_it_again():
    driver = Driver(task("a", approval_required=True))
    driver.end("a")
    driver.verify("a")
    driver.wait(3601)
    assert (driver.run.state, driver.run.reason) == ("failed", "your answer is still awaited for a")
    (card,) = pending(driver.run, driver.now + 86400)
    driver.resume()
    driver.wait(3599)
    assert driver.run.state == "running"
    driver.tell(ev.Answered("a", True, card.digest))
    assert driver.status("a") == "done" and len(driver.run.sessions) == 1


@pytest.mark.parametrize("jump", [30_000, -900])
def test_a_sleep_or_a_clock_change_moves_every_deadline(jump):
    driver = Driver(task("a"), task("b", cli="outside"))
    driver.tell(ev.ToolCallHeld("a", "a.1", "call", "subject", "rm", "", "", ""))
    driver.tell(ev.Claimed("b", "claim", "worker", 3600))
    driver.tell(ev.HoldTaken("hold", "wait", 3600))
    driver.now += jump
    driver.tell(ev.ClockJumped(jump))
    driver.wait(3599)
    assert pending(driver.run, driver.now) and driver.run.claims and driver.run.holds
    driver.wait(2)
    assert not (pending(driver.run, driver.now) or driver.run.claims or driver.run.holds)


def test_a_rejection_with_a_note_goes_back_to_an_agent():
    run, card = waiting_to_land()
    answer(run, card, False, "keep the column")
    assert "keep the column" in run.run.sessions["a.2"].request.failure.output


@pytest.mark.parametrize("approved", [True, False])
def test_nothing_starts_before_the_plan_is_approved(approved):
    run = Driver(task("a"), approvals={"plan": True})
    assert not run.working and run.run.state == "running"
    answer(run, cards(run)[0], approved)
    assert run.working == ["a"] * approved
    assert run.run.reason == (None if approved else "the plan was not approved")
    run.resume()
    assert len(cards(run)) == (not approved)


def test_untrusted_input_with_private_data_and_an_open_network_needs_approval_down_the_graph():
    run = Driver(
        task("own"),
        task("ticket", trust="public"),
        task("next", "ticket"),
        permissions={"private_data": True},
    )
    assert run.working == ["own"]
    answer(run, cards(run)[0])
    run.land("ticket")
    assert [card.task for card in cards(run)] == ["next"]
    answer(run, cards(run)[0], False)
    assert run.status("next") == "failed"


def test_a_tool_call_is_asked_about_once_and_its_card_goes_with_its_agent():
    run = Driver(task("a"))
    for call in ("1", "2", "3"):
        run.tell(ev.ToolCallHeld("a", "a.1", call, "hash", "rm x", "tidy", "x", "none"))
        run.now += 1
    answer(run, cards(run)[0])
    with pytest.raises(Refused):
        run.tell(ev.ToolCallHeld("a", "a.1", "1", "hash", "rm x", "tidy", "x", "none"))
    run.wait(HOUR - 2)
    assert run.run.sessions["a.1"].answers == {"1": True, "2": False}
    run.end("a")
    assert not run.run.cards


def test_what_landed_in_an_earlier_run_keeps_its_trust():
    carried = {"ticket": PriorWork(landed="commit", trust="public")}
    run = Driver(task("ticket"), task("next", "ticket"), carried=carried, permissions={"private_data": True})
    assert [card.task for card in cards(run)] == ["next"]


@pytest.mark.parametrize("plan", [(), (task("a"),)])
def test_the_approval_of_a_plan_does_not_cover_tasks_that_come_later(plan):
    run = Driver(*plan, approvals={"plan": True})
    run.tell(ev.RunResumed(run.run.settings, run.run.overrides, (), "main", stay_open=True))
    run.tell(ev.TaskAdded(task("late")))
    assert [card.kind for card in cards(run)] == ["plan"] * len(plan) + ["task"]
    for card in cards(run)[:-1]:
        answer(run, card)
    assert "late" not in run.working
    answer(run, cards(run)[0])
    assert "late" in run.working
