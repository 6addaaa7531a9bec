"""The one way in which tasks join a live run."""

from collections.abc import Mapping, Sequence
from itertools import chain, count
from typing import Any

import orjson

from bernstein.api.project import Project
from bernstein.api.starting.checking import check_tasks
from bernstein.api.steering import remote
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.model import RunState, TaskState
from bernstein.core.requests import find_task
from bernstein.errors import InputError, Problem
from bernstein.plan.graph import in_dependency_order
from bernstein.plan.ids import normal_name
from bernstein.plan.load import parse_plan
from bernstein.plan.model import Task, Trust, lowest_trust
from bernstein.plan.steps import headline
from bernstein.runtime.backlog import without
from bernstein.runtime.earlier import met_on

Labels = Mapping[str, Any]
"""JSON that is kept with a task for its sender. Nothing is decided by it."""


def read_task(step: Mapping[str, Any], depends_on: Sequence[str] = ()) -> tuple[Task, tuple[str, ...]]:
    """A task from the fields of a plan's step, with the reader's warnings."""
    try:
        plan = parse_plan(orjson.dumps({"steps": [step]}).decode(), source="task")
    except InputError as error:
        raise InputError(Problem(it.message, fix=it.fix) for it in error.problems) from None
    needs = tuple(dict.fromkeys(map(normal_name, depends_on)))
    warnings = tuple(warning.removeprefix("task:1: ") for warning in plan.warnings)
    return plan.tasks[0].model_copy(update={"depends_on": needs, "stage": ""}), warnings


def task_from_text(text: str, **fields: Any) -> tuple[Task, tuple[str, ...]]:
    """For what someone typed: its start is the title."""
    return read_task({"title": headline(text.strip()), "description": text, **fields})


def below(task: Task, *parents: TaskState) -> Task:
    """It takes on its parents' trust and need for approval."""
    trust = lowest_trust(task.trust, *(parent.trust for parent in parents))
    approval = task.approval_required or any(parent.spec.approval_required for parent in parents)
    return task.model_copy(update={"trust": trust, "approval_required": approval})


def check_among_themselves(tasks: Sequence[Task]) -> list[str]:
    """Raises on a bad or repeated id, or a cycle. Returns what they wait for outside the list."""
    own = {task.id for task in tasks}
    check_tasks([it.model_copy(update={"depends_on": tuple(own & {*it.depends_on})}) for it in tasks])
    return list(dict.fromkeys(name for task in tasks for name in task.depends_on if name not in own))


class Intake:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._on_their_way: set[str] = set()

    async def add(
        self,
        tasks: Sequence[Task],
        labels: Labels | None = None,
        *,
        rename: bool = False,
        goal: str | None = None,
        added: Mapping[str, str] | None = None,
    ) -> list[str]:
        """Returns their ids in the run. `added` has those that an interrupted call gave, by their own ids."""
        outside, labels = check_among_themselves(tasks), dict(labels or {})
        if not self._project.is_live():
            raise remote.NoLiveRun
        run = self._project.latest_run()
        met = await self._met_earlier(run, [name for name in outside if name not in run.tasks])
        if not rename and (taken := [task.id for task in tasks if task.id in run.tasks]):
            raise Refused(f"Run {run.id} already has a task {taken[0]!r}. Give this one another id.")
        names = dict(added or {})
        for task in in_dependency_order([without(met, task) for task in tasks]):
            if task.id not in names:
                needs = tuple(names.get(name, name) for name in task.depends_on)
                names[task.id] = await self._add_one(
                    task.model_copy(update={"depends_on": needs}),
                    labels | ({"goal": goal, "step": task.id} if goal else {}),
                    rename=rename,
                )
        return [names[task.id] for task in tasks]

    async def _met_earlier(self, run: RunState, names: Sequence[str]) -> dict[str, Trust]:
        """Raises unless the run's branch holds the work of every one."""
        if not names:
            return {}
        repository, landed = self._project.repository, list(self._project.state().landed.values())
        met = await met_on(repository, await repository.tip(run.branch), landed, names)
        for name in (name for name in names if name not in met):
            if any(it.task == name for it in landed):
                raise Refused(
                    f"{name!r} landed in an earlier run, but its work is not on {run.branch}. "
                    "Merge it there, or take it out of `depends_on`."
                )
            find_task(run, name)
        return met

    async def _add_one(self, task: Task, labels: dict[str, Any], *, rename: bool) -> str:
        taken = (self._project.latest_run().tasks, self._on_their_way) if rename else ()
        spellings = chain([task.id], (f"{task.id}-{number}" for number in count(2)))
        name = next(name for name in spellings if not any(name in names for names in taken))
        self._on_their_way.add(name)
        try:
            await remote.tell(
                self._project, ev.TaskAdded(task.model_copy(update={"id": name}), labels=labels)
            )
        finally:
            self._on_their_way.discard(name)
        return name
