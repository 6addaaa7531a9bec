"""What each event does to the state. Nothing is decided here."""

from bernstein.core import events as ev
from bernstein.core.apply import approvals, goals, landing, runs, sessions, tasks  # noqa: F401  They fill the table.
from bernstein.core.apply.reducers import REDUCERS
from bernstein.core.state import State


def apply(state: State, event: ev.Event, at: float) -> None:
    if isinstance(event, ev.RunStarted):
        runs.started(state, event, at)
    elif isinstance(event, ev.Planned):
        runs.planned(state, event, at)
    elif state.run and (reducer := REDUCERS.get(type(event))):
        reducer(state, state.run, event, at)
        state.run.last_event_at = at
        if task := getattr(event, "task", None):
            state.run.task_changed(task)
