from bernstein.api.event_lines import is_headline, line_for
from bernstein.core import events as ev
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import Verdict


def test_a_review_that_objects_says_why_and_stays_in_sight():
    passed, failed = (
        ev.Record(1, 0, "run", ev.AgentEnded("a", "a.2", verdict=Verdict(decision, "No\ntests.")))
        for decision in ("pass", "fail")
    )
    assert line_for(failed).endswith(": No tests.") and is_headline(failed)
    assert "tests" not in line_for(passed) and not is_headline(passed)


def test_a_goal_is_told_of_and_the_holds_that_carry_it_are_not():
    events = [
        ev.HoldTaken("send-1", "work is on its way", 60),
        ev.GoalAccepted("goal-1", "Tidy up", "operator"),
        ev.GoalSettled("goal-1", "No agent."),
        ev.HoldTaken("1a2b", "lunch", 60),
        ev.TaskMoved("a", TaskStatus.OPEN, TaskStatus.CANCELLED, "cancelled by ci"),
    ]
    lines = filter(None, (line_for(ev.Record(1, 0, "run", event)) for event in events))
    assert [line[9:] for line in lines] == [
        "goal-1: received (Tidy up)",
        "goal-1: not planned: No agent.",
        "Held open for 1m00s: lunch",
        "a: cancelled by ci",
    ]
