"""A run's receipt, on the task server."""

from typing import Any

from fastapi import Response

from bernstein.errors import BernsteinError
from bernstein.extras.server.documents import Document
from bernstein.extras.server.routes.common import RunId, Viewer, as_json, new_router

router = new_router("history")


@router.get("/runs/{id}/receipt", response_model=dict[str, Any])
async def run_receipt(call: Viewer, run: RunId) -> Response:
    """The signed file, byte for byte."""
    return as_json(call.orchestrator.history.receipt(run).read_bytes())


class ReceiptChecks(Document):
    verified: bool
    checks: list[dict[str, str]]


@router.get("/runs/{id}/verification")
async def verify_run(call: Viewer, run: RunId) -> ReceiptChecks:
    """Check its receipt against the journal and the repository, as `bernstein verify` does."""
    from bernstein.extras.audit.verification import verify_receipt

    orchestrator = call.orchestrator
    path = orchestrator.history.receipt(run)
    try:
        found = await verify_receipt(path, repository=orchestrator.root, environment=orchestrator.environment)
    except BernsteinError as error:
        return ReceiptChecks(
            verified=False, checks=[{"name": "signature", "result": "failed", "detail": str(error)}]
        )
    checks = [{"name": it.name, "result": it.result, "detail": it.detail} for it in found.checks]
    return ReceiptChecks(verified=found.verified, checks=checks)
