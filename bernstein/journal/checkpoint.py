"""A saved state, so that start-up does not grow with history. It is only a cache: without it, we fold."""

from dataclasses import dataclass
from functools import cache

import orjson
from pydantic import TypeAdapter

from bernstein.core.model import State
from bernstein.journal import chain, codec, layout
from bernstein.journal.disk import Disk, read

# Raise it whenever `State` or `apply` changes.
FORMAT_VERSION = 1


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
    body = codec.dumps(Checkpoint(FORMAT_VERSION, position, digest, state))
    disk.write(layout.CHECKPOINT, chain.seal(key, b"checkpoint", body)[0])


def load(disk: Disk, key: bytes) -> Checkpoint | None:
    line = read(disk, layout.CHECKPOINT).rstrip(b"\n")
    if not line:
        return None
    try:
        chain.check(key, b"checkpoint", line, 0)
        entry = orjson.loads(line)
        return _reader().validate_python(entry) if entry["version"] == FORMAT_VERSION else None
    except (chain.BrokenChain, ValueError):
        return None
