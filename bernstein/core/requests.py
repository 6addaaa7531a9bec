"""What the user may ask of a task, during a run or between runs."""

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import filterfalse

from bernstein.core import events as ev
from bernstein.core.decision import Decision, Refused, blocked_by
from bernstein.core.history import is_parked, was_not_approved
from bernstein.core.state import RunState, TaskState
from bernstein.core.statuses import WITH_AGENT, TaskStatus
from bernstein.core.values import Failure, FailureKind, SessionRequest
from bernstein.plan.model import UNTRUSTED

MOST_FACTS_OF_A_TASK = 100


class NoSuchTask(Refused):
    exit_code = 2


def find_task(run: RunState, name: str) -> TaskState:
    if name in run.tasks:
        return run.tasks[name]
    near = get_close_matches(name, run.tasks, 1)
    hint = f"Did you mean {near[0]!r}?" if near else "`bernstein status` lists them."
    raise NoSuchTask(f"Run {run.id} has no task {name!r}. {hint}")


def add(decision: Decision, event: ev.TaskAdded | ev.BatchAdded) -> None:
    additions = event.tasks if isinstance(event, ev.BatchAdded) else (event,)
    check_additions(decision.run, additions)
    if isinstance(event, ev.BatchAdded):
        decision.emit(event)
    add_tasks(decision, additions)


def check_additions(run: RunState, additions: Sequence[ev.TaskAdded]) -> None:
    # Ids name files and refs, and macOS ignores the case of those.
    taken, new = {it.lower(): it for it in run.tasks}, set[str]()
    for spec in (it.spec for it in additions):
        if other := taken.get(spec.id.lower()):
            raise Refused(f"Run {run.id} already has a task {other!r}. Give this one another id.")
        for name in filterfalse(new.__contains__, spec.depends_on):
            find_task(run, name)
        new.add(spec.id)
        taken[spec.id.lower()] = spec.id


def add_tasks(decision: Decision, additions: Sequence[ev.TaskAdded]) -> None:
    run = decision.run
    for event in additions:
        decision.emit(event)
    tasks = [run.tasks[it.spec.id] for it in additions]
    for task in tasks:
        if task.spec.done:
            decision.move(task, TaskStatus.CLOSED)
    for task in tasks:
        if task.status is TaskStatus.PLANNED:  # One before it may have blocked it.
            decision.release(task)


def publish(decision: Decision, input_event: ev.FactPublished) -> None:
    if input_event.task and len(find_task(decision.run, input_event.task).facts) >= MOST_FACTS_OF_A_TASK:
        raise Refused(f"A task may publish at most {MOST_FACTS_OF_A_TASK} facts.")
    decision.emit(input_event)


def edit(decision: Decision, input_event: ev.TaskEdited) -> None:
    task = find_task(decision.run, input_event.task)
    if task.status not in (TaskStatus.PLANNED, TaskStatus.OPEN, TaskStatus.BLOCKED, TaskStatus.FAILED):
        raise Refused(f"{task.id} is {task.status}. Only a task that waits or has failed can be changed.")
    if (
        input_event.spec.role != task.spec.role
        and task.trust in UNTRUSTED
        and task.status is not TaskStatus.PLANNED
    ):
        # Whether it needed approval to start was judged by its role's network.
        raise Refused(
            f"{task.id} has untrusted text and was cleared to start as {task.spec.role}, so it keeps that role."
        )
    decision.emit(input_event)


def can_cancel(task: TaskState) -> bool:
    return task.status not in (TaskStatus.CLOSED, TaskStatus.CANCELLED) and not task.landing


def cancel(decision: Decision, input_event: ev.CancelRequested) -> None:
    task = find_task(decision.run, input_event.task)
    if task.status is TaskStatus.CLOSED or task.landing:
        raise Refused(f"It is too late to cancel {task.id}. `bernstein undo` reverts a task that has landed.")
    if task.status is TaskStatus.CANCELLED:
        raise Refused(f"{task.id} is already cancelled.")
    decision.emit(input_event)
    _give_up(decision, task, input_event.reason)


def _give_up(decision: Decision, task: TaskState, reason: str) -> None:
    decision.move(task, TaskStatus.CANCELLED, reason)
    decision.stop_sessions(decision.run.live_sessions(task.id))
    for part in decision.run.subtasks(task):
        if part.status is not TaskStatus.CLOSED and not part.landing:
            _give_up(decision, part, reason)


def suspend(decision: Decision, input_event: ev.SuspendRequested) -> None:
    task = find_task(decision.run, input_event.task)
    if (
        task.status is not TaskStatus.OPEN and task.status not in WITH_AGENT
    ) or task.id in decision.run.claims:
        raise Refused(
            f"{task.id} is {task.status}. Only a task that has or awaits an agent can be suspended."
        )
    decision.emit(input_event)
    decision.move(task, TaskStatus.BLOCKED, failure=Failure(FailureKind.SUSPENDED, "suspended by the user"))
    decision.stop_sessions(decision.run.live_sessions(task.id))


def retry(decision: Decision, input_event: ev.RetryRequested) -> None:
    task = find_task(decision.run, input_event.task)
    if task.status not in (TaskStatus.FAILED, TaskStatus.BLOCKED):
        raise Refused(f"{task.id} is {task.status}. Only a failed or blocked task can be tried again.")
    if blocked_by(task) is FailureKind.DEPENDENCY:
        raise Refused(f"{task.id} cannot start: {task.reason}. Retry that one.")
    decision.emit(input_event)
    if was_not_approved(task) and task.ticket:
        decision.queue(task, task.work)
    elif was_not_approved(task):
        decision.release(task)
    elif task.status is TaskStatus.FAILED:
        decision.request_session(task, SessionRequest(work=task.work, failure=task.failure))
    else:
        unblock(decision, task)


def unblock(decision: Decision, task: TaskState) -> None:
    if is_parked(task):
        decision.queue(task, task.work)
        return
    decision.move(task, TaskStatus.OPEN)
    if decision.run.live_sessions(task.id):
        decision.move(task, TaskStatus.CLAIMED)


def steer(decision: Decision, input_event: ev.Steered) -> None:
    task = find_task(decision.run, input_event.task)
    if task.status in (TaskStatus.CLOSED, TaskStatus.CANCELLED):
        raise Refused(f"{task.id} is {task.status}, so no agent will work on it again.")
    decision.emit(input_event)
    if blocked_by(task) in (FailureKind.QUESTION, FailureKind.REFUSED):
        unblock(decision, task)
