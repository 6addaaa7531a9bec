"""What the commands share."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio
import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.documents.values import parse_duration, parse_money

_T = TypeVar("_T")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def in_repository(work: Callable[[Orchestrator], Awaitable[_T]], path: str = ".") -> _T:
    async def opened() -> _T:
        asyncio.get_running_loop().set_exception_handler(_unless_cancelled)
        async with Orchestrator(path) as orchestrator:
            return await work(orchestrator)

    return anyio.run(opened)


def _unless_cancelled(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Python 3.11 prints a traceback for each connection that a server closes by cancelling it."""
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


MONEY = _Parsed("usd", lambda text: parse_money(text) or 0.0)
DURATION = _Parsed("time", parse_duration)
