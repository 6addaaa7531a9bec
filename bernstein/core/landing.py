"""What waits in the merge queue, and what the core does with the queue's results."""

from dataclasses import dataclass, field

from bernstein.core import asking, choosing, proof, retries, reviews
from bernstein.core import events as ev
from bernstein.core.decision import Decision, Refused, blocked_by
from bernstein.core.state import RunState, TaskState
from bernstein.core.statuses import SETTLED, TaskStatus
from bernstein.core.values import Evidence, FailureKind, Work
from bernstein.plan.model import Task

# A new tip may have mended these.
WAIT_FOR_THE_TARGET = (FailureKind.TARGET_RED, FailureKind.GATE_BROKEN)
_FAULTS_OF_THE_WORK = (FailureKind.SIGNAL, FailureKind.GATE, FailureKind.FINDING)


@dataclass(frozen=True)
class Change:
    """An entry of the merge queue."""

    ticket: int
    task: Task
    work: Work | None
    partners: tuple[Task, ...] = ()
    """Tasks that it was in conflict with. Their signals must still hold."""
    waived: tuple[str, ...] = ()
    undoes: str | None = None
    """The fingerprint of the task that it takes back."""
    plain_revert: bool = False
    """The user asked for exactly this diff, so the checks on an agent's conduct do not apply."""
    evidence: Evidence = field(default_factory=Evidence)
    account: str = ""
    """Its author's closing words."""
    bare_message: bool = False
    """A git hook has refused its commit, so the message that its author then gave stands alone."""
    has_reviewer: bool = False
    will_wait: bool = False
    """Once it has passed, it leaves the queue without landing: for a reviewer, for the user or for good."""

    @property
    def unchanged(self) -> bool:
        return self.work is not None and self.work.unchanged

    @property
    def is_examined(self) -> bool:
        """Findings that were left to a reviewer who has since gone must be found again, and then block."""
        settled = {*self.evidence.accepted, *self.waived}
        left = (it for it in self.evidence.findings if it.fingerprint not in settled)
        return self.evidence.examined and (self.has_reviewer or all(it.needs == "mention" for it in left))


def queued(run: RunState) -> list[TaskState]:
    if run.stopping == "hard" or run.state != "running" or asking.plan_waits(run):
        return []
    if not run.settings.merge_queue.deterministic:
        return sorted(run.task_index.having(TaskStatus.DONE), key=lambda task: task.ticket)
    front = []
    for task in map(run.tasks.__getitem__, run.task_index.order):
        if task.status is TaskStatus.DONE:
            front.append(task)
            if task.needs_no_change:
                break  # It is checked apart from the others, which must not overtake it.
        elif task.status not in SETTLED:
            break
    return front


def change_of(run: RunState, task: TaskState) -> Change:
    names = dict.fromkeys(name for conflict in task.conflicts for name in conflict.partners)
    return Change(
        task.ticket,
        task.spec,
        task.work,
        partners=tuple(
            run.tasks[name].spec for name in names if name in run.tasks and not task.carried.undoes
        ),
        waived=tuple(task.waived),
        undoes=task.carried.undoes and task.carried.undoes.partition("@")[0],
        plain_revert=task.carried.undoes is not None and task.work == task.carried.work,
        evidence=task.evidence,
        account=task.account,
        bare_message=bool(task.work and task.work.message)
        and any(it.failure.gate == "hooks" for it in task.failed_attempts),
        has_reviewer=reviews.reviewer_count(run, task) > 0,
        will_wait=task.needs_no_change or _is_sure_to_wait(run, task),
    )


def _is_sure_to_wait(run: RunState, task: TaskState) -> bool:
    """In plan order and in batches it keeps its place all the same, and is gated with those around it."""
    if run.settings.merge_queue.deterministic or run.settings.merge_queue.batch > 1:
        return False
    may_be_spared = reviews.signal_suffices(run, task) and not task.evidence.examined
    return (reviews.is_needed(run, task) and not may_be_spared) or asking.landing_waits(run, task)


def _in_queue(decision: Decision, name: str, ticket: int) -> TaskState:
    task = decision.run.tasks[name]
    if task.ticket != ticket or not any(other is task for other in queued(decision.run)):
        raise Refused(f"{name} has left the queue.")
    return task


def verified(decision: Decision, event: ev.Verified) -> None:
    task = _in_queue(decision, event.task, event.ticket)
    decision.emit(event)
    if reviews.is_needed(decision.run, task):
        reviews.request(decision, task)
    elif asking.landing_waits(decision.run, task):
        decision.move(
            task, TaskStatus.PENDING_APPROVAL, "it has passed its gates, and needs approval to land"
        )
        decision.ask(asking.change_card("landing", decision.run, task, decision.now))
    elif task.needs_no_change and (failure := reviews.unchecked_claim(decision.run, task, task.account)):
        retries.fail(decision, task, failure, None)  # The run was resumed without its reviewer.
    elif task.needs_no_change:
        decision.emit(ev.ClosedUnchanged(task.id, event.commit))
        _close(decision, task)
    elif event.apart:
        decision.queue(task, task.work)


def rejected(decision: Decision, event: ev.Rejected) -> None:
    task = _in_queue(decision, event.task, event.ticket)
    decision.emit(event)
    if event.failure.kind in WAIT_FOR_THE_TARGET and not task.offers:
        decision.move(task, TaskStatus.BLOCKED, failure=event.failure)
    elif event.failure.kind is FailureKind.WORK_LOST:
        retries.redo(decision, task, event.failure)
    elif event.failure.kind is FailureKind.CONFLICT and not task.offers:
        retries.resolve(decision, task, event.failure)
    elif {it.check for it in event.failure.findings} == {proof.DISPUTE} and not task.offers:
        decision.move(task, TaskStatus.PENDING_APPROVAL, failure=event.failure)
        decision.ask(asking.change_card("findings", decision.run, task, decision.now))
    else:
        if event.failure.kind in _FAULTS_OF_THE_WORK:
            choosing.judge(decision, choosing.author(decision.run, task.work), event.failure.kind)
        retries.fail(decision, task, event.failure, task.work)


def landed(decision: Decision, event: ev.Landed) -> None:
    task = decision.run.tasks.get(event.task)
    if task is None or task.status is not TaskStatus.DONE:
        raise Refused(f"{event.task} is not waiting to land.")
    decision.emit(event)
    _close(decision, task)
    _unpark(decision)


def _close(decision: Decision, task: TaskState) -> None:
    decision.move(task, TaskStatus.CLOSED)
    choosing.judge(decision, choosing.credited(decision.run, task), None)
    for name in decision.run.task_index.dependents(task.id):
        dependent = decision.run.tasks[name]
        waiting = dependent.status in (TaskStatus.PLANNED, TaskStatus.WAITING_FOR_SUBTASKS)
        if waiting and not decision.run.task_index.unmet(name):
            decision.release(dependent)


def target_moved(decision: Decision, event: ev.TargetMoved) -> None:
    decision.emit(event)
    _unpark(decision)


def target_failed(decision: Decision, event: ev.TargetFailed) -> None:
    decision.emit(event)
    decision.warn(f"Before any change, {event.failure.message}. New tasks wait until that is mended.")


def _unpark(decision: Decision) -> None:
    for task in decision.run.task_index.having(TaskStatus.BLOCKED):
        if blocked_by(task) in WAIT_FOR_THE_TARGET:
            decision.queue(task, task.work)
