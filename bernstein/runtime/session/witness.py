"""Some CLIs skip a hook in silence. So the calls that an agent reports are counted against those allowed."""

from collections.abc import Iterable, Iterator

from bernstein.adapters import contract as agent
from bernstein.core.trouble import TroubleKind
from bernstein.runtime.ports import Job


class Witness:
    """A parser around the agent's own."""

    def __init__(self, parser: agent.Parser, job: Job) -> None:
        self._parser, self._job = parser, job
        self._ran = 0

    @property
    def saw_too_many(self) -> bool:
        allowed: int = self._job.note.get("allowed", 0)
        return self._ran > allowed

    def stdout(self, line: bytes) -> Iterable[agent.AgentEvent]:
        return self._counted(self._parser.stdout(line))

    def stderr(self, line: bytes) -> Iterable[agent.AgentEvent]:
        return self._counted(self._parser.stderr(line))

    def exited(self, code: int | None) -> Iterable[agent.AgentEvent]:
        return self._counted(self._parser.exited(code))

    def _counted(self, events: Iterable[agent.AgentEvent]) -> Iterator[agent.AgentEvent]:
        for event in events:
            self._ran += isinstance(event, agent.ToolResult) and event.ran
            # The CLI reports our refusals as if its own settings had made them.
            refusal = isinstance(event, agent.Trouble) and event.kind is TroubleKind.PERMISSION_DENIED
            if not (refusal and self._job.note.get("denied")):
                yield event
