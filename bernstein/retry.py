"""The one retry loop."""

import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio

from bernstein_supervisors import Backoff

_T = TypeVar("_T")


@dataclass(frozen=True)
class Retry:
    """Calls again after an error of the kind `on`, until the tries or the seconds are used up."""

    on: type[Exception] | tuple[type[Exception], ...]
    backoff: Backoff
    tries: float = math.inf
    seconds: float = math.inf
    adjust: Callable[[Any, float], float | None] | None = None
    """Given the error and the usual pause, it returns the pause to make, or None to give up."""

    async def call(self, action: Callable[[], Awaitable[_T]]) -> _T:
        began = anyio.current_time()
        failures = 0
        while True:
            try:
                return await action()
            except self.on as error:
                pause = self._pause(error, failures := failures + 1, anyio.current_time() - began)
            await anyio.sleep(pause)

    def call_blocking(self, action: Callable[[], _T]) -> _T:
        began = time.monotonic()
        failures = 0
        while True:
            try:
                return action()
            except self.on as error:
                time.sleep(self._pause(error, failures := failures + 1, time.monotonic() - began))

    def _pause(self, error: Exception, failures: int, elapsed: float) -> float:
        if failures >= self.tries:
            raise error
        usual = self.backoff.delay(failures)
        pause = self.adjust(error, usual) if self.adjust else usual
        if pause is None or elapsed + pause > self.seconds:
            raise error
        return pause
