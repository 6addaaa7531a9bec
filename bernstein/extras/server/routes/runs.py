"""Past runs, their timelines and receipts, and what was spent."""

import time
from functools import partial
from itertools import accumulate
from typing import Annotated, Any, Literal

import anyio.to_thread
from fastapi import Query, Response

from bernstein.api import ledger
from bernstein.api.history import PastRun
from bernstein.errors import BernsteinError
from bernstein.extras.measure.bench.tracing import timeline_of
from bernstein.extras.server.documents import Document
from bernstein.extras.server.routes.common import Call, Id, Viewer, as_json, new_router
from bernstein.journal import codec
from bernstein.runtime.report import Report

router = new_router("history")


def _named(call: Call, run: str) -> str:
    return call.service.run.id if run == "latest" else run


@router.get("/runs")
async def list_runs(call: Viewer) -> list[PastRun]:
    """The newest first."""
    return await call.service.read_history(call.orchestrator.history.runs)


@router.get("/runs/{id}")
async def get_run(call: Viewer, id: Id) -> Report:
    """`latest` names the latest run, here and below."""
    if _named(call, id) == call.service.run.id:
        return await call.orchestrator.status()
    return await call.service.read_history(partial(call.orchestrator.history.report, id))


@router.get("/runs/{id}/timeline", response_model=dict[str, Any])
async def run_timeline(call: Viewer, id: Id) -> Response:
    """The document of `bernstein trace --json`."""
    latest = list(call.service.activity.records) if _named(call, id) == call.service.run.id else None
    now = time.time() if latest and call.orchestrator.is_live else None

    async def build() -> bytes:
        records = latest or await call.orchestrator.history.events(id)
        return await anyio.to_thread.run_sync(lambda: codec.dumps(timeline_of(records, now).document()))

    return as_json(await call.service.read_history(build))


@router.get("/runs/{id}/receipt", response_model=dict[str, Any])
async def run_receipt(call: Viewer, id: Id) -> Response:
    """The signed file, byte for byte."""
    return as_json(call.orchestrator.history.receipt(_named(call, id)).read_bytes())


class Verification(Document):
    verified: bool
    checks: list[dict[str, str]]


@router.get("/runs/{id}/verification")
async def verify_run(call: Viewer, id: Id) -> Verification:
    """Check its receipt against the journal and the repository, as `bernstein verify` does."""
    from bernstein.extras.audit.verification import verify_receipt

    orchestrator = call.orchestrator
    path = orchestrator.history.receipt(_named(call, id))
    try:
        found = await verify_receipt(path, repository=orchestrator.root, environment=orchestrator.environment)
    except BernsteinError as error:
        return Verification(
            verified=False, checks=[{"name": "signature", "result": "failed", "detail": str(error)}]
        )
    checks = [{"name": it.name, "result": it.result, "detail": it.detail} for it in found.checks]
    return Verification(verified=found.verified, checks=checks)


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
    wanted = run and _named(call, run)

    def build() -> Cost:
        charges = [it for it in call.orchestrator.costs.charges() if not wanted or it.run == wanted]
        series = list(
            zip((it.at for it in charges), accumulate(it.cost_usd or 0 for it in charges), strict=True)
        )
        thinned = series[:: -(len(series) // 500 + 1)][::-1]
        return Cost(total=ledger.total(charges), groups=ledger.breakdown(charges, by), series=thinned)

    return await call.service.read_history(partial(anyio.to_thread.run_sync, build))
