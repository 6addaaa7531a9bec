"""The class that users subclass."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Hashable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, TypeVarTuple

import anyio

from bernstein_actors.exits import Exit, ExitReason
from bernstein_actors.ref import Ref

if TYPE_CHECKING:
    from bernstein_actors.incarnation import Incarnation

M = TypeVar("M", contravariant=True)
Args = TypeVarTuple("Args")


class Actor(Generic[M]):
    """Handles one message at a time. The helpers work from `on_start` on, not in `__init__`."""

    default_shutdown: ClassVar[float] = 5.0
    """Seconds allowed for stopping, unless whoever starts the actor says otherwise."""

    interruptible: ClassVar[bool] = False
    """Whether a stop request cancels `on_start` or `receive` instead of letting it finish."""

    _incarnation: Incarnation[M]

    async def on_start(self) -> None:
        """Runs before any message. The start is acknowledged when it returns."""

    async def receive(self, message: M, /) -> None:
        """An exception crashes the actor, and the message is not delivered again."""
        raise NotImplementedError(f"{type(self).__name__} does not handle messages")

    async def on_stop(self) -> None:
        """Runs on every exit, even a failed start, after the child tasks and within the shutdown timeout."""

    @property
    def ref(self) -> Ref[M]:
        return self._incarnation.ref

    def spawn(self, function: Callable[[*Args], Awaitable[object]], *args: *Args) -> anyio.CancelScope:
        """Run a child task. Its exception crashes the actor, and the actor's end cancels it."""
        return self._incarnation.spawn(function, *args)

    def send_after(self, delay: float, message: M, *, key: Hashable | None = None) -> None:
        """Send to this actor later, replacing any timer with the same key."""
        self._incarnation.timers.once(delay, message, key)

    def send_every(self, interval: float, message: M, *, key: Hashable | None = None) -> None:
        """Send to this actor repeatedly. A tick is skipped while the last one is still queued."""
        self._incarnation.timers.every(interval, message, key)

    def cancel_timer(self, key: Hashable) -> None:
        self._incarnation.timers.cancel(key)

    def monitor(self, other: Ref[Any], make: Callable[[Exit], M]) -> None:
        """Receive `make(exit)` for every later exit of the other ref's actor, behind what that actor sent."""
        self._incarnation.monitor(other, make)

    def stop(self) -> None:
        """Exit normally after the current message."""
        self._incarnation.finish(Exit(ExitReason.NORMAL))
