"""The one reader of the journal's file. Its lines stay plain JSON, which is many times quicker than decoding events."""

import re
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
    """A record as it is stored."""

    seq: int
    at: float
    run: str
    type: str
    data: dict[str, Any]
    raw: bytes
    ids: IdTable
    """A task's `depends_on` in `data` is read through it."""

    @property
    def hmac(self) -> str:
        return chain.claimed_head(self.raw).decode()

    def record(self) -> Record:
        return Record(self.seq, self.at, self.run, codec.decode_event(self.type, self.data, self.ids))

    @property
    def task(self) -> str | None:
        name: str | None = self.data["spec"]["id"] if self.type == "task.added" else self.data.get("task")
        return name


def parse(raw: bytes, ids: IdTable) -> tuple[Line, bool]:
    """With whether its decision goes on. `ids` is the table of that decision so far, and gains the line's own."""
    entry = orjson.loads(raw)
    if entry["v"] > codec.FORMAT_VERSION:
        raise codec.NewerFormat(f"journal format {entry['v']}")
    ids.ids += entry.get("ids", ())
    return Line(
        entry["seq"], entry["at"], entry["run"], entry["type"], entry["data"], raw, ids
    ), "more" in entry


def decisions(disk: Disk, key: bytes | None, start: Position) -> Iterator[list[Line]]:
    """Whole ones only, since half a decision will be taken back and made again. With a key, the chain is checked."""
    last, decision, ids = start.head.encode(), list[Line](), IdTable()
    for number, raw in enumerate(chain.whole_lines(disk.chunks(layout.LOG, start.offset)), start.seq + 1):
        if key is not None:
            last = chain.check(key, last, raw, number)
        line, more = parse(raw, ids)
        decision.append(line)
        if not more:
            yield decision
            decision, ids = [], IdTable() if ids.ids else ids


def lines(disk: Disk, key: bytes, start: Position | None = None) -> Iterator[Line]:
    """The chain is checked on the way, and the signed head at the end."""
    start = start or Position()
    last = start.seq
    for decision in decisions(disk, key, start):
        yield from decision
        last = decision[-1].seq
    head.check(disk, key, last)


def skim(disk: Disk, types: bytes, start: int = 0) -> Iterator[tuple[int, int, float, bytes, bytes]]:
    """The offset, number, time, type and text of each line whose type fits a regex. Nothing is parsed or checked."""
    opening = re.compile(rb'\{"v":\d+,"seq":(\d+),"at":([^,]+),"run":"[^"]*","type":"(%s)"' % types)
    for raw in chain.whole_lines(disk.chunks(layout.LOG, start)):
        if found := opening.match(raw):
            yield start, int(found[1]), float(found[2]), found[3], raw
        start += len(raw) + 1


def first_line(disk: Disk) -> bytes:
    return next(chain.whole_lines(disk.chunks(layout.LOG)), b"")


def chain_id(disk: Disk) -> str:
    """The first record's HMAC, which tells one chain from another."""
    return chain.claimed_head(first_line(disk)).decode(errors="replace")
