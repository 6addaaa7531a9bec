"""Output as text: the end of a stream in bounded memory, and the parser for a CLI that prints prose."""

from collections import deque
from collections.abc import Iterable

from bernstein.adapters.contract import AgentEvent, Result, Text, Trouble
from bernstein.adapters.parsing.troubles import MESSAGE_LIMIT, limit_in
from bernstein.core.agent_reports import AgentErrorKind
from bernstein.text import strip_ansi

ANSWER_LIMIT = 1024 * 1024
"""Planners and reviewers answer in a result's text."""
_REASON_LIMIT = 250


def readable(line: bytes) -> str:
    """A line of output without its colours."""
    return strip_ansi(line[-ANSWER_LIMIT:].decode(errors="replace")).rstrip("\r")


class TextTail:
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


class PlainTextParser:
    def __init__(self) -> None:
        self._answer = TextTail(ANSWER_LIMIT)
        self._errors = TextTail(MESSAGE_LIMIT)

    def stdout(self, line: bytes) -> Iterable[AgentEvent]:
        text = readable(line)
        self._answer.add(text)
        return [Text(text)] if text.strip() else []

    def stderr(self, line: bytes) -> Iterable[AgentEvent]:
        self._errors.add(readable(line[:MESSAGE_LIMIT]))
        return ()

    def exited(self, code: int | None) -> Iterable[AgentEvent]:
        if code is None:
            return ()
        if code == 0:
            return [Result(str(self._answer))]
        errors, said = str(self._errors).strip(), str(self._answer)[-MESSAGE_LIMIT:]
        return [limit_in(errors) or limit_in(said) or ended_early(code, errors or said)]


def ended_early(code: int, last_words: str) -> Trouble:
    what = f"exited with code {code}" if code else "exited without finishing its turn"
    reason = TextTail(_REASON_LIMIT)  # the cause comes last, as in a traceback
    for line in filter(None, map(str.strip, last_words.splitlines())):
        reason.add(line)
    return Trouble(AgentErrorKind.OTHER, f"The agent {what}. {reason}".strip())
