"""Carrying out runs in this process, one at a time."""

import contextlib
from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from bernstein.config.model import Overrides
from bernstein.errors import BernsteinError
from bernstein.journal.log import Journal
from bernstein.plan.model import Plan
from bernstein.runtime import start as launch
from bernstein.runtime.engine import Engine
from bernstein.runtime.project import Project
from bernstein.runtime.run import Run

LEAVING_SECONDS = 20
PLAN_HOLD, SEND_HOLD = "plan-", "send-"
"""How the ids begin of the holds that senders take: to ask for a plan, and while work is on its way."""
NO_TASKS_YET = Plan.model_construct(name="Tasks as they come", tasks=())


class Host:
    def __init__(self, project: Project, group: TaskGroup, beside: Callable[[Run], Awaitable[None]]) -> None:
        """`group` has been entered, and `close` leaves it. `beside` goes on for as long as each run does."""
        self.project, self._group, self._beside = project, group, beside
        self._run: Run | None = None

    async def start(self, request: launch.Request) -> Run:
        return await self._host(lambda journal: launch.start(self.project, journal, request))

    async def resume(self, overrides: Overrides, *, stay_open: bool) -> Run:
        self.project.latest_run()
        return await self._host(
            lambda journal: launch.resume(self.project, journal, overrides, stay_open=stay_open)
        )

    async def close(self) -> None:
        """Stop a live run, keeping its work."""
        try:
            if self._run:
                with anyio.move_on_after(LEAVING_SECONDS, shield=True), contextlib.suppress(Exception):
                    await self._run.stop(hard=True, reason="it was interrupted")
                    await self._run.wait()
        finally:
            if self._run:
                self._run.abort()
            # The caller's exception is not handed to the group, which would wrap it.
            self._group.cancel_scope.shield = True
            await self._group.__aexit__(None, None, None)

    async def _host(self, open_engine: Callable[[Journal], Awaitable[Engine]]) -> Run:
        with await self.project.lock() as lock:
            engine = await open_engine(await self.project.open_journal())
            self.project.hosted = engine.context
            lock.callback(self.project.keep_ignored)
            lock.callback(setattr, self.project, "hosted", None)
            self._run = Run(engine, lock.pop_all())
        self._group.start_soon(self._run._carry_out)
        self._group.start_soon(self._accompany, self._run)
        return self._run

    async def _accompany(self, run: Run) -> None:
        async def beside() -> None:
            with contextlib.suppress(BernsteinError):  # The journal is lost, which ends the run too.
                await self._beside(run)

        async with anyio.create_task_group() as group:
            group.start_soon(beside)
            with contextlib.suppress(Exception):  # Whoever started the run hears of it.
                await run.wait()
            group.cancel_scope.cancel()
