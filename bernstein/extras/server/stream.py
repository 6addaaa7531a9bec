"""The journal as server-sent events. An event's id is its record's number, so a client resumes anywhere.

Each subscriber only has a place in the journal. None has a queue, so a slow one costs nobody anything.
"""

from collections.abc import Awaitable, Callable, Iterator
from functools import lru_cache
from itertools import islice

import anyio
import anyio.to_thread
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from bernstein.api.history import LatestHistory
from bernstein.api.orchestrator import Orchestrator
from bernstein.api.storage import dumps
from bernstein.api.types import TaskStatus
from bernstein.api.types import events as ev

TICK_SECONDS = 0.1
"""Records that come within one tick go out in one write."""
WRITES_A_SECOND = 250
"""To all subscribers together. With many of them, the tick grows."""
HEARTBEAT_SECONDS = 15
SEND_SECONDS = 60
BATCH = 256

Write = Callable[[bytes], Awaitable[None]]


def frame(record: ev.Record) -> bytes:
    event = record.event
    name, brief = record.type, dict[str, object]()
    if isinstance(event, ev.TaskMoved):
        name, brief = "task_update", {"id": event.task, "status": event.target}
    elif isinstance(event, ev.TaskAdded):
        name, brief = "task_update", {"id": event.spec.id, "status": TaskStatus.PLANNED}
    elif isinstance(event, ev.SessionMoved):
        name, brief = "agent_update", {"id": event.session, "status": event.target}
    whole = {
        **brief,
        "seq": record.seq,
        "at": record.at,
        "run": record.run,
        "type": record.type,
        "data": event,
    }
    return b"id: %d\nevent: %s\ndata: %s\n\n" % (record.seq, name.encode(), dumps(whole))


def _notice(name: bytes, seq: int) -> bytes:
    return b'id: %d\nevent: %s\ndata: {"seq":%d}\n\n' % (seq, name, seq)


class EventHub:
    """Wakes the subscribers when the journal has grown, and writes each one what it lacks."""

    def __init__(self, orchestrator: Orchestrator) -> None:
        self._orchestrator = orchestrator
        self._changed, self._wanted = anyio.Event(), anyio.Event()
        self._waiting_at: set[int] = set()
        self._batch = lru_cache(16)(self._render)
        self._history = LatestHistory()
        """As of the latest look, which serves every subscriber."""
        self.subscribers = 0
        self.closed = False

    def look(self) -> int:
        """The number of the journal's newest record."""
        self._history = self._orchestrator.history.current()
        return self._history.last

    async def watch(self) -> None:
        """The journal is a file that any process may be writing, so it is looked at while someone waits."""
        while True:
            await self._wanted.wait()
            with anyio.move_on_after(HEARTBEAT_SECONDS):
                while True:
                    await anyio.sleep(max(TICK_SECONDS, self.subscribers / WRITES_A_SECOND))
                    if self._waiting_at != {self.look()}:
                        break
            self._wake()

    def close(self) -> None:
        self.closed = True
        self._wake()

    async def wait_past(self, seq: int) -> None:
        """Until a tick at which the journal is not at `seq`, or for a heartbeat at most. It may end early."""
        if not self.closed:
            self._waiting_at.add(seq)
            self._wanted.set()
            await self._changed.wait()

    async def send_records(self, seq: int | None, write: Write, is_allowed: Callable[[], bool]) -> None:
        last = self.look()
        # A number that the journal has not reached belongs to another chain.
        name, seq = (b"reset", last) if seq and seq > last else (b"heartbeat", last if seq is None else seq)
        await write(_notice(name, seq))
        older: Iterator[ev.Record] | None = None
        while is_allowed():
            history = self._history
            if history.after(seq, 0) is None:
                older = older or self._orchestrator.history.records_after(seq)
                records = await anyio.to_thread.run_sync(_some, older)
                if not records:
                    return
                seq = records[-1].seq
                await write(b"".join(map(frame, records)))
                continue
            older, start, seq = None, seq, min(history.last, seq + BATCH)
            if start < seq:
                await write(self._batch(history.started_at, start, seq))
            if seq == start + BATCH or (self.closed and seq < self.look()):
                continue
            if self.closed:
                return
            await self.wait_past(seq)
            if seq == self._history.last and not self.closed:
                await write(_notice(b"heartbeat", seq))

    def _render(self, _run: float, start: int, end: int) -> bytes:
        return b"".join(map(frame, self._history.after(start, end - start) or ()))

    def _wake(self) -> None:
        self._changed.set()
        self._changed, self._wanted, self._waiting_at = anyio.Event(), anyio.Event(), set()


def _some(records: Iterator[ev.Record]) -> list[ev.Record]:
    return list(islice(records, BATCH))


class EventStream(Response):
    """Runs `produce` until it returns, or the client leaves or stops reading."""

    def __init__(
        self,
        hub: EventHub,
        produce: Callable[[Write], Awaitable[None]],
        media_type: str = "text/event-stream",
    ) -> None:
        self._hub, self._produce, self.media_type = hub, produce, media_type
        self.status_code, self.background = 200, None
        self.init_headers({"x-accel-buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(data: bytes, more: bool = True) -> None:
            group.cancel_scope.deadline = anyio.current_time() + SEND_SECONDS
            await send({"type": "http.response.body", "body": data, "more_body": more})

        async def notice_leaving() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            group.cancel_scope.cancel()

        self._hub.subscribers += 1
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            async with anyio.create_task_group() as group:
                group.start_soon(notice_leaving)
                await self._produce(write)
                await write(b"", more=False)
                group.cancel_scope.cancel()
        finally:
            self._hub.subscribers -= 1
