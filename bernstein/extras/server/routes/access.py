"""Tokens, handing control from one place to another, and the dashboard's files, which hold no data."""

from functools import cache
from importlib.resources import files

from fastapi import HTTPException, Response
from fastapi.responses import RedirectResponse

from bernstein.errors import InputError
from bernstein.extras.server import bodies
from bernstein.extras.server.documents import Document
from bernstein.extras.server.routes.common import Admin, Anyone, Id, Member, Operator, new_router
from bernstein.extras.server.tokens import Grant, NoSuchToken, Role

router = new_router("access")
public = new_router("access", public=True)


class Token(Document):
    id: str
    name: str
    role: Role
    kind: str
    task: str | None
    expires_at: float | None


class NewToken(Token):
    token: str
    """It is shown this once."""


def _shown(grant: Grant) -> Token:
    return Token(**grant.shown())


def _new(token: str, grant: Grant) -> NewToken:
    return NewToken(**grant.shown(), token=token)


class Caller(Token):
    repository: str


@router.get("/whoami")
async def who_am_i(call: Member) -> Caller:
    """Whose token this is."""
    return Caller(**call.grant.shown(), repository=call.orchestrator.root.name)


@router.post("/tokens", status_code=201)
async def create_token(call: Admin, body: bodies.TokenBody) -> NewToken:
    """Issue a token."""
    if (body.role == "agent") != bool(body.task):
        raise InputError("A token has a `task` if its role is `agent`, and only then.")
    run = call.service.run.id if body.task and call.orchestrator.history.latest_task(body.task) else None
    grant = Grant(body.name, body.role, run=run, task=body.task)
    return _new(*call.service.tokens.issue(grant, ttl=body.ttl_seconds))


@router.get("/tokens")
async def list_tokens(call: Admin) -> list[Token]:
    """The tokens that have been issued."""
    return [_shown(grant) for grant in call.service.tokens.all()]


@router.delete("/tokens/{id}")
async def revoke_token(call: Admin, id: Id) -> Token:
    """Revoke a token."""
    return _shown(call.service.tokens.revoke(id))


@router.post("/handoff", status_code=201)
async def emit_handoff(call: Operator) -> NewToken:
    """A token that works once, within five minutes. Claiming it ends the browser session that made it."""
    return _new(*call.service.tokens.emit_handoff(call.grant.name, call.grant))


@public.post("/handoff/claim")
async def claim_handoff(service: Anyone, body: bodies.HandoffBody) -> NewToken:
    """Trade a handoff for an operator's session of twelve hours."""
    try:
        return _new(*service.tokens.open_session(service.tokens.claim_handoff(body.token)))
    except NoSuchToken as error:
        raise HTTPException(401, str(error), {"WWW-Authenticate": "Bearer"}) from None


@router.post("/sign-out")
async def sign_out(call: Operator) -> Token:
    """End the session that a handoff opened. Any other token holds until it is revoked."""
    if call.grant.kind == "session":
        call.service.tokens.revoke(call.grant.id)
    return _shown(call.grant)


_TYPES = {
    "html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml", "png": "image/png",
    "webmanifest": "application/manifest+json",
}  # fmt: skip


@cache
def _files() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in (files("bernstein.extras.server") / "static").iterdir()}


@public.get("/static/{name}", include_in_schema=False)
async def static(name: str) -> Response:
    if name not in _files():
        raise HTTPException(404, "Not Found")
    return Response(_files()[name], media_type=_TYPES.get(name.rpartition(".")[2]))


@public.get("/", include_in_schema=False)
async def page() -> Response:
    return await static("index.html")


@public.get("/worker.js", include_in_schema=False)
async def service_worker() -> Response:
    """It can serve only the pages below its own path."""
    return await static("worker.js")


@public.get("/dashboard", include_in_schema=False)
async def page_by_name() -> Response:
    return RedirectResponse("./")
