"""Keeping a quiet run open, and ending it."""

from fastapi import HTTPException

from bernstein.api.client import NoLiveRun
from bernstein.extras.server import bodies
from bernstein.extras.server.documents import Document
from bernstein.extras.server.routes.common import Admin, Call, Id, Operator, Viewer, new_router

router = new_router("run")


class Hold(Document):
    id: str
    reason: str
    created_at: float
    ttl_seconds: float
    expires_at: float
    last_renewed_at: float | None


class Holds(Document):
    holds: list[Hold]
    count: int


def _holds(call: Call) -> dict[str, Hold]:
    held, times = call.service.run.holds, call.service.activity.holds
    return {
        name: Hold(
            id=name,
            **vars(held[name]),
            created_at=it.created_at,
            ttl_seconds=it.ttl,
            last_renewed_at=it.renewed_at,
        )
        for name, it in times.items()
        if name in held
    }


def _hold(call: Call, name: str) -> Hold:
    if hold := _holds(call).get(name):
        return hold
    raise HTTPException(404, "There is no such hold. It may have expired.")


@router.post("/orchestrator/holds")
async def take_hold(call: Operator, body: bodies.NewHold) -> Hold:
    """Keep a run from ending when it has nothing to do."""
    return _hold(call, await call.orchestrator.holds.take(body.reason, body.ttl_seconds))


@router.get("/orchestrator/holds")
async def list_holds(call: Viewer) -> Holds:
    holds = list(_holds(call).values())
    return Holds(holds=holds, count=len(holds))


@router.post("/orchestrator/holds/{id}/renew")
async def renew_hold(call: Operator, id: Id) -> Hold:
    hold = _hold(call, id)
    return _hold(call, await call.orchestrator.holds.take(hold.reason, hold.ttl_seconds, id))


@router.delete("/orchestrator/holds/{id}")
async def release_hold(call: Operator, id: Id) -> dict[str, bool]:
    await call.orchestrator.holds.release(_hold(call, id).id)
    return {"released": True}


@router.post("/shutdown")
async def shut_down(call: Admin, body: bodies.Shutdown | None = None) -> dict[str, str]:
    """Let the agents at work finish and land, start no more, and end the run. `bernstein serve` then exits."""
    body = body or bodies.Shutdown()
    if not call.orchestrator.is_live:
        raise NoLiveRun
    reason = body.reason or f"{call.grant.name} shut it down"
    await call.orchestrator.stop(hard=body.hard, reason=reason, wait=False)
    return {"status": "shutting_down"}
