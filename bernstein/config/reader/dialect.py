"""Derives each field's shape from its type and its name, so that a new field needs no new reader."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from bernstein.config.reader import values
from bernstein.config.reader.node import Node, snake_case
from bernstein.config.reader.records import Record, Spelling
from bernstein.config.reader.report import Misread, Report, quote
from bernstein.config.reader.shapes import (
    BOUNDS,
    KEYWORD,
    TEXT,
    TRIMMED,
    Choice,
    JsonSchema,
    ListOf,
    MapOf,
    Scalar,
    Shape,
)

_MONEY = re.compile(r"(.+_)?budget|.+_usd")
_PATHS = re.compile(r"path|(.+_)?(files|paths|dirs)")
_CASELESS = re.compile(r"cli|role|team|prefer|.+_providers")
_NAMES = re.compile(r"model|stage|story|name|on|events|mcp_servers|url|.+_(env|url)")

SWITCH = Scalar(values.parse_switch, ("boolean", "string"))
PATH = Scalar(values.parse_path)


class Dialect:
    """The readers for one kind of document."""

    def __init__(
        self, spellings: Mapping[Any, Spelling], *, in_seconds: Sequence[type[BaseModel]] = ()
    ) -> None:
        self._spellings = spellings
        self._in_seconds = in_seconds
        self._records: dict[type[BaseModel], Record] = {}

    def record(self, model: type[BaseModel], fields: Mapping[str, Any] | None = None) -> Record:
        if model not in self._records:
            spelling = self._spellings.get(model) or self._spellings.get(model.__name__) or Spelling()
            shapes = {
                name: self._shape(info.annotation, name, info.metadata, model)
                for name, info in (fields or model.model_fields).items()
                if name not in spelling.hidden and name not in spelling.shapes
            }
            self._records[model] = Record(model, shapes | dict(spelling.shapes), spelling)
        return self._records[model]

    def _shape(self, annotation: Any, name: str, metadata: Sequence[Any], owner: type[BaseModel]) -> Shape:
        optional = get_origin(annotation) in (Union, UnionType) and NoneType in get_args(annotation)
        if optional and len(get_args(annotation)) == 2:
            (annotation,) = set(get_args(annotation)) - {NoneType}
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return self._shape(arguments[0], name, [*metadata, *arguments[1:]], owner)
        if origin is Literal:
            return Choice({snake_case(str(option)): option for option in arguments})
        if origin in (tuple, list, frozenset):
            item = self._shape(arguments[0], name, (), owner)
            most = _limits(metadata, ["max_length"]).get("max_length")
            return ListOf(item, most, commas=arguments[0] is str and item is not TEXT)
        if origin is dict:
            return MapOf(self._shape(arguments[1], name, (), owner))
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return Section(self, annotation)
        if annotation is bool:
            return SWITCH
        if annotation is str:
            return _text(name)
        if annotation in (int, float):
            seconds = name.endswith("_s") or owner in self._in_seconds
            return _number(annotation, name, _limits(metadata, list(BOUNDS)), optional, seconds)
        raise TypeError(f"{owner.__name__}.{name}: no reader for {annotation}; give it a shape")


class Section:
    """A model within a model. Its reader is made only for a file that has the section."""

    def __init__(self, dialect: Dialect, model: type[BaseModel]) -> None:
        self._dialect = dialect
        self._model = model

    @cached_property
    def record(self) -> Record:
        return self._dialect.record(self._model)

    def read(self, node: Node, report: Report) -> Any:
        return self.record.read(node, report)

    def schema(self) -> JsonSchema:
        return self.record.schema()


def _limits(metadata: Sequence[Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(item, name) for item in metadata for name in names if hasattr(item, name)}


def _text(name: str) -> Shape:
    if name == "base_url":
        return Scalar(values.parse_url, ("string",))
    for pattern, shape in ((_PATHS, PATH), (_CASELESS, KEYWORD), (_NAMES, TRIMMED)):
        if pattern.fullmatch(name):
            return shape
    return TEXT


def _number(kind: type, name: str, bounds: dict[str, float], optional: bool, seconds: bool) -> Shape:
    if _MONEY.fullmatch(name):
        # A budget of 0 is no limit, but a ceiling of 0 on prices allows only what is free.
        parse = _amount if not optional else _budget if name.endswith("budget") else values.parse_money
        return Scalar(parse, ("number", "string"), bounds)
    if kind is int:
        return Scalar(values.parse_whole_number, ("integer",), bounds)
    if seconds or name.endswith("_minutes"):
        return Scalar(partial(values.parse_duration, unit=1 if seconds else 60), ("number", "string"), bounds)
    return Scalar(values.parse_number, ("number",), bounds)


def _budget(text: str) -> float | None:
    return values.parse_money(text) or None


def _amount(text: str) -> float:
    amount = values.parse_money(text)
    if amount is None:
        raise Misread(f"{quote(text)} is not allowed here.", "Give an amount.")
    return amount
