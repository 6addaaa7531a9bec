"""The state that events build up. Only `apply` changes it."""

from dataclasses import dataclass, field
from typing import Literal

from bernstein.config.model import GateSpec, Overrides, Settings
from bernstein.core.board import Board
from bernstein.core.states import SessionStatus, TaskStatus
from bernstein.core.usage import Usage
from bernstein.core.values import Carried, Failure, Purpose, Route, Turn, Work
from bernstein.plan.model import Plan, Task
from bernstein_supervisors import Backoff, CircuitBreaker


@dataclass
class TaskState:
    spec: Task
    index: int
    carried: Carried = field(default_factory=Carried)
    parent: str | None = None
    status: TaskStatus = TaskStatus.PLANNED
    since: float = 0.0
    reason: str | None = None
    failure: Failure | None = None
    """The latest, kept while the task goes on."""

    turns: list[Turn] = field(default_factory=list)
    sessions: list[str] = field(default_factory=list)
    attempts: int = 0
    forgiven: int = 0
    """Attempts made before the user last asked for a retry."""
    usage: Usage = field(default_factory=Usage)
    notes: list[str] = field(default_factory=list)
    """What the user has told its agents."""
    summary: str = ""

    work: Work | None = None
    offers: list[Work] = field(default_factory=list)
    """Finished work that has not been through the queue. Only a tournament has several."""
    refs: list[str] = field(default_factory=list)
    conflicts: list[Failure] = field(default_factory=list)
    reviews_passed: int = 0
    waived: list[str] = field(default_factory=list)

    ticket: int = 0
    """Its number in the merge queue. Results under any other number are stale."""
    landing: bool = False
    """Verified, and the target may be moving to it this instant."""
    commit: str | None = None
    files: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return self.spec.id


@dataclass
class SessionState:
    id: str
    task: str
    turn: Turn
    attempt: int
    options: tuple[Route, ...]
    timeout: float
    opened_at: float
    status: SessionStatus = SessionStatus.ROUTING
    route: Route | None = None
    pid: int | None = None
    worktree: str | None = None
    model: str | None = None
    conversation: str | None = None
    usage: Usage = field(default_factory=Usage)
    ended_at: float | None = None

    def role(self, task: Task) -> str:
        return role_for(task, self.turn.purpose)


def role_for(task: Task, purpose: Purpose) -> str:
    return {Purpose.RESOLVE: "resolver", Purpose.REVIEW: "reviewer"}.get(purpose, task.role)


@dataclass
class Provider:
    breaker: CircuitBreaker = field(default_factory=lambda: CircuitBreaker(1, Backoff(5, 300)))
    paused: str | None = None
    """The reason."""
    until: float | None = None
    troubled_since: float | None = None


@dataclass
class Hold:
    reason: str
    expires_at: float


@dataclass
class RunState:
    id: str
    plan: Plan
    settings: Settings
    overrides: Overrides
    gates: tuple[GateSpec, ...]
    target: str
    base: str
    branch: str
    """Where work lands: the target, unless the user's files were in the way."""
    limit: int
    started_at: float
    state: Literal["running", "succeeded", "failed", "stopped"] = "running"
    reason: str | None = None
    ended_at: float | None = None
    stopping: Literal["drain", "hard"] | None = None
    diverted: str | None = None
    tasks: dict[str, TaskState] = field(default_factory=dict)
    sessions: dict[str, SessionState] = field(default_factory=dict)
    live: list[str] = field(default_factory=list)
    providers: dict[str, Provider] = field(default_factory=dict)
    holds: dict[str, Hold] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    fresh: bool = False
    budget_warned: int = 0
    tickets: int = 0
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._board: Board | None = None

    @property
    def board(self) -> Board:
        """Built on first use, so that merely reading a run does not pay for it. It is never stored."""
        if self._board is None:
            self._board = Board(self.tasks)
        return self._board

    def task_changed(self, name: str) -> None:
        if self._board:
            self._board.refresh(self.tasks[name])

    def graph_changed(self) -> None:
        self._board = None

    def live_sessions(self, task: str) -> list[SessionState]:
        sessions = (self.sessions[name] for name in self.tasks[task].sessions)
        return [session for session in sessions if session.status is not SessionStatus.ENDED]


@dataclass(frozen=True)
class PastLanding:
    run: str
    base: str
    """Where that run began: the commit is somewhere after it."""
    task: str
    title: str
    story: str | None
    commit: str


@dataclass(frozen=True)
class Unlanded:
    """A task that a run left behind."""

    run: str
    spec: Task
    status: TaskStatus
    reason: str | None
    attempts: int
    carried: Carried


@dataclass(frozen=True)
class Planning:
    goal: str
    usage: Usage
    path: str | None


@dataclass
class State:
    """The latest run, and what earlier ones left for it. Tasks are keyed by fingerprint."""

    run: RunState | None = None
    planning: Planning | None = None
    """The latest, until a run of its plan takes over its cost."""
    landed: dict[str, PastLanding] = field(default_factory=dict)
    unlanded: dict[str, Unlanded] = field(default_factory=dict)
    durations: dict[str, list[float]] = field(default_factory=dict)
    """Of recent attempts, by the size of the task."""
    costs: list[float] = field(default_factory=list)
    """Of recent attempts."""
