"""What `bench` and `eval` share: both make many runs in throwaway repositories."""

import math
import signal
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
import click

from bernstein.errors import InputError

INPUT_FILE = click.Path(dir_okay=False, path_type=Path)


def finite(context: click.Context, option: click.Parameter, number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise click.BadParameter("It must be a number.")
    return number


def confirm_spending() -> None:
    if not sys.stdin.isatty():
        raise InputError("There is no terminal to ask on. Pass --yes to go ahead.")
    click.confirm("Go ahead?", abort=True, err=True)


def until_interrupted(work: Callable[[], Awaitable[object]]) -> bool:
    """Whether the work finished. A signal cancels it, so that it can tidy up."""
    finished = False

    async def attend() -> None:
        nonlocal finished

        async def hear_signals() -> None:
            async for _ in signals:
                group.cancel_scope.cancel()

        hangup = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN else []
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hangup) as signals:
            async with anyio.create_task_group() as group:
                group.start_soon(hear_signals)
                await work()
                finished = True
                group.cancel_scope.cancel()

    anyio.run(attend)
    return finished
