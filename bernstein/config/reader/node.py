"""A parsed document. Scalars stay text until a field's type says what they are."""

import re
from functools import lru_cache
from typing import TypeAlias

from bernstein.config.reader.report import Misread, quote

Value: TypeAlias = "str | list[Node] | dict[str, Node] | None"


class Node:
    __slots__ = ("key", "line", "value")

    def __init__(self, value: Value, line: int, key: str = "") -> None:
        self.value = value
        self.line = line
        self.key = key
        """The key that it stands under, as the user wrote it. A list's items have the list's."""

    def holding(self, value: Value) -> "Node":
        """Another value, to be reported at this one's place."""
        return Node(value, self.line, self.key)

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
            raise Misread("A list is not allowed here.", "Give one value, in quotes if it begins with '['.")
        fix = "Give one value, in quotes if it holds ': ' or begins with '{'."
        raise Misread("Keys with values are not allowed here.", fix)

    def items(self) -> list["Node"]:
        """As a list: one value stands for a list of one, and empty items do not count."""
        return [item for item in (self.value if isinstance(self.value, list) else [self]) if not item.empty]

    def entries(self) -> dict[str, "Node"]:
        if isinstance(self.value, dict):
            return self.value
        if self.empty or self.value == []:
            return {}
        found = quote(self.value) if isinstance(self.value, str) else "a list"
        raise Misread(f"Expected keys with values, but found {found}.", "Write `key: value` lines.")

    def get(self, name: str) -> "Node | None":
        """What a mapping has for a key, however the key is capitalised."""
        if isinstance(self.value, dict):
            for key, node in self.value.items():
                if snake_case(key) == name and not node.empty:
                    return node
        return None


@lru_cache(maxsize=1024)
def snake_case(key: str) -> str:
    """`dependsOn`, `Depends-On` and `depends on` are all `depends_on`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-\s]+", "_", key.strip()).lower()
