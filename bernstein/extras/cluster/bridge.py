"""The bridge to a worker, which runs a job's command as a workflow. Jobs' records name this module."""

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

from bernstein import agent_requests
from bernstein.errors import BernsteinError
from bernstein.extras.cluster import messages
from bernstein.extras.cluster.errors import ClusterError, with_retries
from bernstein.extras.cluster.git_remote import GitRemote
from bernstein.extras.cluster.messages import (
    COULD_NOT_RUN,
    ChannelMessage,
    JobRequest,
    JobResult,
    WorkerBridgeConfig,
    WorkflowInput,
)
from bernstein.extras.cluster.settings import ClusterSettings
from bernstein.git.command import Git
from bernstein.process.bridge import SignalMirror, error_line
from bernstein.process.jobs import QUEUED, RELEASED, REQUEUED, UNFETCHED
from bernstein.process.note import PATHS_FILE, announce_paths
from bernstein_mailbox import SignalBox

if TYPE_CHECKING:
    from bernstein.extras.cluster.channel import Channel

POLL_SECONDS = 0.2
SALVAGE_SECONDS = 15


class WorkerBridge:
    def __init__(self, folder: Path) -> None:
        self._folder, self._unfetched = folder, folder / UNFETCHED
        self._config = config = WorkerBridgeConfig.decode((folder / messages.FILE).read_bytes())
        self._request, self._cluster = JobRequest(**config.request), ClusterSettings(**config.cluster)
        tree = {"GIT_DIR": config.git, "GIT_WORK_TREE": self._request.places["work"]}
        self._remote = GitRemote(Git(folder, os.environ), self._cluster, config.id, tree)
        self._box = SignalBox(Path(self._request.places["signals"]))
        self._mirror = SignalMirror(self._box)
        self._connected: Channel | None = None
        self._attempt, self._worker, self._starts_lost = 0, "", 0
        self._has_started = self._is_running = self._asked_to_end = False
        self._code = 128 + signal.SIGTERM

    async def run(self) -> int:
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._handle_sigterm, group.cancel_scope)
                group.start_soon(self._mark_as_queued)
                channel = await self._start()
                from bernstein.extras.cluster.probe import watch_queue

                group.start_soon(watch_queue, channel, self._config, self._wait_for_a_worker)
                group.start_soon(self._send_signals, channel)
                await self._follow(channel)
                group.cancel_scope.cancel()
        except Exception:
            self._mark_output_as_lost()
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
                await self._salvage(await self._channel())
        await self._tidy_up()
        return 0

    async def _channel(self) -> "Channel":
        from bernstein.extras.cluster.channel import Channel
        from bernstein.extras.cluster.temporal import Temporal

        self._connected = self._connected or Channel(
            await Temporal.connect(self._cluster, os.environ), self._config.id
        )
        return self._connected

    async def _start(self) -> "Channel":
        gc.disable()  # Loading the SDK makes many objects and no garbage.
        async with anyio.create_task_group() as group:  # git works meanwhile.
            group.start_soon(
                anyio.to_thread.run_sync, partial(import_module, "bernstein.extras.cluster.channel")
            )
            commit = await self._remote.wrap(self._request, await self._remote.tree(), "HEAD")
            await self._retried(partial(self._remote.send, commit))
        gc.freeze()
        gc.enable()
        cluster, lifetime = self._cluster, self._request.seconds + messages.LONGEST_QUEUE
        channel = await with_retries(self._channel, cluster.wait_s)
        await channel.start(
            messages.JOB,
            cluster.pool,
            WorkflowInput(commit, cluster.queue(self._config.capability), lifetime, cluster.heartbeat_s),
        )
        return channel

    async def _follow(self, channel: "Channel") -> None:
        async for news in channel.follow():
            if not isinstance(news, ChannelMessage):
                if news.result is None:
                    raise ClusterError(f"The job was given up: {news.why}")
                await self._finish(JobResult.decode(news.result))
            elif news.worker and news.attempt >= self._attempt:
                await self._read(news)

    async def _read(self, message: ChannelMessage) -> None:
        if message.attempt > self._attempt:
            self._change_worker(message)
        if message.started or message.exited:
            self._has_started, self._is_running = True, message.started
            (self._folder / QUEUED).touch()
            if self._request.kind == "agent":
                self._unfetched.touch()
        for stream, said in ((sys.stdout, message.stdout), (sys.stderr, message.stderr)):
            stream.buffer.write(said.encode())
            stream.buffer.flush()
        if message.paths:
            announce_paths(self._folder, {**message.paths, "start": self._starts_lost})
        self._mirror.take(message.signals)
        if message.saved:
            with contextlib.suppress(BernsteinError):  # Only the last copy has to succeed.
                await self._bring_back(message.saved)

    def _change_worker(self, message: ChannelMessage) -> None:
        self._mark_output_as_lost()
        lost = f"The worker {self._worker} lost this job. " if self._attempt else ""
        self._remark(f"{lost}It runs on the worker {message.worker}.")
        self._attempt, self._worker = message.attempt, message.worker
        self._has_started = self._is_running = False
        self._drop_requests()
        (self._folder / PATHS_FILE).unlink(missing_ok=True)
        self._mirror = SignalMirror(self._box, unsent=["HEARTBEAT"])

    def _drop_requests(self) -> None:
        """What a lost worker asked must not be answered, least of all to the next one."""
        for name in self._box.names():
            if name.startswith((agent_requests.ASK, agent_requests.REPLY)):
                self._box.take(name)

    def _mark_output_as_lost(self) -> None:
        """Whatever the command has said of its success no longer counts."""
        if self._has_started:
            self._starts_lost += 1
            sys.stdout.buffer.write(b"\n" + REQUEUED + b"\n")
            sys.stdout.buffer.flush()

    async def _finish(self, result: JobResult) -> None:
        if result.commit:
            await self._retried(partial(self._bring_back, result.commit))
        self._unfetched.unlink(missing_ok=True)
        self._code = result.code

    async def _bring_back(self, commit: str) -> None:
        await self._remote.fetch(commit)
        await self._remote.output("read-tree", "--reset", "-u", commit)

    async def _salvage(self, channel: "Channel") -> None:
        with contextlib.suppress(ClusterError):  # It may have ended by itself.
            await channel.send(ChannelMessage(0, end=True))
        async for news in channel.follow():
            if not isinstance(news, ChannelMessage) and news.result:
                (Path(self._config.git) / "index.lock").unlink(missing_ok=True)
                await self._finish(JobResult.decode(news.result))

    async def _tidy_up(self) -> None:
        await (await self._channel()).close()
        await self._remote.clear()
        (self._folder / RELEASED).touch()

    async def _handle_sigterm(self, scope: anyio.CancelScope) -> None:
        with anyio.open_signal_receiver(signal.SIGTERM) as signals:
            async for _ in signals:
                self._asked_to_end = True
                if not self._has_started:
                    scope.cancel()

    async def _send_signals(self, channel: "Channel") -> None:
        told_to_end = False
        while True:
            await anyio.sleep(POLL_SECONDS)
            changes = self._mirror.changes() if self._is_running else {}
            if changes or self._asked_to_end != told_to_end:
                told_to_end = self._asked_to_end
                with contextlib.suppress(ClusterError):  # `_follow` finds out what has become of the job.
                    await channel.send(ChannelMessage(self._attempt, signals=changes, end=told_to_end))

    async def _mark_as_queued(self) -> None:
        while True:
            if not self._is_running:
                (self._folder / QUEUED).touch()
            await anyio.sleep(POLL_SECONDS)

    def _wait_for_a_worker(self, wanted: str) -> None:
        self._is_running = False
        self._drop_requests()
        self._remark(f"It waits for a free {wanted}.")

    async def _retried(self, action: Callable[[], Awaitable[None]]) -> None:
        await with_retries(action, self._cluster.wait_s)

    def _remark(self, text: str) -> None:
        """For an agent's transcript. A gate's output is parsed, so it stays the command's own."""
        if self._request.kind == "agent":
            sys.stderr.write(f"{text}\n")


def main(verb: str) -> int:
    try:
        bridge = WorkerBridge(Path.cwd())
        return anyio.run(bridge.run if verb == "run" else bridge.release)
    except Exception as error:
        sys.stderr.write(f"{error_line(error)}\n")
        return COULD_NOT_RUN


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))  # All is flushed, and unloading the SDK would only hold the job up.
