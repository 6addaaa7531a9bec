"""One step of the core, and the moves that every rule is made of.

A rule takes a `Decision` and emits events. A reducer, marked with `@on`, says what one kind of event does to the
state. Each stands in the module of its subject, and only reducers change the state.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from bernstein.core import events as ev
from bernstein.core.state import RunState, SessionState, State
from bernstein.core.statuses import SESSION_MOVES, STUCK, TASK_MOVES, SessionStatus, TaskStatus, check_move
from bernstein.core.tasks import TaskState
from bernstein.core.values import Failure, FailureKind, SessionRequest, Work
from bernstein.errors import BernsteinError, NoRunYet

_E = TypeVar("_E", bound=ev.Event)
_Reducer = Callable[[State, RunState, _E, float], None]
REDUCERS: dict[type[ev.Event], _Reducer[Any]] = {}


class Refused(BernsteinError):
    """The input is stale or cannot apply. Nothing was changed."""


class RunIsOver(Refused):
    """A request reached a run that has ended and is only tidying up."""


def on(kind: type[_E]) -> Callable[[_Reducer[_E]], None]:
    """Registers what that kind of event does to a run."""
    return lambda reducer: REDUCERS.update({kind: reducer})


class Decision:
    """Applies each event as it is emitted, so that the next rule sees its effect."""

    def __init__(self, state: State, now: float, apply: Callable[[State, ev.Event, float], None]) -> None:
        self.state = state
        self.now = now
        self.events: list[ev.Event] = []
        self._apply = apply

    @property
    def run(self) -> RunState:
        if self.state.run is None:
            raise NoRunYet
        return self.state.run

    def emit(self, event: ev.Event) -> None:
        self._apply(self.state, event, self.now)
        self.events.append(event)

    def warn(self, message: str) -> None:
        if message not in self.run.warnings:
            self.emit(ev.Noticed(message))

    def move(
        self, task: TaskState, target: TaskStatus, reason: str | None = None, failure: Failure | None = None
    ) -> None:
        source = task.status
        if source is target:
            return
        self._move(task, target, reason or (failure.message if failure else None), failure)
        if (source in STUCK) != (target in STUCK):
            self._update_dependents(task)

    def move_session(self, session: SessionState, target: SessionStatus) -> None:
        check_move(SESSION_MOVES, session.id, session.status, target)
        self.emit(ev.SessionMoved(session.task, session.id, session.status, target))

    def stop_sessions(self, sessions: list[SessionState]) -> None:
        for session in sessions:
            if session.status is SessionStatus.ROUTING:
                self.move_session(session, SessionStatus.ENDED)
                self.request_session(
                    self.run.tasks[session.task], continuing(session.request), "stopped before it began"
                )
            elif session.status is not SessionStatus.STOPPING:
                self.move_session(session, SessionStatus.STOPPING)

    def request_session(self, task: TaskState, request: SessionRequest, reason: str | None = None) -> None:
        """Give a task another agent session, as soon as it may have one."""
        if task.status is TaskStatus.CANCELLED:
            return
        self.emit(ev.SessionRequested(task.id, request))
        if task.status is not TaskStatus.BLOCKED and not self.run.live_sessions(task.id):
            self.move(task, TaskStatus.OPEN, reason, request.failure)

    def queue(self, task: TaskState, work: Work | None) -> None:
        self.emit(ev.ChangeQueued(task.id, work))
        self.move(task, TaskStatus.DONE)

    def queue_best_entry(self, task: TaskState) -> None:
        """The tournament rule: of the entries that pass, the smallest diff wins, and then the first started."""
        best = min(
            task.finished_work, key=lambda it: (it.unchanged, it.lines, len(it.ref or ""), it.ref or "")
        )
        self.queue(task, best)

    def block_if_stuck(self, task: TaskState) -> None:
        """If one of its dependencies cannot land."""
        if self._block_on_dependency(task):
            self._update_dependents(task)

    def _move(self, task: TaskState, target: TaskStatus, reason: str | None, failure: Failure | None) -> None:
        check_move(TASK_MOVES, task.id, task.status, target)
        news = failure if failure != task.failure else None
        self.emit(ev.TaskMoved(task.id, task.status, target, reason, news))

    def _stuck_dependency(self, task: TaskState) -> str | None:
        own = (name for name in task.spec.depends_on if self.run.tasks[name].status in STUCK)
        outside = filter(None, map(self.run.outside.get, self.run.outside_needs(task)))
        return next(own, None) or next((f"{it.name} in {it.where}" for it in outside if it.stuck), None)

    def _block_on_dependency(self, task: TaskState) -> bool:
        if name := self._stuck_dependency(task):
            failure = Failure(FailureKind.DEPENDENCY, f"it depends on {name}, which did not land")
            self._move(task, TaskStatus.BLOCKED, failure.message, failure)
        return name is not None

    def _update_dependents(self, changed: TaskState) -> None:
        self.check_dependencies(self.run.task_index.dependents(changed.id))

    def check_dependencies(self, names: Iterable[str]) -> None:
        """Block those whose dependencies cannot land, release those whose can again, and so on down."""
        pending = deque(names)
        while pending:
            task = self.run.tasks[pending.popleft()]
            before = task.status
            if before in (TaskStatus.PLANNED, TaskStatus.WAITING_FOR_SUBTASKS):
                self._block_on_dependency(task)
            elif blocked_by(task) is FailureKind.DEPENDENCY and not self._stuck_dependency(task):
                was_split = task.sessions and self.run.subtasks(task)
                waiting = TaskStatus.WAITING_FOR_SUBTASKS if was_split else TaskStatus.PLANNED
                self._move(task, waiting, None, None)
            if task.status is not before:
                pending.extend(self.run.task_index.dependents(task.id))


def blocked_by(task: TaskState) -> FailureKind | None:
    return task.failure.kind if task.status is TaskStatus.BLOCKED and task.failure else None


def continuing(request: SessionRequest) -> SessionRequest:
    """The same request again. Its attempt has been counted already."""
    return replace(request, charged=False)
