"""A run's timeline, on the task server."""

from functools import partial
from typing import Any

import orjson
from fastapi import Response

from bernstein.extras.measure.bench.tracing import current_timeline
from bernstein.extras.server.routes.common import RunId, Viewer, as_json, new_router

router = new_router("history")


@router.get("/runs/{id}/timeline", response_model=dict[str, Any])
async def run_timeline(call: Viewer, run: RunId) -> Response:
    """The document of `bernstein trace --json`."""
    timeline = await call.service.read_history(partial(current_timeline, call.orchestrator, run))
    return as_json(orjson.dumps(timeline.document()))
