"""Records as plain JSON, for views that only report them. It is many times quicker than decoding events."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from bernstein.core.events import Record
from bernstein.journal import chain, codec, head, layout
from bernstein.journal.checkpoint import Position
from bernstein.journal.disk import Disk
from bernstein.journal.id_table import IdTable


@dataclass(slots=True)
class Line:
    seq: int
    at: float
    run: str
    type: str
    data: dict[str, Any]
    hmac: str
    raw: bytes
    ids: IdTable
    """A task's `depends_on` in `data` is read through it."""

    def record(self) -> Record:
        return Record(self.seq, self.at, self.run, codec.decode_event(self.type, self.data, self.ids))

    @property
    def task(self) -> str | None:
        name: str | None = self.data["spec"]["id"] if self.type == "task.added" else self.data.get("task")
        return name


def lines(disk: Disk, key: bytes, start: Position | None = None) -> Iterator[Line]:
    """The records of whole decisions. The chain is checked on the way, and the signed head at the end."""
    start = start or Position()
    last, count = start.head.encode(), start.seq
    decision: list[Line] = []
    ids = IdTable()
    for count, raw in enumerate(chain.whole_lines(disk.chunks(layout.LOG, start.offset)), start.seq + 1):
        last = chain.check(key, last, raw, count)
        entry = orjson.loads(raw)
        if entry["v"] > codec.FORMAT_VERSION:
            raise codec.NewerFormat(f"journal format {entry['v']}")
        ids.ids += entry.get("ids", ())
        decision.append(
            Line(count, entry["at"], entry["run"], entry["type"], entry["data"], entry["hmac"], raw, ids)
        )
        if "more" not in entry:
            yield from decision
            decision, ids = [], IdTable() if ids.ids else ids
    head.check(disk, key, count)


def first_line(disk: Disk) -> bytes:
    return next(chain.whole_lines(disk.chunks(layout.LOG)), b"")


def chain_id(disk: Disk) -> str:
    """The first record's HMAC, which tells one chain from another."""
    return chain.claimed_head(first_line(disk)).decode(errors="replace")
