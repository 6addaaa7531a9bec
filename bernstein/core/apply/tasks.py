"""A task, from being added until it has an agent, and its claims."""

from bernstein.core import events as ev
from bernstein.core.apply.reducers import on
from bernstein.core.history import (
    remember_setback,
)
from bernstein.core.state import Claim, RunState, State, TaskState
from bernstein.core.statuses import SETTLED, WITH_AGENT, TaskStatus
from bernstein.core.values import PriorWork
from bernstein.plan.model import Task, lowest_trust


def add_task(run: RunState, spec: Task, carried: PriorWork, at: float, parent: str | None = None) -> None:
    run.tasks[spec.id] = TaskState(
        spec,
        len(run.tasks),
        carried,
        parent,
        since=at,
        work=carried.work,
        notes=list(carried.notes),
        offers=list(carried.offers),
        refs=list(carried.refs),
        waived=list(carried.waived),
        commit=carried.landed,
        evidence=carried.evidence,
        account=carried.account,
        tests=carried.tests,
        trust=lowest_trust(spec.trust, carried.trust),
    )
    if parent and spec.id not in (whole := run.tasks[parent]).spec.depends_on:
        whole.spec = whole.spec.model_copy(update={"depends_on": (*whole.spec.depends_on, spec.id)})


@on(ev.TaskAdded)
def _added(state: State, run: RunState, event: ev.TaskAdded, at: float) -> None:
    add_task(run, event.spec, event.carried, at, event.parent)
    run.tasks[event.spec.id].in_the_plan = event.parent is not None
    labelled = event.labels.get("goal") if "step" in event.labels else None  # As earlier releases did.
    if goal := run.goals.get(str(event.goal or labelled)):
        goal.tasks.append(event.spec.id)
    landed = (run.tasks[name] for name in event.spec.depends_on)
    run.tasks[event.spec.id].trust = lowest_trust(
        event.spec.trust, event.carried.trust, *(other.trust for other in landed)
    )
    run.graph_changed()


@on(ev.TaskEdited)
def _edited(state: State, run: RunState, event: ev.TaskEdited, at: float) -> None:
    task, changes = run.tasks[event.task], event.spec.model_dump(include={"role", "priority", "cli", "model"})
    task.spec = task.spec.model_copy(update=changes)
    run.graph_changed()


@on(ev.RetryRequested)
def _retry_requested(state: State, run: RunState, event: ev.RetryRequested, at: float) -> None:
    task = run.tasks[event.task]
    if task.status is TaskStatus.FAILED:
        task.attempts_before_retry = task.attempts


@on(ev.Steered)
def _steered(state: State, run: RunState, event: ev.Steered, at: float) -> None:
    run.tasks[event.task].notes.append(event.message)


@on(ev.TaskMoved)
def _moved(state: State, run: RunState, event: ev.TaskMoved, at: float) -> None:
    task = run.tasks[event.task]
    task.status, task.reason, task.since, task.landing = event.target, event.reason, at, False
    task.failure = event.failure or task.failure
    if event.target in SETTLED - {TaskStatus.BLOCKED}:
        task.turns, task.cut_by_budget = [], []
    if event.target is TaskStatus.CLOSED and task.trust != "operator":
        for dependent in map(run.tasks.__getitem__, run.task_index.dependents(task.id)):
            dependent.trust = lowest_trust(dependent.trust, task.trust)
    if event.target is TaskStatus.FAILED:
        remember_setback(run, task, task.failure)
        state.streaks.pop(task.spec.role, None)
    if event.target not in WITH_AGENT:
        run.claims.pop(task.id, None)


@on(ev.SessionRequested)
def _turn_owed(state: State, run: RunState, event: ev.SessionRequested, at: float) -> None:
    task = run.tasks[event.task]
    task.turns.append(event.turn)
    if event.turn in task.cut_by_budget:
        task.cut_by_budget.remove(event.turn)
    elif event.turn.route is None:  # Otherwise it only goes on with a turn that was cut short.
        remember_setback(run, task, event.turn.failure)
    for name in event.turn.conversation.tasks if event.turn.conversation else ():
        run.tasks[name].talk = None


@on(ev.Claimed)
def _claimed(state: State, run: RunState, event: ev.Claimed, at: float) -> None:
    task = run.tasks[event.task]
    if event.task in run.claims:
        run.claims[event.task].expires_at = at + event.ttl
    else:
        turn = task.turns.pop(0)
        task.attempts += turn.charged
        run.claims[event.task] = Claim(event.claim, event.worker, at + event.ttl, turn)


@on(ev.ClaimEnded)
def _claim_ended(state: State, run: RunState, event: ev.ClaimEnded, at: float) -> None:
    task = run.tasks[event.task]
    task.work, task.summary = event.work or task.work, event.summary
    if event.work:
        task.account = event.summary
        task.trust = lowest_trust(task.trust, "third-party")
        task.refs += filter(None, [event.work.ref])
