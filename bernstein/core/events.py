"""Everything that the journal records.

A `Fact` comes from outside the core: an actor's result or the user's request. Every other event is what
the core decided on hearing one. Names and fields are a stored format: add to them, with defaults.
"""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from bernstein.config.model import GateSpec, Overrides, Settings
from bernstein.core.states import SessionStatus, TaskStatus
from bernstein.core.trouble import TroubleKind
from bernstein.core.usage import Usage
from bernstein.core.values import Carried, Failure, Route, Turn, Verdict, Work
from bernstein.core.verdicts import GateResult
from bernstein.plan.model import Plan, Task

EVENT_TYPES: dict[str, type["Event"]] = {}


class Event:
    type: ClassVar[str]

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            cls.type = name
            EVENT_TYPES[name] = cls


class Fact(Event):
    pass


@dataclass(frozen=True, slots=True)
class Record:
    """An event with its place in the journal."""

    seq: int
    at: float
    run: str
    event: Event

    @property
    def type(self) -> str:
        return self.event.type

    @property
    def task(self) -> str | None:
        return getattr(self.event, "task", None)


# The run


@dataclass(frozen=True)
class Planned(Fact, name="plan.made"):
    """One planning call. It comes before its run, and may have none."""

    goal: str
    route: Route
    usage: Usage
    path: str | None = None
    """Where the plan was saved, unless the answer was no use."""


@dataclass(frozen=True)
class ChainRestarted(Fact, name="audit.restarted"):
    """The first record of a chain that the user began in place of another."""

    kept_as: str
    sha256: str
    reason: str


@dataclass(frozen=True)
class WorkDiscarded(Fact, name="work.discarded"):
    """The user had all unlanded work dropped."""

    refs: tuple[str, ...]


@dataclass(frozen=True)
class RunStarted(Fact, name="run.started"):
    run: str
    plan: Plan
    settings: Settings
    overrides: Overrides
    gates: tuple[GateSpec, ...]
    target: str
    base: str
    carried: dict[str, Carried] = field(default_factory=dict)
    backlog: tuple[Task, ...] = ()
    """Tasks that were waiting as files, beside the plan's."""
    fresh: bool = False


@dataclass(frozen=True)
class RunResumed(Fact, name="run.resumed"):
    settings: Settings
    overrides: Overrides
    gates: tuple[GateSpec, ...]
    branch: str
    only_to_stop: bool = False
    """Its agents are adopted just to save their work, since another run takes its place."""


@dataclass(frozen=True)
class StopRequested(Fact, name="run.stopping"):
    hard: bool
    reason: str


@dataclass(frozen=True)
class LimitChanged(Fact, name="run.limit_changed"):
    limit: int
    reason: str


@dataclass(frozen=True)
class TimePassed(Fact, name="run.time_passed"):
    pass


@dataclass(frozen=True)
class Noticed(Fact, name="run.warning"):
    message: str


@dataclass(frozen=True)
class HoldTaken(Fact, name="hold.taken"):
    hold: str
    reason: str
    ttl: float


@dataclass(frozen=True)
class HoldReleased(Fact, name="hold.released"):
    hold: str


@dataclass(frozen=True)
class BudgetReached(Event, name="budget.warning"):
    percent: int
    spent: float
    budget: float


@dataclass(frozen=True)
class ProviderPaused(Event, name="provider.paused"):
    provider: str
    reason: str
    until: float | None
    """None means until the user resumes the run."""


@dataclass(frozen=True)
class ProviderResumed(Event, name="provider.resumed"):
    provider: str


@dataclass(frozen=True)
class RunEnded(Event, name="run.ended"):
    state: Literal["succeeded", "failed", "stopped"]
    reason: str | None = None


# What the user asks of a task


@dataclass(frozen=True)
class TaskAdded(Fact, name="task.added"):
    spec: Task
    carried: Carried = field(default_factory=Carried)
    parent: str | None = None


@dataclass(frozen=True)
class CancelRequested(Fact, name="task.cancel_requested"):
    task: str
    reason: str


@dataclass(frozen=True)
class RetryRequested(Fact, name="task.retry_requested"):
    task: str


@dataclass(frozen=True)
class Answered(Fact, name="task.answered"):
    task: str
    approved: bool
    work: str
    """The commit that the user saw. The answer applies to no other."""
    note: str = ""


@dataclass(frozen=True)
class Steered(Fact, name="task.steered"):
    task: str
    message: str


@dataclass(frozen=True)
class SuspendRequested(Fact, name="task.suspend_requested"):
    task: str


# What happens to a task


@dataclass(frozen=True)
class TaskMoved(Event, name="task.moved"):
    task: str
    source: TaskStatus
    target: TaskStatus
    reason: str | None = None
    failure: Failure | None = None


@dataclass(frozen=True)
class TurnOwed(Event, name="task.turn_owed"):
    task: str
    turn: Turn


@dataclass(frozen=True)
class WorkOffered(Event, name="task.work_offered"):
    task: str
    work: Work


@dataclass(frozen=True)
class ChangeQueued(Event, name="task.queued"):
    task: str
    work: Work | None
    """None for a task whose subtasks did it all."""


@dataclass(frozen=True)
class ReviewPassed(Event, name="task.review_passed"):
    task: str


# Agent sessions


@dataclass(frozen=True)
class SessionOpened(Event, name="session.opened"):
    task: str
    session: str
    options: tuple[Route, ...]
    timeout: float


@dataclass(frozen=True)
class SessionMoved(Event, name="session.moved"):
    task: str
    session: str
    source: SessionStatus
    target: SessionStatus


@dataclass(frozen=True)
class Routed(Fact, name="session.routed"):
    task: str
    session: str
    route: Route


@dataclass(frozen=True)
class AgentStarted(Fact, name="agent.started"):
    task: str
    session: str
    pid: int
    worktree: str
    adopted: bool = False


@dataclass(frozen=True)
class AgentEnded(Fact, name="agent.ended"):
    """With neither a failure nor trouble, and not interrupted, the agent says that it has finished."""

    task: str
    session: str
    work: Work | None = None
    unresolved: Work | None = None
    """Work that still holds a conflict. It is kept, but nothing goes on from it."""
    failure: Failure | None = None
    trouble: TroubleKind | None = None
    reset_at: float | None = None
    interrupted: bool = False
    summary: str = ""
    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    conversation: str | None = None
    seconds: float = 0.0
    verdict: Verdict | None = None
    subtasks: tuple[Task, ...] = ()
    jitter: float = 0.5
    """A random draw, for any back-off that this leads to."""


# Landing


@dataclass(frozen=True)
class Verified(Fact, name="change.verified"):
    task: str
    ticket: int
    commit: str
    tree: str
    gates: tuple[GateResult, ...]
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rejected(Fact, name="change.rejected"):
    task: str
    ticket: int
    failure: Failure
    gates: tuple[GateResult, ...] = ()


@dataclass(frozen=True)
class Landed(Fact, name="change.landed"):
    task: str
    commit: str


@dataclass(frozen=True)
class TargetMoved(Fact, name="target.moved"):
    commit: str


@dataclass(frozen=True)
class LandingDiverted(Fact, name="target.diverted"):
    branch: str
    reason: str


OUTSIDE_A_RUN = (Planned, ChainRestarted, WorkDiscarded)
REQUESTS = (
    StopRequested, TaskAdded, CancelRequested, RetryRequested, Answered, Steered, SuspendRequested, HoldTaken,
    HoldReleased,
)  # fmt: skip
"""The facts that come from the user."""
