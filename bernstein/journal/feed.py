"""A live run's records for any number of readers. A slow one falls back to the file and holds nobody up."""

from collections import deque
from collections.abc import Sequence
from itertools import islice

import anyio
import anyio.lowlevel

from bernstein.core.events import Record
from bernstein.journal.chain import BrokenChain
from bernstein.journal.checkpoint import Position
from bernstein.journal.disk import Disk
from bernstein.journal.log import Reader

REMEMBERED = 4096


class Feed:
    def __init__(self, disk: Disk, key: bytes, start: Position) -> None:
        self._disk, self._key, self._start = disk, key, start
        self._recent: deque[Record] = deque(maxlen=REMEMBERED)
        self._changed = anyio.Event()
        self._closed = False
        self.last = start.seq

    def publish(self, records: Sequence[Record], last: int) -> None:
        """`last` is the journal's newest record. Any that a crash kept from coming here are in the file."""
        if self.last + len(records) != last:
            self._recent.clear()
        self._recent.extend(records)
        self.last = last
        self._wake()

    def close(self) -> None:
        self._closed = True
        self._wake()

    def cursor(self) -> "Cursor":
        return Cursor(self)

    def _wake(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()


class Cursor:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._file = Reader(feed._disk, feed._key, feed._start)
        self._ahead: deque[Record] = deque()
        self.seq = feed._start.seq

    @property
    def is_behind(self) -> bool:
        return self.seq < self._feed.last

    def __aiter__(self) -> "Cursor":
        return self

    async def __anext__(self) -> Record:
        feed = self._feed
        while not self._ahead:
            if self.is_behind:
                self._fetch(feed.last - self.seq)
                await anyio.lowlevel.checkpoint()
            elif feed._closed:
                raise StopAsyncIteration
            else:
                await feed._changed.wait()
        self.seq = self._ahead[0].seq
        return self._ahead.popleft()

    def _fetch(self, missing: int) -> None:
        if missing <= len(self._feed._recent):
            self._ahead.extendleft(islice(reversed(self._feed._recent), missing))
            return
        before = self._file.position
        for records, _ in islice(self._file.decisions(), 64):
            self._ahead.extend(record for record in records if record.seq > self.seq)
        if self._file.position is before:
            raise BrokenChain(self.seq + 1, "the file ends before records that were written to it")
