"""The base of parsers for CLIs that print one JSON event to a line."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from bernstein.adapters.contract import AgentEvent, Result, ToolCall, Trouble
from bernstein.adapters.parsing.fields import Fields, decode
from bernstein.adapters.parsing.text import TextTail, ended_early, readable
from bernstein.adapters.parsing.troubles import MESSAGE_LIMIT
from bernstein.core.agent_reports import AgentErrorKind


class JsonLinesParser(ABC):
    """Sees to it that a process which ends by itself has given either a result or a reason."""

    def __init__(self) -> None:
        self.last_words = TextTail(MESSAGE_LIMIT)
        self._concluded = False
        self._result: Result | None = None
        """If it is the last word so far."""

    @abstractmethod
    def read(self, event: Fields) -> Iterable[AgentEvent]:
        """Translates one of the CLI's events."""

    def diagnose(self, line: str) -> Iterable[AgentEvent]:
        """Translates a line of standard error, for a CLI that reports some errors only there."""
        return ()

    def finish(self, code: int) -> Iterable[AgentEvent]:
        """For a CLI whose exit is its only sign that the turn is over."""
        return ()

    def stdout(self, line: bytes) -> Iterable[AgentEvent]:
        if event := decode(line):
            return self._note(self.read(event))
        self.last_words.add(readable(line[:MESSAGE_LIMIT]))
        return ()

    def stderr(self, line: bytes) -> Iterable[AgentEvent]:
        text = readable(line[:MESSAGE_LIMIT])
        self.last_words.add(text)
        events = list(self.diagnose(text))
        # The streams are read in no set order, and a refusal was made before the turn ended.
        if self._result and events and all(map(_is_refusal, events)):
            events.append(self._result)
        return self._note(events)

    def exited(self, code: int | None) -> Iterable[AgentEvent]:
        if code is None:
            return ()
        events = self._note(self.finish(code))
        return events if self._concluded else [*events, ended_early(code, str(self.last_words))]

    def _note(self, translated: Iterable[AgentEvent]) -> list[AgentEvent]:
        events = list(translated)
        for event in events:
            if isinstance(event, ToolCall):  # it got over its last error, which then explains nothing
                self._concluded, self._result = False, None
            elif isinstance(event, Result | Trouble):
                self._concluded = not _is_refusal(event)
                self._result = event if isinstance(event, Result) else None
        return events


def _is_refusal(event: AgentEvent) -> bool:
    return isinstance(event, Trouble) and event.kind is AgentErrorKind.PERMISSION_DENIED
