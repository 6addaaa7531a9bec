"""A bounded queue with back-pressure and a control lane."""

from collections import OrderedDict, deque
from typing import Generic, TypeVar

import anyio
from anyio.lowlevel import checkpoint

M = TypeVar("M")

# Yielding for every message costs ten times the throughput; never yielding starves other tasks.
YIELD_EVERY = 64


class Mailbox(Generic[M]):
    """First in, first out, for the tasks of one event loop. It can be made and filled outside any loop."""

    def __init__(self, capacity: int = 1024) -> None:
        if capacity < 1:
            raise ValueError(f"capacity must be at least 1, not {capacity}")
        self.capacity = capacity
        self._ordinary: deque[M] = deque()
        self._control: deque[M] = deque()
        self._blocked: OrderedDict[anyio.Event, M] = OrderedDict()
        self._readers: list[anyio.Event] = []
        self._closed = False
        self._puts = 0
        self._waits = 0

    def __len__(self) -> int:
        return len(self._ordinary) + len(self._control)

    @property
    def closed(self) -> bool:
        return self._closed

    async def put(self, message: M) -> None:
        """Wait for room. Blocked senders get in by order of arrival. A closed mailbox drops the message."""
        self._puts += 1
        if self._puts % YIELD_EVERY == 0:
            await checkpoint()
        if self.try_put(message) or self._closed:
            return
        admitted = anyio.Event()
        self._blocked[admitted] = message
        try:
            await admitted.wait()
        finally:
            self._blocked.pop(admitted, None)

    def try_put(self, message: M) -> bool:
        """Queue the message unless the mailbox is full or closed."""
        if self._closed or len(self._ordinary) >= self.capacity:
            return False
        self._ordinary.append(message)
        if self._readers:
            self._wake_readers()
        return True

    def force_put(self, message: M) -> None:
        """Queue behind the ordinary mail even when full: for notices that can neither wait nor overtake."""
        if not self._closed:
            self._ordinary.append(message)
            self._wake_readers()

    def put_urgent(self, message: M) -> None:
        """Queue in the control lane, which is unbounded and served first."""
        if not self._closed:
            self._control.append(message)
            self._wake_readers()

    async def get(self) -> M:
        """Wait for the next message. Cancelling this loses none."""
        await self.wait()
        return self.take()

    async def wait(self) -> None:
        """Return once `take` has a message to give. Raises `anyio.ClosedResourceError` when closed."""
        self._waits += 1
        if self._waits % YIELD_EVERY == 0:
            await checkpoint()
        while not (self._control or self._ordinary):
            if self._closed:
                raise anyio.ClosedResourceError
            arrived = anyio.Event()
            self._readers.append(arrived)
            try:
                await arrived.wait()
            finally:
                if not arrived.is_set():
                    self._readers.remove(arrived)
            self._waits = 0

    def take(self) -> M:
        """Remove and return the next message. Raises `IndexError` when there is none."""
        if self._control:
            return self._control.popleft()
        message = self._ordinary.popleft()
        if self._blocked and len(self._ordinary) < self.capacity:
            # Handing the room straight over keeps a newcomer from overtaking a blocked sender.
            admitted, waiting = self._blocked.popitem(last=False)
            self._ordinary.append(waiting)
            admitted.set()
        return message

    def close(self) -> None:
        """Drop the queued mail, release everyone who waits, and drop what comes until `reopen`."""
        self._closed = True
        self._ordinary.clear()
        self._control.clear()
        for admitted in self._blocked:
            admitted.set()
        self._blocked.clear()
        self._wake_readers()

    def reopen(self) -> None:
        self._closed = False

    def _wake_readers(self) -> None:
        for arrived in self._readers:
            arrived.set()
        self._readers.clear()
