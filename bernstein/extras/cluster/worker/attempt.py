"""One attempt at a job, on a worker: a worktree, the command as a job of the worker's own, and messages to the bridge."""

import contextlib
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import anyio
import anyio.to_thread

from bernstein import agent_requests
from bernstein.core.values import Route
from bernstein.environments.contract import SetupFailed
from bernstein.errors import BernsteinError, DiskFull
from bernstein.extras.cluster.channel import Channel
from bernstein.extras.cluster.errors import ClusterError, with_retries
from bernstein.extras.cluster.messages import ChannelMessage, JobRequest, JobResult
from bernstein.extras.cluster.worker.folder import JobContext, WorkerFolder
from bernstein.extras.cluster.worker.output import PROMPT_MESSAGES, OutputBuffer, pause_after
from bernstein.extras.permissions.remote import without_keys
from bernstein.extras.permissions.sensitive import copied_files
from bernstein.git.command import GitError
from bernstein.process.bridge import FETCH_EVERY, TERM_GRACE, SignalMirror
from bernstein.process.jobs import Job
from bernstein.process.note import JobNote
from bernstein.process.shared_bridge import COULD_NOT_RUN
from bernstein.runtime.ports import World
from bernstein.runtime.session.launch import AgentSpec, launch, our_command
from bernstein.runtime.shell import GATE, start_shell
from bernstein.runtime.workspaces import set_up
from bernstein.sandboxes.local import KILLED
from bernstein.sandboxes.translation import Renaming
from bernstein.workspaces.collect import Expected

REQUEST_POLL_SECONDS = 0.1


class JobAttempt:
    def __init__(
        self,
        folder: WorkerFolder,
        channel: Channel,
        worker: str,
        job: str,
        number: int,
        say: Callable[[str], None],
    ) -> None:
        self._folder, self._channel, self._say = folder, channel, say
        self._worker, self._number = worker, number
        self._id, self._name = job, f"{job}-{number}"
        self._remote = folder.remote(job)
        redact = partial(without_keys, redact=folder.redact)
        self._mirror = SignalMirror(folder.jobs.signals(self._name), redact=redact)
        self._has_sent_paths = False
        self._asked_to_end = anyio.Event()
        self._messages = 0
        self._saved: tuple[str, str] | None = None
        """The tree that was last sent, and its commit."""

    async def run(self, commit: str) -> JobResult:
        async with anyio.create_task_group() as group:
            await self._send()
            group.start_soon(self._listen)
            try:
                result = await self._work(commit)
            except BernsteinError as error:
                with contextlib.suppress(ClusterError), anyio.move_on_after(2):
                    await self._send(stderr=self._folder.redact(f"On {self._worker}: {error}\n"))
                raise
            group.cancel_scope.cancel()
        return result

    async def _listen(self) -> None:
        async for news in self._channel.follow():
            self._messages += 1
            if not isinstance(news, ChannelMessage) or news.attempt > self._number:
                raise ClusterError("It is no longer wanted from this worker.")
            if not news.worker and news.attempt == self._number:
                self._mirror.take(news.signals)
            if news.end:
                self._asked_to_end.set()

    async def _work(self, commit: str) -> JobResult:
        request = await self._folder.receive(self._id, commit)
        context = self._folder.context(request)
        task = request.arguments.get("variables", {}).get("BERNSTEIN_TASK_ID")
        self._say(f"{self._id} began: {task or request.text[:80]}")
        async with self._folder.worktree(context.world, request.kind, commit) as worktree:
            try:
                try:
                    await set_up(context, worktree)
                    job = await self._start(context, request, worktree)
                except (GitError, DiskFull):
                    raise  # Another worker may do better.
                except BernsteinError as error:
                    output = error.output[-4000:] if isinstance(error, SetupFailed) else ""
                    await self._send(stderr=self._folder.redact(f"{output}\nOn {self._worker}: {error}\n"))
                    return JobResult(COULD_NOT_RUN)
                await self._send(started=True)
                return await self._follow(context.world, request, job, worktree, commit)
            finally:
                with anyio.CancelScope(shield=True):
                    await self._folder.jobs.remove(self._name)

    async def _start(self, context: JobContext, request: JobRequest, worktree: str) -> Job:
        world = context.world
        if request.kind == "gate":
            environment = world.workspaces.environment(worktree, world.gate_environment)
            path = world.workspaces.path(worktree)
            job = start_shell(
                world,
                self._name,
                request.text,
                path,
                environment,
                request.seconds,
                request.arguments["stdin"],
                owner=GATE,
            )
        else:
            asked = dict(request.arguments)
            asked["route"] = route = Route(**asked["route"])
            if route.api_key_env and not world.environment.get(route.api_key_env):
                raise ClusterError(f"api_key_env names {route.api_key_env}, which is not set.")
            if "BERNSTEIN_COMMAND" in asked["variables"]:
                asked["variables"] |= {"BERNSTEIN_COMMAND": our_command()}
            job = await launch(world, self._name, AgentSpec(**asked), request.text, JobNote(worktree))
        assert isinstance(job, Job)
        return job

    async def _follow(
        self, world: World, request: JobRequest, job: Job, worktree: str, commit: str
    ) -> JobResult:
        here = {"work": world.workspaces.path(worktree), "signals": world.jobs.signal_folder(self._name)}
        rename = Renaming({str(path): request.places[name] for name, path in here.items()})
        buffer = OutputBuffer(job, lambda text: rename(world.redact(text)))
        edits = request.kind == "agent" and not request.arguments["read_only"]
        save = partial(self._save, world, request, worktree, commit)
        async with anyio.create_task_group() as group:
            group.start_soon(self._end_when_asked, job)
            if edits:
                group.start_soon(
                    self._save_now_and_then, save, min(FETCH_EVERY, world.settings.timeouts.idle / 2)
                )
            while job.alive:
                await self._pause(job)
                await self._report(world, job, buffer)
            group.cancel_scope.cancel()
        await self._send(exited=True)
        await job.end()
        await self._report(world, job, buffer, last=True)
        ending = job.ending()
        if ending.lost:
            raise ClusterError("The work did not come back from the sandbox.")
        if request.kind == "gate":
            # The coordinator has to see that a gate passed on other files than the commit's.
            altered = await world.workspaces.altered(worktree)
            edits = altered.lost or bool(altered.files)
        saved = await with_retries(save, self._folder.cluster.wait_s) if edits else None
        return JobResult(KILLED if ending.code is None else ending.code, saved)

    async def _pause(self, job: Job) -> None:
        """Output can wait, but an agent stands still until its request is answered."""
        until = anyio.current_time() + pause_after(self._messages)
        while job.alive and (left := until - anyio.current_time()) > 0:
            with anyio.move_on_after(min(left, REQUEST_POLL_SECONDS)):
                await job.wait()
            if self._messages < PROMPT_MESSAGES and self._mirror.has_new(agent_requests.ASK):
                return

    async def _report(self, world: World, job: Job, buffer: OutputBuffer, *, last: bool = False) -> None:
        for stream, text in await anyio.to_thread.run_sync(partial(buffer.collect, last=last)):
            buffer.packed += await self._send(**{stream: text})
        while changes := self._mirror.changes():
            buffer.packed += await self._send(signals=changes, paths=self._paths_to_send(world, job))
            if not last:
                break

    def _paths_to_send(self, world: World, job: Job) -> dict[str, Any] | None:
        """Once, and as soon as they are known: a sandbox of the worker's may have moved the agent again."""
        hook = None if self._has_sent_paths else job.note.hook
        if not (hook and (found := hook.current_paths(world.jobs.folder(self._name)))):
            return None
        self._has_sent_paths, key = True, self._folder.cluster.tls_key
        secrets = [*found.secrets, *filter(None, [key])]
        return asdict(replace(found, worker=self._worker, secrets=secrets, copied=copied_files(world)))

    async def _end_when_asked(self, job: Job) -> None:
        await self._asked_to_end.wait()
        job.terminate()
        await anyio.sleep(TERM_GRACE)
        job.kill()

    async def _save_now_and_then(self, save: Callable[[], Any], every: float) -> None:
        while True:
            await anyio.sleep(every)
            before = self._saved
            with contextlib.suppress(BernsteinError):  # Only the last copy has to succeed.
                if (commit := await save()) and self._saved != before:
                    await self._send(saved=commit)

    async def _save(self, world: World, request: JobRequest, worktree: str, given: str) -> str:
        """Puts the worktree's files on the git remote, and returns their commit."""
        if not world.workspaces.exists(worktree):
            raise ClusterError("The worktree was deleted.")
        base, ref = await self._remote.output("rev-parse", f"{given}^"), f"refs/bernstein/saved/{worktree}"
        route = request.arguments.get("route")
        tool_files = world.adapter(route["cli"]).profile.tool_files if route else ()
        work = (await world.workspaces.collect(worktree, Expected(base, ref, tool_files))).work
        commit = work.commit if work else base
        if work and work.base != base:
            commit = await world.repository.commit(
                (await world.repository.combine(base, work)).tree, base, "Work\n"
            )
        tree = await world.repository.tree_of(commit)
        if not self._saved or self._saved[0] != tree:
            await self._remote.send(commit)
            self._saved = tree, commit
        return self._saved[1]

    async def _send(self, **news: Any) -> int:
        return await self._channel.send(ChannelMessage(self._number, self._worker, **news))
