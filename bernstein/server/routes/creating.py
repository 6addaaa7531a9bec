"""Making tasks."""

from collections.abc import Collection
from typing import Any

import anyio.lowlevel

from bernstein.api.steering.intake import below, read_task
from bernstein.core.decision import Refused
from bernstein.core.requests import NoSuchTask, find_task
from bernstein.errors import BernsteinError, InputError
from bernstein.plan import model
from bernstein.plan.graph import in_dependency_order
from bernstein.server import bodies
from bernstein.server.documents import Document, Task
from bernstein.server.routes.common import (
    Call,
    Contributor,
    new_router,
)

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


async def submit(call: Call, body: bodies.NewTask, task: model.Task, labels: dict[str, Any]) -> str:
    if task.id in _ROUTE_NAMES:
        task = task.model_copy(update={"id": f"{task.id}-2"})
    try:
        return (await call.orchestrator.internal.intake.add([task], labels, rename=not body.id))[0]
    except NoSuchTask as error:
        raise InputError(str(error)) from None
    except BernsteinError as error:  # It names an agent that cannot be used here.
        raise (InputError(str(error)) if type(error) is BernsteinError and body.cli else error) from None


@router.post("/tasks", status_code=201)
async def create_task(call: Contributor, body: bodies.NewTask) -> Task:
    """Add a task to the live run. It is on disk before the answer is sent."""
    return call.task(await submit(call, body, *prepare(call, body)))


class Created(Document):
    created: list[Task]
    skipped_titles: list[str]
    errors: list[str]
    """Why each was skipped."""


@router.post("/tasks/batch", status_code=201)
async def create_tasks(call: Contributor, body: bodies.Batch) -> Created:
    """Add several, which may depend on each other by `id`. One that the run refuses is skipped.

    So is one with no `id` whose title the run has already, which makes it safe to send a batch again.
    """
    named = [it.id for it in body.tasks if it.id]
    if len(set(named)) < len(named):
        raise InputError("Two tasks in the batch have the same id.")
    prepared = {}
    for index, item in enumerate(body.tasks):
        task, labels = prepare(call, item, set(named) if item.depends_on else ())
        prepared[task.id if item.id else f"\0{index}"] = item, task, labels
        await anyio.lowlevel.checkpoint()
    order = in_dependency_order([it[1].model_copy(update={"id": key}) for key, it in prepared.items()])
    titles = {task.spec.title for task in call.service.run.tasks.values()}
    result = Created(created=[], skipped_titles=[], errors=[])
    for item, task, labels in (prepared[it.id] for it in order):
        try:
            if not item.id and task.title in titles:
                raise Refused("The run has a task with this title.")
            result.created.append(call.task(await submit(call, item, task, labels)))
            titles.add(task.title)
        except (Refused, InputError) as error:
            result.skipped_titles.append(item.title)
            result.errors.append(str(error))
    return result
