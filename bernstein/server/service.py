"""What the routes share: the orchestrator, the tokens, the event hub and the goals being planned."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
import anyio.to_thread
from anyio.abc import TaskGroup

from bernstein.api.activity import Annals, Goal
from bernstein.api.intake import Labels
from bernstein.api.orchestrator import Orchestrator
from bernstein.core.decision import Refused
from bernstein.core.model import RunState
from bernstein.errors import BernsteinError, NoRunYet
from bernstein.plan.model import Trust
from bernstein.server.options import Options
from bernstein.server.stream import Hub
from bernstein.server.tokens import Tokens

MOST_GOALS_WAITING = 20
_T = TypeVar("_T")
log = logging.getLogger("bernstein.server")


class Service:
    def __init__(self, orchestrator: Orchestrator, options: Options, background: TaskGroup) -> None:
        self.orchestrator, self.options, self._background = orchestrator, options, background
        self.tokens = Tokens(orchestrator.root, orchestrator.environment)
        self.hub = Hub(orchestrator)
        self.started_at = time.time()
        self.responses: Counter[int] = Counter()
        self.writes = 0
        """Requests that may have changed something."""
        self._planning: dict[str, anyio.CancelScope] = {}
        self._cache: dict[str, tuple[tuple[int, int], float, float, bytes]] = {}
        self._one_reader = anyio.CapacityLimiter(1)

    @property
    def run(self) -> RunState:
        if run := self.orchestrator.records.state().run:
            return run
        raise NoRunYet

    @property
    def annals(self) -> Annals:
        return self.orchestrator.activity.now()

    def start(self) -> None:
        self.in_background(self._keep_watching)
        self.in_background(self._take_up_goals)

    def in_background(self, work: Callable[[], Awaitable[object]]) -> None:
        """Its failure is logged, and reaches neither the run nor the host."""

        async def guarded() -> None:
            try:
                await work()
            except Exception:
                log.exception("The server's background work failed.")

        self._background.start_soon(guarded)

    async def read_history(self, read: Callable[[], _T]) -> _T:
        """One at a time, off the loop that the run is on."""
        return await anyio.to_thread.run_sync(read, limiter=self._one_reader)

    async def recent(self, name: str, build: Callable[[], Awaitable[bytes]]) -> bytes:
        """However often it is asked for, building it takes a twentieth of the time at most.

        A caller always sees its own writes.
        """
        now, mark = anyio.current_time(), (self.writes, self.annals.last)
        if name in self._cache:
            (writes, seq), built_at, took, body = self._cache[name]
            lasts = max(20 * took, 0.5) if seq == mark[1] else 20 * took if writes == self.writes else 0
            if now - built_at < lasts:
                return body
        began = time.thread_time()
        body = await build()
        self._cache[name] = mark, now, time.thread_time() - began, body
        return body

    async def accept_goal(self, text: str, trust: Trust, labels: Labels) -> Goal:
        if len(self._planning) >= MOST_GOALS_WAITING:
            raise Refused(f"{MOST_GOALS_WAITING} goals are waiting for a plan. Send this one later.")
        goal = await self.orchestrator.intake.accept_goal(text, trust, labels)
        self._pursue(goal, again=False)
        return goal

    async def cancel_goal(self, goal: Goal) -> None:
        """Stop planning it, and cancel those of its tasks that can be."""
        if not goal.settled:
            if scope := self._planning.get(goal.id):
                scope.cancel()
            await self.orchestrator.intake.settle(goal, "cancelled")
        for task in reversed(list(self.annals.goals[goal.id].steps.values())):
            with contextlib.suppress(Refused):
                await self.orchestrator.tasks.cancel(task, "its goal was cancelled")

    def _pursue(self, goal: Goal, *, again: bool) -> None:
        scope = self._planning[goal.id] = anyio.CancelScope()

        async def pursue() -> None:
            # If the run ends first, the goal stays on record for the next server.
            try:
                with scope, contextlib.suppress(BernsteinError):
                    await self.orchestrator.intake.pursue(goal, again=again)
            finally:
                del self._planning[goal.id]

        self.in_background(pursue)

    async def _take_up_goals(self) -> None:
        for fact in await self.read_history(self.orchestrator.history.unsettled_goals):
            goal = self.annals.goals.get(fact.goal)
            with contextlib.suppress(Refused):  # Another process has the run.
                if goal is None:
                    goal = await self.orchestrator.intake.accept_goal(
                        fact.text, fact.trust, fact.labels, name=fact.goal
                    )
                if goal.id not in self._planning and not goal.settled and self.orchestrator.intake.can_plan:
                    self._pursue(goal, again=True)

    async def _keep_watching(self) -> None:
        while True:
            with contextlib.suppress(BernsteinError, OSError):  # A new subscriber is told of it.
                await self.hub.watch()
