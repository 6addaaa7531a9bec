"""Goals, and their checks."""

from typing import Literal

from bernstein.core import events as ev
from bernstein.core.agent_errors import PROVIDER_TROUBLE, AgentErrorKind
from bernstein.core.apply.reducers import on
from bernstein.core.apply.sessions import note_health
from bernstein.core.state import GoalAgent, GoalState, PastGoal, RunState, State
from bernstein.core.statuses import GoalStatus
from bernstein.core.values import PLANS_GOAL

CANCELLED = GoalStatus.CANCELLED.value


def add_plans_goal(run: RunState, past: PastGoal) -> None:
    added = [it.id for it in past.added if it.id in run.tasks]
    tasks = list(dict.fromkeys([*(it.id for it in run.plan.tasks), *added]))
    run.goals[PLANS_GOAL] = GoalState(
        PLANS_GOAL, run.plan.description or run.plan.name, GoalStatus.OPEN, tasks, met_at=past.met_at
    )


@on(ev.GoalAccepted)
def _accepted(state: State, run: RunState, event: ev.GoalAccepted, at: float) -> None:
    run.goals[event.goal] = GoalState(
        event.goal,
        event.text,
        GoalStatus.PLANNING,
        [],
        event.check,
        event.trust,
        event.labels,
        at,
        "planning",
    )
    if event.needs_plan:
        run.unplanned.append(event.goal)


@on(ev.GoalSettled)
def _settled(state: State, run: RunState, event: ev.GoalSettled, at: float) -> None:
    if (goal := run.goals.get(event.goal)) is None:
        return
    if goal.planning == "planning":
        given_up: Literal["cancelled", "failed"] = "cancelled" if event.error == CANCELLED else "failed"
        goal.planning, goal.rejected_plans = given_up if event.error else "planned", []
        goal.status = GoalStatus.OPEN
        run.unplanned = [name for name in run.unplanned if name != goal.id]
    if goal.status is GoalStatus.OPEN and event.error:
        goal.status, goal.reason = GoalStatus.CANCELLED, event.error
    elif not goal.is_checked:
        goal.status = GoalStatus.SKIPPED


@on(ev.PlannerOpened)
def _planner_opened(state: State, run: RunState, event: ev.PlannerOpened, at: float) -> None:
    run.planner = GoalAgent(event.planner, event.goal, event.route)
    run.planners += 1


@on(ev.PlannerStopping)
def _planner_stopping(state: State, run: RunState, event: ev.PlannerStopping, at: float) -> None:
    assert run.planner
    run.planner.stopping = True


@on(ev.PlannerEnded)
def _planner_ended(state: State, run: RunState, event: ev.PlannerEnded, at: float) -> None:
    run.planner = None
    if event.errors:
        run.goals[event.goal].rejected_plans.append((event.answer, event.errors))


@on(ev.GoalCheckOpened)
def _check_opened(state: State, run: RunState, event: ev.GoalCheckOpened, at: float) -> None:
    run.goal_check = GoalAgent(event.check, event.goal, event.route)
    run.goal_checks += 1


@on(ev.GoalCheckStopping)
def _check_stopping(state: State, run: RunState, event: ev.GoalCheckStopping, at: float) -> None:
    assert run.goal_check
    run.goal_check.stopping = True


@on(ev.GoalChecked)
def _checked(state: State, run: RunState, event: ev.GoalChecked, at: float) -> None:
    goal, run.goal_check = run.goals[event.goal], None
    goal.usage += event.usage
    run.usage += event.usage
    run.today.add(event.usage, at)
    note_health(run, event.route, event, at)
    if event.trouble is AgentErrorKind.UNKNOWN_MODEL:
        run.unknown_models.append(str(event.route))
    if event.verdict:
        goal.checks, goal.failed_checks = goal.checks + 1, 0
        goal.met_at = event.commit if event.verdict.decision == "pass" else None
    elif not event.interrupted and event.trouble not in PROVIDER_TROUBLE:
        goal.failed_checks += 1


@on(ev.GoalMoved)
def _moved(state: State, run: RunState, event: ev.GoalMoved, at: float) -> None:
    goal = run.goals[event.goal]
    goal.status, goal.reason, goal.failed_checks = event.status, event.reason, 0
