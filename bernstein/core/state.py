"""The state that events build up. Only reducers change it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from bernstein.config.model import GateSpec, Overrides, Settings
from bernstein.core.agent_reports import Usage
from bernstein.core.bandit import Posterior, Situation
from bernstein.core.events import CompactionTier, OutsideTaskMoved, SpentOutside
from bernstein.core.gate_history import GateHistory
from bernstein.core.knowledge import SharedFact
from bernstein.core.statuses import GoalStatus, SessionStatus, TaskStatus
from bernstein.core.tasks import TaskIndex, TaskState
from bernstein.core.values import (
    PLANS_GOAL,
    ByHand,
    Card,
    Evidence,
    Failure,
    ModelOption,
    PriorWork,
    Purpose,
    ReviewAgents,
    Route,
    RoutingChoice,
    SavedConversation,
    SessionRequest,
    Work,
)
from bernstein.plan.model import Plan, Task, Trust
from bernstein_supervisors import Backoff, CircuitBreaker


@dataclass
class SessionState:
    """One run of one agent on a task. An attempt that is interrupted has several."""

    id: str
    task: str
    request: SessionRequest
    attempt: int
    options: tuple[Route, ...]
    timeout: float
    opened_at: float
    status: SessionStatus = SessionStatus.ROUTING
    route: Route | None = None
    routing: RoutingChoice | None = None
    compacted: tuple[CompactionTier, str] | None = None
    """With the summary, if there is one."""
    judged: bool = False
    answers: dict[str, bool] = field(default_factory=dict)
    """Whether each tool call that was held may go ahead."""
    answer_notes: dict[str, str] = field(default_factory=dict)
    """What the user said, for each of those that did not just expire."""
    pid: int | None = None
    worktree: str | None = None
    model: str | None = None
    conversation: str | None = None
    usage: Usage = field(default_factory=Usage)
    ended_at: float | None = None

    def role(self, task: Task) -> str:
        return role_for(task, self.request.purpose)

    def conversation_so_far(self) -> SavedConversation | None:
        """Once it has ended: what a later session would go on from."""
        before = self.request.conversation
        if not (self.conversation and self.route):
            return before
        if before is None or before.provider != self.route.provider:
            before = SavedConversation(self.route.provider, self.conversation, Usage())
        return replace(before, id=self.conversation, usage=before.usage + self.usage, worktree=self.worktree)


_ROLES = {Purpose.RESOLVE: "resolver", Purpose.REVIEW: "reviewer", Purpose.TEST: "tester"}


def role_for(task: Task, purpose: Purpose) -> str:
    return _ROLES.get(purpose, task.role)


@dataclass
class ProviderHealth:
    """Of an agent, or of one of its models."""

    breaker: CircuitBreaker = field(default_factory=lambda: CircuitBreaker(1, Backoff(5, 300)))
    paused: str | None = None
    """The reason."""
    until: float | None = None
    waited: float = 0.0
    """The seconds for which it has been paused since it last worked, up to `until`."""

    def waited_by(self, until: float, now: float) -> float:
        """Only pauses count, so not the time for which agents worked, the run lay stopped or the machine slept."""
        return self.waited + max(until - max(self.until or now, now), 0)


@dataclass
class Hold:
    """It keeps a run from ending."""

    reason: str
    expires_at: float


@dataclass
class Claim:
    """An outside worker's lease on a task."""

    id: str
    worker: str
    expires_at: float
    request: SessionRequest


@dataclass
class AheadStart:
    """A task has started on work of its dependencies that has yet to land."""

    on: dict[str, Work]
    finished: bool = False


@dataclass
class AheadTally:
    started: int = 0
    kept: int = 0
    given_up: int = 0
    wasted_usd: float = 0.0
    """By the sessions that were given up, although the next agent goes on from their work."""


@dataclass
class GoalState:
    id: str
    text: str
    status: GoalStatus
    tasks: list[str] = field(default_factory=list)
    is_checked: bool = True
    """As a whole. Otherwise it only groups the tasks that were sent together."""
    trust: Trust = "operator"
    labels: dict[str, Any] = field(default_factory=dict)
    accepted_at: float = 0.0
    planning: Literal["planning", "planned", "failed", "cancelled"] = "planned"
    """How getting its first tasks went."""
    rejected_plans: list[tuple[str, str]] = field(default_factory=list)
    """Each answer that was no plan, with its errors."""
    reason: str | None = None
    """What is missing, or else why it has its status."""
    checks: int = 0
    """Those that gave a verdict."""
    failed_checks: int = 0
    """Since the last verdict or resume."""
    met_at: str | None = None
    """The commit on which it was found to be met, perhaps by an earlier run."""
    usage: Usage = field(default_factory=Usage)
    plan: Plan | None = None
    """If it is a plan that joined the run: that plan, without its tasks."""

    @property
    def error(self) -> str | None:
        """Why it could not be planned."""
        return self.reason if self.planning == "failed" else None


@dataclass
class GoalAgent:
    """One that plans a goal, or checks it."""

    id: str
    goal: str
    route: Route
    stopping: bool = False


@dataclass(frozen=True)
class PastGoal:
    """What the next run of a goal's plan goes on from."""

    added: tuple[Task, ...] = ()
    met_at: str | None = None


@dataclass
class DailySpend:
    """What has been spent on the user's latest day."""

    utc_offset: int = 0
    number: int = 0
    spent: float = 0.0

    def spent_at(self, now: float) -> float:
        return self.spent if self._number_at(now) == self.number else 0.0

    @property
    def ends_at(self) -> float:
        return (self.number + 1) * 86400 - self.utc_offset

    def add(self, usage: Usage, now: float) -> None:
        self.spent, self.number = round(self.spent_at(now) + (usage.cost_usd or 0), 9), self._number_at(now)

    def _number_at(self, now: float) -> int:
        return int((now + self.utc_offset) // 86400)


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
    last_event_at: float = 0.0
    idle_seconds: float = 0.0
    """Between each end, or crash, and the resume that followed it."""
    stopping: Literal["drain", "hard"] | None = None
    diverted: str | None = None
    target_failure: Failure | None = None
    """While the target fails its own gates, new tasks wait."""
    tries_to_mend: int = 0
    """Tasks that have started since then."""
    tasks: dict[str, TaskState] = field(default_factory=dict)
    sessions: dict[str, SessionState] = field(default_factory=dict)
    live: list[str] = field(default_factory=list)
    providers: dict[str, ProviderHealth] = field(default_factory=dict)
    holds: dict[str, Hold] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    fresh: bool = False
    stay_open: bool = False
    with_backlog: bool = True
    left_out: tuple[str, ...] = ()
    """The backlog's files that it cannot take."""
    budgets_warned: dict[str, int] = field(default_factory=dict)
    today: DailySpend = field(default_factory=DailySpend)
    """Earlier runs included."""
    candidates: tuple[ModelOption, ...] = ()
    review_agents: ReviewAgents = field(default_factory=dict)
    unknown_models: list[str] = field(default_factory=list)
    """Candidates that their own CLI has refused."""
    cards: dict[str, Card] = field(default_factory=dict)
    """Those that are open, by hash."""
    card_deadlines: dict[str, float] = field(default_factory=dict)
    """Until when the run waits for each. It is the card's own time, moved by sleeps and resumes."""
    answered_since_end: bool = False
    plan_approved: bool = False
    posts: dict[str, SharedFact] = field(default_factory=dict)
    """The latest of the bulletin, and each task's last report of progress. The oldest comes first."""
    claims: dict[str, Claim] = field(default_factory=dict)
    """By task."""
    ahead: dict[str, AheadStart] = field(default_factory=dict)
    """By task, each after those that it started on."""
    ahead_tally: AheadTally = field(default_factory=AheadTally)
    goals: dict[str, GoalState] = field(default_factory=dict)
    unplanned: list[str] = field(default_factory=list)
    """The goals that wait for a plan, the oldest first."""
    planner: GoalAgent | None = None
    goal_check: GoalAgent | None = None
    """One of each runs at a time."""
    planners: int = 0
    goal_checks: int = 0
    times_queued: int = 0
    warnings: list[str] = field(default_factory=list)
    waits_for: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """This and the next three are for a run that is part of a larger one: see `parts`."""
    outside: dict[str, OutsideTaskMoved] = field(default_factory=dict)
    spent_outside: SpentOutside = field(default_factory=SpentOutside)
    shares_agents: bool = False

    def __post_init__(self) -> None:
        self._task_index: TaskIndex | None = None

    @property
    def task_index(self) -> TaskIndex:
        """Built on first use, so that merely reading a run does not pay for it. It is never stored."""
        if self._task_index is None:
            self._task_index = TaskIndex(self.tasks)
        return self._task_index

    @property
    def agents(self) -> list[str]:
        """The names of the jobs that may have an agent."""
        return [*self.live, *(agent.id for agent in self.goal_agents)]

    @property
    def goal_agents(self) -> list[GoalAgent]:
        return [agent for agent in (self.planner, self.goal_check) if agent]

    @property
    def sent_goals(self) -> dict[str, GoalState]:
        """Those that joined the run, and not the one that its own plan was made for."""
        return {name: goal for name, goal in self.goals.items() if name != PLANS_GOAL}

    @property
    def plans(self) -> list[Plan]:
        """Its own, and those that joined it."""
        return [self.plan, *(goal.plan for goal in self.goals.values() if goal.plan)]

    def plan_with(self, goal: GoalState | None) -> Plan:
        return goal.plan if goal and goal.plan else self.plan

    def plan_of(self, task: TaskState) -> Plan:
        """The run's own, unless the task joined it with another."""
        if task.parent:
            return self.plan_of(self.tasks[task.parent])
        return self.plan_with(self.goals.get(task.goal or ""))

    def outside_needs(self, task: TaskState) -> tuple[str, ...]:
        if self.waits_for and task.parent:
            return self.outside_needs(self.tasks[task.parent])
        return self.waits_for.get(task.id, ())

    @property
    def is_all_closed(self) -> bool:
        return self.task_index.counts[TaskStatus.CLOSED] == len(self.tasks)

    def unmet_outside(self, task: TaskState) -> list[str]:
        return [it for it in self.outside_needs(task) if not (it in self.outside and self.outside[it].landed)]

    def task_changed(self, name: str) -> None:
        if self._task_index:
            self._task_index.refresh(self.tasks[name])

    def graph_changed(self) -> None:
        self._task_index = None

    def charge(self, usage: Usage, at: float) -> None:
        self.usage += usage
        self.today.add(usage, at)

    def attempts_allowed(self, task: TaskState) -> int:
        retries = self.settings.max_retries if task.spec.max_retries is None else task.spec.max_retries
        return task.attempts_before_retry + retries + 1

    def subtasks(self, task: TaskState) -> list[TaskState]:
        needed = map(self.tasks.get, task.spec.depends_on)
        return [other for other in needed if other and other.parent == task.id]

    def commits_of(self, task: TaskState) -> list[str]:
        """Its subtasks' and then its own."""
        return [
            *(it for part in self.subtasks(task) for it in self.commits_of(part)),
            *filter(None, [task.commit]),
        ]

    def live_sessions(self, task: str) -> list[SessionState]:
        sessions = (self.sessions[name] for name in self.tasks[task].sessions)
        return [session for session in sessions if session.status is not SessionStatus.ENDED]


@dataclass(frozen=True)
class PastLanding:
    """A task that landed, in this run or an earlier one."""

    run: str
    base: str
    """Where that run began: the commit is somewhere after it."""
    task: str
    title: str
    story: str | None
    commit: str
    trust: Trust = "operator"
    part_of: tuple[str, ...] = ()
    """The tasks that were split to make it."""
    author: tuple[str, Situation] | None = field(default=None, compare=False, kw_only=True)
    """The router's arm that wrote it, which an undo counts against."""
    subtasks: tuple[Task, ...] = field(default=(), compare=False)
    """Those that it was split into. Its own commit does not hold their work."""
    evidence: Evidence = field(default_factory=Evidence, compare=False)
    author_summary: str = field(default="", compare=False)


@dataclass(frozen=True)
class NoChange:
    """A task that rightly needed no change."""

    task: str
    commit: str
    """The target's, at the time."""
    prior_work: PriorWork


@dataclass(frozen=True)
class Unlanded:
    """A task that a run left behind."""

    run: str
    spec: Task
    status: TaskStatus
    reason: str | None
    attempts: int
    prior_work: PriorWork
    target: str | None = None
    overrides: Overrides = field(default_factory=Overrides)
    subtasks: tuple[Task, ...] = ()


@dataclass(frozen=True)
class PlanningCost:
    """What was paid for a goal's plan before it had a run."""

    goal: str
    usage: Usage
    path: str | None
    at: float = 0.0


@dataclass
class State:
    """The latest run, and what earlier ones left for it. Keys are tasks' fingerprints, with `@target` if landed."""

    run: RunState | None = None
    planning: list[PlanningCost] = field(default_factory=list)
    """Oldest first, since the last run that took over such a cost."""
    first_trials: list[tuple[Usage, float]] = field(default_factory=list)
    """What trials cost before the repository's first run, and when."""
    landed: dict[str, PastLanding] = field(default_factory=dict)
    undone: dict[str, PastLanding] = field(default_factory=dict)
    """Landings that were reverted, though not every branch that has them need have the revert."""
    unchanged: dict[str, NoChange] = field(default_factory=dict)
    unlanded: dict[str, Unlanded] = field(default_factory=dict)
    by_hand: dict[str, ByHand] = field(default_factory=dict)
    """The tasks that a person has, or has marked as done."""
    goals: dict[str, PastGoal] = field(default_factory=dict)
    """Of recent runs before the latest, by their plans' fingerprints."""
    durations: dict[str, list[float]] = field(default_factory=dict)
    """Of recent attempts, by the size of the task."""
    costs: list[float] = field(default_factory=list)
    """Of recent attempts."""
    review_costs: list[float] = field(default_factory=list)
    costs_by_route: dict[str, list[float]] = field(default_factory=dict)
    facts: dict[str, SharedFact] = field(default_factory=dict)
    """By hash, the oldest first."""
    streaks: dict[str, int] = field(default_factory=dict)
    """By role: how many tasks in a row have landed with no failed attempt and no call denied."""
    posterior: Posterior = field(default_factory=Posterior)
    waits_to_land: list[float | None] = field(default_factory=list)
    """Of recent work, the seconds from joining the merge queue to landing. None if it was sent back."""
    gate_history: GateHistory = field(default_factory=GateHistory)
