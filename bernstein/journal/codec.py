"""Events as JSON. The models' defaults are part of the format, since a plan's are left out."""

from functools import cache, partial
from typing import Any

import orjson
from pydantic import BaseModel, TypeAdapter

from bernstein.config.model import Settings, private_keys
from bernstein.core.events import EVENT_TYPES, Event, Record
from bernstein.errors import BernsteinError
from bernstein.journal.id_table import LONGEST_PLAIN_LIST, IdTable
from bernstein.plan.model import Plan, Task

FORMAT_VERSION = 2
"""A record has version 1 unless it uses a table of ids."""


class NewerFormat(BernsteinError):
    def __init__(self, what: str) -> None:
        super().__init__(f".sdd/ was written by a newer Bernstein ({what}). Upgrade to read it.")


def _plain(value: object) -> object:
    if isinstance(value, Settings):
        # Their defaults are written too, but not an extension's that may be a secret from a variable.
        private = {key: it for key in private_keys() if isinstance(it := getattr(value, key), BaseModel)}
        return value.model_dump(mode="json") | private
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_defaults=True)
    raise TypeError(f"cannot store {type(value).__name__}")


def dumps(value: object) -> bytes:
    return orjson.dumps(value, default=_plain)


def _packing(ids: IdTable, value: object) -> object:
    if isinstance(value, Plan):
        return value.model_dump(mode="json", exclude_defaults=True, exclude={"tasks"}) | {
            "tasks": value.tasks
        }
    if isinstance(value, Task) and len(value.depends_on) > LONGEST_PLAIN_LIST:
        fields = value.model_dump(mode="json", exclude_defaults=True, exclude={"depends_on"})
        return fields | {"depends_on": ids.pack(value.depends_on)}
    return _plain(value)


def packed(document: object, ids: IdTable) -> bytes:
    """A JSON object in which long lists of dependencies refer to the table. What that gains is under `ids`."""
    known = len(ids.ids)
    data = orjson.dumps(document, default=partial(_packing, ids))
    return b'%s,"ids":%s}' % (data[:-1], orjson.dumps(ids.ids[known:])) if len(ids.ids) > known else data


def encode(record: Record, *, more: bool = False, ids: IdTable | None = None) -> bytes:
    """`more` marks a record whose decision goes on in the next, so that half of one is never acted on."""
    head = {"v": 1, "seq": record.seq, "at": record.at, "run": record.run, "type": record.type}
    entry = head | {"data": record.event} | ({"more": True} if more else {})
    if ids is None:
        return dumps(entry)
    uses, line = ids.uses, packed(entry, ids)
    return line if ids.uses == uses else line.replace(b'{"v":1', b'{"v":2', 1)


@cache
def _reader(name: str) -> TypeAdapter[Any]:
    if name not in EVENT_TYPES:
        raise NewerFormat(f"it has an event {name!r}")
    return TypeAdapter(EVENT_TYPES[name])


def decode_event(name: str, data: object, ids: IdTable | None = None) -> Event:
    event: Event = _reader(name).validate_python(data, context=ids or IdTable())
    return event
