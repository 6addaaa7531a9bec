"""Who is calling and what they may do, and the kind of route that every router uses."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote

import orjson
from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import AfterValidator

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import SETTLED
from bernstein.extras.server.documents import TaskDocument, task_document
from bernstein.extras.server.guard import GRANT
from bernstein.extras.server.service import Service
from bernstein.extras.server.tokens import Grant, Role


def _id_in(segment: str) -> str:
    """Clients drop `.` and `..` from a path, so a space may follow those ids."""
    name = unquote(segment)
    return name.rstrip() if name in (". ", ".. ") else name


Id = Annotated[str, Path(description="Write a slash in it as %2F."), AfterValidator(_id_in)]


@dataclass(frozen=True)
class Call:
    """One request: the server, and who is calling."""

    service: Service
    grant: Grant

    @property
    def orchestrator(self) -> Orchestrator:
        return self.service.orchestrator

    def task(self, name: str) -> TaskDocument:
        """Of the latest run."""
        task = self.orchestrator.history.latest_task(name)
        return task_document(self.service.run, self.service.history, task)

    async def newest_task(self, name: str) -> TaskDocument:
        """Of the newest run that has it."""
        run, history = await self.service.run_with(name)
        return task_document(run, history, run.tasks[name])

    def check_subscribers(self) -> None:
        if self.service.hub.subscribers >= (most := self.service.options.max_subscribers):
            raise HTTPException(429, f"The server has its {most} subscribers.", {"Retry-After": "5"})


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def _allowing(*roles: Role, any_task: bool = False) -> Callable[[Request], Awaitable[Call]]:
    async def caller(request: Request) -> Call:
        call = Call(await service_of(request), request.scope[GRANT])
        grant = call.grant
        if grant.role not in roles:
            needed = next(role for role in roles if role != "agent")
            raise HTTPException(403, f"This needs the role {needed}, and the token has {grant.role}.")
        if grant.role == "agent":
            _check_scope(call, None if any_task else _id_in(request.path_params["id"]), request.method)
        return call

    return caller


def _check_scope(call: Call, task: str | None, method: str) -> None:
    grant, run = call.grant, call.service.run
    if grant.run != run.id or grant.task not in run.tasks or task not in (None, grant.task):
        raise HTTPException(403, f"This token is only for the task {grant.task!r} of run {grant.run}.")
    held = run.claims.get(grant.task)
    ended = run.tasks[grant.task].status in SETTLED or (grant.lease and not (held and held.id == grant.lease))
    if ended and method != "GET":
        raise HTTPException(409, f"The work on {grant.task} that this token was for has ended.")


Anyone = Annotated[Service, Depends(service_of)]
Viewer = Annotated[Call, Depends(_allowing("viewer", "operator", "admin"))]
Operator = Annotated[Call, Depends(_allowing("operator", "admin"))]
Admin = Annotated[Call, Depends(_allowing("admin"))]
# These also let in a task's own token: on that task, or for what belongs to no task.
TaskViewer = Annotated[Call, Depends(_allowing("agent", "viewer", "operator", "admin"))]
TaskWorker = Annotated[Call, Depends(_allowing("agent", "operator", "admin"))]
Member = Annotated[Call, Depends(_allowing("agent", "viewer", "operator", "admin", any_task=True))]
Contributor = Annotated[Call, Depends(_allowing("agent", "operator", "admin", any_task=True))]


async def _run_named(service: Anyone, id: Id) -> str:
    return service.run.id if id == "latest" else id


RunId = Annotated[str, Depends(_run_named)]


async def check_default_role(request: Request) -> None:
    """For an extension's routes, which may ask for more."""
    readers: tuple[Role, ...] = ("viewer",) if request.method in ("GET", "HEAD") else ()
    await _allowing(*readers, "operator", "admin")(request)


class _StrictJson(Request):
    async def json(self) -> Any:
        """What the standard parser also lets in (NaN, half a character) could not be journaled."""
        return orjson.loads(await self.body())


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_strictly(request: Request) -> Response:
            try:
                return await handle(_StrictJson(request.scope, request.receive))
            finally:
                if request.method != "GET":
                    request.app.state.service.writes += 1

        return handle_strictly


class PublicRouter(APIRouter):
    """Its routes are served without a token. One that changes anything has to check its caller itself."""


def new_router(tag: str, *, public: bool = False) -> APIRouter:
    kind = PublicRouter if public else APIRouter
    return kind(tags=[tag], route_class=_Route, generate_unique_id_function=lambda route: route.name)


def as_json(body: bytes) -> Response:
    return Response(body, media_type="application/json")
