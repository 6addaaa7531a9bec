"""One job in the bridge: its workflow is started once, and its history becomes the files of a local job.

A bridge that takes over from a killed one reads the history from the top, and does only what is left to do.
"""

import contextlib
import signal
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from os import environ
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import TaskGroup

from bernstein import agent_requests
from bernstein.errors import BernsteinError
from bernstein.extras.cluster import messages
from bernstein.extras.cluster.channel import Channel
from bernstein.extras.cluster.errors import ClusterError, with_retries
from bernstein.extras.cluster.git_remote import GitRemote
from bernstein.extras.cluster.messages import (
    ChannelMessage,
    JobRequest,
    JobResult,
    WorkerBridgeConfig,
    WorkflowInput,
)
from bernstein.extras.cluster.probe import watch_queue
from bernstein.extras.cluster.settings import ClusterSettings
from bernstein.extras.cluster.temporal import Temporal
from bernstein.git.command import Git
from bernstein.process.bridge import SignalMirror, Versioned, error_line
from bernstein.process.jobs import QUEUED, RELEASED, REQUEUED, UNFETCHED, Stream
from bernstein.process.note import PATHS_FILE, announce_paths
from bernstein.process.shared_bridge import COULD_NOT_RUN, EXIT, KILLED, TERMINATED, FollowedJob
from bernstein_mailbox import SignalBox

PROGRESS, STEERING = "progress.json", "COMMAND"
SALVAGE_SECONDS = 15


@dataclass(frozen=True)
class Progress(Versioned):
    """What the history cannot tell the next bridge."""

    begun: bool = False
    """The workflow has been started. Temporal refuses a second start only while it remembers the first."""
    handled: int = 0
    """The last event that was acted on."""
    remarked: int = 0
    """How many bytes of standard error are not from the history."""
    code: int | None = None


class RemoteJob:
    def __init__(
        self,
        files: FollowedJob,
        config: WorkerBridgeConfig,
        connect: Callable[[], Awaitable[Temporal]],
        git_turns: anyio.Semaphore,
    ) -> None:
        self._files, self._config, self._connect = files, config, connect
        self._request, self._cluster = JobRequest(**config.request), ClusterSettings(**config.cluster)
        tree = {"GIT_DIR": config.git, "GIT_WORK_TREE": self._request.places["work"]}
        self._remote = GitRemote(Git(files.folder.parent, environ), self._cluster, config.id, tree)
        self._git_turns = git_turns
        self._box = SignalBox(Path(self._request.places["signals"]))
        self._mirror = SignalMirror(self._box)
        self._progress = Progress()
        with contextlib.suppress(OSError, ValueError):  # A power cut may have left it empty.
            self._progress = Progress.decode((files.folder / PROGRESS).read_bytes())
        self._written: Counter[Stream] = Counter(
            {"stdout": files.size("stdout"), "stderr": max(files.size("stderr") - self._progress.remarked, 0)}
        )
        """What is still to be met in the history of the output that an earlier bridge wrote."""
        self._steering = ""
        """The user's messages, as they were last sent."""
        self._backlog = 0
        """The history's length when we came to it."""
        self._channel: Channel | None = None
        self._group: TaskGroup | None = None
        self._attempt, self._worker, self._starts_lost = 0, "", 0
        self._has_started = self._is_running = self._is_sending = self._told_to_end = False

    async def run(self) -> None:
        files = self._files
        is_wanted = not files.has(KILLED) or self._has_work_to_save
        if is_wanted and self._progress.code is None and not files.has(EXIT):
            try:
                async with anyio.create_task_group() as self._group:
                    await self._follow(await self._attach(), self._group)
                    self._group.cancel_scope.cancel()
            except Exception as error:
                if not files.has(KILLED):
                    self._give_up(error)
            self._group = None
        with contextlib.suppress(BernsteinError):  # It stays due, and is tried again when the job is removed.
            await (self._channel or Channel(await self._connect(), self._config.id)).close()
            async with self._git_turns:
                await self._remote.clear()
            files.touch(RELEASED)
        if not (files.has(EXIT) or files.has(KILLED)):
            code = 128 + signal.SIGTERM if self._progress.code is None else self._progress.code
            files.put(EXIT, f"{code}{' signalled' * files.has(TERMINATED)}\n")

    def poll(self) -> None:
        """Acts on what the orchestrator has put in the job's folders."""
        files, channel, group = self._files, self._channel, self._group
        is_current = channel.position >= self._backlog if channel else not self._progress.begun
        if is_current and not self._is_running:
            files.touch(QUEUED)
        if not group:
            return
        is_killed = files.has(KILLED) or not files.is_in_place
        must_end = is_killed or files.has(TERMINATED)
        if is_killed:
            left = SALVAGE_SECONDS if self._has_work_to_save else 0
            group.cancel_scope.deadline = min(group.cancel_scope.deadline, anyio.current_time() + left)
        elif must_end and is_current and not self._has_started:
            group.cancel_scope.cancel()
        if channel and is_current and not self._is_sending:
            changes = self._mirror.changes() if self._is_running and not is_killed else {}
            if changes or must_end != self._told_to_end:
                self._is_sending, self._told_to_end = True, must_end
                self._steering = changes.get(STEERING) or self._steering
                message = ChannelMessage(self._attempt, signals=changes, end=must_end)
                group.start_soon(self._send, channel, message)

    @property
    def _has_work_to_save(self) -> bool:
        """Once a job's folder has been put aside, its worktree is someone else's."""
        files = self._files
        return files.has(UNFETCHED) and files.is_in_place and files.folder.name == self._box.folder.name

    async def _attach(self) -> Channel:
        cluster, was_begun = self._cluster, self._progress.begun or self._files.has(UNFETCHED)
        channel = Channel(await with_retries(self._connect, cluster.wait_s), self._config.id)
        if was_begun:
            self._backlog = await channel.length()
            (Path(self._config.git) / "index.lock").unlink(missing_ok=True)
        else:
            commit = await with_retries(self._push, cluster.wait_s)
            lifetime = self._request.seconds + messages.LONGEST_QUEUE
            given = WorkflowInput(
                commit, cluster.queue(self._config.capability), lifetime, cluster.heartbeat_s
            )
            await channel.start(messages.JOB, cluster.pool, given)
            self._note(begun=True)
        self._channel = channel
        return channel

    async def _push(self) -> str:
        async with self._git_turns:
            commit = await self._remote.wrap(self._request, await self._remote.tree(), "HEAD")
            await self._remote.send(commit)
        return commit

    async def _follow(self, channel: Channel, group: TaskGroup) -> None:
        group.start_soon(watch_queue, channel, self._config, self._wait_for_a_worker)
        async for news in channel.follow():
            if not self._files.is_in_place:
                return
            if not isinstance(news, ChannelMessage):
                if news.result is None:
                    raise ClusterError(f"The job was given up: {news.why}")
                await self._finish(JobResult.decode(news.result))
            elif news.worker and news.attempt >= self._attempt:
                await self._read(news, channel.last_read)
            elif news.attempt == self._attempt and channel.last_read <= self._backlog:
                self._mirror.recall(news.signals)
                self._steering = news.signals.get(STEERING) or self._steering

    async def _read(self, message: ChannelMessage, event: int) -> None:
        is_new = event > self._progress.handled
        if message.attempt > self._attempt:
            self._change_worker(message, is_new=is_new)
        if message.started or message.exited:
            self._has_started, self._is_running = True, message.started
        self._write("stdout", message.stdout.encode())
        self._write("stderr", message.stderr.encode())
        if not is_new:
            self._mirror.recall(message.signals)
            return
        if message.started or message.exited:
            self._files.touch(QUEUED)
            if self._request.kind == "agent":
                self._files.touch(UNFETCHED)
        if message.paths:
            announce_paths(self._files.folder, {**message.paths, "start": self._starts_lost})
        self._mirror.take(message.signals)
        if message.signals.get(STEERING, "") is None:
            self._drop_heard_steering()
        if message.signals or not (message.stdout or message.stderr):  # Output keeps its own count.
            self._note(handled=event)
        if message.saved:
            with contextlib.suppress(BernsteinError):  # Only the last copy has to succeed.
                await self._bring_back(message.saved)

    def _change_worker(self, message: ChannelMessage, *, is_new: bool) -> None:
        self._mark_output_as_lost()
        if self._request.kind == "agent":  # A gate's output is parsed, so it stays the command's own.
            lost = f"The worker {self._worker} lost this job. " if self._attempt else ""
            self._write("stderr", f"{lost}It runs on the worker {message.worker}.\n".encode())
        self._attempt, self._worker = message.attempt, message.worker
        self._has_started = self._is_running = False
        self._mirror = SignalMirror(self._box, unsent=["HEARTBEAT"])
        if is_new:
            self._drop_requests()
            self._files.remove(PATHS_FILE)

    def _wait_for_a_worker(self, wanted: str) -> None:
        self._is_running = False
        self._drop_requests()
        if self._request.kind == "agent":
            self._files.append("stderr", remark := f"It waits for a free {wanted}.\n".encode())
            self._note(remarked=self._progress.remarked + len(remark))

    def _drop_heard_steering(self) -> None:
        """A message that came before we knew that the agent had read the last was added to it."""
        if (text := self._box.read(STEERING) or "").startswith(heard := f"{self._steering}\n"):
            self._box.put(STEERING, text.removeprefix(heard))

    def _drop_requests(self) -> None:
        """What a lost worker asked must not be answered, least of all to the next one."""
        for name in self._box.names():
            if name.startswith((agent_requests.ASK, agent_requests.REPLY)):
                self._box.take(name)

    def _mark_output_as_lost(self) -> None:
        """Whatever the command has said of its success no longer counts."""
        if self._has_started:
            self._starts_lost += 1
            self._write("stdout", b"\n" + REQUEUED + b"\n")

    def _give_up(self, error: Exception) -> None:
        self._has_started |= self._files.has(UNFETCHED)
        self._written.clear()
        self._mark_output_as_lost()
        self._write("stderr", f"{error_line(error)}\n".encode(errors="replace"))
        self._files.remove(UNFETCHED)
        self._note(code=COULD_NOT_RUN)

    async def _finish(self, result: JobResult) -> None:
        if result.commit:
            await with_retries(partial(self._bring_back, result.commit), self._cluster.wait_s)
        self._files.remove(UNFETCHED)
        self._note(code=result.code)

    async def _bring_back(self, commit: str) -> None:
        async with self._git_turns:
            await self._remote.fetch(commit)
            if self._files.is_in_place:
                await self._remote.output("read-tree", "--reset", "-u", commit)

    async def _send(self, channel: Channel, message: ChannelMessage) -> None:
        with contextlib.suppress(ClusterError):  # `_follow` finds out what has become of the job.
            await channel.send(message)
        self._is_sending = False

    def _write(self, stream: Stream, data: bytes) -> None:
        stream = stream if self._request.kind == "agent" else "stdout"
        known = min(self._written[stream], len(data))
        self._written[stream] -= known
        self._files.append(stream, data[known:])

    def _note(self, **changes: Any) -> None:
        self._progress = replace(self._progress, **changes)
        self._files.put(PROGRESS, self._progress.encode().decode())
