"""Reading and steering tasks."""

from typing import Annotated

import orjson
from fastapi import HTTPException, Query, Response
from fastapi.responses import PlainTextResponse

from bernstein.core import events as ev
from bernstein.core.requests import find_task
from bernstein.core.statuses import TaskStatus
from bernstein.core.verdicts import GateResult
from bernstein.extras.server import bodies
from bernstein.extras.server.documents import Document, Task, counts_of, task_document
from bernstein.extras.server.routes.common import Id, Operator, TaskViewer, Viewer, as_json, new_router

router = new_router("tasks")

MAX_DIFF = 2 << 20


class Page(Document):
    tasks: list[Task]
    total: int
    limit: int
    offset: int


@router.get("/tasks")
async def list_tasks(
    call: Viewer,
    status: TaskStatus | None = None,
    limit: Annotated[int | None, Query(ge=1, le=1000)] = None,
    offset: Annotated[int | None, Query(ge=0, le=10**9)] = None,
) -> list[Task] | Page:
    """A list, or a page if `limit` or `offset` is given."""
    run, activity = call.service.run, call.service.activity
    tasks = [task for task in run.tasks.values() if status in (None, task.status)]
    if limit is None and offset is None:
        return [task_document(run, activity, task) for task in tasks]
    limit, offset = limit or 100, offset or 0
    shown = [task_document(run, activity, task) for task in tasks[offset : offset + limit]]
    return Page(tasks=shown, total=len(tasks), limit=limit, offset=offset)


@router.get("/tasks/counts")
async def count_tasks(call: Viewer) -> dict[str, int]:
    return counts_of(call.service.run)


class Graph(Document):
    nodes: list[dict[str, str]]
    """Each has `id`, `title`, `role` and `status`."""
    edges: list[dict[str, str]]
    """`to` waits for `from`."""


@router.get("/tasks/graph", response_model=Graph)
async def task_graph(call: Viewer) -> Response:
    async def build() -> bytes:
        tasks = call.service.run.tasks.values()
        nodes = [
            {"id": it.id, "title": it.spec.title, "role": it.spec.role, "status": it.status} for it in tasks
        ]
        edges = [{"from": need, "to": it.id} for it in tasks for need in it.spec.depends_on]
        return orjson.dumps({"nodes": nodes, "edges": edges})

    return as_json(await call.service.recent("graph", build))


@router.get("/tasks/{id}")
async def get_task(call: TaskViewer, id: Id) -> Task:
    return call.task(id)


@router.patch("/tasks/{id}")
async def edit_task(call: Operator, id: Id, body: bodies.Edit) -> Task:
    """Change a task that no agent has. Null takes a `model` or `cli` away."""
    changes = body.model_dump(exclude_unset=True)
    changes = {
        name: value for name, value in changes.items() if value is not None or name in ("model", "cli")
    }
    await call.orchestrator.tasks.edit(id, **changes)
    return call.task(id)


@router.post("/tasks/{id}/prioritize")
async def prioritize_task(call: Operator, id: Id) -> Task:
    await call.orchestrator.tasks.edit(id, priority=1)
    return call.task(id)


@router.post("/tasks/{id}/cancel")
async def cancel_task(call: Operator, id: Id, body: bodies.Reason | None = None) -> Task:
    await call.orchestrator.tasks.cancel(id, (body and body.reason) or f"cancelled by {call.grant.name}")
    return call.task(id)


@router.post("/tasks/{id}/block")
async def block_task(call: Operator, id: Id, body: bodies.Reason | None = None) -> Task:
    """End its agent, keeping the work, until it is reopened. The reason goes on the bulletin."""
    await call.orchestrator.tasks.suspend(id)
    if body and body.reason:
        await call.orchestrator.bulletin.post(ev.Posted(call.grant.name, "blocker", f"{id}: {body.reason}"))
    return call.task(id)


@router.post("/tasks/{id}/reopen")
async def reopen_task(call: Operator, id: Id) -> Task:
    """Give a failed task a new set of attempts, or let a blocked one go on."""
    await call.orchestrator.tasks.retry(id)
    return call.task(id)


@router.post("/tasks/{id}/close")
async def close_task(call: Operator, id: Id) -> Task:
    """It succeeds only for a task that has landed: nothing but the gates can close one."""
    task = call.task(id)
    if task.status is not TaskStatus.CLOSED:
        raise HTTPException(
            409, f"{id} is {task.status}. A task closes by itself when its change has landed."
        )
    return task


@router.post("/tasks/{id}/steer")
async def steer_task(call: Operator, id: Id, body: bodies.Steer) -> Task:
    """Tell its agent something, or answer its question."""
    await call.orchestrator.tasks.steer(id, body.message)
    return call.task(id)


class Log(Document):
    name: str
    text: str
    truncated: bool


@router.get("/tasks/{id}/logs")
async def task_logs(
    call: TaskViewer, id: Id, tail: Annotated[int, Query(ge=1, le=4 << 20)] = 65536
) -> list[Log]:
    """The last `tail` characters of each transcript and gate log, oldest first."""
    logs = await call.orchestrator.history.logs(id)
    return [Log(name=name, text=text[-tail:], truncated=len(text) > tail) for name, text in logs]


@router.get("/tasks/{id}/gates")
async def task_gates(call: TaskViewer, id: Id) -> list[GateResult]:
    """What the gates said of its latest change."""
    return list(call.service.activity.task(find_task(call.service.run, id).id).gates)


@router.get("/tasks/{id}/diff", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def task_diff(call: TaskViewer, id: Id, stat: bool = False) -> Response:
    """What it landed, or else its latest saved work, up to 2 MiB."""
    diff = await call.orchestrator.history.diff(id, stat=stat)
    more = "\n[Cut here. `bernstein diff` shows it all.]\n" if len(diff) > MAX_DIFF else ""
    return PlainTextResponse((diff[:MAX_DIFF] + more).encode(errors="replace"))
