"""Workers outside the run lease a task and hand back work, which is then verified like any other."""

from bernstein.core import approvals, attempts, scheduler
from bernstein.core import events as ev
from bernstein.core.decision import Decision, Refused, continuing, on
from bernstein.core.requests import find_task
from bernstein.core.state import Claim, RunState, State
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Failure, FailureKind, Purpose
from bernstein.plan.model import lowest_trust


def obstacle(run: RunState, task: TaskState) -> str | None:
    """Why it cannot be claimed now."""
    if task.status is not TaskStatus.OPEN:
        return f"it is {task.status}"
    if run.stopping or approvals.plan_waits(run):
        return "the run starts nothing now"
    if task.spec.attempts > 1 or task.next_purpose is Purpose.REVIEW:
        return "it is in a tournament or under review"
    if task.tests or task.next_purpose is Purpose.TEST:
        return "its tests are written first, which holds only for our own agents"
    return "another task holds its files" if scheduler.must_wait_for_other_tasks(run, task) else None


def claim(decision: Decision, event: ev.Claimed) -> None:
    """The holder renews its lease by claiming again."""
    task = find_task(decision.run, event.task)
    if not _held(decision, task, event.claim) and (why := obstacle(decision.run, task)):
        raise Refused(f"{task.id} cannot be claimed: {why}.")
    decision.emit(event)
    decision.move(task, TaskStatus.CLAIMED)


@on(ev.Claimed)
def _claimed(state: State, run: RunState, event: ev.Claimed, at: float) -> None:
    task = run.tasks[event.task]
    if event.task in run.claims:
        run.claims[event.task].expires_at = at + event.ttl
    else:
        request = task.pending_sessions.pop(0)
        task.attempts += request.charged
        run.claims[event.task] = Claim(event.claim, event.worker, at + event.ttl, request)


def end(decision: Decision, event: ev.ClaimEnded) -> None:
    task = find_task(decision.run, event.task)
    if not (held := _held(decision, task, event.claim)):
        raise Refused(f"That claim on {task.id} has expired or ended. Claim the task again.")
    decision.emit(event)
    if event.released:
        decision.request_session(task, continuing(held.request), f"{held.worker} gave it back")
    elif event.work and not event.failure:
        decision.emit(ev.WorkOffered(task.id, event.work))
        decision.queue(task, event.work)
    else:
        failure = event.failure or Failure(FailureKind.NO_CHANGE, f"{held.worker} changed nothing")
        attempts.fail(decision, task, failure, task.work)


@on(ev.ClaimEnded)
def _claim_ended(state: State, run: RunState, event: ev.ClaimEnded, at: float) -> None:
    task = run.tasks[event.task]
    task.work, task.summary = event.work or task.work, event.summary
    if event.work:
        task.author_summary = event.summary
        task.trust = lowest_trust(task.trust, "third-party")
        task.refs += filter(None, [event.work.ref])


def expire(decision: Decision) -> None:
    for name, held in list(decision.run.claims.items()):
        if held.expires_at <= decision.now:
            decision.request_session(
                decision.run.tasks[name], continuing(held.request), f"the lease of {held.worker} ran out"
            )


def _held(decision: Decision, task: TaskState, name: str) -> Claim | None:
    held = decision.run.claims.get(task.id)
    return held if held and held.id == name and held.expires_at > decision.now else None
