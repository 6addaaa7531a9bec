"""Making, reading and steering tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated

import anyio.lowlevel
import orjson
from fastapi import HTTPException, Query, Response
from fastapi.responses import PlainTextResponse

from bernstein.api.tasks import NewTask
from bernstein.api.types import GateResult, NoSuchTask, TaskStatus
from bernstein.api.types import events as ev
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.server import bodies
from bernstein.extras.server.documents import (
    LOG_TAIL,
    Document,
    LogDocument,
    TaskDocument,
    counts_of,
    log_documents,
    task_document,
)
from bernstein.extras.server.routes.common import (
    Call,
    Contributor,
    Id,
    Operator,
    TaskViewer,
    Viewer,
    as_json,
    new_router,
)
from bernstein.plan.model import lowest_trust

router = new_router("tasks")

MAX_DIFF = 2 << 20
_ROUTE_NAMES = ("counts", "graph", ".", "..")
_LABELS = {"parent_task_id", "task_type", "metadata", "repo"}


def new_task(call: Call, body: bodies.TaskBody) -> NewTask:
    grant, root = call.grant, call.orchestrator.root
    if body.repo not in (None, "", ".", root.name, str(root)):
        raise InputError(f"repo: this server works in {root.name} alone. Start another in that repository.")
    step = body.model_dump(exclude_defaults=True, exclude={"depends_on", *_LABELS})
    if grant.role == "agent":
        step["trust"] = lowest_trust(body.trust, "first-party")
    with _as_bad_input():
        new = call.orchestrator.tasks.read(step, body.depends_on, parents=(body.parent_task_id, grant.task))
    if body.id and new.spec.id in _ROUTE_NAMES:
        raise InputError(f"id: {new.spec.id!r} cannot stand in a path. Choose another.")
    warnings = list(new.warnings)
    if body.task_type != "standard":
        warnings.append(
            "task_type is only kept and returned. Say in the description what kind of work this is."
        )
    labels = {"by": grant.name, "parent_task_id": grant.task, "warnings": warnings}
    labels |= body.model_dump(include=_LABELS, exclude_defaults=True)
    return replace(new, labels={name: value for name, value in labels.items() if value})


async def submit(call: Call, *new: NewTask) -> list[str]:
    with _as_bad_input(names_an_agent=any(it.spec.cli for it in new)):
        return (await call.orchestrator.tasks.submit(*new, reserved=_ROUTE_NAMES)).ids


@contextmanager
def _as_bad_input(*, names_an_agent: bool = False) -> Iterator[None]:
    """A body that names an unknown task, or an agent that cannot be used here, gets 422."""
    try:
        yield
    except BernsteinError as error:
        if isinstance(error, NoSuchTask) or (names_an_agent and type(error) is BernsteinError):
            raise InputError(str(error)) from None
        raise


@router.post("/tasks", status_code=201)
async def create_task(call: Contributor, body: bodies.TaskBody) -> TaskDocument:
    """Add a task to the live run. It is on disk before the answer is sent."""
    (name,) = await submit(call, new_task(call, body))
    return call.task(name)


class BatchResult(Document):
    created: list[TaskDocument]
    skipped_titles: list[str]
    errors: list[str]
    """Why each was skipped."""


@router.post("/tasks/batch", status_code=201)
async def create_tasks(call: Contributor, body: bodies.BatchBody) -> BatchResult:
    """Add several, which may depend on each other by `id`. If the run refuses one, none is added.

    One that the run has already is skipped, which makes it safe to send a batch again.
    """
    named = [it.id for it in body.tasks if it.id]
    if len(set(named)) < len(named):
        raise InputError("Two tasks in the batch have the same id.")
    has = call.service.run.tasks
    texts = {(task.spec.title, task.spec.description) for task in has.values()}
    new, result = list[NewTask](), BatchResult(created=[], skipped_titles=[], errors=[])
    for item in body.tasks:
        task = (read := new_task(call, item)).spec
        if item.id:
            is_there = task.id in has and has[task.id].spec.fingerprint == task.fingerprint
        else:
            is_there = (task.title, task.description) in texts
        if is_there:
            result.skipped_titles.append(item.title)
            result.errors.append("The run has this task already.")
        else:
            new.append(read)
            texts.add((task.title, task.description))
        await anyio.lowlevel.checkpoint()
    names = await submit(call, *new)
    result.created.extend(map(call.task, sorted(names, key=lambda it: call.service.run.tasks[it].index)))
    return result


class TaskPage(Document):
    tasks: list[TaskDocument]
    total: int
    limit: int
    offset: int


@router.get("/tasks")
async def list_tasks(
    call: Viewer,
    status: TaskStatus | None = None,
    limit: Annotated[int | None, Query(ge=1, le=1000)] = None,
    offset: Annotated[int | None, Query(ge=0, le=10**9)] = None,
) -> list[TaskDocument] | TaskPage:
    """A list, or a page if `limit` or `offset` is given."""
    run, history = call.service.run, call.service.history
    tasks = [task for task in run.tasks.values() if status in (None, task.status)]
    if limit is None and offset is None:
        return [task_document(run, history, task) for task in tasks]
    limit, offset = limit or 100, offset or 0
    shown = [task_document(run, history, task) for task in tasks[offset : offset + limit]]
    return TaskPage(tasks=shown, total=len(tasks), limit=limit, offset=offset)


@router.get("/tasks/counts")
async def count_tasks(call: Viewer) -> dict[str, int]:
    """How many tasks have each status."""
    return counts_of(call.service.run)


class TaskGraph(Document):
    nodes: list[dict[str, str]]
    """Each has `id`, `title`, `role` and `status`."""
    edges: list[dict[str, str]]
    """`to` waits for `from`."""


@router.get("/tasks/graph", response_model=TaskGraph)
async def task_graph(call: Viewer) -> Response:
    """The tasks and their dependencies."""

    async def build() -> bytes:
        tasks = call.service.run.tasks.values()
        nodes = [
            {"id": it.id, "title": it.spec.title, "role": it.spec.role, "status": it.status} for it in tasks
        ]
        edges = [{"from": need, "to": it.id} for it in tasks for need in it.spec.depends_on]
        return orjson.dumps({"nodes": nodes, "edges": edges})

    return as_json(await call.service.recent("graph", build))


@router.get("/tasks/{id}")
async def get_task(call: TaskViewer, id: Id) -> TaskDocument:
    """In the newest run that has it, as are its logs, gates and diff."""
    return await call.newest_task(id)


@router.patch("/tasks/{id}")
async def edit_task(call: Operator, id: Id, body: bodies.EditBody) -> TaskDocument:
    """Change a task that no agent has. Null takes a `model` or `cli` away."""
    given = body.model_dump(exclude_unset=True)
    changes = {name: value for name, value in given.items() if value is not None or name in ("model", "cli")}
    await call.orchestrator.tasks.edit(id, **changes)
    return call.task(id)


@router.post("/tasks/{id}/prioritize")
async def prioritize_task(call: Operator, id: Id) -> TaskDocument:
    """Put it first."""
    await call.orchestrator.tasks.edit(id, priority=1)
    return call.task(id)


@router.post("/tasks/{id}/cancel")
async def cancel_task(call: Operator, id: Id, body: bodies.ReasonBody | None = None) -> TaskDocument:
    """Give it up."""
    await call.orchestrator.tasks.cancel(id, (body and body.reason) or f"cancelled by {call.grant.name}")
    return call.task(id)


@router.post("/tasks/{id}/block")
async def block_task(call: Operator, id: Id, body: bodies.ReasonBody | None = None) -> TaskDocument:
    """End its agent, keeping the work, until it is reopened. The reason goes on the bulletin."""
    await call.orchestrator.tasks.suspend(id)
    if body and body.reason:
        await call.orchestrator.tasks.post(
            ev.Posted(call.grant.name, "blocker", f"{id}: {body.reason}", id, "operator")
        )
    return call.task(id)


@router.post("/tasks/{id}/reopen")
async def reopen_task(call: Operator, id: Id, body: bodies.MessageBody | None = None) -> TaskDocument:
    """Give a failed task a new set of attempts, or let a blocked one go on. Its agent is told the `message`."""
    await call.orchestrator.tasks.retry(id, body.message if body else "")
    return call.task(id)


@router.post("/tasks/{id}/close")
async def close_task(call: Operator, id: Id) -> TaskDocument:
    """It succeeds only for a task that has landed: nothing but the gates can close one."""
    task = call.task(id)
    if task.status is not TaskStatus.CLOSED:
        raise HTTPException(
            409, f"{id} is {task.status}. A task closes by itself when its change has landed."
        )
    return task


@router.post("/tasks/{id}/steer")
async def steer_task(call: Operator, id: Id, body: bodies.SteerBody) -> TaskDocument:
    """Tell its agent something, or answer its question."""
    await call.orchestrator.tasks.steer(id, body.message)
    return call.task(id)


@router.get("/tasks/{id}/logs")
async def task_logs(
    call: TaskViewer, id: Id, tail: Annotated[int, Query(ge=1, le=4 << 20)] = LOG_TAIL
) -> list[LogDocument]:
    """The last `tail` characters of each transcript and gate log, oldest first."""
    return log_documents(await call.orchestrator.history.logs(id), tail)


@router.get("/tasks/{id}/gates")
async def task_gates(call: TaskViewer, id: Id) -> list[GateResult]:
    """What the gates said of its latest change."""
    _, history = await call.service.run_with(id)
    return history.tasks[id].latest_gates()


@router.get("/tasks/{id}/diff", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def task_diff(call: TaskViewer, id: Id, stat: bool = False) -> Response:
    """What it landed, or else its latest saved work, up to 2 MiB."""
    diff = await call.orchestrator.history.diff(id, stat=stat)
    more = "\n[Cut here. `bernstein diff` shows it all.]\n" if len(diff) > MAX_DIFF else ""
    return PlainTextResponse((diff[:MAX_DIFF] + more).encode(errors="replace"))
