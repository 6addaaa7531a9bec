"""What can go wrong between machines, and trying again."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from bernstein.errors import BernsteinError
from bernstein.retry import Retry
from bernstein_supervisors import Backoff

_T = TypeVar("_T")


class ClusterError(BernsteinError):
    pass


class Unreachable(ClusterError):
    """It may well answer later."""


async def with_retries(action: Callable[[], Awaitable[_T]], seconds: float) -> _T:
    return await Retry(Unreachable, Backoff(initial=0.2, maximum=5), seconds=seconds).call(action)
