"""What a file may write for a model beyond its fields: other keys, short forms, and keys without effect."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bernstein.config.reader.node import Node, Read, snake_case
from bernstein.config.reader.problems import BadValue, Problems, quote

OFF = ("false", "no", "off", "0", "0.0", "$0", "$0.00", "none", "disabled")

Values = dict[str, Any]


class Unsupported(NamedTuple):
    """A key that we know but do not act on."""

    advice: str
    restricts: bool
    """Going on without it would do something that the user has ruled out."""
    harmless: tuple[str, ...]
    """Values that ask for what happens anyway."""
    unless_it_has: str | None = None
    """A pattern for the keys, at any depth inside it, that are restrictions."""

    def report(self, node: Node, problems: Problems) -> None:
        switch = node.get("enabled") or node
        if node.empty or not node.value or switch.word in self.harmless:
            return
        if self.restricts:
            problems.error(node.line, f"{quote(node.key)} cannot be honoured.", self.advice)
            return
        problems.warn(node.line, f"{quote(node.key)} has no effect.", self.advice)
        inside = [node] if self.unless_it_has else []
        for part in inside:
            if self.unless_it_has and re.search(self.unless_it_has, snake_case(part.key)):
                refused(harmless=()).report(part, problems)
            elif isinstance(part.value, dict):
                inside += part.value.values()


def ignored(
    advice: str = "Remove it.", *, harmless: tuple[str, ...] = (), unless_it_has: str | None = None
) -> Unsupported:
    return Unsupported(advice, False, harmless, unless_it_has)


def refused(advice: str = "Remove it to run without it.", *, harmless: tuple[str, ...] = OFF) -> Unsupported:
    return Unsupported(advice, True, harmless)


@dataclass(eq=False)
class FileSyntax:
    """How a value may be written. Give it in `Annotated`, or to a `ModelReader`."""

    aliases: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, Any] = field(default_factory=dict)
    """For a key that the model lacks, or that is written unlike its field. None is a field that no file sets."""
    unsupported: Mapping[str, Unsupported] = field(default_factory=dict)
    expand: Callable[[Node, Problems], Node] | None = None
    """Turns short forms into the full one, before anything is read."""
    short_forms: tuple[str, ...] = ()
    """The JSON types that `expand` takes."""
    other_keys: tuple[str, ...] = ()
    """Those that `expand`, or an earlier step, takes away."""
    finish: Callable[[Values, Node, Problems], Values] | None = None
    """Checks the values together, and turns them into the model's."""
    stray_value: Callable[[Node], str | None] | None = None
    """Gives the fix if an unknown key holds something that must not be ignored."""
    read: Read | None = None
    """In place of all the rest. The annotated type then serves only the JSON Schema."""


UNREAD = FileSyntax(read=lambda node, problems: node)
"""The node itself, for the caller to read."""


def need_one_of(first: str, second: str, values: Values) -> Values:
    if (first in values) == (second in values):
        raise BadValue(f"This needs either `{first}` or `{second}`.", "Give exactly one.")
    return values
