"""Reading JSON that another program wrote, in whatever shape it came."""

import json
import math

import orjson


class Fields:
    """A JSON value. A field that is missing, or of another type than expected, reads as empty."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __getitem__(self, key: str) -> "Fields":
        return Fields(self.value.get(key) if isinstance(self.value, dict) else None)

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def number(self) -> float | None:
        """Finite and not negative, as every count, price and time is."""
        if isinstance(self.value, bool) or not isinstance(self.value, int | float):
            return None
        return self.value if math.isfinite(self.value) and 0 <= self.value < 2**53 else None

    @property
    def count(self) -> int:
        return int(self.number or 0)

    @property
    def each(self) -> list["Fields"]:
        """The items of a list, or the values of an object."""
        if isinstance(self.value, dict):
            return [Fields(item) for item in self.value.values()]
        return [Fields(item) for item in self.value] if isinstance(self.value, list) else []

    @property
    def prose(self) -> str:
        """A string, or the text in a list of content blocks."""
        return self.text or "\n".join(filter(None, (part.text or part["text"].text for part in self.each)))


def decode(line: bytes | str) -> Fields:
    """Empty unless the line is one JSON object."""
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        value = _repair(line if isinstance(line, str) else line.decode(errors="replace"))
    return Fields(value if isinstance(value, dict) else None)


def _repair(line: str) -> object:
    """JavaScript programs cut strings in the middle of a character. That must not cost us the event."""
    if not line.startswith("{"):
        return None
    try:
        return orjson.loads(json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None
