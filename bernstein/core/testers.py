"""With `tests_first`, a tester writes a task's tests before its author starts."""

from bernstein.core import events as ev
from bernstein.core.decision import Decision
from bernstein.core.state import SessionState, TaskState
from bernstein.core.values import Purpose, Turn


def ended(decision: Decision, task: TaskState, session: SessionState, fact: ev.AgentEnded) -> None:
    """A tester gets a second try. Without tests that fail on the target, the task goes on and lacks that proof."""
    if fact.work and not fact.failure and not fact.work.unchanged:
        decision.emit(ev.TestsWritten(task.id, fact.work))
    elif fact.failure and not session.turn.failure:
        decision.owe(task, Turn(Purpose.TEST, charged=False, work=fact.work, failure=fact.failure))
        return
    else:
        why = fact.failure.message if fact.failure else "its tester found nothing to test"
        decision.emit(ev.TestsWritten(task.id, None))
        decision.warn(f"{task.id} goes on without tests written first: {why.rstrip('.')}.")
    decision.owe_first_attempt(task)
