"""A goal is planned once, and checked as a whole."""

from collections.abc import Iterator

from bernstein.core import events as ev
from bernstein.core.goals import PLANNER_TRIES
from bernstein.core.values import PLANS_GOAL
from bernstein.testing.simulation.outcome import SimulatedRun
from bernstein.testing.simulation.project import paths_of


def succeeds_only_if_the_goal_is_met(outcome: SimulatedRun) -> Iterator[str]:
    """An agent must have passed the work of every task of a goal, those that a check added included."""
    run, scenario = outcome.final, outcome.scenario
    if not (run and run.state == "succeeded" and scenario.can_review):
        return
    files = outcome.repository.files(outcome.repository.head(run.branch))
    given_up = {it.goal for it in outcome.events(ev.GoalSettled) if it.error}
    goals = {
        it.goal: list[str]() for it in outcome.events(ev.GoalAccepted) if it.check and it.goal not in given_up
    }
    goals |= {PLANS_GOAL: [it.id for it in scenario.plan.tasks]} if scenario.plan.check_goal else {}
    for goal, tasks in goals.items():
        tasks += [it.spec.id for it in outcome.events(ev.TaskAdded) if it.goal == goal]
        paths = [path for task in tasks for path in paths_of(task)]
        passes = (it for it in outcome.goal_checks(goal) if it.finished and '"pass"' in it.said)
        if not any(all(it.saw.get(path) == files.get(path) for path in paths) for it in passes):
            yield f"the run succeeded, and no check had passed the work of {goal}"


def checks_a_goal_once_a_round(outcome: SimulatedRun) -> Iterator[str]:
    """No verdict is dropped, and the rounds are bounded."""
    for goal in outcome.run.goals:
        verdicts = [it for it in outcome.goal_checks(goal) if it.finished and '"unreadable"' not in it.said]
        recorded = [it for it in outcome.events(ev.GoalChecked) if it.goal == goal and it.verdict]
        if outcome.final and len(verdicts) != len(recorded):
            yield f"{goal} got {len(verdicts)} verdicts, and {len(recorded)} are on record"
        if len(recorded) > outcome.scenario.settings.max_goal_checks:
            yield f"{goal} was checked {len(recorded)} times"


def plans_each_goal_once(outcome: SimulatedRun) -> Iterator[str]:
    """The run waits for its plan, no plan is paid for twice, and its tasks are trusted no more than the goal."""
    for goal in outcome.events(ev.GoalAccepted):
        planners = (it for it in outcome.all_agents if it.is_planner and it.finished)
        answers = [it.said for it in planners if goal.text in it.spec.files["prompt"]]
        if sum("steps:" in it for it in answers) > 1 or len(answers) > PLANNER_TRIES:
            yield f"{goal.goal} was planned {len(answers)} times"
        tasks = [it.spec for it in outcome.events(ev.TaskAdded) if it.goal == goal.goal]
        given_up = any(it.goal == goal.goal and it.error for it in outcome.events(ev.GoalSettled))
        if outcome.final and not (tasks or given_up):
            yield f"the run ended, and {goal.goal} was still waiting for its plan"
        if goal.trust == "public" and any(it.trust != "public" for it in tasks):
            yield f"a task of {goal.goal} is trusted more than the goal"


def cancelled_goals_start_nothing(outcome: SimulatedRun) -> Iterator[str]:
    cancelled: set[str | None] = set()
    for event in (record.event for record in outcome.records):
        if isinstance(event, ev.GoalCancelRequested):
            cancelled.add(event.goal)
        elif (
            isinstance(event, ev.TaskAdded | ev.PlannerOpened | ev.GoalCheckOpened)
            and event.goal in cancelled
        ):
            yield f"{event.goal} had been cancelled, and got a {event.type}"
