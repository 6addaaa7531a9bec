"""What the commands share that make many runs in throwaway repositories."""

import math
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

import anyio
import click

from bernstein.errors import InputError

_F = TypeVar("_F", bound=Callable[..., Any])


def finite(context: click.Context, option: click.Parameter, number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise click.BadParameter("It must be a number.")
    return number


def _writable(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Checked now, and not once the measuring is over."""
    if (
        path
        and not path.exists()
        and not (path.name and path.parent.is_dir() and os.access(path.parent, os.W_OK))
    ):
        raise click.BadParameter(f"{path.parent} is not a folder that can be written to.")
    return path


def file_option(flag: str, text: str) -> Callable[[_F], _F]:
    kind = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)
    return click.option(flag, type=kind, callback=_writable, help=text)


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
