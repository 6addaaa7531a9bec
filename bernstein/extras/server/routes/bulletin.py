"""Notes between clients."""

from typing import Annotated

from fastapi import Query

from bernstein.core import events as ev
from bernstein.extras.server import bodies
from bernstein.extras.server.documents import Document
from bernstein.extras.server.routes.common import Contributor, Member, new_router

router = new_router("bulletin")


class Post(Document):
    agent_id: str
    type: str
    content: str
    cell_id: str | None
    timestamp: float


def _post(at: float, post: ev.Posted) -> Post:
    return Post(agent_id=post.author, type=post.kind, content=post.content, cell_id=post.cell, timestamp=at)


@router.post("/bulletin", status_code=201)
async def post_to_bulletin(call: Contributor, body: bodies.NewPost) -> Post:
    """A task's token posts under its own name."""
    author = call.grant.name if call.grant.role == "agent" else body.agent_id
    post = await call.orchestrator.bulletin.post(ev.Posted(author, body.type, body.content, body.cell_id))
    return next(_post(at, it) for at, it in reversed(call.service.activity.bulletin) if it == post)


@router.get("/bulletin")
async def read_bulletin(call: Member, since: Annotated[float, Query(allow_inf_nan=False)] = 0) -> list[Post]:
    return [_post(at, post) for at, post in call.service.activity.bulletin if at > since]
