"""With `tests_first`, a tester writes a task's tests before its author starts."""

from bernstein.core import events as ev
from bernstein.core.decision import Decision
from bernstein.core.state import SessionState, TaskState
from bernstein.core.values import Purpose, SessionRequest


def ended(decision: Decision, task: TaskState, session: SessionState, event: ev.AgentEnded) -> None:
    """A tester gets a second try. Without tests that fail on the target, the task goes on and lacks that proof."""
    if event.work and not event.failure and not event.work.unchanged:
        decision.emit(ev.TestsWritten(task.id, event.work))
    elif event.failure and not session.turn.failure:
        decision.request_session(
            task, SessionRequest(Purpose.TEST, charged=False, work=event.work, failure=event.failure)
        )
        return
    else:
        why = event.failure.message if event.failure else "its tester found nothing to test"
        decision.emit(ev.TestsWritten(task.id, None))
        decision.warn(f"{task.id} goes on without tests written first: {why.rstrip('.')}.")
    decision.owe_first_attempt(task)
