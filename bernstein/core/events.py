"""Everything that the journal records.

An `InputEvent` comes from outside the core: an actor's result or the user's request. Every other event is what
the core decided on hearing one. Names and fields are a stored format: add to them, with defaults.
"""

from dataclasses import FrozenInstanceError, dataclass, field
from typing import Any, ClassVar, Literal, dataclass_transform

from bernstein.config.model import GateSpec, Overrides, Settings
from bernstein.core.agent_reports import AgentErrorKind, Usage
from bernstein.core.bandit import Situation
from bernstein.core.statuses import GoalStatus, SessionStatus, TaskStatus
from bernstein.core.values import (
    ByHand,
    Card,
    Failure,
    ModelOption,
    PriorWork,
    PromptInput,
    ReviewAgents,
    Route,
    RoutingChoice,
    SessionRequest,
    Verdict,
    Work,
)
from bernstein.core.verdicts import GateResult
from bernstein.plan.model import EarlierTask, Plan, Task, Trust

EVENT_TYPES: dict[str, type["Event"]] = {}
CompactionTier = Literal["trim", "drop", "summary", "durable"]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Event:
    """Each kind is a dataclass that cannot be changed, and is stored under its `name`.

    They share these methods, since generating them for each kind took a tenth of a run's start-up.
    """

    type: ClassVar[str]

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            cls.__doc__ = cls.__doc__ or name
            dataclass(eq=False, repr=False)(cls)
            cls.type = name
            EVENT_TYPES[name] = cls

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise FrozenInstanceError(f"cannot assign to field {name!r}")
        self.__dict__[name] = value

    def __eq__(self, other: object) -> bool:
        return other.__class__ is self.__class__ and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(frozenset(vars(self).items()))

    def __repr__(self) -> str:
        return f"{self.__class__.__name__}({', '.join(f'{name}={it!r}' for name, it in vars(self).items())})"


class InputEvent(Event):
    """An actor's result or the user's request."""


@dataclass(frozen=True, slots=True)
class Record:
    """An event with its place in the journal."""

    seq: int
    at: float
    run: str
    event: Event
    repo: str = ""
    """Whose journal it is in, among the events of a run of several repositories. It is not stored."""

    @property
    def type(self) -> str:
        return self.event.type

    @property
    def task(self) -> str | None:
        return getattr(self.event, "task", None)


# The run


class Planned(InputEvent, name="plan.made"):
    """One planning call. It comes before its run, and may have none."""

    goal: str
    route: Route
    usage: Usage
    path: str | None = None
    """Where the plan was saved, unless the answer was no use."""
    model: str | None = None
    for_live_run: bool = False
    """Its tasks join the run that is under way, which bears the cost."""


TrialPurpose = Literal["evolve", "eval", "bench"]


class TrialPaid(InputEvent, name="trial.paid"):
    """A session in a throwaway repository. It counts towards the day's spending, and towards no run's."""

    subject: str
    session: str
    role: str
    route: Route
    usage: Usage
    purpose: TrialPurpose = "evolve"


class ChainRestarted(InputEvent, name="audit.restarted"):
    """The first record of a chain that the user began in place of another."""

    kept_as: str
    sha256: str
    reason: str


class WorkDiscarded(InputEvent, name="work.discarded"):
    """The user had all unlanded work dropped."""

    refs: tuple[str, ...]


class Published(InputEvent, name="forge.published"):
    """Something was done on a forge or a tracker. The marker there is what keeps it from being done twice."""

    action: Literal["pushed", "opened", "updated", "commented"]
    url: str
    subject: str
    """The commit that was pushed, or the marker of what was written."""


class RunStarted(InputEvent, name="run.started"):
    run: str
    plan: Plan
    settings: Settings
    overrides: Overrides
    gates: tuple[GateSpec, ...]
    target: str
    base: str
    carried: dict[str, PriorWork] = field(default_factory=dict)
    backlog: tuple[Task, ...] = ()
    """Tasks that were waiting as files, beside the plan's."""
    fresh: bool = False
    candidates: tuple[ModelOption, ...] = ()
    stay_open: bool = False
    """With nothing to do, it waits for more tasks."""
    utc_offset: int = 0
    """In seconds. It says when the user's day begins."""
    with_backlog: bool = True
    left_out: tuple[str, ...] = ()
    """As in `FilesLeftOut`."""
    review_agents: ReviewAgents = field(default_factory=dict)
    waits_for: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By task, its dependencies in other parts of a larger run."""
    by: str = ""
    """The account that started it."""
    shares_agents: bool = False
    """It starts a session only on `AgentOffered`."""


class RunResumed(InputEvent, name="run.resumed"):
    settings: Settings
    overrides: Overrides
    gates: tuple[GateSpec, ...]
    branch: str
    only_to_stop: bool = False
    """Its agents are adopted just to save their work, since another run takes its place."""
    candidates: tuple[ModelOption, ...] = ()
    stay_open: bool = False
    left_out: tuple[str, ...] = ()
    review_agents: ReviewAgents = field(default_factory=dict)
    shares_agents: bool = False


class OutsideTaskMoved(InputEvent, name="outside.task_moved"):
    """How a dependency in another part of the run stands."""

    name: str
    where: str
    stuck: bool = False
    landed: EarlierTask | None = None


class SpentOutside(InputEvent, name="outside.spent"):
    """By the other parts of the run, which share its budget."""

    ended: float = 0.0
    live: float = 0.0
    """By their agents that are at work."""
    reserved: float = 0.0
    """What those agents are expected to cost in all."""


class AgentOffered(InputEvent, name="outside.agent_offered"):
    """The limit on agents over all the run's parts has room for one more."""


class FilesLeftOut(InputEvent, name="run.files_left_out"):
    """All the backlog's files that the run cannot take as they are. While there is one, it cannot succeed."""

    files: tuple[str, ...]


class StopRequested(InputEvent, name="run.stopping"):
    hard: bool
    reason: str


class WindingDown(InputEvent, name="run.winding_down"):
    """A run that was waiting for more tasks ends from now on as any other does."""


class LimitChanged(InputEvent, name="run.limit_changed"):
    limit: int
    reason: str


class TimePassed(InputEvent, name="run.time_passed"):
    pass


class ClockJumped(InputEvent, name="run.clock_jumped"):
    """The machine slept, or its clock was set. That time counts against no deadline."""

    seconds: float


class Noticed(InputEvent, name="run.warning"):
    message: str


class HoldTaken(InputEvent, name="hold.taken"):
    hold: str
    reason: str
    ttl: float


class HoldReleased(InputEvent, name="hold.released"):
    hold: str


class BudgetReached(Event, name="budget.warning"):
    percent: int
    spent: float
    budget: float
    setting: str = "budget"
    task: str = ""

    @property
    def key(self) -> str:
        return f"{self.setting} {self.budget} {self.task}"


class ProviderPaused(Event, name="provider.paused"):
    provider: str
    """An agent, such as `claude`, or one of its models, such as `claude/opus`."""
    reason: str
    until: float | None
    """None means until the user resumes the run."""


class ProviderResumed(Event, name="provider.resumed"):
    provider: str


class RunEnded(Event, name="run.ended"):
    state: Literal["succeeded", "failed", "stopped"]
    reason: str | None = None


# What the user asks of a task


class TaskAdded(InputEvent, name="task.added"):
    spec: Task
    carried: PriorWork = field(default_factory=PriorWork)
    parent: str | None = None
    labels: dict[str, Any] = field(default_factory=dict)
    """Kept for its sender. Nothing is decided by them."""
    goal: str | None = None


class BatchAdded(InputEvent, name="batch.added"):
    """Tasks that join together or not at all, each after those that it waits for. A `task.added` follows for each."""

    tasks: tuple[TaskAdded, ...]


class TaskEdited(InputEvent, name="task.edited"):
    task: str
    spec: Task
    """Only its role, priority, cli and model are taken."""


class CancelRequested(InputEvent, name="task.cancel_requested"):
    task: str
    reason: str


class RetryRequested(InputEvent, name="task.retry_requested"):
    task: str
    guidance: str = ""
    """For its next agent. With it, a change that the user had rejected goes to an agent, and not back to them."""


class Steered(InputEvent, name="task.steered"):
    task: str
    message: str


class SuspendRequested(InputEvent, name="task.suspend_requested"):
    task: str


class TakenOver(InputEvent, name="task.taken_over"):
    task: str
    by: str


class Submitted(InputEvent, name="task.submitted"):
    """A person's own work, which names them."""

    task: str
    work: Work


class MarkedDone(InputEvent, name="task.marked_done"):
    """It was done elsewhere, on this person's word."""

    task: str
    by: str
    note: str = ""


class EarlierTaskMarked(InputEvent, name="earlier_task.marked"):
    """A task of an earlier run was taken over or marked as done."""

    fingerprint: str
    by_hand: ByHand


# Approvals. `task` is empty for a plan's.


class ToolCallHeld(InputEvent, name="tool.held"):
    """An agent waits to be told whether it may make a call."""

    task: str
    session: str
    call: str
    subject: str
    action: str
    reason: str
    blast_radius: str
    way_back: str


class ToolCallDenied(InputEvent, name="tool.denied"):
    task: str
    session: str
    call: str
    action: str
    rule: str


class ApprovalRequested(Event, name="approval.requested"):
    task: str
    card: Card


class Answered(InputEvent, name="approval.answered"):
    task: str
    approved: bool
    card: str
    """The hash of the card that the user saw. The answer applies to no other."""
    note: str = ""
    by: str = ""


class ApprovalClosed(Event, name="approval.closed"):
    task: str
    card: str
    outcome: Literal["approved", "rejected", "expired", "withdrawn"]


# Outside workers


class Claimed(InputEvent, name="claim.taken"):
    task: str
    claim: str
    worker: str
    ttl: float


class ClaimEnded(InputEvent, name="claim.ended"):
    task: str
    claim: str
    work: Work | None = None
    failure: Failure | None = None
    summary: str = ""
    released: bool = False
    """The worker gives the task back untried."""


# News from clients. Nothing is decided by it, but agents are told.


class Progressed(InputEvent, name="task.progress"):
    task: str
    message: str = ""
    percent: float | None = None
    files_changed: int | None = None
    tests_passing: int | None = None
    errors: tuple[str, ...] = ()


class Posted(InputEvent, name="bulletin.posted"):
    author: str
    kind: str
    content: str
    cell: str | None = None
    """The task, role or folder that it is about. Without one, it is for every task."""
    trust: Trust = "third-party"


# Goals


class GoalAccepted(InputEvent, name="goal.accepted"):
    goal: str
    text: str
    trust: Trust
    labels: dict[str, Any] = field(default_factory=dict)
    check: bool = False
    """It is checked as a whole once its tasks have landed."""
    needs_plan: bool = False
    tasks: tuple[Task, ...] = ()
    """The sender's own, in dependency order. An id that is taken gets a suffix."""
    plan: Plan | None = None
    """The one that those tasks are from, without them."""
    carried: dict[str, PriorWork] = field(default_factory=dict)
    """What they bring from earlier runs, by their own ids."""


class GoalCancelRequested(InputEvent, name="goal.cancel_requested"):
    goal: str
    reason: str


class PlannerOpened(Event, name="goal.planner_opened"):
    goal: str
    planner: str
    route: Route


class PlannerStopping(Event, name="goal.planner_stopping"):
    goal: str


class PlannerEnded(InputEvent, name="goal.planner_ended"):
    """With no tasks, errors or failure, it was interrupted."""

    goal: str
    planner: str
    call: Planned | None = None
    """What it cost, if it began."""
    tasks: tuple[Task, ...] = ()
    """In dependency order."""
    failure: str | None = None
    answer: str = ""
    errors: str = ""
    """Why that answer is no plan. The next try is shown both."""
    transcript: str = ""


class GoalSettled(InputEvent, name="goal.settled"):
    """Its tasks have all been added, or it was given up. Earlier releases recorded this as an input."""

    goal: str
    error: str | None = None


class GoalCheckOpened(Event, name="goal.check_opened"):
    goal: str
    check: str
    route: Route


class GoalCheckStopping(Event, name="goal.check_stopping"):
    goal: str


class GoalChecked(InputEvent, name="goal.checked"):
    """An agent has held a goal's work against it, or has failed to."""

    goal: str
    check: str
    route: Route
    commit: str = ""
    verdict: Verdict | None = None
    tasks: tuple[Task, ...] = ()
    """What it proposes, in dependency order."""
    failure: Failure | None = None
    trouble: AgentErrorKind | None = None
    reset_at: float | None = None
    interrupted: bool = False
    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    jitter: float = 0.5


class GoalMoved(Event, name="goal.moved"):
    goal: str
    status: GoalStatus
    reason: str | None = None


# What happens to a task


class TaskMoved(Event, name="task.moved"):
    task: str
    source: TaskStatus
    target: TaskStatus
    reason: str | None = None
    failure: Failure | None = None


class SessionRequested(Event, name="task.turn_owed"):
    task: str
    turn: SessionRequest


class StartedAhead(Event, name="task.started_ahead"):
    task: str
    on: dict[str, Work]
    """The work of each task that it depends on and that has yet to land, in dependency order."""


class FinishedAhead(Event, name="task.finished_ahead"):
    task: str


class AheadSettled(Event, name="task.ahead_settled"):
    task: str
    kept: bool
    """All that it started on has landed as it was. Otherwise its attempt does not count."""
    reason: str = ""


class WorkOffered(Event, name="task.work_offered"):
    task: str
    work: Work


class ChangeQueued(Event, name="task.queued"):
    task: str
    work: Work | None
    """None for a task whose subtasks did it all."""


class ReviewPassed(Event, name="task.review_passed"):
    task: str
    accepted: tuple[str, ...] = ()
    """The fingerprints of the findings that no longer stand in its way."""


class TestsWritten(Event, name="task.tests_written"):
    task: str
    work: Work | None
    """None if its tester wrote none that fail on the target."""


class ClosedUnchanged(Event, name="task.unchanged"):
    task: str
    commit: str
    """The target's, on which it was checked."""


# Agent sessions


class SessionOpened(Event, name="session.opened"):
    task: str
    session: str
    options: tuple[Route, ...]
    timeout: float


class SessionMoved(Event, name="session.moved"):
    task: str
    session: str
    source: SessionStatus
    target: SessionStatus


class SignalsTried(InputEvent, name="task.signals_tried"):
    """On the target, before the task's first agent. A command that gave no answer in time is in neither list."""

    task: str
    commit: str
    failing: tuple[str, ...] = ()
    """Commands."""
    holding: tuple[str, ...] = ()
    """In words. Those that were named as the run began are left out."""


class Routed(InputEvent, name="session.routed"):
    task: str
    session: str
    route: Route
    routing: RoutingChoice | None = None
    """None where there was no choice."""


class AttemptJudged(Event, name="session.judged"):
    task: str
    session: str
    arm: str
    solved: bool
    cost_usd: float | None
    learned_in: Situation | None
    """None if no check that counts has judged the result, so that the router learns nothing from it."""


class AgentStarted(InputEvent, name="agent.started"):
    task: str
    session: str
    pid: int
    worktree: str
    adopted: bool = False
    prompt: str = ""
    """The SHA-256 of the prompt as it is stored."""
    inputs: tuple[PromptInput, ...] = ()


class InputsAdded(InputEvent, name="agent.read"):
    """A live agent has looked something up."""

    task: str
    session: str
    inputs: tuple[PromptInput, ...]


class FactPublished(InputEvent, name="fact.published"):
    task: str
    """Empty for the user."""
    text: str
    tags: tuple[str, ...]


class Compacted(InputEvent, name="prompt.compacted"):
    """What a session is told of earlier attempts was made smaller."""

    task: str
    session: str
    tier: CompactionTier
    tokens_before: int
    tokens_after: int
    summary: str = ""
    route: Route | None = None
    """The agent that was asked for a summary."""
    model: str | None = None
    usage: Usage = field(default_factory=Usage)


class UsageReported(InputEvent, name="agent.usage"):
    """What a live agent has used so far."""

    task: str
    session: str
    usage: Usage


class AgentEnded(InputEvent, name="agent.ended"):
    """With neither a failure nor trouble, and not interrupted, the agent says that it has finished."""

    task: str
    session: str
    work: Work | None = None
    unresolved: Work | None = None
    """Work that still holds a conflict. It is kept, but nothing goes on from it."""
    failure: Failure | None = None
    trouble: AgentErrorKind | None = None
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


class Verified(InputEvent, name="change.verified"):
    task: str
    ticket: int
    commit: str
    tree: str
    gates: tuple[GateResult, ...]
    files: tuple[str, ...] = ()
    """At most fifty, those that need approval first."""
    gated: tuple[float, float] | None = None
    """When the gates began and ended on this candidate."""
    apart: bool = False
    """It was gated apart from the other changes, and this commit will not land."""


class Rejected(InputEvent, name="change.rejected"):
    task: str
    ticket: int
    failure: Failure
    gates: tuple[GateResult, ...] = ()
    gated: tuple[float, float] | None = None


class Landed(InputEvent, name="change.landed"):
    task: str
    commit: str


class TargetMoved(InputEvent, name="target.moved"):
    commit: str


class TargetFailed(InputEvent, name="target.failed"):
    """With no change at all, a gate fails or cannot run."""

    commit: str
    failure: Failure


class LandingDiverted(InputEvent, name="target.diverted"):
    branch: str
    reason: str


OUTSIDE_A_RUN = (Published, Planned, TrialPaid, ChainRestarted, WorkDiscarded)
REQUESTS = (
    StopRequested, TaskAdded, CancelRequested, RetryRequested, Answered, Steered, SuspendRequested, HoldTaken,
    HoldReleased, Claimed, ClaimEnded, FactPublished, TaskEdited, Progressed, Posted, GoalAccepted,
    GoalCancelRequested, WindingDown, BatchAdded, Published, TakenOver, Submitted, MarkedDone, EarlierTaskMarked,
    TrialPaid,
)  # fmt: skip
"""The inputs that come from the user."""
