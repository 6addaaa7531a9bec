import pytest

from bernstein.core import events as ev
from bernstein.core.agent_reports import Usage
from bernstein.core.values import FailureKind
from tests.core.driver import Driver, task

DAY = 86400


def tasks(count):
    return [task(f"t{number}") for number in range(count)]


@pytest.mark.parametrize("setting", ["budget", "hard_budget", "daily_budget"])
def test_ten_agents_cannot_overshoot_tenfold(setting):
    run = Driver(*tasks(30), max_agents=10, **{setting: 3.0})
    run.land("t0", cost=1.0)
    while run.working:
        run.land(run.working[0], cost=1.0, interrupted=False)
    # With no history an attempt is expected to cost $0.50, so six began before the first bill came.
    assert run.run.usage.cost_usd <= 6
    assert f"the {setting} of $3.00 is spent" in run.run.reason

    later = Driver(*tasks(30), state=run.state, now=run.now + DAY, max_agents=10, **{setting: 3.0})
    assert len(later.working) == 3


def test_it_warns_once_at_each_threshold_and_goes_on_when_raised():
    run = Driver(*tasks(12), max_agents=1, budget=10.0)
    for number in range(10):
        run.land(f"t{number}", cost=1.0)
    assert [it.percent for it in run.events(ev.BudgetReached)] == [80, 100]
    run.resume()
    assert not run.working
    run.resume(budget=20.0)
    assert run.working == ["t10"]


def test_the_days_budget_spans_runs_and_lapses_at_midnight():
    first = Driver(task("a"), daily_budget=2.0)
    first.land("a", cost=2.0)
    second = Driver(task("b"), state=first.state, now=first.now + 60, daily_budget=2.0)
    assert second.run.state == "failed"
    second.now += DAY
    second.resume()
    assert second.working == ["b"]


def test_a_task_that_has_spent_its_budget_waits_while_the_rest_goes_on():
    run = Driver(task("dear"), task("cheap"), task_budget=1.0)
    run.end("dear", cost=1.5)
    run.reject("dear", FailureKind.GATE)
    assert run.status("dear") == "blocked" and run.working == ["cheap"]
    run.land("cheap", cost=0.1)
    run.resume()
    assert run.status("dear") == "blocked"
    run.resume(task_budget=5.0)
    assert run.working == ["dear"] and run.run.tasks["dear"].attempts == 2


def test_a_hard_cap_stops_agents_from_what_they_have_streamed():
    run = Driver(task("a"), task("b"), hard_budget=2.0)
    run.tell(ev.UsageReported("a", "a.1", Usage(cost_usd=1.2)))
    assert {it.status for it in run.run.sessions.values()} == {"working"}
    run.tell(ev.UsageReported("b", "b.1", Usage(cost_usd=0.9)))
    assert {it.status for it in run.run.sessions.values()} == {"stopping"}
    run.end("a", cost=1.2, interrupted=True)
    run.end("b", cost=0.9, interrupted=True)
    assert run.run.state == "failed" and run.run.usage.cost_usd == 2.1
    assert run.run.tasks["a"].pending_sessions[0].work and not run.run.tasks["a"].pending_sessions[0].charged


def test_unusual_spend_is_flagged_and_ordinary_spread_is_not():
    run = Driver(*tasks(14), max_agents=1)
    for number in range(13):
        run.land(f"t{number}", cost=0.10 + 0.01 * (number % 4))
    assert not run.run.warnings
    run.land("t13", cost=3.0)
    assert "t13 cost $3.00" in run.run.warnings[0]
