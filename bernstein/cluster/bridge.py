"""The program that a job runs in cluster mode. It stands in for the command, which a worker runs.

    run       send the worktree, start the workflow, pass on output and signals, bring changes back
    release   for a bridge that was killed: end the command, bring back what there is, and tidy up

Both start in the job's folder. Being the job, the bridge outlives the orchestrator as any agent does.
"""

import contextlib
import gc
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from bernstein.cluster import formats
from bernstein.cluster.depot import Depot
from bernstein.cluster.formats import COULD_NOT_RUN, Errand, Letter, Order, Result, Ticket
from bernstein.cluster.link import ClusterError, Link, first_of, patiently
from bernstein.cluster.mirror import Mirror
from bernstein.errors import BernsteinError
from bernstein.git.command import Git
from bernstein.process import release
from bernstein.process.jobs import AFRESH, LONGEST_QUEUE, QUEUED
from bernstein_mailbox import SignalBox

if TYPE_CHECKING:
    from bernstein.cluster.line import Line

POLL_SECONDS = 0.2
SALVAGE_SECONDS = 15


class Bridge:
    def __init__(self, folder: Path) -> None:
        self._folder, self._unfetched = folder, folder / release.UNFETCHED
        self._errand = errand = Errand.decode((folder / formats.FILE).read_bytes())
        self._order, self._link = Order(**errand.order), Link(**errand.link)
        tree = {"GIT_DIR": errand.git, "GIT_WORK_TREE": self._order.places["work"]}
        self._depot = Depot(Git(folder, os.environ), self._link, errand.id, tree)
        self._box = SignalBox(Path(self._order.places["signals"]))
        self._mirror = Mirror(self._box)
        self._connected: Line | None = None
        self._attempt, self._worker = 0, ""
        self._has_started = self._is_running = self._asked_to_end = False
        self._code = 128 + signal.SIGTERM

    async def run(self) -> int:
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._heed_sigterm, group.cancel_scope)
                group.start_soon(self._hold_the_clock)
                line = await self._start()
                from bernstein.cluster.lookout import see_that_it_is_served

                group.start_soon(see_that_it_is_served, line, self._errand, self._wait_for_a_worker)
                group.start_soon(self._send_signals, line)
                await self._follow(line)
                group.cancel_scope.cancel()
        except Exception:
            self._disown_the_output()
            self._unfetched.unlink(missing_ok=True)
            raise
        finally:
            with contextlib.suppress(BernsteinError):  # It stays due, and is tried again when the job ends.
                await self._tidy_up()
        return self._code

    async def release(self) -> int:
        # Once a job's folder has been put aside, its worktree is someone else's.
        if self._unfetched.exists() and self._folder.name == self._box.folder.name:
            with contextlib.suppress(BernsteinError), anyio.move_on_after(SALVAGE_SECONDS):
                await self._salvage(await self._line())
        await self._tidy_up()
        return 0

    async def _line(self) -> "Line":
        from bernstein.cluster.line import Line
        from bernstein.cluster.server import Server

        self._connected = self._connected or Line(
            await Server.connect(self._link, os.environ), self._errand.id
        )
        return self._connected

    async def _start(self) -> "Line":
        gc.disable()  # Loading the SDK makes many objects and no garbage.
        async with anyio.create_task_group() as group:  # git works meanwhile.
            group.start_soon(anyio.to_thread.run_sync, partial(import_module, "bernstein.cluster.line"))
            commit = await self._depot.wrap(self._order, await self._depot.tree(), "HEAD")
            await self._insist(partial(self._depot.send, commit))
        gc.freeze()
        gc.enable()
        link, lifetime = self._link, self._order.seconds + LONGEST_QUEUE
        line = await patiently(self._line, link.wait_s)
        await line.start(
            formats.JOB, link.pool, Ticket(commit, link.queue(self._errand.skill), lifetime, link.heartbeat_s)
        )
        return line

    async def _follow(self, line: "Line") -> None:
        async for news in line.follow():
            if not isinstance(news, Letter):
                if news.result is None:
                    raise ClusterError(f"The job was given up: {news.why}")
                await self._finish(Result.decode(news.result))
            elif news.worker and news.attempt >= self._attempt:
                await self._read(news)

    async def _read(self, letter: Letter) -> None:
        if letter.attempt > self._attempt:
            self._change_worker(letter)
        if letter.started or letter.exited:
            self._has_started, self._is_running = True, letter.started
            (self._folder / QUEUED).touch()
            if self._order.kind == "agent":
                self._unfetched.touch()
        for stream, said in ((sys.stdout, letter.stdout), (sys.stderr, letter.stderr)):
            stream.buffer.write(said.encode())
            stream.buffer.flush()
        self._mirror.take(letter.signals)
        if letter.saved:
            with contextlib.suppress(BernsteinError):  # Only the last copy has to succeed.
                await self._bring_back(letter.saved)

    def _change_worker(self, letter: Letter) -> None:
        self._disown_the_output()
        lost = f"The worker {self._worker} lost this job. " if self._attempt else ""
        self._remark(f"{lost}It runs on the worker {letter.worker}.")
        self._attempt, self._worker = letter.attempt, letter.worker
        self._has_started = self._is_running = False
        self._mirror = Mirror(self._box, unsent=["HEARTBEAT"])

    def _disown_the_output(self) -> None:
        """Whatever the command has said of its success no longer counts."""
        if self._has_started:
            sys.stdout.buffer.write(b"\n" + AFRESH + b"\n")
            sys.stdout.buffer.flush()

    async def _finish(self, result: Result) -> None:
        if result.commit:
            await self._insist(partial(self._bring_back, result.commit))
        self._unfetched.unlink(missing_ok=True)
        self._code = result.code

    async def _bring_back(self, commit: str) -> None:
        await self._depot.fetch(commit)
        await self._depot.output("read-tree", "--reset", "-u", commit)

    async def _salvage(self, line: "Line") -> None:
        with contextlib.suppress(ClusterError):  # It may have ended by itself.
            await line.send(Letter(0, end=True))
        async for news in line.follow():
            if not isinstance(news, Letter) and news.result:
                (Path(self._errand.git) / "index.lock").unlink(missing_ok=True)
                await self._finish(Result.decode(news.result))

    async def _tidy_up(self) -> None:
        await (await self._line()).close()
        await self._depot.clear()
        (self._folder / release.DONE).touch()

    async def _heed_sigterm(self, scope: anyio.CancelScope) -> None:
        with anyio.open_signal_receiver(signal.SIGTERM) as signals:
            async for _ in signals:
                self._asked_to_end = True
                if not self._has_started:
                    scope.cancel()

    async def _send_signals(self, line: "Line") -> None:
        told_to_end = False
        while True:
            await anyio.sleep(POLL_SECONDS)
            changes = self._mirror.changes() if self._is_running else {}
            if changes or self._asked_to_end != told_to_end:
                told_to_end = self._asked_to_end
                with contextlib.suppress(ClusterError):  # `_follow` finds out what has become of the job.
                    await line.send(Letter(self._attempt, signals=changes, end=told_to_end))

    async def _hold_the_clock(self) -> None:
        while True:
            if not self._is_running:
                (self._folder / QUEUED).touch()
            await anyio.sleep(POLL_SECONDS)

    def _wait_for_a_worker(self, wanted: str) -> None:
        self._is_running = False
        self._remark(f"It waits for a free {wanted}.")

    async def _insist(self, action: Callable[[], Awaitable[None]]) -> None:
        await patiently(action, self._link.wait_s)

    def _remark(self, text: str) -> None:
        """For an agent's transcript. A gate's output is parsed, so it stays the command's own."""
        if self._order.kind == "agent":
            sys.stderr.write(f"{text}\n")


def main(verb: str) -> int:
    try:
        bridge = Bridge(Path.cwd())
        return anyio.run(bridge.run if verb == "run" else bridge.release)
    except Exception as errors:
        error = first_of(errors)
        sys.stderr.write(f"{error if isinstance(error, BernsteinError | OSError) else repr(error)}\n")
        return COULD_NOT_RUN


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))  # All is flushed, and unloading the SDK would only hold the job up.
