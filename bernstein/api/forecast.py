"""How a plan would unfold if every task took its estimated time and landed at the first attempt."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from bernstein.config.model import Overrides, Settings
from bernstein.core.scheduler import must_wait_for_other_tasks
from bernstein.core.state import RunState
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import SessionRequest
from bernstein.plan.graph import critical_path, in_dependency_order, minutes
from bernstein.plan.model import Plan, Task

_LOOK_AHEAD = 20
"""Looking only so far keeps a huge plan whose tasks all collide from taking the square of its size."""


@dataclass(frozen=True)
class PlanForecast:
    """Of the tasks that are not ticked off."""

    waves: list[list[str]]
    critical_path: list[str]
    max_agents: int
    minutes: float
    serial_minutes: float


def forecast(plan: Plan, max_agents: int) -> PlanForecast:
    tasks = [task for task in plan.tasks if not task.done]
    return PlanForecast(
        waves=_waves(tasks),
        critical_path=[task.id for task in critical_path(tasks)],
        max_agents=max_agents,
        minutes=_finish_minutes(plan, max_agents),
        serial_minutes=sum(map(minutes, tasks)),
    )


def _waves(tasks: Sequence[Task]) -> list[list[str]]:
    """Each task is in the wave after that of its last dependency. Those that share their dependencies count once."""
    depth: dict[str, int] = {}
    by_group: dict[int, int] = {}
    for task in in_dependency_order(tasks):
        if (group := id(task.depends_on)) not in by_group:
            by_group[group] = 1 + max((depth.get(name, -1) for name in task.depends_on), default=-1)
        depth[task.id] = by_group[group]
    layers: list[list[str]] = [[] for _ in set(depth.values())]
    for task in tasks:
        layers[depth[task.id]].append(task.id)
    return layers


def _finish_minutes(plan: Plan, max_agents: int) -> float:
    """The run's own order of ready tasks and its rule on owned files, on a virtual clock."""
    run = RunState("", plan, Settings(), Overrides(), (), "", "", "", limit=max_agents, started_at=0)
    for at, spec in enumerate(plan.tasks):
        run.tasks[spec.id] = TaskState(
            spec, at, status=TaskStatus.CLOSED if spec.done else TaskStatus.PLANNED
        )
    now, running = 0.0, list[tuple[float, str]]()
    _release(run, run.tasks)
    while True:
        while len(running) < max_agents and (task := _next_to_start(run)):
            _move(run, task, TaskStatus.IN_PROGRESS)
            heapq.heappush(running, (now + minutes(task.spec), task.id))
        if not running:
            return now
        now, name = heapq.heappop(running)
        _move(run, run.tasks[name], TaskStatus.CLOSED)
        _release(run, run.task_index.dependents(name))


def _next_to_start(run: RunState) -> TaskState | None:
    for task in islice(run.task_index.ready(0), _LOOK_AHEAD):
        if not must_wait_for_other_tasks(run, task):
            return task
        if task.spec.alone:
            break
    return None


def _release(run: RunState, names: Iterable[str]) -> None:
    for name in names:
        if not run.task_index.unmet(name) and run.tasks[name].status is TaskStatus.PLANNED:
            _move(run, run.tasks[name], TaskStatus.OPEN)


def _move(run: RunState, task: TaskState, status: TaskStatus) -> None:
    task.status, task.pending_sessions = status, [SessionRequest()] if status is TaskStatus.OPEN else []
    run.task_changed(task.id)
