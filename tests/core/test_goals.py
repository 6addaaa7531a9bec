import pytest

from bernstein.config.model import Overrides
from bernstein.core import events as ev
from bernstein.core.agent_reports import Usage
from bernstein.core.decision import Refused
from bernstein.plan.model import Plan
from tests.core.driver import Driver, task


def send(driver, name="g", trust="operator"):
    driver.tell(ev.GoalAccepted(name, f"Reach {name}", trust, check=True, needs_plan=True))
    return driver.run.goals[name]


def answer(driver, cost=0.1, **fields):
    planner = driver.run.planner
    call = ev.Planned("Reach it", planner.route, Usage(cost_usd=cost), for_live_run=True)
    driver.tell(ev.PlannerEnded(planner.goal, planner.id, call, **fields))


def test_a_goal_keeps_the_run_open_and_its_tasks_get_its_trust_and_free_ids():
    driver = Driver(task("a"), max_agents=1)
    goal = send(driver, trust="public")
    driver.land("a")
    assert driver.run.state == "running"
    answer(driver, tasks=(task("a"), task("a-2", "a")))
    assert (goal.planning, goal.tasks, driver.run.usage.cost_usd) == ("planned", ["a-3", "a-2"], 0.1)
    added = driver.run.tasks["a-2"].spec
    assert (added.depends_on, added.trust) == (("a-3",), "public")


def test_a_planner_gets_three_tries_and_none_once_the_budget_is_spent():
    driver = Driver(task("a"), budget=1)
    first, second = send(driver, "first"), send(driver, "second")
    for cost in (0.1, 0.1, 1):
        assert driver.run.planner.goal == "first"
        answer(driver, cost, answer="Hello", errors="no steps")
    assert "no usable plan in 3 tries" in first.error
    assert second.error == "No plan was made: the budget of $1.00 is spent."


def test_cancelling_stops_the_planner_and_drops_its_plan_but_not_its_cost():
    driver = Driver(task("a"))
    goal = send(driver)
    driver.tell(ev.GoalCancelRequested("g", "no"))
    assert driver.run.planner.stopping
    answer(driver, tasks=(task("b"),))
    assert (goal.planning, goal.tasks, driver.run.usage.cost_usd) == ("cancelled", [], 0.1)
    with pytest.raises(Refused, match="left to cancel"):
        driver.tell(ev.GoalCancelRequested("g", "no"))


def test_a_goal_with_a_bad_task_leaves_no_trace():
    driver = Driver(task("a"))
    with pytest.raises(Refused, match="no task 'nothing'"):
        driver.tell(ev.GoalAccepted("g", "More", "operator", tasks=(task("b"), task("c", "nothing"))))
    assert not driver.run.goals and list(driver.run.tasks) == ["a"]


@pytest.mark.parametrize("is_server", [True, False])
def test_only_a_servers_run_takes_over_an_unplanned_goal(is_server):
    driver = Driver(task("a"))
    send(driver)
    driver.land("a")
    driver.tell(ev.StopRequested(True, "enough"))
    answer(driver)
    assert driver.run.state == "stopped"
    plan, settings = Plan(name="next", tasks=(task("b"),)), driver.run.settings
    driver.tell(ev.RunStarted("next", plan, settings, Overrides(), (), "main", "base", stay_open=is_server))
    assert driver.run.unplanned == ["g"] * is_server


def test_the_goals_of_the_first_release_show_and_are_planned_on_resume():
    driver = Driver(task("a"))
    for event in (
        ev.GoalAccepted("old", "Done", "operator"),
        ev.HoldTaken("plan-old", "a goal is being planned", 60),
        ev.TaskAdded(task("b"), labels={"goal": "old", "step": "b"}),
        ev.GoalSettled("old"),
        ev.GoalAccepted("cut-short", "Not yet", "operator"),
    ):
        driver.tell(event)
    goals = [(it.planning, it.tasks) for it in driver.run.sent_goals.values()]
    assert goals == [("planned", ["b"]), ("planning", [])]
    assert not driver.run.planner  # So that such a journal replays as it was recorded.
    driver.resume()
    assert driver.run.planner.goal == "cut-short"
