"""The end of a stream, in bounded memory."""

from collections import deque

from bernstein.text import strip_ansi

ANSWER_LIMIT = 1024 * 1024
"""Planners and reviewers answer in a result's text."""
MESSAGE_LIMIT = 2000


def readable(line: bytes) -> str:
    """A line of output without its colours."""
    return strip_ansi(line[-ANSWER_LIMIT:].decode(errors="replace")).rstrip("\r")


class Tail:
    """The last whole lines that fit in `limit` characters. Only a line longer than that is cut."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._lines: deque[str] = deque()
        self._size = 0

    def add(self, line: str) -> None:
        self._lines.append(line[-self._limit :])
        self._size += len(self._lines[-1]) + 1
        while self._size > self._limit + 1:
            self._size -= len(self._lines.popleft()) + 1

    def __str__(self) -> str:
        return "\n".join(self._lines)
