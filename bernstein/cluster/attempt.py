"""One attempt at a job, on a worker: a worktree, the command as a job of the worker's own, and letters home."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import anyio
import anyio.to_thread

from bernstein.cluster.formats import COULD_NOT_RUN, Letter, Order, Result
from bernstein.cluster.line import Line
from bernstein.cluster.link import ClusterError, patiently
from bernstein.cluster.mirror import Mirror
from bernstein.cluster.outbox import Outbox, pause_after
from bernstein.cluster.workshop import Bench, Workshop
from bernstein.core.values import Route
from bernstein.errors import BernsteinError, DiskFull
from bernstein.git.command import GitError
from bernstein.process.jobs import Job
from bernstein.runtime.ports import World
from bernstein.runtime.session.launch import launch
from bernstein.runtime.session.prepare import our_command
from bernstein.runtime.shell import GATE, start_shell
from bernstein.runtime.workspaces import SetupFailed, set_up
from bernstein.sandboxes.bridge import FETCH_EVERY, TERM_GRACE
from bernstein.sandboxes.copying import Renaming
from bernstein.sandboxes.local import KILLED


class Attempt:
    def __init__(
        self, workshop: Workshop, line: Line, worker: str, job: str, number: int, say: Callable[[str], None]
    ) -> None:
        self._workshop, self._line, self._worker, self._number, self._say = (
            workshop,
            line,
            worker,
            number,
            say,
        )
        self._id, self._name = job, f"{job}-{number}"
        self._depot = workshop.depot(job)
        self._mirror = Mirror(workshop.jobs.signals(self._name), redact=workshop.redact)
        self._asked_to_end = anyio.Event()
        self._letters = 0
        self._saved: tuple[str, str] | None = None
        """The tree that was last sent, and its commit."""

    async def run(self, commit: str) -> Result:
        async with anyio.create_task_group() as group:
            await self._send()
            group.start_soon(self._listen)
            try:
                result = await self._work(commit)
            except BernsteinError as error:
                with contextlib.suppress(ClusterError), anyio.move_on_after(2):
                    await self._send(stderr=self._workshop.redact(f"On {self._worker}: {error}\n"))
                raise
            group.cancel_scope.cancel()
        return result

    async def _listen(self) -> None:
        async for news in self._line.follow():
            self._letters += 1
            if not isinstance(news, Letter) or news.attempt > self._number:
                raise ClusterError("It is no longer wanted from this worker.")
            if not news.worker and news.attempt == self._number:
                self._mirror.take(news.signals)
            if news.end:
                self._asked_to_end.set()

    async def _work(self, commit: str) -> Result:
        order = await self._workshop.receive(self._id, commit)
        bench = self._workshop.bench(order)
        task = order.request.get("variables", {}).get("BERNSTEIN_TASK_ID")
        self._say(f"{self._id} began: {task or order.text[:80]}")
        async with self._workshop.worktree(bench.world, order.kind, commit) as worktree:
            try:
                try:
                    await set_up(bench, worktree)
                    job = self._start(bench, order, worktree)
                except (GitError, DiskFull):
                    raise  # Another worker may do better.
                except BernsteinError as error:
                    output = error.output[-4000:] if isinstance(error, SetupFailed) else ""
                    await self._send(stderr=self._workshop.redact(f"{output}\nOn {self._worker}: {error}\n"))
                    return Result(COULD_NOT_RUN)
                await self._send(started=True)
                return await self._see_through(bench.world, order, job, worktree, commit)
            finally:
                with anyio.CancelScope(shield=True):
                    await self._workshop.jobs.remove(self._name)

    def _start(self, bench: Bench, order: Order, worktree: str) -> Job:
        world = bench.world
        if order.kind == "gate":
            environment = world.worktrees.environment(worktree, world.gate_environment)
            path = world.worktrees.path(worktree)
            job = start_shell(
                world,
                self._name,
                order.text,
                path,
                environment,
                order.seconds,
                order.request["stdin"],
                tenant=GATE,
            )
        else:
            asked = dict(order.request)
            asked["route"] = route = Route(**asked["route"])
            if route.api_key_env and not world.environment.get(route.api_key_env):
                raise ClusterError(f"api_key_env names {route.api_key_env}, which is not set.")
            if "BERNSTEIN_COMMAND" in asked["variables"]:
                asked["variables"] |= {"BERNSTEIN_COMMAND": our_command()}
            job = launch(world, self._name, worktree=worktree, prompt=order.text, note={}, **asked)
        assert isinstance(job, Job)
        return job

    async def _see_through(self, world: World, order: Order, job: Job, worktree: str, commit: str) -> Result:
        here = {"work": world.worktrees.path(worktree), "signals": world.jobs.signal_folder(self._name)}
        rename = Renaming({str(path): order.places[name] for name, path in here.items()})
        outbox = Outbox(job, lambda text: rename(world.redact(text)))
        edits = order.kind == "agent" and not order.request["read_only"]
        save = partial(self._save, world, order, worktree, commit)
        async with anyio.create_task_group() as group:
            group.start_soon(self._end_when_asked, job)
            if edits:
                group.start_soon(
                    self._save_now_and_then, save, min(FETCH_EVERY, world.settings.timeouts.idle / 2)
                )
            while job.alive:
                with anyio.move_on_after(pause_after(self._letters)):
                    await job.wait()
                await self._report(outbox)
            group.cancel_scope.cancel()
        await self._send(exited=True)
        await job.end()
        await self._report(outbox, last=True)
        ending = job.ending()
        if ending.lost:
            raise ClusterError("The work did not come back from the sandbox.")
        saved = await patiently(save, self._workshop.link.wait_s) if edits else None
        return Result(KILLED if ending.code is None else ending.code, saved)

    async def _report(self, outbox: Outbox, *, last: bool = False) -> None:
        for stream, text in await anyio.to_thread.run_sync(partial(outbox.collect, last=last)):
            outbox.packed += await self._send(**{stream: text})
        while changes := self._mirror.changes():
            outbox.packed += await self._send(signals=changes)
            if not last:
                break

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

    async def _save(self, world: World, order: Order, worktree: str, given: str) -> str:
        """Puts the worktree's files on the git remote, and returns their commit."""
        if not world.worktrees.exists(worktree):
            raise ClusterError("The worktree was deleted.")
        base, ref = await self._depot.output("rev-parse", f"{given}^"), f"refs/bernstein/saved/{worktree}"
        litter = world.adapter(order.request["route"]["cli"]).profile.litter
        work = await world.worktrees.snapshot(worktree, base, ref, litter)
        commit = work.commit if work else base
        tree = await world.repository.tree_of(commit)
        if not self._saved or self._saved[0] != tree:
            await self._depot.send(commit)
            self._saved = tree, commit
        return self._saved[1]

    async def _send(self, **news: Any) -> int:
        return await self._line.send(Letter(self._number, self._worker, **news))
