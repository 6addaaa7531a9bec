"""Keeping the live run from ending when it has nothing to do."""

import contextlib
import secrets

import anyio

from bernstein.api import client
from bernstein.core import events as ev
from bernstein.errors import BernsteinError
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project

SEND_HOLD = "send-"
"""How the ids begin of the holds that senders take while work is on its way."""


class Holds:
    def __init__(self, project: Project) -> None:
        self._project = project

    async def take(self, reason: str, ttl: float, hold: str | None = None) -> str:
        """For `ttl` seconds. Pass the id that it returns to renew it."""
        event = ev.HoldTaken(hold or secrets.token_hex(4), Redactor(self._project.environment)(reason), ttl)
        if await client.ask_live(self._project, event.type, event) is None:
            raise client.NoLiveRun("No run is live, so there is nothing to hold.")
        return event.hold

    async def release(self, hold: str) -> None:
        await client.submit(self._project, ev.HoldReleased(hold))

    async def let_go(self, hold: str) -> None:
        """Release it while tidying up: even if cancelled, and whether or not it and its run are still there."""
        with anyio.move_on_after(5, shield=True), contextlib.suppress(BernsteinError):
            await client.tell(self._project, ev.HoldReleased(hold))
