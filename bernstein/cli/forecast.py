"""How a plan would unfold if every task took its estimated time and landed at the first attempt.

As in `plan.graph`, tasks that share a `depends_on` tuple are handled as one group.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice, takewhile

from bernstein.core.paths import overlap
from bernstein.plan.graph import critical_path, in_dependency_order, minutes, remaining_minutes
from bernstein.plan.model import Plan, Task

_Stem = tuple[str, ...]
_LOOK_AHEAD = 20
"""Looking only so far keeps a huge plan whose tasks all collide from taking the square of its size."""


@dataclass(frozen=True)
class Forecast:
    """Of the tasks that are not ticked off."""

    waves: list[list[str]]
    critical_path: list[str]
    max_agents: int
    minutes: float
    serial_minutes: float


def forecast(plan: Plan, max_agents: int) -> Forecast:
    tasks = [task for task in plan.tasks if not task.done]
    return Forecast(
        waves=[[task.id for task in wave] for wave in waves(tasks)],
        critical_path=[task.id for task in critical_path(tasks)],
        max_agents=max_agents,
        minutes=finish_minutes(tasks, max_agents),
        serial_minutes=sum(map(minutes, tasks)),
    )


def waves(tasks: Sequence[Task]) -> list[list[Task]]:
    """Each task is in the wave after that of its last dependency."""
    depth: dict[str, int] = {}
    by_group: dict[int, int] = {}
    for task in in_dependency_order(tasks):
        if (group := id(task.depends_on)) not in by_group:
            by_group[group] = 1 + max((depth.get(name, -1) for name in task.depends_on), default=-1)
        depth[task.id] = by_group[group]
    layers: list[list[Task]] = [[] for _ in set(depth.values())]
    for task in tasks:
        layers[depth[task.id]].append(task)
    return layers


def finish_minutes(tasks: Sequence[Task], max_agents: int) -> float:
    """The length of a list schedule that starts the longest remaining path first."""
    remaining = remaining_minutes(tasks)
    waiters: defaultdict[int, list[tuple[float, int]]] = defaultdict(list)
    needed_by: defaultdict[str, list[int]] = defaultdict(list)
    unmet: dict[int, int] = {}
    for at, task in enumerate(tasks):
        waiters[group := id(task.depends_on)].append((-remaining[task.id], at))
        if group not in unmet:
            needs = [name for name in task.depends_on if name in remaining]
            unmet[group] = len(needs)
            for name in needs:
                needed_by[name].append(group)
    ready = sorted(entry for group, count in unmet.items() if not count for entry in waiters[group])
    running: list[tuple[float, int]] = []
    now, owners = 0.0, _Owners()
    while ready or running:
        passed_over: list[tuple[float, int]] = []
        while ready and len(running) < max_agents and len(passed_over) < _LOOK_AHEAD:
            entry = heapq.heappop(ready)
            task = tasks[entry[1]]
            if running and (task.alone or tasks[running[0][1]].alone or owners.collide_with(task)):
                passed_over.append(entry)
            else:
                heapq.heappush(running, (now + minutes(task), entry[1]))
                owners.add(task)
        now = running[0][0]
        while running and running[0][0] == now:
            owners.remove(finished := tasks[heapq.heappop(running)[1]])
            for group in needed_by[finished.id]:
                unmet[group] -= 1
                if not unmet[group]:
                    passed_over += waiters[group]
        for entry in passed_over:
            heapq.heappush(ready, entry)
    return now


class _Owners:
    """The running tasks' files, by their literal folders, so that a task meets only those it could collide with."""

    def __init__(self) -> None:
        self._at: defaultdict[_Stem, dict[tuple[str, str], None]] = defaultdict(dict)
        self._below: defaultdict[_Stem, dict[tuple[str, str], None]] = defaultdict(dict)

    def add(self, task: Task) -> None:
        for path, holders in self._places(task):
            holders[task.id, path] = None

    def remove(self, task: Task) -> None:
        for path, holders in self._places(task):
            holders.pop((task.id, path), None)

    def collide_with(self, task: Task) -> bool:
        for path in task.files:
            stem = _stem(path)
            near = chain(
                self._below.get(stem, ()), *(self._at.get(stem[:n], ()) for n in range(len(stem) + 1))
            )
            if any(path == theirs or overlap(path, theirs) for _, theirs in islice(near, _LOOK_AHEAD)):
                return True
        return False

    def _places(self, task: Task) -> Iterator[tuple[str, dict[tuple[str, str], None]]]:
        for path in task.files:
            yield path, self._at[stem := _stem(path)]
            yield from ((path, self._below[stem[:n]]) for n in range(len(stem)))


@lru_cache(maxsize=1024)
def _stem(pattern: str) -> _Stem:
    parts = (part for part in pattern.split("/") if part not in ("", "."))
    return tuple(takewhile(frozenset("*?[").isdisjoint, parts))
