"""Making tasks."""

from collections.abc import Collection
from itertools import chain, count
from typing import Any

import anyio.lowlevel

from bernstein.api.intake import below, read_task
from bernstein.core.requests import NoSuchTask, find_task
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.server import bodies
from bernstein.extras.server.documents import Document, Task
from bernstein.extras.server.routes.common import Call, Contributor, new_router
from bernstein.plan import model

router = new_router("tasks")

_ROUTE_NAMES = ("counts", "graph", ".", "..")
_LABELS = {"parent_task_id", "task_type", "metadata", "max_turns", "deadline", "repo"}


def prepare(
    call: Call, body: bodies.NewTask, beside: Collection[str] = ()
) -> tuple[model.Task, dict[str, Any]]:
    """The task that a request asks for, with its labels. `beside` are the ids of those that come with it."""
    run, grant, root = call.service.run, call.grant, call.orchestrator.root
    step = body.model_dump(
        exclude_defaults=True, exclude={"depends_on", *_LABELS - {"max_turns", "deadline"}}
    )
    task, warnings = read_task(step, body.depends_on)
    if body.repo not in (None, "", ".", root.name, str(root)):
        raise InputError(f"repo: this server works in {root.name} alone. Start another in that repository.")
    if body.id and task.id in _ROUTE_NAMES:
        raise InputError(f"id: {task.id!r} cannot stand in a path. Choose another.")
    try:
        for name in task.depends_on:
            if name not in beside:
                find_task(run, name)
        parents = [find_task(run, name) for name in (body.parent_task_id, grant.task) if name]
    except NoSuchTask as error:
        raise InputError(str(error)) from None
    if grant.role == "agent":
        task = task.model_copy(update={"trust": model.lowest_trust(task.trust, "first-party")})
    labels = {"by": grant.name, "parent_task_id": grant.task, "warnings": list(warnings)}
    labels |= body.model_dump(include=_LABELS, exclude_defaults=True)
    return below(task, *parents), {name: value for name, value in labels.items() if value}


Prepared = tuple[bodies.NewTask, model.Task, dict[str, Any]]


async def submit(call: Call, *prepared: Prepared) -> list[str]:
    """All of them or none."""
    given = {task.id for body, task, _ in prepared if body.id}
    taken, labelled = {*given, *_ROUTE_NAMES, *(name for _, it, _ in prepared for name in it.depends_on)}, []
    for body, task, labels in prepared:
        if not body.id:  # An id made from a title must not be mistaken for one that the request names.
            spellings = chain([task.id], (f"{task.id}-{number}" for number in count(2)))
            task = task.model_copy(update={"id": next(it for it in spellings if it not in taken)})
            taken.add(task.id)
        labelled.append((task, labels))
    try:
        return await call.orchestrator.tasks.intake.add_each(labelled, rename=taken - given)
    except NoSuchTask as error:
        raise InputError(str(error)) from None
    except BernsteinError as error:  # It names an agent that cannot be used here.
        names_one = type(error) is BernsteinError and any(body.cli for body, _, _ in prepared)
        raise (InputError(str(error)) if names_one else error) from None


@router.post("/tasks", status_code=201)
async def create_task(call: Contributor, body: bodies.NewTask) -> Task:
    """Add a task to the live run. It is on disk before the answer is sent."""
    (name,) = await submit(call, (body, *prepare(call, body)))
    return call.task(name)


class Created(Document):
    created: list[Task]
    skipped_titles: list[str]
    errors: list[str]
    """Why each was skipped."""


@router.post("/tasks/batch", status_code=201)
async def create_tasks(call: Contributor, body: bodies.Batch) -> Created:
    """Add several, which may depend on each other by `id`. If the run refuses one, none is added.

    One that the run has already is skipped, which makes it safe to send a batch again.
    """
    named = {it.id for it in body.tasks if it.id}
    if len(named) < sum(bool(it.id) for it in body.tasks):
        raise InputError("Two tasks in the batch have the same id.")
    has = call.service.run.tasks
    texts = {(task.spec.title, task.spec.description) for task in has.values()}
    new, result = list[Prepared](), Created(created=[], skipped_titles=[], errors=[])
    for item in body.tasks:
        task, labels = prepare(call, item, named)
        if item.id:
            is_there = task.id in has and has[task.id].spec.fingerprint == task.fingerprint
        else:
            is_there = (task.title, task.description) in texts
        if is_there:
            result.skipped_titles.append(item.title)
            result.errors.append("The run has this task already.")
        else:
            new.append((item, task, labels))
            texts.add((task.title, task.description))
        await anyio.lowlevel.checkpoint()
    names = await submit(call, *new)
    result.created.extend(map(call.task, sorted(names, key=lambda it: call.service.run.tasks[it].index)))
    return result
