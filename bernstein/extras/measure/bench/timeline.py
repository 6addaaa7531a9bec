"""A run as spans of time. Times are seconds since the run began."""

from dataclasses import dataclass, field
from typing import Literal

from bernstein.plan.model import Task

FORMAT_VERSION = 1

Kind = Literal["prepare", "work", "rework", "review", "save", "queue", "gates", "land"]
KINDS: dict[Kind, str] = {
    "prepare": "preparing a worktree",
    "work": "agent at work",
    "rework": "lost to a retry or conflict",
    "review": "review",
    "save": "saving work",
    "queue": "waiting for the gates",
    "gates": "gates",
    "land": "landing",
}
AGENT_KINDS: frozenset[Kind] = frozenset({"work", "rework", "review"})


@dataclass
class Span:
    kind: Kind
    task: str
    start: float
    end: float
    lane: str = ""
    """`agent N` or `gates N`. Waiting takes no lane."""
    failure: str | None = None
    detail: str = ""

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class Landing:
    task: str
    at: float
    commit: str


@dataclass
class Timeline:
    run: str
    name: str
    state: str
    """As recorded: a run whose orchestrator was killed stays `running`."""
    started_at: float
    seconds: float
    agents: int
    """The most that were allowed at once."""
    tasks: list[Task] = field(default_factory=list)
    """A subtask waits for its parent here, and the parent's dependents wait for it."""
    spans: list[Span] = field(default_factory=list)
    landings: list[Landing] = field(default_factory=list)

    def lanes(self) -> list[str]:
        names = {span.lane for span in self.spans if span.lane}
        return sorted(names, key=lambda name: (name.split()[0], int(name.split()[1])))

    def work(self) -> dict[str, float]:
        """How long each task that had an agent needed it, leaving out retries."""
        return {span.task: span.seconds for span in self.spans if span.kind == "work"}

    def document(self) -> dict[str, object]:
        tasks = [{"id": it.id, "title": it.title, "depends_on": it.depends_on} for it in self.tasks]
        return {"version": FORMAT_VERSION, **vars(self), "tasks": tasks}
