"""The tasks that have failed, in this run and earlier ones."""

from bernstein.core.history import unlanded
from bernstein.core.requests import NoSuchTask
from bernstein.core.state import State, Unlanded
from bernstein.core.statuses import TaskStatus


def dead_letters(state: State) -> list[Unlanded]:
    """The latest for each id."""
    current = state.run.tasks if state.run else {}
    latest = {it.spec.id: it for it in unlanded(state).values()}
    return [
        it
        for name, it in latest.items()
        if it.status is TaskStatus.FAILED
        and (name not in current or current[name].status is TaskStatus.FAILED)
    ]


def dead_letter(state: State, task: str) -> Unlanded:
    for letter in dead_letters(state):
        if letter.spec.id == task:
            return letter
    raise NoSuchTask(f"There is no dead letter {task!r}. `bernstein dead-letter list` shows them.")
