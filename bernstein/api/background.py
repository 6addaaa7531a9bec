"""Sending work from a process that may go away, such as an editor's or an MCP client's.

The run is never the sender's. It is the live one, in whichever process, or else one that is started in the
background and ends when it has nothing left to do. A hold keeps it from ending while work is on its way.
"""

import contextlib
import os
import secrets
import sys
import time
from collections.abc import AsyncIterator, Sequence

import anyio

from bernstein.api import client
from bernstein.api.goals import Goals, check_goal
from bernstein.api.holds import SEND_HOLD, Holds
from bernstein.api.intake import Labels, check_among_themselves
from bernstein.config.model import Overrides
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.statuses import TaskStatus
from bernstein.errors import BernsteinError, InputError
from bernstein.journal import layout
from bernstein.plan.model import Task
from bernstein.process.command import start_detached
from bernstein.runtime import start
from bernstein.runtime.project import Project
from bernstein.runtime.run import Run

HOLD_SECONDS = 60


class Detached:
    """Sending returns a handle, `RUN/GOAL`. It works from any process, and after its run has ended."""

    def __init__(self, project: Project, goals: Goals) -> None:
        self._project, self._goals = project, goals
        self._one_at_a_time = anyio.Lock()

    async def send_goal(self, text: str, labels: Labels | None = None) -> str:
        """Returns once it is on record. The process that has the run then plans it."""
        check_goal(text)
        async with self._sending() as run:
            return f"{run}/{(await self._goals.send(text, labels)).id}"

    async def send_tasks(self, text: str, tasks: Sequence[Task], labels: Labels | None = None) -> str:
        """An id that is taken gets a suffix. A task may wait for one of the live run, or one that has landed."""
        check_goal(text)
        self._check_needs(check_among_themselves(tasks))
        async with self._sending() as run:
            goal, _ = await self._goals.add(text, tasks, labels)
            return f"{run}/{goal.id}"

    async def resume(self) -> bool:
        """Resume a run that ended for want of an answer. One that the user stopped stays so, giving False."""
        if self._project.latest_run().state != "failed":
            return False
        async with self._a_live_run("--again"):
            return True

    async def host(self, *, again: bool = False) -> Run:
        """The background process's side. A run that was killed is taken up; one that has ended, only `again`."""
        latest = self._project.state().run
        if latest and (again or latest.state == "running"):
            run = await start.resume(self._project, Overrides(), stay_open=True)
        else:
            request = start.RunRequest(
                start.NO_TASKS_YET, Overrides(), with_backlog=False, stay_open=True, anew=True
            )
            run = await start.start(self._project, request)
        # Once its first sender has a hold on it, it may end when it has nothing left to do.
        with anyio.move_on_after(HOLD_SECONDS):
            async for record in run.events():
                if isinstance(record.event, ev.HoldTaken):
                    break
        await client.ask_live(self._project, ev.WindingDown.type, ev.WindingDown())
        return run

    def _check_needs(self, names: Sequence[str]) -> None:
        """Before a run is started for their sake. `Intake` then looks for that work on the run's branch."""
        state = self._project.state()
        latest = state.run.tasks if state.run else {}
        is_running = state.run is not None and state.run.state == "running"
        # Where the latest run has a task of that id, it speaks for it.
        known = {it.task for it in state.landed.values()} - latest.keys()
        known |= {it.id for it in latest.values() if is_running or it.status is TaskStatus.CLOSED}
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"depends_on: {unknown[0][:80]!r} is not in a live run, and has not landed.")

    @contextlib.asynccontextmanager
    async def _sending(self) -> AsyncIterator[str]:
        """Gives the run's id."""
        async with self._a_live_run():
            with anyio.CancelScope(shield=True):  # A sender that leaves must not leave half its tasks.
                if self._project.latest_run().stopping:
                    raise Refused("The live run is stopping. Send this again once it has ended.")
                try:
                    yield self._project.latest_run().id
                except client.NoLiveRun:
                    raise Refused("The run was stopped just now. Send this again.") from None

    @contextlib.asynccontextmanager
    async def _a_live_run(self, *flags: str) -> AsyncIterator[None]:
        async with self._one_at_a_time:
            await self._hold_a_run(hold := SEND_HOLD + secrets.token_hex(4), flags)
            try:
                yield
            finally:
                await Holds(self._project).let_go(hold)

    async def _hold_a_run(self, hold: str, flags: Sequence[str]) -> None:
        project, event = self._project, ev.HoldTaken(hold, "work is on its way", HOLD_SECONDS)
        name = f"{layout.DETACHED}/{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
        log, child = project.disk.path / name, None
        while await client.ask_live(project, event.type, event) is None:
            if child is None:
                project.disk.create()
                project.disk.write(name, b"")
                # -P keeps a folder in the user's project from standing in for one of our modules.
                command = [sys.executable, "-P", "-m", "bernstein", "host", *flags]
                child = start_detached(command, cwd=project.repository.root, log=log, env=project.environment)
            elif child.poll() is not None and not project.is_live():
                said = log.read_text(errors="replace").strip().removeprefix("error: ")
                raise BernsteinError(said[-2000:] or "The run ended as soon as it had started.")
            await anyio.sleep(0.05)
