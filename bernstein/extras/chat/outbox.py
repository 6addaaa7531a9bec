"""Brings the channel up to date with the messages that it should show, at the service's pace."""

from collections.abc import Awaitable, Callable
from functools import partial
from math import inf
from typing import TypeVar

import anyio

from bernstein.extras.chat.service import Message, Rejected, Service, Unavailable
from bernstein.extras.chat.store import Outgoing, Store
from bernstein.redaction import Redactor, publishable
from bernstein.retry import Retry
from bernstein.text import clean
from bernstein_supervisors import Backoff

PAGE = 1800
"""With a title, it fits the 2,000 characters of Discord, which allows the fewest."""
BACKOFF = Backoff(1, 60)
_PACES_BETWEEN_EDITS = 3
_MOST_THREADS = 200
_REPLY, _GREETING = "reply:", "greeting"
_T = TypeVar("_T")


def pages(text: str) -> list[str]:
    found, size = [""], 0
    for line in text.strip().splitlines(keepends=True):
        if found[-1] and size + sum(map(_width, line)) > PAGE >= sum(map(_width, line)):
            found, size = [*found, ""], 0
        for character in line:
            if (size := size + _width(character)) > PAGE:
                found, size = [*found, ""], _width(character)
            found[-1] += character
    return [it.strip("\n") for it in found if it.strip()] or ["(nothing)"]


def _width(character: str) -> int:
    """Services count UTF-16, and Discord needs a backtick escaped."""
    return 2 if character == "`" or character > "\uffff" else 1


async def patiently(call: Callable[[], Awaitable[_T]], log: Callable[[str], None], tries: float = inf) -> _T:
    def pause(error: Unavailable, usual: float) -> float:
        log(f"{error} Trying again in {(seconds := max(usual, error.retry_after)):.0f} s.")
        return seconds

    return await Retry(Unavailable, BACKOFF, tries, adjust=pause).call(call)


class Outbox:
    def __init__(self, service: Service, store: Store, redact: Redactor, log: Callable[[str], None]) -> None:
        self._service, self._store, self._redact, self._log = service, store, redact, log
        self.entries = store.state.outbox
        self._not_before: dict[str, float] = {}
        self._changed = anyio.Event()

    def put(
        self, key: str, message: Message, *, run: str = "", thread: str = "", most: int | None = 1
    ) -> None:
        """Post it, or edit what has that key. A long one takes up to `most` messages, and the last has the key."""
        text = publishable(clean(message.body), self._redact)
        parts = pages(text[: (most + 1) * PAGE] if most else text)
        if most and len(parts) > most:
            parts = [*parts[: most - 1], f"{parts[most - 1]}\n[The rest is left out.]"]
        for number, body in enumerate(parts, 1):
            is_last = number == len(parts)
            title = message.title + (f" ({number} of {len(parts)})" if len(parts) > 1 else "")
            page = Message(title, body, message.card if is_last else "")
            entry = self.entries.setdefault(
                key if is_last else f"{key}#{number}", Outgoing(page, run, thread)
            )
            self.change(entry, page)

    def change(self, entry: Outgoing, message: Message) -> None:
        if entry.message != message:
            entry.message, entry.is_current = message, False
        self._changed.set()

    def reply(self, delivery: str, message: Message, thread: str) -> None:
        self.put(_REPLY + delivery, message, thread=thread, most=4)

    async def greet(self, message: Message) -> None:
        """It shows that the bot may write in the channel. A restart edits the same message."""
        self.put(_GREETING, message)
        await patiently(partial(self._send, _GREETING), self._log, tries=3)

    async def keep_sending(self) -> None:
        while True:
            await anyio.sleep(self._service.pace)
            key = await self._next()
            try:
                await patiently(partial(self._send, key), self._log)
            except Rejected as error:  # One message must not hold up the others.
                self._log(str(error))
                self._not_before[key] = anyio.current_time() + BACKOFF.maximum
            if key.startswith(_REPLY):
                del self.entries[key]
            self._forget_earlier_runs()
            await self._store.save()

    async def _next(self) -> str:
        """The oldest, but an edit of a status waits for everything else."""
        while True:
            now = anyio.current_time()
            due = {
                key: self._not_before.get(key, now) for key, it in self.entries.items() if not it.is_current
            }
            if ready := [key for key, at in due.items() if at <= now]:
                return min(ready, key=lambda key: key == self.entries[key].run and bool(self.entries[key].id))
            self._changed = anyio.Event()
            with anyio.CancelScope(deadline=min(due.values(), default=inf)):
                await self._changed.wait()

    async def _send(self, key: str) -> None:
        entry, state = self.entries[key], self._store.state
        message, is_status = entry.message, key == entry.run
        if not (entry.id and await self._edit(entry.id, message)):
            status = None if is_status else self.entries.get(entry.run)
            entry.id = await self._service.post(message, status.id if status else entry.thread)
            if is_status:
                state.threads = [*state.threads, entry.id][-_MOST_THREADS:]
        entry.is_current = entry.message == message
        if is_status:
            self._not_before[key] = anyio.current_time() + _PACES_BETWEEN_EDITS * self._service.pace

    async def _edit(self, id: str, message: Message) -> bool:
        try:
            await self._service.edit(id, message)
        except Rejected:  # Someone may have deleted it.
            return False
        return True

    def _forget_earlier_runs(self) -> None:
        kept = {
            "",
            *self._store.state.following,
            *(it.run for it in self.entries.values() if not it.is_current),
        }
        for key in [key for key, it in self.entries.items() if it.run not in kept]:
            del self.entries[key]
            self._not_before.pop(key, None)
