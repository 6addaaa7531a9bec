"""Some CLIs skip a hook in silence. So the calls that an agent reports are counted against those allowed."""

from collections.abc import Iterable, Iterator

from bernstein.adapters import contract as agent
from bernstein.core.agent_errors import AgentErrorKind
from bernstein.runtime.ports import Job


class HookBypassDetector:
    """A parser around the agent's own. What a lost worker was allowed does not cover the next one's calls."""

    _parser: agent.Parser

    def __init__(self, job: Job) -> None:
        self._job = job
        self._ran: list[int] = []
        """For each start of the agent."""

    def around(self, parser: agent.Parser) -> agent.Parser:
        self._parser = parser
        self._ran.append(0)
        return self

    def with_one_more(self, start: int) -> dict[str, int]:
        """What to note as `allowed`, for a call of this start."""
        allowed: dict[str, int] = self._job.note.get("allowed", {})
        return allowed | {str(start): allowed.get(str(start), 0) + 1}

    @property
    def saw_too_many(self) -> bool:
        allowed = self._job.note.get("allowed", {})
        return any(ran > allowed.get(str(start), 0) for start, ran in enumerate(self._ran))

    def stdout(self, line: bytes) -> Iterable[agent.AgentEvent]:
        return self._counted(self._parser.stdout(line))

    def stderr(self, line: bytes) -> Iterable[agent.AgentEvent]:
        return self._counted(self._parser.stderr(line))

    def exited(self, code: int | None) -> Iterable[agent.AgentEvent]:
        return self._counted(self._parser.exited(code))

    def _counted(self, events: Iterable[agent.AgentEvent]) -> Iterator[agent.AgentEvent]:
        for event in events:
            self._ran[-1] += isinstance(event, agent.ToolResult) and event.ran
            # The CLI reports our refusals as if its own settings had made them.
            refusal = isinstance(event, agent.Trouble) and event.kind is AgentErrorKind.PERMISSION_DENIED
            if not (refusal and self._job.note.get("denied")):
                yield event
