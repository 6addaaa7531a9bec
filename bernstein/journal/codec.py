"""Events as JSON. The models' defaults are part of the format, since a plan's are left out."""

from functools import cache
from typing import Any

import orjson
from pydantic import BaseModel, TypeAdapter

from bernstein.config.model import Settings
from bernstein.core.events import EVENT_TYPES, Event, Record
from bernstein.errors import BernsteinError

FORMAT_VERSION = 1


class NewerFormat(BernsteinError):
    def __init__(self, what: str) -> None:
        super().__init__(f".sdd/ was written by a newer Bernstein ({what}). Upgrade to read it.")


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_defaults=not isinstance(value, Settings))
    raise TypeError(f"cannot store {type(value).__name__}")


def dumps(value: object) -> bytes:
    return orjson.dumps(value, default=_plain)


def encode(record: Record, *, more: bool = False) -> bytes:
    """`more` marks a record whose decision goes on in the next, so that half of one is never acted on."""
    head = {"v": FORMAT_VERSION, "seq": record.seq, "at": record.at, "run": record.run, "type": record.type}
    return dumps(head | {"data": record.event} | ({"more": True} if more else {}))


@cache
def _reader(name: str) -> TypeAdapter[Any]:
    if name not in EVENT_TYPES:
        raise NewerFormat(f"it has an event {name!r}")
    return TypeAdapter(EVENT_TYPES[name])


def decode_event(name: str, data: object) -> Event:
    event: Event = _reader(name).validate_python(data)
    return event


def decode(line: bytes) -> tuple[Record, bool]:
    entry = orjson.loads(line)
    if entry["v"] > FORMAT_VERSION:
        raise NewerFormat(f"journal format {entry['v']}")
    event = decode_event(entry["type"], entry["data"])
    return Record(entry["seq"], entry["at"], entry["run"], event), "more" in entry
