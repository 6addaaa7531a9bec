"""A goal is planned by an agent, unless it comes with its tasks. Once those have landed it is checked as a whole,
and what is missing becomes new tasks.

A goal that waits for its plan always has a planner at work on it or on one ahead, which keeps the run open.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, Literal

from bernstein.config.model import AgentChoice, Overrides, Settings
from bernstein.core import approvals, budget, providers, requests, reviews
from bernstein.core import events as ev
from bernstein.core.agent_reports import PROVIDER_ERRORS, AgentErrorKind
from bernstein.core.decision import Decision, Refused, on
from bernstein.core.providers import note_health
from bernstein.core.routing import pinned
from bernstein.core.state import GoalAgent, GoalState, PastGoal, RunState, State
from bernstein.core.statuses import GoalStatus, TaskStatus
from bernstein.core.values import PLANS_GOAL, PriorWork, Route
from bernstein.plan.model import UNTRUSTED, Task, lowest_trust

PLANNER_ROLE = "manager"
PLANNER_TRIES = 3
MOST_UNPLANNED = 20
MOST_FAILED_CHECKS = 2
_UNFINISHED = (GoalStatus.OPEN, GoalStatus.UNMET, GoalStatus.NO_VERDICT)
CANCELLED = GoalStatus.CANCELLED.value


def find_goal(run: RunState, name: str) -> GoalState:
    if name not in run.sent_goals:
        raise requests.NoSuchTask(f"The latest run has no goal {name[:80]!r}.")
    return run.goals[name]


def accept(decision: Decision, event: ev.GoalAccepted) -> None:
    run = decision.run
    if event.goal in run.goals:
        raise Refused(f"Run {run.id} already has a goal {event.goal!r}.")
    if event.needs_plan and len(run.unplanned) >= MOST_UNPLANNED:
        raise Refused(f"{MOST_UNPLANNED} goals are waiting for a plan. Send this one later.")
    additions = _additions(run, event.goal, event.tasks, event.labels, sent=event)
    requests.check_additions(run, additions)
    decision.emit(event)
    if additions:
        requests.add_tasks(decision, additions)
        decision.emit(ev.GoalSettled(event.goal))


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
        plan=event.plan,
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


def add_plans_goal(run: RunState, past: PastGoal) -> None:
    added = [it.id for it in past.added if it.id in run.tasks]
    tasks = list(dict.fromkeys([*(it.id for it in run.plan.tasks), *added]))
    run.goals[PLANS_GOAL] = GoalState(
        PLANS_GOAL, run.plan.description or run.plan.name, GoalStatus.OPEN, tasks, met_at=past.met_at
    )


def take_over(decision: Decision, previous: RunState) -> None:
    """The goals that the run before this one never planned."""
    for goal in previous.goals.values():
        if goal.planning == "planning" and not goal.tasks:
            decision.emit(
                ev.GoalAccepted(goal.id, goal.text, goal.trust, goal.labels, check=True, needs_plan=True)
            )


def cancel(decision: Decision, event: ev.GoalCancelRequested) -> None:
    """Its planning or its checks, and those of its tasks that can be. The run's other work goes on."""
    goal = find_goal(decision.run, event.goal)
    is_open = goal.status in (GoalStatus.PLANNING, GoalStatus.OPEN)
    tasks = [decision.run.tasks[name] for name in reversed(goal.tasks)]
    if not (is_open or any(map(requests.can_cancel, tasks))):
        raise Refused(
            f"Nothing of {goal.id} is left to cancel. `bernstein undo` reverts a task that has landed."
        )
    decision.emit(event)
    if is_open:
        decision.emit(ev.GoalSettled(goal.id, GoalStatus.CANCELLED.value))
    for task in filter(requests.can_cancel, tasks):
        requests.cancel(decision, ev.CancelRequested(task.id, event.reason))


def resume(decision: Decision) -> None:
    for goal in decision.run.goals.values():
        if goal.status is GoalStatus.NO_VERDICT:
            decision.emit(ev.GoalMoved(goal.id, GoalStatus.OPEN))
        elif goal.status is GoalStatus.PLANNING and goal.tasks:  # An earlier release died between the two.
            decision.emit(ev.GoalSettled(goal.id))


def settle(decision: Decision) -> None:
    run = decision.run
    if run.planner is None:
        _open_planner(decision)
    elif _must_stop(run, run.planner, GoalStatus.PLANNING):
        decision.emit(ev.PlannerStopping(run.planner.goal))
    if run.goal_check is None:
        _open_check(decision)
    elif _must_stop(run, run.goal_check, GoalStatus.OPEN):
        decision.emit(ev.GoalCheckStopping(run.goal_check.goal))


def _must_stop(run: RunState, agent: GoalAgent, wanted_while: GoalStatus) -> bool:
    unwanted = run.goals[agent.goal].status is not wanted_while
    return not agent.stopping and (unwanted or run.stopping == "hard" or budget.is_at_hard_cap(run))


def planner_route(settings: Settings, overrides: Overrides) -> Route:
    flags = AgentChoice(cli=overrides.cli, model=overrides.model)
    return pinned(settings, settings.roles.get(PLANNER_ROLE), flags, settings.planner)


def _open_planner(decision: Decision) -> None:
    run = decision.run
    if not run.unplanned or run.stopping:
        return
    if spent := budget.exhausted_budget(run, decision.now):
        error = f"No plan was made: the {spent.setting} of ${spent.limit:.2f} is spent."
        for name in list(run.unplanned):
            decision.emit(ev.GoalSettled(name, error))
    elif not budget.is_at_hard_cap(run):  # Otherwise it waits for the cost of the agents that are stopping.
        route = planner_route(run.settings, run.overrides)
        decision.emit(ev.PlannerOpened(run.unplanned[0], f"goal-planner-{run.planners + 1}", route))


@on(ev.PlannerOpened)
def _planner_opened(state: State, run: RunState, event: ev.PlannerOpened, at: float) -> None:
    run.planner = GoalAgent(event.planner, event.goal, event.route)
    run.planners += 1


@on(ev.PlannerStopping)
def _planner_stopping(state: State, run: RunState, event: ev.PlannerStopping, at: float) -> None:
    assert run.planner
    run.planner.stopping = True


def planned(decision: Decision, event: ev.PlannerEnded) -> None:
    run = decision.run
    if run.planner is None or run.planner.id != event.planner:
        raise Refused(f"{event.planner} is over.")
    decision.emit(event)
    if event.call:
        decision.emit(event.call)
    goal = run.goals[event.goal]
    if goal.status is not GoalStatus.PLANNING:
        return
    if event.tasks:
        trust = lowest_trust(goal.trust, "first-party")
        tasks = [it.model_copy(update={"trust": trust}) for it in event.tasks]
        requests.add_tasks(decision, _additions(run, goal.id, tasks, {}))
        decision.emit(ev.GoalSettled(goal.id))
    elif event.failure:
        decision.emit(ev.GoalSettled(goal.id, event.failure))
    elif event.call and len(goal.rejected_plans) >= PLANNER_TRIES:
        error = no_usable_plan(event.call.route, event.transcript, event.errors)
        decision.emit(ev.GoalSettled(goal.id, error))


@on(ev.PlannerEnded)
def _planner_ended(state: State, run: RunState, event: ev.PlannerEnded, at: float) -> None:
    run.planner = None
    if event.errors:
        run.goals[event.goal].rejected_plans.append((event.answer, event.errors))


def no_usable_plan(route: Route, transcript: str, errors: str) -> str:
    return (
        f"{route} gave no usable plan in {PLANNER_TRIES} tries. Its last answer is in .sdd/{transcript}, "
        f"and this was wrong with it:\n{errors}\n"
        "Reword the goal, choose another model with --model, or write a plan yourself."
    )


def _open_check(decision: Decision) -> None:
    run = decision.run
    for goal in due(run):
        if goal.met_at == run.base and not any(run.tasks[name].queue_number for name in goal.tasks):
            decision.emit(ev.GoalMoved(goal.id, GoalStatus.MET, "an earlier run checked this very commit"))
        elif not run.settings.max_goal_checks:
            decision.emit(ev.GoalMoved(goal.id, GoalStatus.SKIPPED, "max_goal_checks is 0"))
        elif not (checkers := routes(run, goal)):
            decision.emit(
                ev.GoalMoved(goal.id, GoalStatus.SKIPPED, "no agent of this run can give a verdict")
            )
        elif _may_start(decision):
            for route in (it for it in checkers if providers.is_available(run, it, decision.now)):
                decision.emit(ev.GoalCheckOpened(goal.id, f"goal-check-{run.goal_checks + 1}", route))
                return


@on(ev.GoalCheckOpened)
def _check_opened(state: State, run: RunState, event: ev.GoalCheckOpened, at: float) -> None:
    run.goal_check = GoalAgent(event.check, event.goal, event.route)
    run.goal_checks += 1


@on(ev.GoalCheckStopping)
def _check_stopping(state: State, run: RunState, event: ev.GoalCheckStopping, at: float) -> None:
    assert run.goal_check
    run.goal_check.stopping = True


def _may_start(decision: Decision) -> bool:
    run = decision.run
    has_room = not run.stopping and len(run.live) < run.limit and not approvals.plan_waits(run)
    return has_room and budget.allows_another(decision.state, run, decision.now)


def due(run: RunState) -> list[GoalState]:
    return [
        goal
        for goal in run.goals.values()
        if goal.status is GoalStatus.OPEN
        and all(run.tasks[name].status is TaskStatus.CLOSED for name in reversed(goal.tasks))
    ]


def routes(run: RunState, goal: GoalState) -> list[Route]:
    """By preference. They are those that would review its last task."""
    return reviews.reviewers_by_preference(run, run.tasks[goal.tasks[-1]]) if goal.tasks else []


def checked(decision: Decision, event: ev.GoalChecked) -> None:
    run = decision.run
    if run.goal_check is None or run.goal_check.id != event.check:
        raise Refused(f"{event.check} is over.")
    decision.emit(event)
    goal, verdict = run.goals[event.goal], event.verdict
    if event.trouble in PROVIDER_ERRORS:
        providers.pause(decision, event.route, event)
    if goal.status is not GoalStatus.OPEN:
        return
    if verdict is None:
        if goal.failed_checks >= MOST_FAILED_CHECKS:
            cause = event.failure.message if event.failure else "its answer held no readable verdict"
            decision.emit(ev.GoalMoved(goal.id, GoalStatus.NO_VERDICT, cause))
    elif verdict.decision == "pass":
        decision.emit(ev.GoalMoved(goal.id, GoalStatus.MET, verdict.text))
    elif verdict.decision == "fail" and event.tasks and goal.checks < run.settings.max_goal_checks:
        decision.emit(ev.GoalMoved(goal.id, GoalStatus.OPEN, verdict.text))
        _add(decision, goal, event.tasks)
    else:
        decision.emit(ev.GoalMoved(goal.id, GoalStatus.UNMET, verdict.text))


@on(ev.GoalChecked)
def _checked(state: State, run: RunState, event: ev.GoalChecked, at: float) -> None:
    goal, run.goal_check = run.goals[event.goal], None
    goal.usage += event.usage
    run.charge(event.usage, at)
    note_health(run, event.route, event, at)
    if event.trouble is AgentErrorKind.UNKNOWN_MODEL:
        run.unknown_models.append(str(event.route))
    if event.verdict:
        goal.checks, goal.failed_checks = goal.checks + 1, 0
        goal.met_at = event.commit if event.verdict.decision == "pass" else None
    elif not event.interrupted and event.trouble not in PROVIDER_ERRORS:
        goal.failed_checks += 1


@on(ev.GoalMoved)
def _moved(state: State, run: RunState, event: ev.GoalMoved, at: float) -> None:
    goal = run.goals[event.goal]
    goal.status, goal.reason, goal.failed_checks = event.status, event.reason, 0


def _add(decision: Decision, goal: GoalState, proposed: Sequence[Task]) -> None:
    """They are trusted no more, and land no more easily, than the goal's other tasks."""
    run = decision.run
    earlier = [run.tasks[name] for name in goal.tasks]
    trust = lowest_trust("first-party", *(it.trust for it in earlier))
    inherited = {"trust": trust, "approval_required": any(it.spec.approval_required for it in earlier)}
    tasks = []
    for spec in proposed:
        # Nobody reads these before they run, and a stranger's text may have dictated a command.
        signals = tuple(it for it in spec.signals if it.type != "test_passes" or trust not in UNTRUSTED)
        tasks.append(spec.model_copy(update=inherited | {"signals": signals}))
    for addition in _additions(run, goal.id, tasks, {}, step=f"{goal.checks}/"):
        requests.add_tasks(decision, [addition])


def _additions(
    run: RunState,
    goal: str,
    tasks: Sequence[Task],
    labels: Mapping[str, Any],
    step: str = "",
    sent: ev.GoalAccepted | None = None,
) -> list[ev.TaskAdded]:
    """An id that is taken gets a suffix."""
    taken, own = {name.lower() for name in run.tasks}, {spec.id.lower() for spec in tasks}
    names, additions, nothing = dict[str, str](), [], PriorWork()
    renamed: dict[int, tuple[str, ...]] = {}  # Tasks that share their dependencies go on sharing them.
    for spec in tasks:
        name = spec.id
        if name.lower() in taken:
            suffixed = (f"{spec.id}-{number}" for number in count(2))
            name = next(it for it in suffixed if it.lower() not in taken and it.lower() not in own)
        taken.add(name.lower())
        names[spec.id] = name
        if (shared := id(spec.depends_on)) not in renamed:
            renamed[shared] = tuple(names.get(it, it) for it in spec.depends_on)
        task = spec.model_copy(update={"id": name, "depends_on": renamed[shared]})
        if sent and sent.plan and name != spec.id:
            task = task.model_copy(update={"planned_as": spec.planned_as or spec.id})
        prior = sent.carried.get(spec.id, nothing) if sent else nothing
        parent = prior.parent and names.get(prior.parent, prior.parent)
        additions.append(
            ev.TaskAdded(task, prior, parent, {**labels, "goal": goal, "step": step + spec.id}, goal)
        )
    return additions


def unfinished(run: RunState) -> list[GoalState]:
    """Those that keep the run from succeeding."""
    return [goal for goal in run.goals.values() if goal.status in _UNFINISHED]


def why_unfinished(run: RunState, now: float) -> list[str]:
    """For a run that ends. A goal whose tasks did not land needs no other reason."""
    causes = []
    for goal in unfinished(run):
        name = "the goal" if sum(it.is_checked for it in run.goals.values()) == 1 else goal.id
        if goal.status is GoalStatus.UNMET:
            causes.append(f"{name} is not met")
        elif goal.status is GoalStatus.NO_VERDICT:
            causes.append(f"{name} could not be checked: {goal.reason}")
        elif goal in due(run):
            spent = budget.exhausted_budget(run, now)
            paused = [
                f"{it} is paused: {state.paused}" for it, state in run.providers.items() if state.paused
            ]
            why = [f"the {spent.setting} of ${spent.limit:.2f} is spent"] if spent else paused[:1]
            causes.append(", as ".join([f"{name} was not checked", *why]))
    return causes


def commits_of(state: State, goal: GoalState) -> list[str]:
    """Its tasks' and their subtasks', in this run or an earlier one."""
    run = state.run
    assert run

    def of(spec: Task) -> Iterator[str | None]:
        task, landing = run.tasks.get(spec.id), state.landed.get(f"{spec.fingerprint}@{run.target}")
        for subtask in landing.subtasks if landing else ():
            yield from of(subtask)
        yield task.commit if task else landing.commit if landing else None

    return [commit for name in goal.tasks for commit in of(run.tasks[name].spec) if commit]
