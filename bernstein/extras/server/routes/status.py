"""How the run and the server stand, the stream of events, past runs, and what was spent."""

import time
from functools import partial
from itertools import accumulate
from typing import Annotated, Literal

import anyio.to_thread
import psutil
from fastapi import Header, HTTPException, Query, Response

from bernstein.api import ledger
from bernstein.api.history import PastRun
from bernstein.api.types import Report, TaskStatus
from bernstein.api.types import events as ev
from bernstein.extras.server import metrics
from bernstein.extras.server.documents import Document, ErrorDocument, StatusDocument, status_document
from bernstein.extras.server.routes.common import Anyone, RunId, Viewer, as_json, new_router
from bernstein.extras.server.service import Service
from bernstein.extras.server.stream import EventStream

router = new_router("status")
public = new_router("status", public=True)


async def status_now(service: Service) -> Response:
    async def build() -> bytes:
        seq = service.history.last  # First, so that the state is at least this new.
        report = await service.orchestrator.history.report()
        return status_document(report, service.run, service.history, seq).model_dump_json().encode()

    return as_json(await service.recent("status", build))


@router.get("/status", response_model=StatusDocument)
async def status(call: Viewer) -> Response:
    """The document of `bernstein status --json`, with totals, agents and alerts."""
    return await status_now(call.service)


@router.get("/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
async def events(
    call: Viewer,
    last_event_id: Annotated[int | None, Header(ge=0)] = None,
    after: Annotated[int | None, Query(ge=0, description="In place of the header.")] = None,
) -> Response:
    """Server-sent events: each record of the journal from now on, or from after `Last-Event-ID`."""
    call.check_subscribers()
    hub, seq = call.service.hub, after if last_event_id is None else last_event_id
    return EventStream(
        hub, partial(hub.send_records, seq, is_allowed=partial(call.service.tokens.holds, call.grant))
    )


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def prometheus_metrics(call: Viewer) -> Response:
    """Prometheus metrics."""
    return Response(
        await call.service.recent("metrics", partial(metrics.render, call.service)), media_type=metrics.TYPE
    )


class Health(Document):
    status: Literal["ok", "degraded"]
    uptime_s: float
    task_count: int
    agent_count: int
    task_queue_depth: int
    memory_mb: float
    restart_count: int
    """How often this run has been resumed."""
    is_readonly: bool
    """No run is live, so no task is taken."""
    components: dict[str, dict[str, str]]


@public.get("/health", response_model=Health)
async def health(service: Anyone) -> Response:
    """How the server stands."""

    async def build() -> bytes:
        run, live = service.orchestrator.history.state().run, service.orchestrator.is_live
        paused = bool(run and any(provider.paused for provider in run.providers.values()))
        parts = {"server": "ok", "run": "ok" if live else "down", "providers": "paused" if paused else "ok"}
        document = Health(
            status="ok" if live and not paused else "degraded",
            uptime_s=round(time.time() - service.started_at, 3),
            task_count=len(run.tasks) if run else 0,
            agent_count=len(run.live) + len(run.claims) if run else 0,
            task_queue_depth=sum(it.status is TaskStatus.OPEN for it in run.tasks.values()) if run else 0,
            memory_mb=round(psutil.Process().memory_info().rss / 2**20, 1),
            restart_count=service.history.counts.get(ev.RunResumed.type, 0),
            is_readonly=not live,
            components={name: {"status": state} for name, state in parts.items()},
        )
        return document.model_dump_json().encode()

    return as_json(await service.recent("health", build))


@public.get("/health/live", name="health_live")
@public.get("/alive")
async def alive() -> dict[str, str]:
    """Whether the server answers."""
    return {"status": "alive"}


@public.get("/health/ready", name="health_ready", responses={503: {"model": ErrorDocument}})
@public.get("/ready", responses={503: {"model": ErrorDocument}})
async def ready(service: Anyone) -> dict[str, str]:
    """Whether a task that is sent now would be started."""
    if not service.orchestrator.is_live or service.run.stopping:
        raise HTTPException(503, "No run is taking tasks.")
    return {"status": "ready"}


@router.get("/runs")
async def list_runs(call: Viewer) -> list[PastRun]:
    """The newest first."""
    return await call.service.read_history(call.orchestrator.history.runs)


@router.get("/runs/{id}")
async def get_run(call: Viewer, run: RunId) -> Report:
    """`latest` names the latest run, here and below."""
    if run == call.service.run.id:
        return await call.orchestrator.history.report()
    return await call.service.read_history(partial(call.orchestrator.history.report, run))


class Cost(Document):
    total: ledger.Total
    groups: list[ledger.Total]
    series: list[tuple[float, float]]
    """Times, each with what had been spent by then. At most 500."""


@router.get("/cost")
async def cost(
    call: Viewer,
    by: Literal["run", "task", "role", "model", "day"] = "model",
    run: Annotated[str | None, Query(max_length=200, description="By default, every run.")] = None,
) -> Cost:
    """Spending by run, task, role, model or day."""
    wanted = call.service.run.id if run == "latest" else run

    def build() -> Cost:
        charges = [it for it in call.orchestrator.costs.charges() if not wanted or it.run == wanted]
        series = list(
            zip((it.at for it in charges), accumulate(it.cost_usd or 0 for it in charges), strict=True)
        )
        thinned = series[:: -(len(series) // 500 + 1)][::-1]
        return Cost(total=ledger.total(charges), groups=ledger.breakdown(charges, by), series=thinned)

    return await call.service.read_history(partial(anyio.to_thread.run_sync, build))
