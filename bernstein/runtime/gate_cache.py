"""What a run has learnt of its gates: results by tree, which gates are flaky, and the locks that runners share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from bernstein.core.verdicts import GateResult

REMEMBERED = 512

Key = tuple[str, str]


class GateCache:
    def __init__(self) -> None:
        self.exclusive = anyio.Lock()
        self.flaky: set[str] = set()
        """Gates that have both failed and passed on the target."""
        self.steady: set[Key] = set()
        """Gates that passed time after time on these trees."""
        self._results: dict[Key, GateResult] = {}
        self._running: dict[Key, anyio.Event] = {}

    def get(self, key: Key) -> GateResult | None:
        return self._results.get(key)

    def put(self, key: Key, result: GateResult) -> None:
        self._results[key] = result
        if len(self._results) > REMEMBERED:
            del self._results[next(iter(self._results))]

    @asynccontextmanager
    async def turn(self, key: Key) -> AsyncIterator[None]:
        """Wait for whoever is running this gate on this tree, so that it is not run twice."""
        while key in self._running:
            await self._running[key].wait()
        self._running[key] = anyio.Event()
        try:
            yield
        finally:
            self._running.pop(key).set()
