"""Steering the run as a whole: its goals, approval cards, bulletin, holds and end."""

from dataclasses import replace
from typing import Annotated

from fastapi import HTTPException, Query

from bernstein.api.client import NoLiveRun
from bernstein.api.types import GoalState
from bernstein.api.types import events as ev
from bernstein.extras.server import bodies
from bernstein.extras.server.documents import (
    CardDocument,
    Document,
    GoalDocument,
    card_document,
    goal_document,
)
from bernstein.extras.server.routes.common import (
    Admin,
    Call,
    Contributor,
    Id,
    Member,
    Operator,
    Viewer,
    new_router,
)

router = new_router("run")


def _goal(call: Call, name: str) -> GoalState:
    if goal := call.service.run.sent_goals.get(name):
        return goal
    raise HTTPException(404, "The run has no such goal.")


@router.post("/goals", status_code=202)
async def create_goal(call: Operator, body: bodies.GoalBody) -> GoalDocument:
    """Have an agent plan a goal, and add its tasks to the run. It is on disk before the answer is sent."""
    goals = call.orchestrator.goals
    return goal_document(await goals.send(body.goal, {"by": call.grant.name}, body.trust))


@router.get("/goals")
async def list_goals(call: Viewer) -> list[GoalDocument]:
    """The latest run's goals."""
    return [goal_document(goal) for goal in call.service.run.sent_goals.values()]


@router.get("/goals/{id}")
async def get_goal(call: Viewer, id: Id) -> GoalDocument:
    """How one goal stands."""
    return goal_document(_goal(call, id))


@router.post("/goals/{id}/cancel")
async def cancel_goal(call: Operator, id: Id) -> GoalDocument:
    """Stop planning it, and cancel its tasks that have not landed."""
    await call.orchestrator.goals.cancel(_goal(call, id).id)
    return goal_document(_goal(call, id))


@router.get("/approvals")
async def list_approvals(call: Viewer) -> list[CardDocument]:
    """The cards that wait for an answer."""
    return [card_document(card) for card in call.orchestrator.approvals.pending()]


@router.post("/approvals/{hash}/approve")
async def approve(call: Operator, hash: Id, body: bodies.AnswerBody | None = None) -> CardDocument:
    """Say yes to a card, under the token's name."""
    return await _answer(call, hash, True, body)


@router.post("/approvals/{hash}/reject")
async def reject(call: Operator, hash: Id, body: bodies.AnswerBody | None = None) -> CardDocument:
    """Say no to a card, under the token's name."""
    return await _answer(call, hash, False, body)


async def _answer(call: Call, digest: str, approved: bool, body: bodies.AnswerBody | None) -> CardDocument:
    approvals = call.orchestrator.approvals
    if (card := next((it for it in approvals.pending() if it.digest == digest), None)) is None:
        raise HTTPException(404, "That card has been answered or has expired, or what it showed has changed.")
    await approvals.answer(digest, approved, body.note if body else "", by=call.grant.name)
    return card_document(card)


class PostDocument(Document):
    agent_id: str
    type: str
    content: str
    cell_id: str | None
    timestamp: float


def _post(at: float, post: ev.Posted) -> PostDocument:
    return PostDocument(
        agent_id=post.author, type=post.kind, content=post.content, cell_id=post.cell, timestamp=at
    )


@router.post("/bulletin", status_code=201)
async def post_to_bulletin(call: Contributor, body: bodies.PostBody) -> PostDocument:
    """A task's token posts under its own name, and is trusted no more than its task."""
    post, author_task = ev.Posted(body.agent_id, body.type, body.content, body.cell_id, "operator"), None
    if call.grant.role == "agent":
        post, author_task = replace(post, author=call.grant.name, trust="first-party"), call.grant.task
    post = await call.orchestrator.tasks.post(post, author_task)
    return next(_post(at, it) for at, it in reversed(call.service.history.bulletin) if it == post)


@router.get("/bulletin")
async def read_bulletin(
    call: Member, since: Annotated[float, Query(allow_inf_nan=False)] = 0
) -> list[PostDocument]:
    """The notes that have been posted."""
    return [_post(at, post) for at, post in call.service.history.bulletin if at > since]


class HoldDocument(Document):
    id: str
    reason: str
    created_at: float
    ttl_seconds: float
    expires_at: float
    last_renewed_at: float | None


class HoldList(Document):
    holds: list[HoldDocument]
    count: int


def _holds(call: Call) -> dict[str, HoldDocument]:
    held, times = call.service.run.holds, call.service.history.holds
    return {
        name: HoldDocument(
            id=name,
            **vars(held[name]),
            created_at=it.created_at,
            ttl_seconds=it.ttl,
            last_renewed_at=it.renewed_at,
        )
        for name, it in times.items()
        if name in held
    }


def _hold(call: Call, name: str) -> HoldDocument:
    if hold := _holds(call).get(name):
        return hold
    raise HTTPException(404, "There is no such hold. It may have expired.")


@router.post("/orchestrator/holds")
async def take_hold(call: Operator, body: bodies.HoldBody) -> HoldDocument:
    """Keep a run from ending when it has nothing to do."""
    return _hold(call, await call.orchestrator.holds.take(body.reason, body.ttl_seconds))


@router.get("/orchestrator/holds")
async def list_holds(call: Viewer) -> HoldList:
    """What keeps the run open."""
    holds = list(_holds(call).values())
    return HoldList(holds=holds, count=len(holds))


@router.post("/orchestrator/holds/{id}/renew")
async def renew_hold(call: Operator, id: Id) -> HoldDocument:
    """Make a hold last longer."""
    hold = _hold(call, id)
    return _hold(call, await call.orchestrator.holds.take(hold.reason, hold.ttl_seconds, id))


@router.delete("/orchestrator/holds/{id}")
async def release_hold(call: Operator, id: Id) -> dict[str, bool]:
    """Release a hold."""
    await call.orchestrator.holds.release(_hold(call, id).id)
    return {"released": True}


@router.post("/shutdown")
async def shut_down(call: Admin, body: bodies.ShutdownBody | None = None) -> dict[str, str]:
    """Let the agents at work finish and land, start no more, and end the run. `bernstein serve` then exits."""
    body = body or bodies.ShutdownBody()
    if not call.orchestrator.is_live:
        raise NoLiveRun
    reason = body.reason or f"{call.grant.name} shut it down"
    await call.orchestrator.stop(hard=body.hard, reason=reason, wait=False)
    return {"status": "shutting_down"}
