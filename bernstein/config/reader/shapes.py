"""The kinds of value that a field can take. Each reads a node and describes itself as JSON Schema."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from bernstein.config.reader.node import Node, snake_case
from bernstein.config.reader.report import Misread, Report, quote
from bernstein.config.reader.suggest import did_you_mean
from bernstein.config.reader.values import keyword

JsonSchema = dict[str, Any]
INVALID: Any = object()
"""Stands for a value whose problem has been reported."""


class Shape(Protocol):
    def read(self, node: Node, report: Report) -> Any:
        """The value. Raises `Misread` if the node itself is wrong, and reports what is wrong inside it."""

    def schema(self) -> JsonSchema: ...


def read(shape: Shape, node: Node, report: Report) -> Any:
    """The node's value, or `INVALID` once its problem is in the report."""
    try:
        return shape.read(node, report)
    except Misread as error:
        complain(node, error, report)
        return INVALID


def complain(node: Node, error: Misread, report: Report) -> None:
    name = node.key if node.key.isidentifier() else quote(node.key)
    report.error(node.line, f"{name}: {error.cause}" if node.key else error.cause, error.fix)


# The names of a bound in pydantic, in words and in JSON Schema.
BOUNDS = {
    "ge": (operator.ge, "at least", "minimum"),
    "gt": (operator.gt, "above", "exclusiveMinimum"),
    "le": (operator.le, "at most", "maximum"),
    "lt": (operator.lt, "below", "exclusiveMaximum"),
}


@dataclass
class Scalar:
    parse: Callable[[str], Any]
    types: tuple[str, ...] = ("string", "number", "boolean")
    bounds: Mapping[str, float] = field(default_factory=dict)

    def read(self, node: Node, report: Report) -> Any:
        text = node.text()
        if "\0" in text:
            raise Misread("The text holds a NUL character.", "Use single quotes around backslashes.")
        value = self.parse(text)
        for name, bound in self.bounds.items():
            if value is not None and not BOUNDS[name][0](value, bound):
                allowed = " and ".join(f"{BOUNDS[each][1]} {limit:g}" for each, limit in self.bounds.items())
                raise Misread(f"{quote(text)} is out of range.", f"It must be {allowed}.")
        return value

    def schema(self) -> JsonSchema:
        return {"type": list(self.types)} | {BOUNDS[name][2]: bound for name, bound in self.bounds.items()}


TEXT = Scalar(str)
TRIMMED = Scalar(str.strip)
KEYWORD = Scalar(keyword)


@dataclass
class Choice:
    options: Mapping[str, object]
    """Each accepted word, in snake case, and what it means."""

    def read(self, node: Node, report: Report) -> Any:
        text = node.text()
        if text in self.options:
            return self.options[text]
        for word in (keyword(text), keyword(snake_case(text))):
            if word in self.options:
                return self.options[word]
        listed = "Choose from: " + ", ".join(self.options) + "."
        guess = did_you_mean(text, self.options)
        raise Misread(f"{quote(text)} is not available.", f"{guess} {listed}" if guess else listed)

    def schema(self) -> JsonSchema:
        return {"enum": list(dict.fromkeys([*self.options.values(), *self.options]))}


@dataclass
class ListOf:
    item: Shape
    most: int | None = None
    commas: bool = False
    """Whether `a, b` is two items. It is for names and paths, but not for prose."""

    def read(self, node: Node, report: Report) -> tuple[Any, ...]:
        if self.commas and isinstance(node.value, str) and "{" not in node.value:
            node = node.holding([node.holding(part) for part in node.value.replace("\n", ",").split(",")])
        items = node.items()
        if self.most is not None and len(items) > self.most:
            raise Misread(f"There are {len(items):,} items.", f"The limit is {self.most:,}.")
        return tuple([value for item in items if (value := read(self.item, item, report)) is not INVALID])

    def schema(self) -> JsonSchema:
        item = self.item.schema()
        most = {} if self.most is None else {"maxItems": self.most}
        return {"anyOf": [{"type": "array", "items": item} | most, item]}


@dataclass
class MapOf:
    """Keys that the user chooses."""

    value: Shape

    def read(self, node: Node, report: Report) -> dict[str, Any]:
        # An empty string is a value here: a variable may be set to it.
        given = {key: entry for key, entry in node.entries().items() if entry.value is not None}
        values = {key: read(self.value, entry, report) for key, entry in given.items()}
        return {key: value for key, value in values.items() if value is not INVALID}

    def schema(self) -> JsonSchema:
        return {"type": "object", "additionalProperties": or_empty(self.value.schema())}


@dataclass
class Raw:
    """Left as a node, for the caller to read."""

    described_by: Shape | None = None

    def read(self, node: Node, report: Report) -> Node:
        return node

    def schema(self) -> JsonSchema:
        return self.described_by.schema() if self.described_by else {}


def or_empty(schema: JsonSchema) -> JsonSchema:
    return {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]} if schema else {}
