"""Following a run in the foreground: showing it, passing on Ctrl-C, and ending with its exit code."""

import contextlib
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from dataclasses import dataclass
from functools import partial
from typing import cast

import anyio
import anyio.to_thread
import click
from anyio.abc import TaskStatus

from bernstein.api.event_lines import is_headline, line_for
from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.api.types import Report, Run, RunRequest, RunState
from bernstein.api.types import events as ev
from bernstein.cli.common import in_repository, with_options
from bernstein.cli.summary import show_summary
from bernstein.cli.text import say, say_json
from bernstein.errors import BernsteinError
from bernstein.extension import extensions
from bernstein.plan.model import Plan

Begin = Callable[[Orchestrator], Awaitable[Run | None]]
Sidecar = Callable[[Orchestrator], contextlib.AbstractAsyncContextManager[object]]
"""Something that goes on for as long as the run does."""

output_options = with_options(
    click.option("--non-interactive", is_flag=True, help="Print plain lines, and never ask."),
    click.option(
        "--json-status",
        "--json",
        "json_status",
        is_flag=True,
        help="End with one JSON document on standard output.",
    ),
)


@dataclass(frozen=True)
class OutputMode:
    non_interactive: bool = False
    json_status: bool = False
    advice: bool = True
    """Whether to suggest what to run next, which only helps in the run's own folder."""

    @property
    def has_terminal(self) -> bool:
        stream = sys.stderr if self.json_status else sys.stdout
        return not self.non_interactive and stream.isatty() and os.environ.get("TERM") != "dumb"


@dataclass(frozen=True)
class RunCommand:
    """One call of a command that carries out a run, such as `bernstein run`. Extensions may wrap it."""

    orchestrator: Orchestrator
    begin: Begin
    mode: OutputMode
    options: Options
    """On a resume, those that the run began with are among them."""
    plan: Plan
    target: str | None
    fresh: bool
    serve: bool
    sidecar: Sidecar = contextlib.nullcontext
    is_revert: bool = False
    """Its work is ready and costs nothing, and `plan` and `target` only stand in for what it will choose."""


async def carry_out(command: RunCommand) -> int:
    async def follow(command: RunCommand) -> int:
        return await follow_run(command.orchestrator, command.begin, command.mode, command.sidecar)

    proceed: Callable[[RunCommand], Awaitable[int]] = follow
    for extension in extensions():
        proceed = partial(extension.wrap_run_command, proceed=proceed)
    return await proceed(command)


async def go_on_with(orchestrator: Orchestrator, run: RunState, begin: Begin, mode: OutputMode) -> int:
    """For a command that may take a run up again. It then ends as that run would, as with a pull request."""
    if orchestrator.is_live:
        return await follow_run(orchestrator, begin, mode)
    return await carry_out(
        command_for(orchestrator, RunRequest(run.plan, run.overrides, run.target), begin, mode)
    )


def command_for(
    orchestrator: Orchestrator, request: RunRequest, begin: Begin, mode: OutputMode
) -> RunCommand:
    flags = cast(Options, request.overrides.model_dump())
    return RunCommand(orchestrator, begin, mode, flags, request.plan, request.target, False, False)


def in_foreground(begin: Begin, mode: OutputMode, path: str = ".") -> int:
    return in_repository(partial(follow_run, begin=begin, mode=mode), path)


async def follow_run(
    orchestrator: Orchestrator, begin: Begin, mode: OutputMode, sidecar: Sidecar = contextlib.nullcontext
) -> int:
    """Gives the exit code."""
    return await _ForegroundRun(begin, mode, sidecar).follow(orchestrator)


class _ForegroundRun:
    def __init__(self, begin: Begin, mode: OutputMode, sidecar: Sidecar) -> None:
        self._begin, self._mode, self._sidecar = begin, mode, sidecar
        self._run: Run | None = None
        self._interrupts = 0
        self._unsaid: list[str] = []
        self._warned: set[str] = set()

    async def follow(self, orchestrator: Orchestrator) -> int:
        report = None
        orchestrator.on_progress(partial(say, error=True))
        async with anyio.create_task_group() as group:
            with anyio.CancelScope() as beginning:
                await group.start(self._hear_signals, beginning)
                self._run = await self._begin(orchestrator)
            if self._run:
                async with self._sidecar(orchestrator):
                    report = await self._follow(orchestrator, self._run)
            group.cancel_scope.cancel()
        if report is None:
            if self._mode.json_status and not self._interrupts:  # The live run took the work.
                say_json(await orchestrator.status())
            return 130 if self._interrupts else 0
        say(error=self._mode.json_status)
        show_summary(report, error=self._mode.json_status, seen=self._warned, advice=self._mode.advice)
        if self._mode.json_status:
            say_json(report)
        return report.exit_code

    async def _hear_signals(self, beginning: anyio.CancelScope, *, task_status: TaskStatus[None]) -> None:
        # Under nohup, a closed terminal is not a reason to stop.
        hangup = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN else []
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hangup) as signals:
            async with anyio.create_task_group() as stopping:
                task_status.started()
                async for number in signals:
                    self._interrupts += 1
                    if self._run is None:
                        beginning.cancel()
                    elif self._interrupts > 1 and number == signal.SIGINT:
                        self._run.abort()
                    else:
                        stopping.start_soon(partial(self._run.stop, hard=True, reason="it was interrupted"))

    async def _follow(self, orchestrator: Orchestrator, run: Run) -> Report:
        if self._interrupts:
            await run.stop(hard=True, reason="it was interrupted")
        with run_output(self._mode) as (write, refresh):
            async with anyio.create_task_group() as showing:
                showing.start_soon(self._keep_writing, write)
                if refresh:
                    showing.start_soon(_never_fatal, partial(refresh, orchestrator.status))
                async for record in run.events():
                    if (line := line_for(record)) and (not refresh or is_headline(record)):
                        self._unsaid.append(line)
                    if isinstance(record.event, ev.Noticed):
                        self._warned.add(": ".join(filter(None, (record.repo, record.event.message))))
                showing.cancel_scope.cancel()
            write(self._unsaid)
        try:
            return await run.wait()
        except BernsteinError:
            if self._interrupts > 1:
                return await orchestrator.status()
            if self._mode.json_status:
                with contextlib.suppress(BernsteinError):  # The record itself may be what is wrong.
                    say_json(await orchestrator.status())
            raise

    async def _keep_writing(self, write: Callable[[list[str]], None]) -> None:
        """In a thread, so that a pager or a paused terminal cannot hold up the run."""
        while True:
            if count := len(self._unsaid):
                await anyio.to_thread.run_sync(write, self._unsaid[:count])
                del self._unsaid[:count]
            await anyio.sleep(0.1)


_Refresh = Callable[[Callable[[], Awaitable[Report]]], Coroutine[object, object, None]]


@contextlib.contextmanager
def run_output(mode: OutputMode) -> Iterator[tuple[Callable[[list[str]], None], _Refresh | None]]:
    """How to write lines and, in a terminal, how to keep the live view fresh."""
    error = mode.json_status
    if not mode.has_terminal:
        yield (lambda lines: say("\n".join(lines), error=error) if lines else None), None
        return
    from bernstein.cli.live_view import LiveView

    with LiveView(error=error) as view:
        yield view.say, view.keep_fresh


async def _never_fatal(show: Callable[[], Awaitable[None]]) -> None:
    """The run matters more than the picture of it."""
    with contextlib.suppress(OSError, BernsteinError):
        await show()
