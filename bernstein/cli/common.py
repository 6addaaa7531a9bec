"""What the commands share. It loads the API only on use, since agents run `knowledge` without it."""

import os
import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from bernstein.config.fields import parse_duration, parse_money

if TYPE_CHECKING:
    import asyncio

    from bernstein.api.orchestrator import Orchestrator

_T = TypeVar("_T")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def in_repository(work: "Callable[[Orchestrator], Awaitable[_T]]", path: str = ".") -> _T:
    import asyncio

    import anyio

    from bernstein.api.orchestrator import Orchestrator

    async def opened() -> _T:
        asyncio.get_running_loop().set_exception_handler(_unless_cancelled)
        async with Orchestrator(path) as orchestrator:
            return await work(orchestrator)

    return anyio.run(opened)


def _unless_cancelled(loop: "asyncio.AbstractEventLoop", context: dict[str, Any]) -> None:
    """Python 3.11 prints a traceback for each connection that a server closes by cancelling it."""
    import asyncio

    if not isinstance(context.get("exception"), asyncio.CancelledError):
        loop.default_exception_handler(context)


class _Parsed(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    def __init__(self, name: str, parse: Callable[[str], float]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return self._parse(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _parse_moment(text: str) -> float:
    try:
        return datetime.fromisoformat(time.strftime("%Y-%m-%d") if text == "today" else text).timestamp()
    except (ValueError, OverflowError):
        pass
    try:
        if text[-1:].isalpha():
            return time.time() - parse_duration(text)
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not `today`, a date such as 2026-03-01, or an age such as 12h or 7d.")


class _OutputFile(click.Path):
    """Checked before the work that it is to hold."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        if value == "-":
            self.fail("Name a file: `-` does not mean standard output here.", param, ctx)
        if not path.exists() and not (path.name and path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            self.fail(f"{path.parent} is not a folder that can be written to.", param, ctx)
        real = Path(os.path.realpath(path))
        if real.parent.name == ".sdd" and real.name.startswith("audit."):
            self.fail(f"{path} is kept for the audit chain. Name another file.", param, ctx)
        return path


OUTPUT_FILE = _OutputFile(dir_okay=False, writable=True, readable=False)
MOMENT = _Parsed("when", _parse_moment)
MONEY = _Parsed("usd", lambda text: parse_money(text) or 0.0)
DURATION = _Parsed("time", parse_duration)
