"""A saved state, so that start-up does not grow with history. It is only a cache: without it, we fold."""

from dataclasses import dataclass, replace
from functools import cache

import orjson
from pydantic import TypeAdapter

from bernstein.core.state import State
from bernstein.journal import chain, codec, layout
from bernstein.journal.disk import Disk
from bernstein.journal.id_table import IdTable

# Raise it whenever `State` or `apply` changes.
FORMAT_VERSION = 37
_DOMAIN = b"checkpoint"


@dataclass
class Position:
    offset: int = 0
    seq: int = 0
    head: str = chain.GENESIS.decode()
    run_start: "Position | None" = None
    """Where the latest run's records begin."""


@dataclass
class Checkpoint:
    version: int
    position: Position
    digest: str
    """SHA-256 of the log up to the position. It stands in for checking each of those lines again."""
    state: State


@cache
def _reader() -> TypeAdapter[Checkpoint]:
    return TypeAdapter(Checkpoint)


def save(disk: Disk, key: bytes, position: Position, digest: str, state: State) -> None:
    """Past landings are all that grows with history, so they have a second line, which a reader may skip."""
    rest = Checkpoint(FORMAT_VERSION, position, digest, replace(state, landed={}))
    first, head = chain.seal(key, _DOMAIN, codec.packed(rest, ids := IdTable()))
    second, _ = chain.seal(key, head, codec.packed({"landed": state.landed}, ids))
    disk.write(layout.CHECKPOINT, first + second)


def load(disk: Disk, key: bytes, *, landings: bool) -> Checkpoint | None:
    lines = chain.whole_lines(disk.chunks(layout.CHECKPOINT))
    try:
        head = chain.check(key, _DOMAIN, first := next(lines, b""), 0)
        entry = orjson.loads(first)
        if entry["version"] != FORMAT_VERSION:
            return None
        ids = IdTable(entry.pop("ids", ()))
        if landings:
            chain.check(key, head, second := next(lines, b""), 0)
            past = orjson.loads(second)
            entry["state"]["landed"] = past["landed"]
            ids.ids += past.get("ids", ())
        return _reader().validate_python(entry, context=ids)
    except (chain.BrokenChain, ValueError):
        return None
