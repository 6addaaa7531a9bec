"""Previews on the task server. A link lets its holder use a dev server, so even reading needs an operator."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import anyio
from fastapi import APIRouter, HTTPException

from bernstein.errors import BernsteinError
from bernstein.extras.preview.api import Previews
from bernstein.extras.server.documents import Document
from bernstein.extras.server.routes.board import Named
from bernstein.extras.server.routes.common import Operator, new_router
from bernstein.extras.server.service import Service

MOST_PREVIEWS = 4


class PreviewDocument(Document):
    state: Literal["unavailable", "stopped", "starting", "running", "failed"]
    reason: str | None = None
    commit: str | None = None
    link: str | None = None
    public_link: str | None = None
    can_stop: bool = False
    """False for one that was started in a terminal."""


@dataclass
class _Started:
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    ended: anyio.Event = field(default_factory=anyio.Event)
    failure: str | None = None


def router_for(service: Service) -> APIRouter:
    router, path = new_router("previews"), "/runs/{id}/tasks/{task}/preview"
    started: dict[tuple[str, str], _Started] = {}

    def previews() -> Previews:
        found: Previews = service.orchestrator.extension("preview")
        return found

    async def keep(run: str, task: str, own: _Started) -> None:
        try:
            with own.scope:
                async with previews().open(task, run=run):
                    await anyio.sleep_forever()
        except (BernsteinError, OSError) as error:
            own.failure = str(error)
        finally:
            own.ended.set()

    @router.get(path)
    async def task_preview(call: Operator, named: Named) -> PreviewDocument:
        """Whether the dev server runs on its work, and the link to it."""
        own = started.get((named.run, named.task))
        is_ours = bool(own and not own.ended.is_set())
        for it in previews().running():
            if (it.run, it.task) == (named.run, named.task):
                return PreviewDocument(
                    state="running",
                    commit=it.commit,
                    link=it.link,
                    public_link=it.public_link,
                    can_stop=is_ours,
                )
        if own and (is_ours or own.failure):
            return PreviewDocument(
                state="starting" if is_ours else "failed", reason=own.failure, can_stop=is_ours
            )
        if not (commit := (await service.run_named(named.run))[0].tasks[named.task].latest_change):
            return PreviewDocument(state="unavailable", reason=f"{named.task} has no saved work.")
        try:
            await previews().command_for(commit)
        except BernsteinError as error:
            return PreviewDocument(state="unavailable", reason=str(error))
        return PreviewDocument(state="stopped")

    @router.post(path, status_code=202)
    async def start_preview(call: Operator, named: Named) -> PreviewDocument:
        """It runs until it is stopped, or the server is."""
        now, key = await task_preview(call, named), (named.run, named.task)
        live = [it for it, own in started.items() if not own.ended.is_set()]
        if now.state == "unavailable":
            raise HTTPException(409, now.reason)
        if now.state != "running" and key not in live:
            if len(live) >= MOST_PREVIEWS:
                raise HTTPException(
                    409, f"Stop a preview first: {', '.join(task for _, task in live)} each have one."
                )
            started[key] = _Started()
            service.in_background(partial(keep, *key, started[key]))
        return await task_preview(call, named)

    @router.delete(path)
    async def stop_preview(call: Operator, named: Named) -> PreviewDocument:
        """Stop the dev server."""
        if own := started.get((named.run, named.task)):
            own.scope.cancel()
            await own.ended.wait()
            own.failure = None
        return await task_preview(call, named)

    return router
