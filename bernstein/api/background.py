"""Sending work from a process that may go away, such as an editor's or an MCP client's.

The run is never the sender's. It is the live one, in whichever process, or else one that is started in the
background and ends when it has nothing left to do. A hold keeps it from ending while work is on its way.
"""

import contextlib
import os
import secrets
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import anyio

from bernstein.api import client
from bernstein.api.goals import Goals, Labels, check_goal
from bernstein.api.history import History
from bernstein.config.model import Overrides
from bernstein.core import budget
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.state import RunState
from bernstein.errors import BernsteinError
from bernstein.journal import layout
from bernstein.process.command import start_detached
from bernstein.redaction import Redactor
from bernstein.runtime import start
from bernstein.runtime.preflight.checks import PLAN_SETTINGS
from bernstein.runtime.project import Project
from bernstein.runtime.run import Run

HOLD_SECONDS = 60


class Holds:
    """Keeping the live run from ending when it has nothing to do."""

    def __init__(self, project: Project) -> None:
        self._project = project

    async def take(self, reason: str, ttl: float, hold: str | None = None) -> str:
        """For `ttl` seconds. Pass the id that it returns to renew it."""
        event = ev.HoldTaken(hold or secrets.token_hex(4), Redactor(self._project.environment)(reason), ttl)
        if not await client.ask_live(self._project, event):
            raise client.NoLiveRun("No run is live, so there is nothing to hold.")
        return event.hold

    async def release(self, hold: str) -> None:
        await client.submit(self._project, ev.HoldReleased(hold))

    async def let_go(self, hold: str) -> None:
        """Release it while tidying up: even if cancelled, and whether or not it and its run are still there."""
        with anyio.move_on_after(5, shield=True), contextlib.suppress(BernsteinError):
            await client.tell(self._project, ev.HoldReleased(hold))


class Background:
    """Sending returns a handle, `RUN/GOAL`. It works from any process, and after its run has ended."""

    def __init__(self, project: Project, goals: Goals, history: History) -> None:
        self._project, self._goals, self._history = project, goals, history
        self._one_at_a_time = anyio.Lock()
        self._host: tuple[subprocess.Popen[bytes], Path] | None = None

    async def send_goal(self, text: str, labels: Labels | None = None) -> str:
        """Returns once it is on record. The process that has the run then plans it."""
        check_goal(text)
        async with self.sending() as run:
            return f"{run}/{(await self._goals.send(text, labels)).id}"

    async def resume(self) -> bool:
        """Resume a run that ended for want of an answer. One that the user stopped stays so, giving False."""
        if self._project.latest_run().state != "failed":
            return False
        async with self._a_live_run("--again"):
            return True

    async def request_for(self, *, again: bool, like: str | None, target: str | None) -> start.RunRequest:
        """What the background process is to run. A run that was killed is taken up; one that has ended, only `again`.

        A new run has the flags and the plan's settings of the one that it is `like`.
        """
        latest = self._project.state().run
        if latest and (again or latest.state == "running"):
            return start.RunRequest(latest.plan, latest.overrides, latest.target)
        plan, overrides = start.NO_TASKS_YET, Overrides()
        if like:
            earlier = await self._history.run_state(like)
            plan = plan.model_copy(update={name: getattr(earlier.plan, name) for name in PLAN_SETTINGS})
            overrides = earlier.overrides
        return start.RunRequest(plan, overrides, target, with_backlog=False, stay_open=True, anew=True)

    async def host(self, request: start.RunRequest) -> Run:
        """The background process's side."""
        if request.anew:
            run = await start.start(self._project, request)
        else:
            run = await start.resume(self._project, Overrides(), stay_open=True)
        # Once its first sender has a hold on it, it may end when it has nothing left to do.
        with anyio.move_on_after(HOLD_SECONDS):
            async for record in run.events():
                if isinstance(record.event, ev.HoldTaken):
                    break
        await client.ask_live(self._project, ev.WindingDown())
        return run

    async def closing_words(self) -> str | None:
        """Waits for the end of the process that was started to take our work, and gives its last line.

        Raises the error that it ended with. None if a run was live already.
        """
        if self._host is None:
            return None
        child, log = self._host
        while child.poll() is None:
            await anyio.sleep(0.05)
        _, failed, words = _last_words(log).rpartition("\nerror: ")
        if failed:
            raise BernsteinError(words)
        return words.rpartition("\n")[2]

    def launch(self, arguments: Sequence[str], cwd: Path) -> tuple[subprocess.Popen[bytes], Path]:
        """Start a `bernstein` command that outlives this process. It gets a log of its own, so it wipes no other's."""
        disk, name = (
            self._project.disk,
            f"{layout.DETACHED}/{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log",
        )
        disk.create()
        disk.write(name, b"")
        # -P keeps a folder in the user's project from standing in for one of our modules.
        command, log = [sys.executable, "-P", "-m", "bernstein", *arguments], disk.path / name
        return start_detached(command, cwd=cwd, log=log, env=self._project.environment), log

    async def hand_off(self, arguments: Sequence[str]) -> None:
        """Launch a command that starts a run, and return once it has. Raises what it says if it could not."""
        before = self._project.latest_run()
        began, (child, log) = (
            (before.id, before.idle_seconds),
            self.launch(arguments, self._project.repository.root),
        )
        while child.poll() is None and ((run := self._project.latest_run()).id, run.idle_seconds) == began:
            await anyio.sleep(0.05)
        if child.poll() in (1, 2):
            raise BernsteinError(_last_words(log))

    @contextlib.asynccontextmanager
    async def sending(self, like: RunState | None = None, target: str | None = None) -> AsyncIterator[str]:
        """There is a live run for as long as the block lasts. It gives that run's id.

        Work that goes on from an earlier run is run `like` it. If the latest run was such a one and still needs
        the user, it is resumed, since its cards and its blocked tasks would otherwise be left behind.
        """
        flags = []
        if like and _can_go_on(self._project.latest_run(), like, target := target or like.target):
            flags = ["--again"]
        elif like:
            # Naming the user's own branch would get round settings that send work to pull requests.
            is_own = target == await self._project.repository.current_branch()
            flags = [f"--like={like.id}", *([] if is_own else [f"--target={target}"])]
        async with self._a_live_run(*flags):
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
            await self._hold_a_run(hold := client.SEND_HOLD + secrets.token_hex(4), flags)
            try:
                yield
            finally:
                await Holds(self._project).let_go(hold)

    async def _hold_a_run(self, hold: str, flags: Sequence[str]) -> None:
        project, event = self._project, ev.HoldTaken(hold, "work is on its way", HOLD_SECONDS)
        child = None
        while not await client.ask_live(project, event):
            if child is None:
                child, log = self._host = self.launch(["host", *flags], project.repository.root)
            elif child.poll() is not None and not project.is_live():
                raise BernsteinError(_last_words(log))
            await anyio.sleep(0.05)


def _last_words(log: Path) -> str:
    said = log.read_text(errors="replace").strip().removeprefix("error: ")
    return said[-2000:] or "The run ended as soon as it had started."


def _can_go_on(latest: RunState, like: RunState, target: str) -> bool:
    is_alike = (latest.target, latest.overrides) == (target, like.overrides)
    return is_alike and latest.state == "failed" and not budget.exhausted_budget(latest, time.time())
