"""The state of a task, and the indexes over all of a run's."""

import math
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile

from bernstein.core.agent_reports import Usage
from bernstein.core.events import SignalsTried
from bernstein.core.knowledge import FailedAttempt, Lesson
from bernstein.core.statuses import UNDER_WAY, WITH_AGENT, TaskStatus
from bernstein.core.values import ByHand, Evidence, Failure, PriorWork, Purpose, SessionRequest, Work
from bernstein.core.verdicts import Proof
from bernstein.plan.graph import in_dependency_order, remaining_minutes
from bernstein.plan.model import Task, Trust

AGEING_SECONDS = 300
_Rank = tuple[bool, int, float, int, str]


@dataclass
class TaskState:
    """A task in a run: its spec, and all that has happened to it."""

    spec: Task
    index: int
    prior_work: PriorWork = field(default_factory=PriorWork)
    parent: str | None = None
    in_the_plan: bool = True
    """False if it was added later. A subtask goes with its parent."""
    goal: str | None = None
    """The one that it joined the run with."""
    status: TaskStatus = TaskStatus.PLANNED
    added_at: float = 0.0
    since: float = 0.0
    reason: str | None = None
    failure: Failure | None = None
    """The latest, kept while the task goes on."""

    pending_sessions: list[SessionRequest] = field(default_factory=list)
    """Those that it waits for, in order."""
    sessions: list[str] = field(default_factory=list)
    attempts: int = 0
    attempts_before_retry: int = 0
    """Attempts made before the user last asked for a retry."""
    usage: Usage = field(default_factory=Usage)
    notes: list[str] = field(default_factory=list)
    """What the user has told its agents."""
    summary: str = ""
    """The closing words of its latest author or resolver."""
    author_summary: str = ""
    """Those of the author of its present work."""
    entry_summaries: dict[str, str] = field(default_factory=dict)
    """Those of a tournament's entries, by commit."""
    tried: list[str] = field(default_factory=list)
    """The router's arms whose work on it has failed."""
    signals_tried: SignalsTried | None = None
    failed_attempts: list[FailedAttempt] = field(default_factory=list)
    sent_back: int = 0
    """How often its work could not be collected as it was left."""
    lesson: Lesson | None = None
    """What it taught by landing after a failure."""
    lessons_given: list[str] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    """The hashes of those that its agents published."""
    handover: SessionRequest | None = None
    """How a dependent could go on in its conversation. Only one may."""
    trust: Trust = "operator"
    """The lowest of its own and of what it builds on."""
    by_hand: ByHand | None = None
    """A person has it, so no agent is started for it."""

    last_started_on: list[str] = field(default_factory=list)
    """The commits of its dependencies' work on which it last started ahead."""

    work: Work | None = None
    offered_at: float | None = None
    """When its present work joined the merge queue, until it is known whether that lands."""
    finished_work: list[Work] = field(default_factory=list)
    """What has not been through the queue. Only a tournament has several."""
    cut_by_budget: list[SessionRequest] = field(default_factory=list)
    """A tournament's entries that a budget cut off. They get their turn if none of the others passes."""
    refs: list[str] = field(default_factory=list)
    conflicts: list[Failure] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)
    """Of its present work."""
    tests: Work | None = None
    """Its tester's, once they have failed on the target."""
    waived: list[str] = field(default_factory=list)
    approved: list[str] = field(default_factory=list)
    """The subjects of its cards that the user has approved."""

    queue_number: int = 0
    """Its number in the merge queue. Results under any other number are stale."""
    was_denied: bool = False
    """One of its agents' tool calls was."""
    landing: bool = False
    """Verified, and the target may be moving to it this instant."""
    commit: str | None = None
    files: tuple[str, ...] = ()
    checked_by: tuple[str, ...] = ()
    """The required gates that it last passed."""

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def proof(self) -> tuple[Proof, ...]:
        return self.evidence.proof

    @property
    def done_elsewhere(self) -> bool:
        return bool(self.by_hand and self.by_hand.done)

    @property
    def person(self) -> str | None:
        """Who has it, or once it is closed, who did it."""
        if self.status is TaskStatus.CLOSED and not self.done_elsewhere:
            return (self.work and self.work.by) or None
        return self.by_hand.by if self.by_hand else None

    @property
    def latest_change(self) -> str | None:
        """The commit that it landed, or else its latest saved work."""
        if self.needs_no_change:
            return None
        return self.commit or (self.work.commit if self.work else next(reversed(self.refs), None))

    @property
    def next_purpose(self) -> Purpose | None:
        return self.pending_sessions[0].purpose if self.pending_sessions else None

    @property
    def has_begun(self) -> bool:
        """It has had an agent, or has been in the merge queue."""
        return bool(self.sessions or self.queue_number)

    @property
    def awaits_review(self) -> bool:
        return self.status is TaskStatus.OPEN and self.next_purpose is Purpose.REVIEW

    @property
    def was_ahead(self) -> bool:
        """Its work was begun before its dependencies' was final, and has not been to the gates since."""
        return bool(self.last_started_on or self.prior_work.was_ahead) and not self.queue_number

    @property
    def is_exact(self) -> bool:
        return self.prior_work.exact and self.work == self.prior_work.work

    @property
    def gets_no_agent(self) -> bool:
        """If its work is refused, it fails."""
        return self.by_hand is not None or self.is_exact

    @property
    def waivers(self) -> tuple[str, ...]:
        """Those that hold for the work that it has now."""
        return tuple(self.waived) if self.is_exact else self.waived_for_any_work

    @property
    def waived_for_any_work(self) -> tuple[str, ...]:
        return tuple(self.waived[len(self.prior_work.waived) if self.prior_work.exact else 0 :])

    @property
    def needs_no_change(self) -> bool:
        """So its author says. Once it is closed, that has been checked."""
        return self.prior_work.unchanged or bool(self.work and self.work.unchanged)


@dataclass(slots=True)
class _Group:
    """Tasks that share their dependencies, as those of a stage do."""

    members: list[str] = field(default_factory=list)
    unmet: int = 0


class TaskIndex:
    """Indexes over a run's tasks, so that a decision does not have to look at them all.

    The order of ready tasks lives here: work that has already begun, then priority with ageing, then the
    longest remaining path, then plan order.
    """

    def __init__(self, tasks: Mapping[str, TaskState]) -> None:
        specs = [task.spec for task in tasks.values()]
        self._tasks = tasks
        self._remaining = remaining_minutes(specs)
        # Ageing stops at the plan's best priority, or it would only undo the longest-path rule.
        self._best_priority = min((spec.priority for spec in specs), default=1)
        self._status = {name: task.status for name, task in tasks.items()}
        self._ranks: dict[str, _Rank] = {}
        self._ready: list[_Rank] = []
        self._ranked_at = 0.0
        self._next_ageing = math.inf

        self.order = [spec.id for spec in in_dependency_order(specs)]
        self.counts = Counter(self._status.values())
        self.under_way: dict[str, TaskState] = {}
        self._group_of: dict[str, _Group] = {}
        self._waiting_for: dict[str, list[_Group]] = defaultdict(list)
        groups: dict[int, _Group] = {}
        for task in tasks.values():
            needs = task.spec.depends_on
            if (group := groups.get(id(needs))) is None:
                group = groups[id(needs)] = _Group()
                for dependency in needs:
                    self._waiting_for[dependency].append(group)
                    group.unmet += self._status[dependency] is not TaskStatus.CLOSED
            group.members.append(task.id)
            self._group_of[task.id] = group
            self.refresh(task)

    def unmet(self, name: str) -> int:
        """How many of its dependencies have not landed."""
        return self._group_of[name].unmet

    def dependents(self, name: str) -> list[str]:
        """In plan order."""
        groups = self._waiting_for.get(name, ())
        names = [member for group in groups for member in group.members]
        return sorted(names, key=lambda it: self._tasks[it].index) if len(groups) > 1 else names

    def refresh(self, task: TaskState) -> None:
        before, self._status[task.id] = self._status[task.id], task.status
        self.counts[before] -= 1
        self.counts[task.status] += 1
        if task.status is TaskStatus.CLOSED and before is not TaskStatus.CLOSED:
            for group in self._waiting_for.get(task.id, ()):
                group.unmet -= 1
        if task.status in UNDER_WAY or task.awaits_review:
            self.under_way[task.id] = task
        else:
            self.under_way.pop(task.id, None)
        if rank := self._ranks.pop(task.id, None):
            del self._ready[bisect_left(self._ready, rank)]
        if task.pending_sessions and (task.status is TaskStatus.OPEN or task.status in WITH_AGENT):
            self._ranks[task.id] = self._rank(task)
            insort(self._ready, self._ranks[task.id])

    def ready(self, now: float) -> Iterator[TaskState]:
        """Tasks that wait for an agent, best first. Start again after any change."""
        if now >= self._next_ageing or now < self._ranked_at:
            self._ranked_at, self._next_ageing = now, math.inf
            self._ranks = {name: self._rank(self._tasks[name]) for name in self._ranks}
            self._ready = sorted(self._ranks.values())
        return (self._tasks[rank[-1]] for rank in self._ready)

    def ready_and_begun(self, now: float) -> list[TaskState]:
        """They come first in the order, so the rest are not looked at."""
        return list(takewhile(lambda task: task.has_begun, self.ready(now)))

    def having(self, status: TaskStatus) -> list[TaskState]:
        if not self.counts[status]:
            return []
        among = self.under_way if status in UNDER_WAY else self._tasks
        return sorted((task for task in among.values() if task.status is status), key=lambda task: task.index)

    def _rank(self, task: TaskState) -> _Rank:
        steps = int(max(0.0, self._ranked_at - task.since) // AGEING_SECONDS)
        priority = max(self._best_priority, task.spec.priority - steps)
        if priority > self._best_priority:
            self._next_ageing = min(self._next_ageing, task.since + (steps + 1) * AGEING_SECONDS)
        return (
            not task.has_begun,
            priority,
            -self._remaining[task.id],
            task.index,
            task.id,
        )
