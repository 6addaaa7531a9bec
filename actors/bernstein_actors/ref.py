"""The address of an actor."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import anyio
from anyio.lowlevel import checkpoint

from bernstein_actors.envelope import Envelope
from bernstein_actors.exits import ActorDied, AskTimeout, Exit
from bernstein_mailbox import Mailbox, Reply

M = TypeVar("M", contravariant=True)
R = TypeVar("R")

# An idle actor answers within two turns of the loop, which cost less than setting a timer.
_TURNS_BEFORE_TIMER = 2


class Ref(Generic[M]):
    """Owns the mailbox, so the address and its queued mail outlive any one incarnation of the actor."""

    def __init__(self, name: str, *, capacity: int = 1024) -> None:
        self.name = name
        # Free for whoever starts this ref's actors, so that a tree can be walked without a registry.
        self.supervision: object = None
        self._mailbox: Mailbox[M | Envelope[M]] = Mailbox(capacity)
        self._occupied = False
        self._asks: dict[Reply[Any], bool] = {}  # True once the actor has taken the request
        self._monitors: dict[object, list[Callable[[Exit], None]]] = {}

    def __repr__(self) -> str:
        return f"Ref({self.name!r})"

    @property
    def depth(self) -> int:
        """How many messages are queued."""
        return len(self._mailbox)

    @property
    def occupied(self) -> bool:
        """Whether an actor is running behind it now."""
        return self._occupied

    @property
    def closed(self) -> bool:
        return self._mailbox.closed

    async def tell(self, message: M) -> None:
        """Queue a message, waiting for room. A closed ref drops it."""
        await self._mailbox.put(message)

    def try_tell(self, message: M) -> bool:
        """Queue a message unless the mailbox is full or closed."""
        return self._mailbox.try_put(message)

    def tell_urgent(self, message: M) -> None:
        """Queue a message ahead of all ordinary mail, however full the mailbox is."""
        self._mailbox.put_urgent(message)

    async def ask(self, make: Callable[[Reply[R]], M], *, timeout: float) -> R:
        """Send `make(reply)` and wait for the answer. The timeout includes any wait for room."""
        if self.closed:
            raise ActorDied(f"{self.name} has ended")
        reply: Reply[R] = Reply()
        message = make(reply)

        def take() -> Any:
            if reply in self._asks:
                self._asks[reply] = True
            return message

        self._asks[reply] = False
        envelope = Envelope(take)
        try:
            queued = self._mailbox.try_put(envelope)
            for _ in range(_TURNS_BEFORE_TIMER if queued else 0):
                await checkpoint()
                if reply.done:
                    return await reply.wait()
            with anyio.move_on_after(timeout):
                if not queued:
                    await self._mailbox.put(envelope)
                return await reply.wait()
        finally:
            del self._asks[reply]
            reply.abandon()
        if reply.abandoned:
            raise AskTimeout(f"{self.name} did not answer within {timeout:g} s")
        return await reply.wait()  # the answer came together with the deadline

    def close(self) -> None:
        """For supervisors, once no restart is coming: drop the mail, fail the asks, release the senders."""
        self._mailbox.close()
        for reply in self._asks:
            reply.fail(ActorDied(f"{self.name} has ended"))

    def reopen(self) -> None:
        """For supervisors: accept mail again, because a start is coming."""
        self._mailbox.reopen()

    def _occupy(self) -> None:
        if self._occupied:
            raise RuntimeError(f"{self.name} already has a running actor")
        self._occupied = True
        self.reopen()

    def _vacate(self, exit: Exit) -> None:
        self._occupied = False
        for reply, taken in self._asks.items():
            if taken:
                died = ActorDied(f"{self.name} ended ({exit.reason}) before it answered")
                died.__cause__ = exit.error
                reply.fail(died)
        for notices in self._monitors.values():
            for notify in notices:
                notify(exit)
