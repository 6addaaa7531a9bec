"""The actor behind every observer."""

from collections.abc import Awaitable, Callable

from bernstein.core.events import Record
from bernstein.journal.feed import Cursor
from bernstein.runtime import messages as msg
from bernstein_actors import Actor, Reply


class Observer(Actor[msg.Drain]):
    """Hands each record to a handler. A record that crashes the handler is not offered again."""

    def __init__(self, cursor: Cursor, handle: Callable[[Record], Awaitable[None]]) -> None:
        self._cursor, self._handle = cursor, handle
        self._busy = False
        self._waiting: list[Reply[None]] = []

    async def on_start(self) -> None:
        self.spawn(self._follow)

    async def receive(self, message: msg.Drain) -> None:
        self._waiting.append(message.reply)
        self._answer_if_drained()

    async def _follow(self) -> None:
        async for record in self._cursor:
            self._busy = True
            await self._handle(record)
            self._busy = False
            self._answer_if_drained()

    def _answer_if_drained(self) -> None:
        while self._waiting and not self._busy and not self._cursor.is_behind:
            self._waiting.pop().resolve(None)
