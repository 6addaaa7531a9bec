"""A goal is checked as a whole once its tasks have landed, and what is missing becomes new tasks."""

from collections.abc import Iterator, Sequence

from bernstein.core import asking, budget, providers, requests, reviews
from bernstein.core import events as ev
from bernstein.core.agent_errors import PROVIDER_TROUBLE
from bernstein.core.decision import Decision, Refused
from bernstein.core.state import GoalState, RunState, State
from bernstein.core.statuses import GoalStatus, TaskStatus
from bernstein.core.values import Route
from bernstein.plan.model import UNTRUSTED, Task, lowest_trust

MOST_FAILED_CHECKS = 2
_UNFINISHED = (GoalStatus.OPEN, GoalStatus.UNMET, GoalStatus.NO_VERDICT)


def settle(decision: Decision) -> None:
    run = decision.run
    if check := run.goal_check:
        unwanted = run.goals[check.goal].status is not GoalStatus.OPEN
        if not check.stopping and (unwanted or run.stopping == "hard" or budget.is_at_hard_cap(run)):
            decision.emit(ev.GoalCheckStopping(check.goal))
        return
    for goal in due(run):
        if goal.met_at == run.base and not any(run.tasks[name].ticket for name in goal.tasks):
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


def _may_start(decision: Decision) -> bool:
    run = decision.run
    has_room = not run.stopping and len(run.live) < run.limit and not asking.plan_waits(run)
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
    if event.trouble in PROVIDER_TROUBLE:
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


def _add(decision: Decision, goal: GoalState, proposed: Sequence[Task]) -> None:
    """They are trusted no more, and land no more easily, than the goal's other tasks."""
    run = decision.run
    earlier = [run.tasks[name] for name in goal.tasks]
    trust = lowest_trust("first-party", *(it.trust for it in earlier))
    inherited = {"trust": trust, "approval_required": any(it.spec.approval_required for it in earlier)}
    taken, names = {name.lower() for name in run.tasks}, {}
    for spec in proposed:
        name, number = spec.id, 1
        while name.lower() in taken:
            name = f"{spec.id}-{(number := number + 1)}"
        taken.add(name.lower())
        names[spec.id] = name
        # Nobody reads these before they run, and a stranger's text may have dictated a command.
        signals = tuple(it for it in spec.signals if it.type != "test_passes" or trust not in UNTRUSTED)
        own = {"id": name, "depends_on": tuple(map(names.get, spec.depends_on)), "signals": signals}
        labels = {"goal": goal.id, "step": f"{goal.checks}/{spec.id}"}
        requests.add(
            decision, ev.TaskAdded(spec.model_copy(update=own | inherited), labels=labels, goal=goal.id)
        )


def resume(decision: Decision) -> None:
    for goal in decision.run.goals.values():
        if goal.status is GoalStatus.NO_VERDICT:
            decision.emit(ev.GoalMoved(goal.id, GoalStatus.OPEN))


def unfinished(run: RunState) -> list[GoalState]:
    """Those that keep the run from succeeding."""
    return [goal for goal in run.goals.values() if goal.status in _UNFINISHED]


def why_unfinished(run: RunState, now: float) -> list[str]:
    """For a run that ends. A goal whose tasks did not land needs no other reason."""
    causes = []
    for goal in unfinished(run):
        name = "the goal" if len(run.goals) == 1 else goal.id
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
