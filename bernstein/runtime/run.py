"""A run that this process is carrying out."""

import contextlib
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack

import anyio

from bernstein.api.warming import warm_up
from bernstein.core import events as ev
from bernstein.errors import BernsteinError, DiskFull
from bernstein.extras.audit.run_end import close_run
from bernstein.journal.disk import means_disk_full
from bernstein.runtime.engine import Engine
from bernstein.runtime.report import Report, report_of
from bernstein_actors import ActorDied, AskTimeout


class Run:
    def __init__(self, engine: Engine, lock: ExitStack) -> None:
        self._engine, self._lock = engine, lock
        self._outcome: Report | Exception | None = None
        self._done = anyio.Event()

    def __repr__(self) -> str:
        return f"<Run {self.id}>"

    @property
    def id(self) -> str:
        return self._engine.context.run

    def events(self) -> AsyncIterator[ev.Record]:
        """Every record since this start or resume. Any number of readers may follow, each at its own pace."""
        return self._engine.context.feed.cursor()

    async def wait(self) -> Report:
        """Raises `BernsteinError` if the run could not go on, as on a full disk. It can then be resumed."""
        await self._done.wait()
        if isinstance(self._outcome, Report):
            return self._outcome
        raise self._outcome or BernsteinError("The run was cut short. `bernstein resume` continues it.")

    async def stop(self, *, hard: bool = False, reason: str = "it was stopped") -> None:
        """Start nothing more. `hard` also ends the agents, keeping their work. `wait` says when it is over."""
        context = self._engine.context
        with contextlib.suppress(ActorDied, AskTimeout):
            await context.submit(
                ev.StopRequested(hard, context.world.redact(reason.encode(errors="replace").decode()))
            )

    def abort(self) -> None:
        """Kill everything this instant. The run can be resumed, with what agents had written so far."""
        if not self._done.is_set():
            self._engine.abort()

    async def _carry_out(self) -> None:
        async with anyio.create_task_group() as meanwhile:
            meanwhile.start_soon(warm_up)
            await self._run_to_the_end()
            meanwhile.cancel_scope.cancel()

    async def _run_to_the_end(self) -> None:
        try:
            # The orchestrator ends a run in order when it is left, so a host's cancellation stops here.
            with self._lock, anyio.CancelScope(shield=True):
                final = await self._engine.run()
                world = self._engine.context.world
                warnings = await close_run(world, final)
                report = report_of(final, world.disk, live=False, now=time.time())
                self._outcome = report.model_copy(update={"warnings": [*report.warnings, *warnings]})
        except Exception as error:
            self._outcome = DiskFull() if means_disk_full(error) else error
        finally:
            self._done.set()
