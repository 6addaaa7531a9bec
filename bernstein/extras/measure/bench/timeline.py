"""A run as spans of time. Times are seconds since the run began."""

from dataclasses import dataclass, field
from typing import Literal

from bernstein.plan.model import Task

FORMAT_VERSION = 1
_PROCESS = 1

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
    """A stretch of time that one task spent on one thing."""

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

    @property
    def has_failed(self) -> bool:
        """An agent that asked a question or was stopped has not."""
        return self.failure not in (None, "question", "interrupted")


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
    gate_seconds: dict[str, float] = field(default_factory=dict)
    """By gate, in all the runs that led to a verdict."""

    def lanes(self) -> list[str]:
        names = {span.lane for span in self.spans if span.lane}
        return sorted(names, key=lambda name: (name.split()[0], int(name.split()[1])))

    def work(self) -> dict[str, float]:
        """How long each task that had an agent needed it, leaving out retries."""
        return {span.task: span.seconds for span in self.spans if span.kind == "work"}

    def document(self) -> dict[str, object]:
        tasks = [{"id": it.id, "title": it.title, "depends_on": it.depends_on} for it in self.tasks]
        return {"version": FORMAT_VERSION, **vars(self), "tasks": tasks}


def chrome_trace(timeline: Timeline) -> dict[str, object]:
    """In the Trace Event Format, which Perfetto and chrome://tracing open."""
    threads = {lane: number for number, lane in enumerate([*timeline.lanes(), "landings"], 1)}
    titles = {task.id: task.title for task in timeline.tasks}
    events = [_about("process_name", 0, name=f"{timeline.name} ({timeline.run})")]
    for lane, thread in threads.items():
        events += [
            _about("thread_name", thread, name=lane),
            _about("thread_sort_index", thread, sort_index=thread),
        ]
    for number, span in enumerate(timeline.spans):
        start, end = _microseconds(span.start), _microseconds(span.end)
        notes = {"title": titles.get(span.task), "failure": span.failure, "detail": span.detail}
        event = {
            "name": span.task if span.kind == "work" else f"{span.kind} {span.task}",
            "cat": span.kind,
            "pid": _PROCESS,
            "tid": threads[span.lane or "landings"],
            "ts": start,
            "args": {key: note for key, note in notes.items() if note},
        }
        if span.lane:
            events.append(event | {"ph": "X", "dur": end - start})
        else:
            # Waits overlap, which only asynchronous events may do.
            events += [event | {"ph": "b", "id": number}, event | {"ph": "e", "id": number, "ts": end}]
    for landing in timeline.landings:
        place = {"pid": _PROCESS, "tid": threads["landings"], "ts": _microseconds(landing.at)}
        events.append(
            {"name": landing.task, "ph": "i", "s": "t", "args": {"commit": landing.commit}, **place}
        )
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _about(what: str, thread: int, /, **args: object) -> dict[str, object]:
    return {"name": what, "ph": "M", "pid": _PROCESS, "tid": thread, "args": args}


def _microseconds(seconds: float) -> int:
    return round(seconds * 1e6)
