"""The ASGI app: the routes behind the guard, with errors as `{detail}`."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any
from urllib.parse import unquote

import anyio
import anyio.to_thread
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import BrokenChain, NoSuchTask
from bernstein.errors import BernsteinError, DiskFull, InputError, NoRunYet
from bernstein.extension import extensions
from bernstein.extras.server.documents import ErrorDocument
from bernstein.extras.server.guard import GRANT, Guard, route_of
from bernstein.extras.server.options import Options
from bernstein.extras.server.routes import a2a, access, board, claims, handling, status, steering, tasks
from bernstein.extras.server.routes.common import PublicRouter, check_default_role
from bernstein.extras.server.service import Service
from bernstein.extras.server.tokens import NoSuchToken

PREFIX = "/api/v1"
# Routes are tried in order, so the busiest come first.
_ROUTERS = (
    status.router, tasks.router, claims.router, steering.router, board.router, handling.router,
    access.router, a2a.router, status.public, access.public, a2a.public,
)  # fmt: skip

_STATUSES: tuple[tuple[type[Exception], int], ...] = (
    (NoSuchTask, 404), (NoSuchToken, 404), (NoRunYet, 404), (InputError, 422), (DiskFull, 507), (BrokenChain, 500),
)  # fmt: skip
_ERRORS = {
    400: "The request cannot be read.",
    401: "The token is missing, wrong or expired.",
    403: "The token's role, the Host or the Origin is not allowed.",
    404: "There is no such thing.",
    409: "It cannot be done in the present state.",
    413: "The body is too large.",
    422: "The request is not valid.",
    429: "Too many requests.",
}


class App:
    def __init__(self, service: Service, added: Sequence[APIRouter]) -> None:
        self.routers = [*_ROUTERS, *added]
        self.service, self._api = service, _api(service, added)
        paths = ["/openapi.json", *(it.path for it in _routes(self.routers, public=True))]
        public = re.compile("|".join(re.sub(r"\\{\w+\\}", "[^/]+", re.escape(it)) for it in paths))
        self._guard = Guard(
            self._route,
            service.tokens,
            service.options,
            lambda path: bool(public.fullmatch(path)),
            is_agents=service.orchestrator.is_agents_connection,
        )
        service.responses, self.allow_host = self._guard.responses, self._guard.allow_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope = {**scope, "path": _path_with_slashes_escaped(scope)}
            if route_of(scope).startswith(f"{PREFIX}/"):
                root = scope.get("root_path", "")
                scope |= {"root_path": root + PREFIX, "path": root + route_of(scope)}
        await self._guard(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The route that clients poll skips FastAPI, which would cost several times what its answer does."""
        respond: ASGIApp = self._api
        if scope.get("method") == "GET" and route_of(scope) == "/status" and scope[GRANT].role != "agent":
            with suppress(BernsteinError):  # The usual way explains it.
                respond = await status.status_now(self.service)
        await respond(scope, receive, send)

    def close(self) -> None:
        """End the event streams, once they have had the last records."""
        self.service.hub.close()


@asynccontextmanager
async def open_app(orchestrator: Orchestrator, options: Options | None = None) -> AsyncIterator[App]:
    """An ASGI app to serve or mount, on asyncio or trio. It takes tasks while the repository has a live run."""
    await anyio.to_thread.run_sync(orchestrator.history.current)
    background = await anyio.create_task_group().__aenter__()
    try:
        service = Service(orchestrator, options or Options(), background)
        app = App(service, [router for it in extensions() for router in await it.routes(service)])
        service.start()
        try:
            yield app
        finally:
            app.close()
    finally:
        # The body's exception is not handed to the group, which would wrap it.
        background.cancel_scope.cancel()
        await background.__aexit__(None, None, None)


def _path_with_slashes_escaped(scope: Scope) -> str:
    """So that an id with a slash in it stays one segment. The routes unescape their parameters."""
    raw: bytes = scope.get("raw_path") or b""
    if b"%" not in raw:
        return str(scope["path"])
    segments = raw.decode(errors="replace").partition("?")[0].split("/")
    return "/".join(unquote(it).replace("%", "%25").replace("/", "%2F") for it in segments)


def _routes(routers: Sequence[APIRouter], *, public: bool | None = None) -> list[APIRoute]:
    chosen = (router for router in routers if public in (None, isinstance(router, PublicRouter)))
    return [route for router in chosen for route in router.routes if isinstance(route, APIRoute)]


def _methods_at(request: Request) -> str:
    """Starlette would name only the first route's."""
    routes = [it for it in request.app.state.routes if it.path_regex.match(route_of(request.scope))]
    return ", ".join(name for it in routes if it.path == routes[0].path for name in it.methods or ()) or "GET"


def _api(service: Service, added: Sequence[APIRouter]) -> FastAPI:
    api = FastAPI(
        title="Bernstein",
        version=version("bernstein"),
        description=f"Runs tasks with coding agents, and lands what passes. Every path is also under `{PREFIX}`.",
        docs_url=None,  # They load their scripts from another site.
        redoc_url=None,
        redirect_slashes=False,
        responses={code: {"model": ErrorDocument, "description": text} for code, text in _ERRORS.items()},
        exception_handlers=dict.fromkeys(
            (BernsteinError, RequestValidationError, HTTPException, Exception), _explain
        ),
    )
    routers = [*_ROUTERS, *added]
    api.state.service, api.state.routes = service, _routes(routers)
    for router in routers:
        needs_check = router in added and not isinstance(router, PublicRouter)
        api.include_router(router, dependencies=[Depends(check_default_role)] * needs_check)
    describe = api.openapi

    def with_security() -> dict[str, Any]:
        schema = describe()
        schema["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
        for route in _routes(routers, public=False):
            for operation in schema["paths"].get(route.path_format, {}).values():
                operation["security"] = [{"bearer": []}]
        return schema

    api.openapi = with_security  # type: ignore[method-assign]
    return api


async def _explain(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException) and error.status_code == 405:
        return JSONResponse({"detail": error.detail}, 405, {"Allow": _methods_at(request)})
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        return JSONResponse({"detail": " ".join(map(_problem, error.errors()[:10]))}, 422)
    if isinstance(error, BernsteinError):
        code = next((code for kind, code in _STATUSES if isinstance(error, kind)), 409)
        return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, code)
    return JSONResponse({"detail": "The server has a bug, which it has logged. The run goes on."}, 500)


def _problem(error: dict[str, Any]) -> str:
    if error["type"] == "json_invalid":
        return f"The body is not JSON: {error['ctx']['error']}."
    if isinstance(error.get("input"), bytes):
        return "Send the body as JSON, with `Content-Type: application/json`."
    place = ".".join(str(part)[:80] for part in error["loc"][1:] or error["loc"])
    return f"{place}: {'There is no such field' if error['type'] == 'extra_forbidden' else error['msg']}."
