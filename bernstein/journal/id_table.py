"""Long lists of dependencies, stored as ranges of one table of ids.

Each step of a stage waits for every step of the stage before. Written out, that is the square of their width.
"""

from collections.abc import Iterable, Sequence
from typing import Any

LONGEST_PLAIN_LIST = 16
_SHORTEST_RANGE = 4

Ids = tuple[str, ...]


class IdTable:
    """One serves a whole decision. Each of its records adds to it, under `ids`."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self.ids = list(ids)
        self.uses = 0
        self._places: dict[str, int] = {}
        self._packed: dict[Ids, list[list[int]]] = {}
        self._unpacked: dict[tuple[tuple[int, ...], ...], Ids] = {}

    def pack(self, names: Ids) -> dict[str, Any]:
        """As `{"ranges": [[start, end], …]}`."""
        self.uses += 1
        if (ranges := self._packed.get(names)) is None:
            ranges = self._packed[names] = self._ranges(names)
        return {"ranges": ranges}

    def unpack(self, stored: Sequence[str] | dict[str, Any]) -> Ids:
        """Equal lists come back as one tuple."""
        if not isinstance(stored, dict):
            return tuple(stored)
        ranges = tuple(map(tuple, stored["ranges"]))
        if ranges not in self._unpacked:
            self._unpacked[ranges] = tuple(name for start, end in ranges for name in self.ids[start:end])
        return self._unpacked[ranges]

    def _ranges(self, names: Ids) -> list[list[int]]:
        ranges: list[list[int]] = []
        at = 0
        while at < len(names):
            start, length = self._places.get(names[at], len(self.ids)), 0
            most = min(len(names) - at, len(self.ids) - start)
            while length < most and self.ids[start + length] == names[at + length]:
                length += 1
            if length < _SHORTEST_RANGE:
                start, length = len(self.ids), 1
                self._places[names[at]] = start
                self.ids.append(names[at])
            if ranges and ranges[-1][1] == start:
                ranges[-1][1] += length
            else:
                ranges.append([start, start + length])
            at += length
        return ranges
