"""Indexes over a run's tasks, so that a decision does not have to look at them all.

The order of ready tasks lives here: work that has already begun, then priority with ageing, then the
longest remaining path, then plan order.
"""

import math
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bernstein.core.statuses import UNDER_WAY, WITH_AGENT, TaskStatus
from bernstein.plan.graph import in_dependency_order, remaining_minutes

if TYPE_CHECKING:
    from bernstein.core.state import TaskState

AGEING_SECONDS = 300

_Rank = tuple[bool, int, float, int, str]


@dataclass(slots=True)
class _Group:
    """Tasks that share their dependencies, as those of a stage do."""

    members: list[str] = field(default_factory=list)
    unmet: int = 0


class TaskIndex:
    def __init__(self, tasks: Mapping[str, "TaskState"]) -> None:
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

    def refresh(self, task: "TaskState") -> None:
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

    def ready(self, now: float) -> Iterator["TaskState"]:
        """Tasks that wait for an agent, best first. Start again after any change."""
        if now >= self._next_ageing or now < self._ranked_at:
            self._ranked_at, self._next_ageing = now, math.inf
            self._ranks = {name: self._rank(self._tasks[name]) for name in self._ranks}
            self._ready = sorted(self._ranks.values())
        return (self._tasks[rank[-1]] for rank in self._ready)

    def having(self, status: TaskStatus) -> list["TaskState"]:
        if not self.counts[status]:
            return []
        among = self.under_way if status in UNDER_WAY else self._tasks
        return sorted((task for task in among.values() if task.status is status), key=lambda task: task.index)

    def _rank(self, task: "TaskState") -> _Rank:
        steps = int(max(0.0, self._ranked_at - task.since) // AGEING_SECONDS)
        priority = max(self._best_priority, task.spec.priority - steps)
        if priority > self._best_priority:
            self._next_ageing = min(self._next_ageing, task.since + (steps + 1) * AGEING_SECONDS)
        return (
            not (task.sessions or task.queue_number),
            priority,
            -self._remaining[task.id],
            task.index,
            task.id,
        )
