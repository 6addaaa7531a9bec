"""The dependency graph of a plan's tasks.

The tasks of a stage share one `depends_on` tuple. Each distinct tuple is visited once, so wide
stages cost their width and not its square. Nothing here recurses.
"""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence

from bernstein.config.fields import CONTROL_CHARACTER
from bernstein.config.reader.problems import Problems, quote
from bernstein.config.reader.suggest import Suggester
from bernstein.errors import InputError
from bernstein.plan.ids import MAX_ID_LENGTH
from bernstein.plan.model import Task

MAX_EDGES = 10_000_000
TOO_MANY_EDGES = (
    f"The plan has more than {MAX_EDGES:,} dependencies, counting each pair of steps in linked stages.",
    "Put a stage of one step between wide stages, or make steps depend on steps.",
)

_MINUTES_BY_SCOPE = {"small": 10.0, "medium": 30.0, "large": 60.0}

Needs = Mapping[str, tuple[str, ...]]


def check_graph(tasks: Sequence[Task]) -> None:
    """Raises InputError with every duplicate id, unknown dependency and cycle."""
    problems = Problems(None)
    if sum(len(task.depends_on) for task in tasks) > MAX_EDGES:
        raise problems.fatal(None, *TOO_MANY_EDGES)
    needs: dict[str, tuple[str, ...]] = {}
    for task in tasks:
        if task.id in needs:
            problems.error(None, f"Two tasks have the id {quote(task.id)}.", "Rename one.")
        needs.setdefault(task.id, task.depends_on)
    for _, cause in differing_in_case(needs):
        problems.error(None, cause, "Rename one.")
    suggester = Suggester(needs, "Add that task, or remove the dependency.")
    for task in {id(task.depends_on): task for task in reversed(tasks)}.values():
        for name in task.depends_on:
            if name not in needs:
                problems.error(None, describe_unknown(task.id, name), suggester.fix(name))
    for cycle in cycles(needs):
        problems.error(None, *describe_cycle(cycle))
    problems.raise_errors()


def differing_in_case(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each later one of a pair, and the problem. Ids name files and refs, and macOS ignores the case of those."""
    first: dict[str, str] = {}
    for name in names:
        if (earlier := first.setdefault(name.lower(), name)) != name:
            yield name, f"The ids {quote(earlier)} and {quote(name)} differ only in case."


def describe_unknown(waiter: str, name: str) -> str:
    return f"{quote(waiter)} depends on {quote(name)}, which is not in the plan."


def describe_cycle(cycle: Sequence[str]) -> tuple[str, str]:
    shown = cycle if len(cycle) <= 30 else [*cycle[:20], f"({len(cycle) - 25:,} more)", *cycle[-5:]]
    path = " -> ".join([*shown, cycle[0]])
    return f"There is a dependency cycle, where each waits for the next: {path}.", "Remove one link."


def ordered(needs: Needs) -> list[str]:
    """Names after what they need, otherwise as given. Those in or behind a cycle are left out."""
    return list(_Sorter(needs).drain())


def cycles(needs: Needs) -> list[list[str]]:
    """Cycles that share no member, so that each is a separate thing to mend."""
    sorter = _Sorter(needs)
    stuck = set(needs).difference(sorter.drain())
    found: list[list[str]] = []
    for start in needs:
        while start in stuck and len(found) < 20:
            # Whatever is stuck needs something that is stuck, so this walk must meet itself.
            walked: dict[str, int] = {}
            name = start
            while name not in walked:
                walked[name] = len(walked)
                name = next(need for need in needs[name] if need in stuck)
            found.append(list(walked)[walked[name] :])
            sorter.force(found[-1])
            stuck.difference_update(sorter.drain())
    return found


class _Sorter:
    """Kahn's algorithm. A need that is not among the names counts as met."""

    def __init__(self, needs: Needs) -> None:
        self._names = list(needs)
        self._position = {name: at for at, name in enumerate(needs)}
        self._waiters: dict[int, list[int]] = {}
        self._unmet: dict[int, int] = {}
        self._needed_by: dict[str, list[int]] = {name: [] for name in needs}
        self._ready: list[int] = []
        for at, names in enumerate(needs.values()):
            group = id(names)
            if group not in self._waiters:
                known = [self._needed_by[name] for name in names if name in needs]
                for groups in known:
                    groups.append(group)
                self._waiters[group], self._unmet[group] = [], len(known)
            (self._waiters[group] if self._unmet[group] else self._ready).append(at)

    def force(self, names: Sequence[str]) -> None:
        for name in names:
            heapq.heappush(self._ready, self._position[name])

    def drain(self) -> Iterator[str]:
        while self._ready:
            name = self._names[heapq.heappop(self._ready)]
            if name not in self._needed_by:
                continue
            yield name
            for group in self._needed_by.pop(name):
                self._unmet[group] -= 1
                if not self._unmet[group]:
                    for at in self._waiters[group]:
                        heapq.heappush(self._ready, at)


def in_dependency_order(tasks: Sequence[Task]) -> list[Task]:
    """Dependencies first, otherwise plan order. Dependencies on tasks outside the list are ignored."""
    by_id = {task.id: task for task in tasks}
    order = ordered({task.id: task.depends_on for task in tasks})
    if len(order) != len(tasks):
        check_graph(tasks)
        raise InputError("The tasks cannot be put in order.")
    return [by_id[name] for name in order]


def minutes(task: Task) -> float:
    return task.estimated_minutes or _MINUTES_BY_SCOPE[task.scope]


def remaining_minutes(tasks: Sequence[Task]) -> dict[str, float]:
    """The longest path from each task to the end of the plan, the task itself included."""
    order = in_dependency_order(tasks)
    first_waiter = {id(task.depends_on): task for task in reversed(order)}
    after = dict.fromkeys((task.id for task in tasks), 0.0)
    remaining = dict(after)
    longest_waiter: dict[int, float] = {}
    for task in reversed(order):
        remaining[task.id] = after[task.id] + minutes(task)
        group = id(task.depends_on)
        longest = longest_waiter[group] = max(longest_waiter.get(group, 0.0), remaining[task.id])
        if first_waiter[group] is task:
            for name in task.depends_on:
                if after.get(name, longest) < longest:
                    after[name] = longest
    return remaining


def critical_path(tasks: Sequence[Task]) -> list[Task]:
    """The longest chain of tasks, first to last."""
    by_id = {task.id: task for task in tasks}
    finish: dict[str, float] = {}
    last_need: dict[int, str | None] = {}
    for task in in_dependency_order(tasks):
        group = id(task.depends_on)
        if group not in last_need:
            known = (name for name in task.depends_on if name in by_id)
            last_need[group] = max(known, key=finish.__getitem__, default=None)
        need = last_need[group]
        finish[task.id] = minutes(task) + (0.0 if need is None else finish[need])
    path = []
    name = max(finish, key=finish.__getitem__, default=None)
    while name is not None:
        path.append(by_id[name])
        name = last_need[id(by_id[name].depends_on)]
    return path[::-1]


def check_tasks(tasks: Sequence[Task]) -> None:
    for task in tasks:
        if not task.id.strip() or len(task.id) > MAX_ID_LENGTH or CONTROL_CHARACTER.search(task.id):
            raise InputError(
                f"{task.id[:80]!r} cannot be a task's id. Use one line of 1 to {MAX_ID_LENGTH} characters."
            )
    check_graph(tasks)
