"""The one way in which tasks join a live run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count
from typing import Any

import orjson

from bernstein.api import client
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.requests import find_task
from bernstein.core.state import RunState, TaskState
from bernstein.errors import InputError, Problem
from bernstein.plan.graph import check_tasks, in_dependency_order
from bernstein.plan.ids import check_ids, normal_name
from bernstein.plan.load import parse_plan
from bernstein.plan.model import Task, Trust, lowest_trust
from bernstein.plan.steps import headline
from bernstein.redaction import Redactor
from bernstein.runtime.backlog import without
from bernstein.runtime.landed import dependencies_on_branch
from bernstein.runtime.project import Project

Needs = tuple[str, ...]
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
    check_tasks(_with_needs(tasks, lambda needs: tuple(filter(own.__contains__, needs))))
    lists = {id(task.depends_on): task.depends_on for task in tasks}.values()
    return list(dict.fromkeys(name for needs in lists for name in needs if name not in own))


def _with_needs(tasks: Sequence[Task], change: Callable[[Needs], Needs]) -> list[Task]:
    """Tasks that shared their dependencies go on sharing them."""
    lists = {id(task.depends_on): task.depends_on for task in tasks}
    changed = {key: change(needs) for key, needs in lists.items()}
    return [task.model_copy(update={"depends_on": changed[id(task.depends_on)]}) for task in tasks]


def together(additions: Sequence[ev.TaskAdded]) -> ev.InputEvent:
    """One request, which the run takes or refuses as a whole."""
    return additions[0] if len(additions) == 1 else ev.BatchAdded(tuple(additions))


class Intake:
    def __init__(self, project: Project) -> None:
        self._project, self._redact = project, Redactor(project.environment)
        self._on_their_way: set[str] = set()

    async def add(
        self, tasks: Sequence[Task], labels: Labels | None = None, *, rename: bool = False
    ) -> list[str]:
        """Returns their ids in the run."""
        return await self.add_each(
            [(task, labels or {}) for task in tasks], rename={task.id for task in tasks} if rename else ()
        )

    async def in_order(self, tasks: Sequence[Task]) -> list[Task]:
        """Checked, in dependency order, and no longer waiting for what earlier runs landed."""
        outside = check_among_themselves(tasks)
        check_ids([task.id for task in tasks], self._redact)
        if not self._project.is_live():
            raise client.NoLiveRun
        run = self._project.latest_run()
        met = await self._met_earlier(run, [name for name in outside if name not in run.tasks])
        return in_dependency_order([without(met, task) for task in tasks])

    async def add_each(
        self, labelled: Sequence[tuple[Task, Labels]], *, rename: Collection[str] = ()
    ) -> list[str]:
        """All of them or none. An id in `rename` gets a suffix if it is taken."""
        tasks, labels = [task for task, _ in labelled], {task.id: dict(its) for task, its in labelled}
        new, names = await self.in_order(tasks), dict[str, str]()
        taken, claimed = set(map(str.lower, self._project.latest_run().tasks)), set[str]()
        for task in new:
            names[task.id] = name = task.id
            suffixes = count(2)
            while task.id in rename and (
                name.lower() in taken or name in self._on_their_way or (name != task.id and name in labels)
            ):
                names[task.id] = name = f"{task.id}-{next(suffixes)}"
            claimed |= {name} - self._on_their_way
            self._on_their_way.add(name)
        try:
            additions = [
                ev.TaskAdded(task.model_copy(update={"id": names[task.id]}), labels=labels[task.id])
                for task in _with_needs(new, lambda needs: tuple(names.get(it, it) for it in needs))
            ]
            if additions:
                await client.tell(self._project, together(additions))
        finally:
            self._on_their_way -= claimed
        return [names[task.id] for task in tasks]

    async def _met_earlier(self, run: RunState, names: Sequence[str]) -> dict[str, Trust]:
        """Raises unless the run's branch holds the work of every one."""
        if not names:
            return {}
        repository, state = self._project.repository, self._project.state()
        met = await dependencies_on_branch(repository, await repository.tip(run.branch), state, names)
        for name in (name for name in names if name not in met):
            if any(it.task == name for it in state.landed.values()):
                raise Refused(
                    f"{name!r} landed in an earlier run, but its work is not on {run.branch}. "
                    "Merge it there, or take it out of `depends_on`."
                )
            find_task(run, name)
        return met
