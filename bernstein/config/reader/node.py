"""A parsed document. Scalars stay text until a field's type says what they are.

Aliases share nodes, so none is ever changed: each function here that edits one returns another.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

from bernstein.config.reader.problems import BadValue, Problems, quote

Value: TypeAlias = "str | list[Node] | dict[str, Node] | None"
INVALID: Any = object()
"""Stands for a value whose problem has been reported."""


class Node:
    """A value of a document, with its line."""

    __slots__ = ("key", "line", "value")

    def __init__(self, value: Value, line: int, key: str = "") -> None:
        self.value = value
        self.line = line
        self.key = key
        """The key that it stands under, as the user wrote it. A list's items have the list's."""

    def with_value(self, value: Value) -> "Node":
        """Another value, to be reported at this one's place."""
        return Node(value, self.line, self.key)

    def under(self, path: str) -> "Node":
        """A mapping that has this node at a dotted path."""
        node = self
        for key in reversed(path.split(".", 8)):
            node = node.with_value({key: node})
        return node

    @property
    def empty(self) -> bool:
        value = self.value
        return value is None or (isinstance(value, str) and not value.strip())

    @property
    def word(self) -> str:
        """The scalar in lower case, or nothing if this is no scalar."""
        return self.value.strip().lower() if isinstance(self.value, str) else ""

    def text(self) -> str:
        if isinstance(self.value, str):
            return self.value
        if isinstance(self.value, list):
            raise BadValue("A list is not allowed here.", "Give one value, in quotes if it begins with '['.")
        fix = "Give one value, in quotes if it holds ': ' or begins with '{'."
        raise BadValue("Keys with values are not allowed here.", fix)

    def items(self) -> list["Node"]:
        """As a list: one value stands for a list of one, and empty items do not count."""
        return [item for item in (self.value if isinstance(self.value, list) else [self]) if not item.empty]

    def entries(self) -> dict[str, "Node"]:
        if isinstance(self.value, dict):
            return self.value
        if self.empty or self.value == []:
            return {}
        found = quote(self.value) if isinstance(self.value, str) else "a list"
        raise BadValue(f"Expected keys with values, but found {found}.", "Write `key: value` lines.")

    def get(self, name: str) -> "Node | None":
        """What a mapping has for a key, however the key is capitalised."""
        if isinstance(self.value, dict):
            for key, node in self.value.items():
                if snake_case(key) == name and not node.empty:
                    return node
        return None

    def split(self, *names: str) -> tuple[dict[str, "Node"], dict[str, "Node"]]:
        """A mapping's entries that are set under these names, and all its others."""
        taken: dict[str, Node] = {}
        rest: dict[str, Node] = {}
        for key, entry in self.entries().items():
            name = snake_case(key)
            if name not in names:
                rest[key] = entry
            elif not entry.empty and taken.setdefault(name, entry) is not entry:
                cause = f"`{name}` is set on line {taken[name].line} and on line {entry.line}."
                raise BadValue(cause, "Keep one.")
        return taken, rest

    def plain(self) -> Any:
        """As dictionaries, lists and strings."""
        if isinstance(self.value, dict):
            return {key: entry.plain() for key, entry in self.value.items()}
        return [item.plain() for item in self.value] if isinstance(self.value, list) else self.value

    def read(self, reader: "Read", problems: Problems, otherwise: Any = INVALID) -> Any:
        """What the reader makes of it. If that raises `BadValue`, it becomes a problem at this place."""
        try:
            return reader(self, problems)
        except BadValue as error:
            self.reject(error, problems)
            return otherwise

    def reject(self, error: BadValue, problems: Problems) -> None:
        name = self.key if self.key.isidentifier() else quote(self.key)
        problems.error(self.line, f"{name}: {error.cause}" if self.key else error.cause, error.fix)


Read = Callable[[Node, Problems], Any]
"""Raises `BadValue` if the node itself is wrong, and reports what is wrong inside it."""


@lru_cache(maxsize=1024)
def snake_case(key: str) -> str:
    """`dependsOn`, `Depends-On` and `depends on` are all `depends_on`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-\s]+", "_", key.strip()).lower()


def merge(first: Node, second: Node, problems: Problems) -> Node:
    """Both mappings' keys. Where both set the same one, they must agree."""
    if first.empty or second.empty:
        return second if first.empty else first
    if not (isinstance(first.value, dict) and isinstance(second.value, dict)):
        report_repeat(first, second, problems)
        return first
    entries = dict(first.value)
    for key, node in second.value.items():
        entries[key] = merge(entries[key], node, problems) if key in entries else node
    return first.with_value(entries)


def report_repeat(first: Node, second: Node, problems: Problems) -> None:
    """Two spellings of one key are harmless only if they agree."""
    if not isinstance(first.value, str) or first.value != second.value:
        first, second = sorted((first, second), key=lambda node: node.line)
        cause = f"{quote(second.key)} sets the same thing as {quote(first.key)} on line {first.line}."
        problems.error(second.line, cause, "Keep one.")
