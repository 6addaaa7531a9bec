"""Reads a document into pydantic models, as their annotations say.

We match keys and turn text into values, since files are lenient where Python is strict. Pydantic then
validates, and each of its errors is taken back to its line.
"""

import re
from collections.abc import Mapping
from functools import cached_property, partial
from itertools import chain
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from bernstein.config.fields import ValueParser, keyword, parse_number, parse_switch, parse_whole_number
from bernstein.config.reader.node import INVALID, Node, Read, report_repeat, snake_case
from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.config.reader.suggest import did_you_mean, near_miss
from bernstein.config.reader.syntax import FileSyntax, Values

MOST_UNKNOWN_KEYS = 200

_RESTRICTION = re.compile(
    r"budget|sandbox|approv(?!ed)|protect|permission|forbid|depends|blocked_by|waits?_for|prerequisite"
    r"|(?<![a-z])(deny|denied|requires|(max|limit)_(cost|spend|usd)|(cost|spend|spending)_(cap|limit))(?![a-z])"
)
_REMARK = re.compile(r"_(notes?|comments?|reason|rationale)$")
_OWN_KEYS = "If the key is your own, begin it with `x-`."
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
_TEXT = ValueParser(str)
_PARSERS = {
    str: _TEXT,
    bool: ValueParser(parse_switch, type=["boolean", "string"]),
    int: ValueParser(parse_whole_number, type="integer"),
    float: ValueParser(parse_number, type="number"),
}

_Mark = TypeVar("_Mark")
Syntaxes = Mapping[type[BaseModel], FileSyntax]
"""For the models whose annotations give none."""


class ValueReader:
    """Reads what stands under one key. It has an `item`, a `model`, a `parser`, or leaves the value to pydantic."""

    def __init__(self, annotation: Any, syntaxes: Syntaxes, marks: tuple[Any, ...] = ()) -> None:
        self.type, self.marks, self.optional = _unwrap(annotation, marks)
        self.syntax = self._mark(FileSyntax) or syntaxes.get(self.type) or FileSyntax()
        self.parser = self._mark(ValueParser) or _PARSERS.get(self.type)
        self.item: ValueReader | None = None
        self.model: ModelReader | None = None
        origin, arguments = get_origin(self.type), get_args(self.type)
        read: Read = self._scalar if self.parser else lambda node, problems: node.plain()
        if origin is Literal and not self.parser:
            self.parser, read = one_of({snake_case(str(it)): it for it in arguments}), self._scalar
        elif origin in (list, set, frozenset) or arguments[1:] == (...,):
            self.item, read = ValueReader(arguments[0], syntaxes), self._list
        elif origin is dict:
            self.item, read = ValueReader(arguments[1], syntaxes), self._map
        elif isinstance(self.type, type) and issubclass(self.type, BaseModel):
            self.model = ModelReader(self.type, self.syntax, syntaxes)
            read = self.model.read
        self.read = self.syntax.read or read

    def _mark(self, kind: type[_Mark]) -> _Mark | None:
        return next((mark for mark in self.marks if isinstance(mark, kind)), None)

    def limits(self, *names: str) -> dict[str, Any]:
        """Those of pydantic's constraints that are set, such as `ge`."""
        return {name: getattr(mark, name) for mark in self.marks for name in names if hasattr(mark, name)}

    def _scalar(self, node: Node, problems: Problems) -> Any:
        assert self.parser
        text = node.text()
        if "\0" in text:
            raise BadValue("The text holds a NUL character.", "Use single quotes around backslashes.")
        value = self.parser.parse(text)
        if value is None and not self.optional:
            raise BadValue(f"{quote(text)} is not allowed here.", "Give an amount.")
        return value

    def _list(self, node: Node, problems: Problems) -> tuple[Any, ...]:
        assert self.item
        node = self.syntax.expand(node, problems) if self.syntax.expand else node
        of_names = self.item.type is str and self.item.parser is not _TEXT
        if of_names and isinstance(node.value, str) and "{" not in node.value:
            node = node.with_value([node.with_value(it) for it in re.split("[,\n]", node.value)])
        items = node.items()
        if len(items) > (most := self.limits("max_length").get("max_length", len(items))):
            raise BadValue(f"There are {len(items):,} items.", f"The limit is {most:,}.")
        values = [item.read(self.item.read, problems) for item in items]
        return tuple([value for value in values if value is not INVALID])

    def _map(self, node: Node, problems: Problems) -> Values:
        assert self.item
        # An empty string is a value here: a variable may be set to it.
        given = {key: entry for key, entry in node.entries().items() if entry.value is not None}
        values = {key: entry.read(self.item.read, problems) for key, entry in given.items()}
        return {key: value for key, value in values.items() if value is not INVALID}


def _unwrap(annotation: Any, marks: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...], bool]:
    """The type inside `Annotated` and `| None`, what it is annotated with, and whether None is allowed."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        own = (it.metadata if isinstance(it, FieldInfo) else [it] for it in arguments[1:])
        return _unwrap(arguments[0], (*marks, *chain.from_iterable(own)))
    if origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        return *_unwrap(next(it for it in arguments if it is not NoneType), marks)[:2], True
    return annotation, marks, False


def one_of(options: Mapping[str, object]) -> ValueParser:
    """`options` has each accepted word, in snake case, and what it means."""
    return ValueParser(partial(_choose, options), enum=list(dict.fromkeys([*options.values(), *options])))


def _choose(options: Mapping[str, object], text: str) -> object:
    if text in options:
        return options[text]
    for word in (keyword(text), keyword(snake_case(text))):
        if word in options:
            return options[word]
    listed = "Choose from: " + ", ".join(options) + "."
    guess = did_you_mean(text, options)
    raise BadValue(f"{quote(text)} is not available.", f"{guess} {listed}" if guess else listed)


class ModelReader:
    """Reads a mapping into a model. `read` does it all, and the other methods are its steps."""

    def __init__(
        self,
        model: type[BaseModel],
        syntax: FileSyntax,
        syntaxes: Syntaxes | None = None,
        fields: Mapping[str, FieldInfo] | None = None,
    ) -> None:
        self.model, self.syntax, self._syntaxes = model, syntax, syntaxes or {}
        self.fields = fields or model.model_fields

    @cached_property
    def readers(self) -> dict[str, ValueReader]:
        """By key. They are made only for a file that has this section."""
        types = {name: (it.annotation, it.metadata) for name, it in self.fields.items()}
        types |= {name: (it, []) for name, it in self.syntax.types.items()}
        return {key: ValueReader(it, self._syntaxes, (*marks,)) for key, (it, marks) in types.items() if it}

    @cached_property
    def names(self) -> dict[str, str]:
        """Each key that a file may have, and the one that it stands for."""
        aliases = {it.alias: name for name, it in self.fields.items() if it.alias}
        return {**aliases, **self.syntax.aliases, **{name: name for name in self.readers}}

    def read(self, node: Node, problems: Problems) -> Any:
        values = self.values(node, problems)
        if self.syntax.finish:
            values = self.syntax.finish(values, node, problems)
        return self.build(values, node, problems)

    def entries(self, node: Node, problems: Problems) -> dict[str, Node]:
        """What is set, under the model's names."""
        if self.syntax.expand:
            node = self.syntax.expand(node, problems)
        found: dict[str, Node] = {}
        for key, entry in node.entries().items():
            name = self.names.get(key) or self.names.get(snake_case(key))
            if name is None:
                self._report_unknown(key, entry, problems)
            elif not entry.empty and found.setdefault(name, entry) is not entry:
                report_repeat(found[name], entry, problems)
        return found

    def values(self, node: Node, problems: Problems) -> Values:
        """Each value that is set. One that could not be read is `INVALID`."""
        entries = self.entries(node, problems)
        return {name: entry.read(self.readers[name].read, problems) for name, entry in entries.items()}

    def build(self, values: Values, node: Node, problems: Problems) -> Any:
        """The model, from those of the values that are its fields, or else `INVALID`."""
        valid = {name: it for name, it in values.items() if it is not INVALID and name in self.fields}
        try:
            return self.model.model_validate(valid, by_name=True)
        except ValidationError as error:
            entries = self.entries(node, Problems(None)) if isinstance(node.value, dict) else {}
            for detail in error.errors():
                self._report_invalid(detail, values, node, entries, problems)
            return INVALID

    def _report_invalid(
        self, detail: ErrorDetails, values: Values, node: Node, entries: dict[str, Node], problems: Problems
    ) -> None:
        key, *inside = detail["loc"] or [""]
        name, context = self.names.get(str(key), ""), detail.get("ctx", {})
        if detail["type"] == "missing" and not inside:
            if name not in values:
                problems.error(node.line, f"The key {quote(str(key))} is missing.", "Add it.")
            return
        node = entries.get(name, node)
        for step in inside:
            parts: Any = node.value if isinstance(node.value, dict) else dict(enumerate(node.items()))
            node = parts.get(step, node)
        if isinstance(error := context.get("error"), BadValue):
            node.reject(error, problems)
        elif context.keys() & _BOUNDS.keys() and isinstance(node.value, str):
            limits = self.readers[name].limits(*_BOUNDS) or context
            allowed = " and ".join(f"{_BOUNDS[bound]} {limit:g}" for bound, limit in limits.items())
            node.reject(BadValue(f"{quote(node.value)} is out of range.", f"It must be {allowed}."), problems)
        else:
            node.reject(BadValue(f"{str(error or detail['msg']).rstrip('.')}."), problems)

    def _report_unknown(self, key: str, entry: Node, problems: Problems) -> None:
        if unsupported := self.syntax.unsupported.get(snake_case(key)):
            unsupported.report(entry, problems)
        elif not key.startswith(("x-", ".", "$")):  # Homes for anchors, and `$schema`.
            if (self, key) not in problems.unknown_keys:
                if len(problems.unknown_keys) >= MOST_UNKNOWN_KEYS:
                    cause = f"There are more than {MOST_UNKNOWN_KEYS} unknown keys."
                    raise problems.fatal(entry.line, cause, "Check that this is the right file.")
                problems.unknown_keys[self, key] = self._judge(key)
            stops, fix = problems.unknown_keys[self, key]
            if not stops and self.syntax.stray_value and (advice := self.syntax.stray_value(entry)):
                stops, fix = True, advice
            if stops:
                problems.error(entry.line, f"The key {quote(key)} is unknown.", f"{fix} {_OWN_KEYS}")
            else:
                problems.skip(entry.line, f"The key {quote(key)} is unknown, and is ignored.", fix)

    def _judge(self, key: str) -> tuple[bool, str | None]:
        """Whether an unknown key looks meant for us, so that going on without it would be wrong, and the fix."""
        name, unsupported = snake_case(key), self.syntax.unsupported
        acted_on = [*self.names, *self.syntax.other_keys]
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
            for name, info in self.fields.items()
            if snake_case(key) in getattr(info.annotation, "model_fields", ())
        ]
        return f"Indent it under {' or '.join(f'`{name}`' for name in homes)}." if homes else None
