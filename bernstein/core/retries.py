"""What follows a failure: the next entry of a tournament, another attempt, or the dead-letter queue."""

from bernstein.core import asking
from bernstein.core.cards import Kind
from bernstein.core.decision import Decision
from bernstein.core.state import TaskState
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import Failure, FailureKind, Purpose, SessionRequest, Work

# Every conflict means that something else has landed, so this is only a guard against a hot file.
MOST_CONFLICTS = 10
MOST_SENT_BACK = 2
"""Beyond this, work that is sent back or lost costs an attempt."""


def fail(
    decision: Decision, task: TaskState, failure: Failure, work: Work | None, *, waivable: bool = True
) -> None:
    """The work was at fault. `work` is what the next attempt goes on from."""
    if task.offers:
        decision.queue_best_offer(task)
    elif task.cut_by_budget:
        decision.move(task, TaskStatus.OPEN, failure=failure)
        for turn in list(task.cut_by_budget):
            decision.request_session(task, turn)
    elif task.attempts < decision.run.attempts_allowed(task):
        purpose = Purpose.RESOLVE if failure.kind is FailureKind.UNRESOLVED else Purpose.WORK
        decision.request_session(
            task, SessionRequest(purpose, work=None if work and work.unchanged else work, failure=failure)
        )
    else:
        decision.move(task, TaskStatus.FAILED, failure=failure)
        if waivable and task.ticket and (failure.findings or failure.kind is FailureKind.REVIEW):
            kind: Kind = "findings" if failure.findings else "review"
            decision.ask(asking.change_card(kind, decision.run, task, decision.now, expires=False))


def redo(decision: Decision, task: TaskState, lost: Failure) -> None:
    """Git has lost the work, which is no fault of the task's."""
    if task.offers or task.sent_back > MOST_SENT_BACK:
        fail(decision, task, lost, None)
    else:
        decision.request_session(task, SessionRequest(charged=False), lost.message)


def resolve(decision: Decision, task: TaskState, conflict: Failure) -> None:
    """A conflict is nobody's fault, so the resolver's first go is not charged."""
    if len(task.conflicts) > MOST_CONFLICTS + task.attempts_before_retry:
        decision.move(
            task, TaskStatus.FAILED, f"{conflict.message}, for the {len(task.conflicts)}th time", conflict
        )
    else:
        decision.request_session(
            task, SessionRequest(Purpose.RESOLVE, charged=False, work=task.work, failure=conflict)
        )
