"""How a plan would unfold if every task took its estimated time and landed at the first attempt.

As in `plan.graph`, tasks that share a `depends_on` tuple are handled as one group.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from bernstein.plan.graph import in_dependency_order, minutes, remaining_minutes
from bernstein.plan.model import Task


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
    now = 0.0
    while ready or running:
        passed_over = []
        # Looking only so far keeps a huge plan whose tasks all collide from taking the square of its size.
        while ready and len(running) < max_agents and len(passed_over) < 20:
            entry = heapq.heappop(ready)
            task = tasks[entry[1]]
            if any(_collide(task, tasks[at]) for _, at in running):
                passed_over.append(entry)
            else:
                heapq.heappush(running, (now + minutes(task), entry[1]))
        now = running[0][0]
        while running and running[0][0] == now:
            for group in needed_by[tasks[heapq.heappop(running)[1]].id]:
                unmet[group] -= 1
                if not unmet[group]:
                    passed_over += waiters[group]
        for entry in passed_over:
            heapq.heappush(ready, entry)
    return now


def _collide(one: Task, other: Task) -> bool:
    return one.alone or other.alone
