"""What the routes share: the orchestrator, the tokens and the event hub."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup

from bernstein.api.history import LatestHistory
from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import RunHistory, RunState
from bernstein.errors import BernsteinError
from bernstein.extras.server.options import Options
from bernstein.extras.server.seen import SeenMarks
from bernstein.extras.server.stream import EventHub
from bernstein.extras.server.tokens import Tokens

_T = TypeVar("_T")
log = logging.getLogger("bernstein.server")


class Service:
    def __init__(self, orchestrator: Orchestrator, options: Options, background: TaskGroup) -> None:
        self.orchestrator, self.options, self._background = orchestrator, options, background
        self.tokens = Tokens(orchestrator.root, orchestrator.environment)
        self.seen = SeenMarks(orchestrator.root)
        self.highlighters = anyio.Semaphore(2)
        self.hub = EventHub(orchestrator)
        self.started_at = time.time()
        self.responses: Counter[int] = Counter()
        self.writes = 0
        """Requests that may have changed something."""
        self._cache: dict[str, tuple[tuple[int, int], float, float, bytes]] = {}
        self._one_reader = anyio.Lock()
        # A page asks again and again about one task of an earlier run, and finding that reads the whole journal.
        self._earlier: tuple[RunState, RunHistory] | None = None
        self._newest = ("", "", "")

    @property
    def run(self) -> RunState:
        return self.orchestrator.history.latest_run()

    @property
    def history(self) -> LatestHistory:
        return self.orchestrator.history.current()

    async def run_named(self, run: str) -> tuple[RunState, RunHistory]:
        if run == self.run.id:
            return self.run, self.history
        async with self._one_reader:
            if not (self._earlier and self._earlier[0].id == run):
                history = self.orchestrator.history
                self._earlier = await history.run_state(run), await history.of(run)
            return self._earlier

    async def newest_run_with(self, task: str) -> str:
        if task in self.run.tasks:
            return self.run.id
        async with self._one_reader:
            if self._newest[:2] != (key := (self.run.id, task)):
                self._newest = *key, (await self.orchestrator.history.run_with(task)).id
            return self._newest[2]

    async def run_with(self, task: str) -> tuple[RunState, RunHistory]:
        return await self.run_named(await self.newest_run_with(task))

    def start(self) -> None:
        self.in_background(self._keep_watching)

    def in_background(self, work: Callable[[], Awaitable[object]]) -> None:
        """Its failure is logged, and reaches neither the run nor the host."""

        async def guarded() -> None:
            try:
                await work()
            except Exception:
                log.exception("The server's background work failed.")

        self._background.start_soon(guarded)

    async def read_history(self, read: Callable[[], Awaitable[_T]]) -> _T:
        """One at a time, since their threads compete with the loop that the run is on."""
        async with self._one_reader:
            return await read()

    async def recent(self, name: str, build: Callable[[], Awaitable[bytes]]) -> bytes:
        """However often it is asked for, building it takes a twentieth of the time at most.

        A caller always sees its own writes.
        """
        now, mark = anyio.current_time(), (self.writes, self.history.last)
        if name in self._cache:
            (writes, seq), built_at, took, body = self._cache[name]
            lasts = max(20 * took, 0.5) if seq == mark[1] else 20 * took if writes == self.writes else 0
            if now - built_at < lasts:
                return body
        began = time.thread_time()
        body = await build()
        self._cache[name] = mark, now, time.thread_time() - began, body
        return body

    async def _keep_watching(self) -> None:
        while True:
            with contextlib.suppress(BernsteinError, OSError):  # A new subscriber is told of it.
                await self.hub.watch()
