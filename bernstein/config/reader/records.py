"""Reads a mapping into a model, with a shape for each field and a table of other spellings."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from bernstein.config.reader.node import Node, snake_case
from bernstein.config.reader.report import Report, quote
from bernstein.config.reader.schema import descriptions
from bernstein.config.reader.shapes import INVALID, JsonSchema, Shape, or_empty, read
from bernstein.config.reader.suggest import did_you_mean, near_miss
from bernstein.config.reader.unsupported import Unsupported

Finish = Callable[[dict[str, Any], Node, Report], dict[str, Any]]
MOST_UNKNOWN_KEYS = 200

_RESTRICTION = re.compile(
    r"budget|sandbox|approv(?!ed)|protect|permission|forbid|depends|blocked_by|waits?_for|prerequisite"
    r"|(?<![a-z])(deny|denied|requires|(max|limit)_(cost|spend|usd)|(cost|spend|spending)_(cap|limit))(?![a-z])"
)
_REMARK = re.compile(r"_(notes?|comments?|reason|rationale)$")
_OWN_KEYS = "If the key is your own, begin it with `x-`."


@dataclass
class Spelling:
    """How a model may be written, beyond what its fields say."""

    aliases: Mapping[str, str] = field(default_factory=dict)
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    """For a field that its type does not describe, or a key that the model lacks."""
    unsupported: Mapping[str, Unsupported] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()
    """Fields that no file sets."""
    rewrite: Callable[[Node, Report], Node] | None = None
    """Turns other layouts into the model's, before anything is read."""
    rewritten_keys: tuple[str, ...] = ()
    short_forms: tuple[str, ...] = ()
    """The JSON types that `rewrite` takes in place of a mapping."""
    finish: Finish | None = None
    """Turns the values read into the model's."""
    stray_value: Callable[[Node], str | None] | None = None
    """Gives the fix if an unknown key holds something that must not be ignored."""


class Record:
    def __init__(self, model: type[BaseModel] | None, shapes: Mapping[str, Shape], spelling: Spelling):
        self.model = model
        self.shapes = shapes
        self.spelling = spelling
        self._names = {**spelling.aliases, **{name: name for name in shapes}}

    def knows(self, key: str) -> bool:
        return snake_case(key) in self._names

    def entries(self, node: Node, report: Report) -> dict[str, Node]:
        """What is set, under the model's names."""
        if self.spelling.rewrite:
            node = self.spelling.rewrite(node, report)
        found: dict[str, Node] = {}
        for key, entry in node.entries().items():
            name = self._names.get(key) or self._names.get(snake_case(key))
            if name is None:
                self._pass_over(key, entry, report)
            elif entry.empty:
                continue
            elif name in found:
                report_repeat(found[name], entry, report)
            else:
                found[name] = entry
        return found

    def values(self, node: Node, report: Report) -> dict[str, Any]:
        """Each value that is set. One that could not be read is `INVALID`."""
        entries = self.entries(node, report)
        return {name: read(self.shapes[name], entry, report) for name, entry in entries.items()}

    def read(self, node: Node, report: Report) -> Any:
        values = self.values(node, report)
        if self.spelling.finish:
            values = self.spelling.finish(values, node, report)
        return self.build(values, node.line, report)

    def build(self, values: dict[str, Any], line: int, report: Report) -> Any:
        valid = {name: value for name, value in values.items() if value is not INVALID}
        if self.model is None:
            return valid
        try:
            return self.model(**valid)
        except ValidationError as error:
            for detail in error.errors():
                name = ".".join(map(str, detail["loc"]))
                if detail["type"] != "missing":
                    report.error(line, f"{name}: {detail['msg']}.".removeprefix(": "))
                elif name not in values:
                    report.error(line, f"The key {quote(name)} is missing.", "Add it.")
            return INVALID

    def _pass_over(self, key: str, entry: Node, report: Report) -> None:
        if unsupported := self.spelling.unsupported.get(snake_case(key)):
            unsupported.report(entry, report)
        elif not key.startswith(("x-", ".", "$")):  # Homes for anchors, and `$schema`.
            if (self, key) not in report.unknown_keys:
                if len(report.unknown_keys) >= MOST_UNKNOWN_KEYS:
                    cause = f"There are more than {MOST_UNKNOWN_KEYS} unknown keys."
                    raise report.fatal(entry.line, cause, "Check that this is the right file.")
                report.unknown_keys[self, key] = self._judge(key)
            stops, fix = report.unknown_keys[self, key]
            if not stops and self.spelling.stray_value and (advice := self.spelling.stray_value(entry)):
                stops, fix = True, advice
            if stops:
                report.error(entry.line, f"The key {quote(key)} is unknown.", f"{fix} {_OWN_KEYS}")
            else:
                report.skip(entry.line, f"The key {quote(key)} is unknown, and is ignored.", fix)

    def _judge(self, key: str) -> tuple[bool, str | None]:
        """Whether an unknown key looks meant for us, so that going on without it would be wrong, and the fix."""
        name, unsupported = snake_case(key), self.spelling.unsupported
        acted_on = [*self._names, *self.spelling.rewritten_keys]
        if fix := self._indent_it(key):
            return True, fix
        if meant := near_miss(name, [*acted_on, *(it for it in unsupported if unsupported[it].restricts)]):
            return True, f"Did you mean {quote(meant)}?"
        guess = did_you_mean(key, [*acted_on, *unsupported])
        if _RESTRICTION.search(name) and not _REMARK.search(name):
            return True, f"It reads like a restriction, which would not hold. {guess or ''}".strip()
        return False, guess

    def _indent_it(self, key: str) -> str | None:
        """The fix for a key that has slipped out of its section."""
        homes = [
            name
            for name, info in (self.model.model_fields.items() if self.model else ())
            if snake_case(key) in getattr(info.annotation, "model_fields", ())
        ]
        return f"Indent it under {' or '.join(f'`{name}`' for name in homes)}." if homes else None

    def schema(self) -> JsonSchema:
        fields = self.model.model_fields if self.model else {}
        properties = {name: or_empty(shape.schema()) for name, shape in self.shapes.items()}
        described = descriptions(self.model) if self.model else {}
        for name, info in fields.items():
            if name in properties and (description := info.description or described.get(name)):
                properties[name]["description"] = description
            if name in properties and isinstance(info.default, str | int | float):
                properties[name]["default"] = info.default
        for alias, name in self.spelling.aliases.items():
            properties.setdefault(alias, {"description": f"Another spelling of `{name}`."})
        for key in self.spelling.rewritten_keys:
            properties.setdefault(key, {})
        for key, unsupported in self.spelling.unsupported.items():
            properties.setdefault(key, {"deprecated": True, "description": unsupported.advice})
        mapping = {
            "type": "object",
            "properties": properties,
            "patternProperties": {r"^(x-|\.|\$)": {}},
            "additionalProperties": False,
        }
        short_forms = self.spelling.short_forms
        return {"anyOf": [mapping, {"type": list(short_forms)}]} if short_forms else mapping


def report_repeat(first: Node, second: Node, report: Report) -> None:
    """Two spellings of one key are harmless only if they agree."""
    if not isinstance(first.value, str) or first.value != second.value:
        first, second = sorted((first, second), key=lambda node: node.line)
        cause = f"{quote(second.key)} sets the same thing as {quote(first.key)} on line {first.line}."
        report.error(second.line, cause, "Keep one.")


def document_schema(title: str, shape: Shape) -> JsonSchema:
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": title} | shape.schema()
