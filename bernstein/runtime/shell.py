"""Running one of the user's shell commands as a job, and collecting its output."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

import anyio
import anyio.lowlevel

from bernstein.environments.contract import SetupFailed
from bernstein.gates.contract import ShellResult
from bernstein.process.jobs import REQUEUED, JobOwner, JobSpec
from bernstein.retry import Retry
from bernstein.runtime.ports import RESOLUTION, AwakeClock, Job, World
from bernstein_supervisors import Backoff

KEPT_HEAD, KEPT_TAIL = 256 << 10, 768 << 10
SHOWN_LIVE = 16 << 10
POLL_SECONDS = 0.5
GATE, SETUP = JobOwner("gate"), JobOwner("setup")


class Outage(SetupFailed):
    """A command's machine could not be had, which says nothing of the code that it was to judge."""


class CommandContext(Protocol):
    """A run's context, or as much of one as a command needs."""

    @property
    def world(self) -> World: ...
    @property
    def numbers(self) -> Iterator[int]: ...
    @property
    def commands(self) -> dict[str, Path]:
        """The folder of each one that has not been seen to end."""


class _Output:
    def __init__(self) -> None:
        self._head, self._tail, self._dropped = b"", bytearray(), 0

    async def collect(self, job: Job) -> None:
        while data := job.read("stdout"):
            room = KEPT_HEAD - len(self._head)
            self._head += data[:room]
            self._tail += data[room:]
            if (excess := len(self._tail) - KEPT_TAIL) > 0:
                del self._tail[:excess]
                self._dropped += excess
            await anyio.lowlevel.checkpoint()

    def end(self) -> str:
        return (self._head[-SHOWN_LIVE:] + self._tail[-SHOWN_LIVE:])[-SHOWN_LIVE:].decode(errors="replace")

    def __str__(self) -> str:
        gap = b"\n[... %d bytes left out ...]\n" % self._dropped if self._dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def start_shell(
    world: World,
    name: str,
    command: str,
    cwd: Path,
    environment: Mapping[str, str],
    deadline: float,
    stdin: str = "",
    *,
    owner: JobOwner | None,
) -> Job:
    files = {"stdin": stdin} if stdin else {}
    spec = JobSpec(
        ["/bin/sh", "-c", command], cwd, environment, deadline, files, next(iter(files), None), True
    )
    spec = replace(spec, users_own=owner is None)
    if owner and world.sandboxes and world.sandboxes.applies_to(owner):
        spec = world.sandboxes.wrap(name, spec, owner)
    return world.jobs.start(name, spec)


async def run_shell(
    context: CommandContext,
    command: str,
    cwd: Path,
    environment: Mapping[str, str],
    timeout: float,
    stdin: str = "",
    *,
    owner: JobOwner | None = GATE,
    on_output: Callable[[str], None] | None = None,
) -> ShellResult:
    """Without an `owner` the command is the user's own, and runs outside any sandbox."""
    patience = context.world.settings.timeouts.provider
    once = partial(_run_once, context, command, cwd, environment, timeout, stdin, owner, on_output)
    return await Retry(Outage, Backoff(initial=1, maximum=120), seconds=patience).call(once)


async def _run_once(
    context: CommandContext,
    command: str,
    cwd: Path,
    environment: Mapping[str, str],
    timeout: float,
    stdin: str,
    owner: JobOwner | None,
    on_output: Callable[[str], None] | None,
) -> ShellResult:
    world, name, output = context.world, f"command-{next(context.numbers)}", _Output()
    context.commands[name] = cwd
    try:
        job = start_shell(world, name, command, cwd, environment, timeout + 60, stdin, owner=owner)
        clock, left, queued = AwakeClock(world), timeout, 0.0
        while job.alive and left > RESOLUTION:
            with anyio.move_on_after(min(POLL_SECONDS, left)):
                await job.wait()
            # One that never stops printing must still meet its limit.
            with anyio.move_on_after(POLL_SECONDS):
                await output.collect(job)
            if on_output and job.alive:
                on_output(output.end().replace(f"{cwd}/", ""))
            left -= clock.lap(2 * POLL_SECONDS)[0]
            if queued != (queued := job.queued_until):
                left = timeout
        timed_out = job.alive
        await job.end()
        await output.collect(job)
        ending, text = job.ending(), str(output)
        if ending.outage:
            if on_output:
                on_output(ending.outage)
            raise Outage(ending.outage)
        text = text.rpartition(f"{REQUEUED.decode()}\n")[2] if job.queued_until else text
    finally:
        with anyio.CancelScope(shield=True):
            await _end(context, name)
    # Relative paths mean the same in the next agent's worktree, and keep the user's checkout out of prompts.
    text = text.replace(f"{cwd}/", "").replace(str(cwd), ".")
    code = None if timed_out else 137 if ending.code is None else ending.code
    return ShellResult(code, text, ending.cpu_seconds)


async def end_commands_in(host: CommandContext, folder: Path) -> None:
    """An error may have kept an actor from ending its own."""
    for name in [name for name, cwd in host.commands.items() if cwd == folder]:
        await _end(host, name)


async def _end(host: CommandContext, name: str) -> None:
    await host.world.jobs.remove(name)
    host.commands.pop(name, None)
