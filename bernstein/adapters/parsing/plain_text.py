"""The parser for CLIs that print prose and say how it went by their exit code alone."""

from collections.abc import Iterable

from bernstein.adapters.contract import AgentEvent, Result, Text
from bernstein.adapters.parsing.tail import ANSWER_LIMIT, MESSAGE_LIMIT, Tail, readable
from bernstein.adapters.parsing.troubles import ended_early


class PlainTextParser:
    def __init__(self) -> None:
        self._answer = Tail(ANSWER_LIMIT)
        self._errors = Tail(MESSAGE_LIMIT)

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
        return [ended_early(code, str(self._errors).strip() or str(self._answer)[-MESSAGE_LIMIT:])]
