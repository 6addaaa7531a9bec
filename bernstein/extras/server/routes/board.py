"""Reviewing any run: its board, and each task with its change and logs."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import anyio.to_thread
import orjson
from fastapi import Depends, HTTPException, Request, Response

from bernstein.api.types import STUCK, Card, Report, RunState, TaskReport, TaskStatus
from bernstein.extras.server import bodies, diffs
from bernstein.extras.server.board import (
    Board,
    BoardTask,
    EarlierRun,
    Spec,
    TaskReview,
    board_of,
    board_tasks,
    review_of,
)
from bernstein.extras.server.documents import LogDocument, log_documents
from bernstein.extras.server.routes.common import (
    Anyone,
    Call,
    Id,
    Operator,
    RunId,
    Viewer,
    as_json,
    new_router,
)

router = new_router("review")

EARLIER_RUNS = 2


def _cards(call: Call, run: RunState) -> list[Card]:
    return [card for card in call.orchestrator.approvals.pending() if card.run == run.id]


def _tasks(call: Call, run: RunState, report: Report, shown: list[TaskReport]) -> list[BoardTask]:
    reverted = {it.commit for it in call.orchestrator.history.state().undone.values()}
    undone = {task.id for task in shown if task.commit in reverted}
    seen = call.service.seen.among(run.id, (task.id for task in shown))
    return board_tasks(report, shown, seen, undone, is_latest=run.id == call.service.run.id)


def _earlier(call: Call) -> list[EarlierRun]:
    history, landed = call.orchestrator.history, defaultdict(list)
    stuck = Counter(it.run for it in history.left_behind() if it.status is not TaskStatus.CANCELLED)
    for landing in history.state().landed.values():
        landed[landing.run].append(landing.task)
    runs = sorted({*stuck, *landed} - {call.service.run.id}, reverse=True)[:EARLIER_RUNS]
    unseen = {run: len(landed[run]) - len(call.service.seen.among(run, landed[run])) for run in runs}
    return [
        EarlierRun(run_id=it, stuck=stuck[it], unseen=unseen[it]) for it in runs if stuck[it] or unseen[it]
    ]


@router.get("/runs/{id}/board", response_model=Board)
async def run_board(call: Viewer, run: RunId) -> Response:
    """Its tasks, and what needs the user."""
    service, is_latest = call.service, run == call.service.run.id

    async def build() -> bytes:
        state, _ = await service.run_named(run)
        report = await call.orchestrator.history.report(run)
        tasks = _tasks(call, state, report, report.tasks)
        earlier = _earlier(call) if is_latest else []
        board = board_of(report, state, tasks, _cards(call, state), earlier, is_latest=is_latest)
        return board.model_dump_json().encode()

    return as_json(await (service.recent(f"board {run}", build) if is_latest else build()))


@router.get("/runs/{id}/specs", response_model=dict[str, Spec])
async def run_specs(call: Viewer, run: RunId) -> Response:
    """What the board leaves out of each task, since it changes only when a task is added."""
    state, history = await call.service.run_named(run)
    specs = {
        name: {
            "description": task.spec.description,
            "depends_on": task.spec.depends_on,
            "added_at": history.tasks[name].added.at,
        }
        for name, task in state.tasks.items()
    }
    return as_json(orjson.dumps(specs))


@dataclass(frozen=True)
class _Named:
    run: str
    task: str


async def _task_named(_: Viewer, service: Anyone, id: Id, task: Id) -> _Named:
    """Here `latest` is the newest run that has the task."""
    state, _history = await (service.run_with(task) if id == "latest" else service.run_named(id))
    if task not in state.tasks:
        raise HTTPException(404, f"Run {state.id} has no task {task[:80]!r}.")
    return _Named(state.id, task)


Named = Annotated[_Named, Depends(_task_named)]


@router.get("/runs/{id}/tasks/{task}")
async def review_task(call: Viewer, named: Named) -> TaskReview:
    """Its request, proof, review, gates, attempts and approvals."""
    service, name = call.service, named.task
    is_newest = await service.newest_run_with(name) == named.run
    run, _ = await service.run_named(named.run)
    is_stuck = is_newest and run.tasks[name].status in STUCK
    folder = await call.orchestrator.takeover.folder(name) if is_stuck else None
    run, history = await service.run_named(named.run)
    report = await call.orchestrator.history.report(run.id)
    (shown,) = _tasks(call, run, report, [it for it in report.tasks if it.id == name])
    checkout = str(folder) if folder else None
    return review_of(shown, run, history, _cards(call, run), is_newest=is_newest, checkout=checkout)


@router.get("/runs/{id}/tasks/{task}/changes", response_model=list[diffs.DiffFile])
async def task_changes(call: Viewer, named: Named, request: Request, highlight: bool = False) -> Response:
    """Its diff, by file. Without `highlight`, each line is one token."""
    diff = await call.orchestrator.history.diff(named.task, run=named.run)
    files = await anyio.to_thread.run_sync(diffs.parse_diff, diff)
    if highlight:
        await request.body()  # Only after that can it be seen to have gone.
        async with call.service.highlighters:
            if not await request.is_disconnected():  # A reader who steps quickly leaves many such requests.
                await diffs.highlight(files)
    return as_json(orjson.dumps(files, default=tuple))


@router.get("/runs/{id}/tasks/{task}/logs")
async def run_task_logs(call: Viewer, named: Named) -> list[LogDocument]:
    """Its transcripts and gate output."""
    read = partial(call.orchestrator.history.logs, named.task, named.run)
    return log_documents(await call.service.read_history(read))


@router.put("/runs/{id}/tasks/{task}/seen")
async def mark_seen(call: Operator, named: Named, body: bodies.SeenBody) -> bodies.SeenBody:
    """Mark its change as seen, or as unseen."""
    run, _ = await call.service.run_named(named.run)
    if run.tasks[named.task].status is not TaskStatus.CLOSED:
        raise HTTPException(409, f"{named.task} has not landed, so its change may still change.")
    call.service.seen.mark(run.id, named.task, body.seen)
    return body
