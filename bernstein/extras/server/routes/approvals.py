"""Approval cards, answered by their hash."""

from fastapi import HTTPException

from bernstein.core.values import Card, CardKind
from bernstein.extras.server import bodies
from bernstein.extras.server.documents import Document
from bernstein.extras.server.routes.common import Call, Id, Operator, Viewer, new_router

router = new_router("approvals")


class Approval(Document):
    hash: str
    """An answer names the card by it, and so applies to nothing but what the card showed."""
    kind: CardKind
    task: str
    action: str
    reason: str
    blast_radius: str
    way_back: str
    subject: str
    asked_at: float
    expires_at: float | None


def _approval(card: Card) -> Approval:
    return Approval(hash=card.digest, **vars(card))


@router.get("/approvals")
async def list_approvals(call: Viewer) -> list[Approval]:
    return [_approval(card) for card in call.orchestrator.approvals.pending()]


def _card(call: Call, digest: str) -> Approval:
    for card in call.orchestrator.approvals.pending():
        if card.digest == digest:
            return _approval(card)
    raise HTTPException(404, "That card has been answered or has expired, or what it showed has changed.")


@router.post("/approvals/{hash}/approve")
async def approve(call: Operator, hash: Id, body: bodies.Answer | None = None) -> Approval:
    card = _card(call, hash)
    await call.orchestrator.approvals.approve(card.hash, body.note if body else "", by=call.grant.name)
    return card


@router.post("/approvals/{hash}/reject")
async def reject(call: Operator, hash: Id, body: bodies.Answer | None = None) -> Approval:
    card = _card(call, hash)
    await call.orchestrator.approvals.reject(card.hash, body.note if body else "", by=call.grant.name)
    return card
