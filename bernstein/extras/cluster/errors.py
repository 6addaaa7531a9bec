"""What can go wrong between machines, and trying again."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from bernstein.errors import BernsteinError

LONGEST_PAUSE = 5

_T = TypeVar("_T")


class ClusterError(BernsteinError):
    pass


class Unreachable(ClusterError):
    """It may well answer later."""


async def patiently(action: Callable[[], Awaitable[_T]], seconds: float) -> _T:
    deadline, pause = anyio.current_time() + seconds, 0.2
    while True:
        try:
            return await action()
        except Unreachable:
            if anyio.current_time() + pause > deadline:
                raise
        await anyio.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)


def first_of(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
