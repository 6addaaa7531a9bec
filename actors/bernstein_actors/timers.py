"""Messages that an actor sends to its future self."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import anyio

from bernstein_actors.envelope import Envelope

M = TypeVar("M")


class Timers(Generic[M]):
    """A timer that is cancelled or replaced is never heard from, even if its message is already queued."""

    def __init__(self, spawn: Callable[..., anyio.CancelScope], post: Callable[[Envelope[M]], None]) -> None:
        self._spawn = spawn
        self._post = post
        self._active: dict[Hashable, tuple[anyio.CancelScope, Envelope[M]]] = {}

    def once(self, delay: float, message: M, key: Hashable | None) -> None:
        key = self._claim(key)

        def take() -> M:
            del self._active[key]
            return message

        async def ring() -> None:
            await anyio.sleep_until(due)
            self._post(envelope)

        due = anyio.current_time() + delay
        envelope = Envelope(take)
        self._active[key] = (self._spawn(ring), envelope)

    def every(self, interval: float, message: M, key: Hashable | None) -> None:
        if not interval > 0:
            raise ValueError(f"interval must be positive, not {interval}")
        key = self._claim(key)
        queued = False

        def take() -> M:
            nonlocal queued
            queued = False
            return message

        async def tick() -> None:
            nonlocal queued
            while True:
                await anyio.sleep(interval)
                if not queued:
                    queued = True
                    self._post(envelope)

        envelope = Envelope(take)
        self._active[key] = (self._spawn(tick), envelope)

    def cancel(self, key: Hashable) -> None:
        if timer := self._active.pop(key, None):
            task, envelope = timer
            task.cancel()
            envelope.withdrawn = True

    def cancel_all(self) -> None:
        for key in list(self._active):
            self.cancel(key)

    def _claim(self, key: Hashable | None) -> Hashable:
        if key is None:
            return object()
        self.cancel(key)
        return key
