"""Every kind of event with every field filled, worked out from the types so that none is forgotten."""

import dataclasses
from collections import Counter
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from bernstein.config.model import Settings, top_level_fields
from bernstein.core.events import EVENT_TYPES, Record
from bernstein.journal import codec

SHORT_LINE = 1000
# Where the plain filling would be out of range, or not a permission rule.
GIVEN = {"allow": ("shell(make)",), "ask": ("network",), "deny": ("read(private)",)}
NUMBERS = {"memory_mb": 64, "pids_limit": 64, "min_mutation_score": 0.75}


def journal_lines():
    """A short event is repeated until each word that its fields can hold, such as a status, has been used."""
    filler, lines = Filler(), []
    for kind in EVENT_TYPES.values():
        for repeat in range(100):
            known, seq = len(filler.used), len(lines) + 1
            line = codec.encode(Record(seq, 1_800_000_000.5 + seq, "run", filler.fill(kind)), more=seq == 1)
            if repeat and len(filler.used) == known:
                break
            lines.append(line + b"\n")
            if len(line) > SHORT_LINE:
                break
    return b"".join(lines)


class Filler:
    def __init__(self):
        self.used = Counter()

    def fill(self, kind, name="", default=None):
        """Text is its field's name, and nothing has its default, so a field that a reader drops is noticed."""
        origin, inner = get_origin(kind), get_args(kind)
        if origin in (Union, UnionType):
            return self.fill(next(it for it in inner if it is not NoneType), name, default)
        if origin is Annotated:
            return self.fill(inner[0], name, default)
        if origin is Literal:
            return self._word(kind, inner, default)
        if origin is tuple:
            if str in (inner[0], *get_args(inner[0])[:1]) and name in GIVEN:
                return GIVEN[name]
            return tuple(self.fill(it, name) for it in inner if it is not ...)
        if origin is dict:
            return {"name": self.fill(inner[1], name)}
        if kind in (str, Any):
            return name
        if kind is bool:
            return not default
        if kind in (int, float):
            return NUMBERS.get(name) or (default or 1) + (1 if kind is int else 0.5)
        if issubclass(kind, Enum):
            return self._word(kind, list(kind), default)
        return kind(**{field: self.fill(hint, field, usual) for field, hint, usual in fields_of(kind)})

    def _word(self, kind, words, default):
        word = min((it for it in words if it != default), key=lambda it: self.used[kind, it])
        self.used[kind, word] += 1
        return word


def fields_of(kind):
    """The name, type and default of each that is stored."""
    if issubclass(kind, BaseModel):
        return [
            (name, it.annotation, None if it.is_required() or it.default_factory else it.default)
            for name, it in (top_level_fields() if kind is Settings else kind.model_fields).items()
            if not it.exclude
        ]
    hints = get_type_hints(kind)
    return [
        (it.name, hints[it.name], None if it.default is dataclasses.MISSING else it.default)
        for it in dataclasses.fields(kind)
    ]
