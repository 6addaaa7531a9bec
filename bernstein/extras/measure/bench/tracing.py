"""From a run's records to its timeline.

All the events of one decision share its time, so a span starts exactly where the one that led to it ended.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bernstein.core import events as ev
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import Purpose
from bernstein.extras.measure.bench.timeline import Kind, Landing, Span, Timeline


@dataclass
class _Session:
    task: str
    opened: float
    started: float | None = None
    route: str = ""


def timeline_of(records: Sequence[ev.Record], now: float | None = None) -> Timeline:
    """The records are those of one run, from its start. What is under way ends `now`, or with the last."""
    first = records[0]
    assert isinstance(first.event, ev.RunStarted)
    tracer = _Tracer(first.event, first.at)
    for record in records[1:]:
        tracer.take(record)
    return tracer.finish(now)


class _Tracer:
    def __init__(self, start: ev.RunStarted, at: float) -> None:
        self._timeline = Timeline(start.run, start.plan.name, "running", at, 0, start.settings.max_agents)
        self._tasks = {task.id: task for task in (*start.plan.tasks, *start.backlog)}
        self._children: dict[str, list[str]] = defaultdict(list)
        self._sessions: dict[str, _Session] = {}
        self._purposes: dict[str, Purpose] = {}
        self._waiting: dict[str, Span] = {}
        self._on_agents: list[list[Span]] = []
        self._off_agents: list[Span] = []
        self._now = 0.0

    def take(self, record: ev.Record) -> None:
        timeline = self._timeline
        self._now = now = max(self._now, self._since_start(record.at))  # A clock may be set back.
        match record.event:
            case ev.RunResumed(settings):
                timeline.state, timeline.agents = "running", max(timeline.agents, settings.max_agents)
            case ev.RunEnded(state):
                timeline.state = state
            case ev.TaskAdded(spec, parent=parent):
                after = (*spec.depends_on, parent) if parent else spec.depends_on
                self._tasks[spec.id] = spec.model_copy(update={"depends_on": after})
                self._children[parent or ""].append(spec.id)
            case ev.SessionRequested(task, turn):
                self._purposes[task] = turn.purpose
            case ev.SessionOpened(task, session):
                self._sessions[session] = _Session(task, now)
            case ev.Routed(session=session, route=route):
                self._sessions[session].route = str(route)
            case ev.AgentStarted(session=session) if self._sessions[session].started is None:
                self._sessions[session].started = now
            case ev.AgentEnded() as ended:
                cause = ended.failure.kind if ended.failure else ended.trouble
                failure = str(cause) if cause else "interrupted" if ended.interrupted else None
                self._close_session(ended.session, ended.seconds, failure)
            case ev.SessionMoved(session=session, target="ended"):
                self._close_session(session, None, "interrupted")
            case ev.ChangeQueued(task):
                self._wait("queue", task)
            case ev.Verified() | ev.Rejected() as verdict:
                self._judged(verdict)
            case ev.Landed(task, commit):
                timeline.landings.append(Landing(task, now, commit))
            case ev.TaskMoved(task, source=TaskStatus.DONE):
                self._stop_waiting(task)

    def finish(self, now: float | None) -> Timeline:
        if now is not None and self._timeline.state == "running":
            self._now = max(self._now, self._since_start(now))
        for session in list(self._sessions):
            self._close_session(session, None, None)
        for waiter in list(self._waiting):
            self._stop_waiting(waiter)
        timeline = self._timeline
        _assign_lanes("agent", self._on_agents)
        _assign_lanes("gates", [[span] for span in self._off_agents if span.kind == "gates"])
        spans = [*(span for session in self._on_agents for span in session), *self._off_agents]
        _mark_rework(spans)
        timeline.spans = sorted(spans, key=lambda span: (span.start, span.end))
        timeline.seconds = self._now
        for task in self._tasks.values():
            split = [name for need in task.depends_on if need in self._children for name in self._below(need)]
            if split and task.id not in split:
                task = task.model_copy(update={"depends_on": (*task.depends_on, *split)})
            timeline.tasks.append(task)
        return timeline

    def _below(self, parent: str) -> list[str]:
        return [name for child in self._children.get(parent, ()) for name in (child, *self._below(child))]

    def _since_start(self, at: float) -> float:
        return round(at - self._timeline.started_at, 6)

    def _close_session(self, name: str, seconds: float | None, failure: str | None) -> None:
        if (session := self._sessions.pop(name, None)) is None:
            return
        task, now = session.task, self._now
        if session.started is None:
            self._on_agents.append([Span("prepare", task, session.opened, now, failure=failure)])
            return
        exited = now if seconds is None else min(now, round(session.started + seconds, 6))
        purpose = self._purposes.get(task, Purpose.WORK)
        kind: Kind = (
            "work" if purpose is Purpose.WORK else "review" if purpose is Purpose.REVIEW else "rework"
        )
        detail = f"{session.route}, resolving a conflict" if purpose is Purpose.RESOLVE else session.route
        self._on_agents.append(
            [
                Span("prepare", task, session.opened, session.started),
                Span(kind, task, session.started, exited, failure=failure, detail=detail),
                Span("save", task, exited, now),
            ]
        )

    def _wait(self, kind: Kind, task: str) -> None:
        self._stop_waiting(task)
        self._waiting[task] = Span(kind, task, self._now, self._now)

    def _stop_waiting(self, task: str) -> None:
        if span := self._waiting.pop(task, None):
            self._off_agents.append(replace(span, end=self._now))

    def _judged(self, verdict: ev.Verified | ev.Rejected) -> None:
        task, now = verdict.task, self._now
        waiting = self._waiting.pop(task, None)
        since = waiting.start if waiting else now
        # A change that conflicts never reaches the gates.
        times = map(self._since_start, verdict.gated) if verdict.gated else (now, now)
        began, ended = (min(max(at, since), now) for at in times)
        failure = str(verdict.failure.kind) if isinstance(verdict, ev.Rejected) else None
        slowest = sorted(verdict.gates, key=lambda it: -it.seconds)[:3]
        detail = ", ".join(f"{it.gate} {it.seconds:.2f}s" for it in slowest if it.seconds >= 0.005)
        self._off_agents += [
            Span("queue", task, since, began),
            Span("gates", task, began, max(began, ended), failure=failure, detail=detail),
        ]
        self._waiting[task] = Span("queue" if failure else "land", task, max(began, ended), now)


def _mark_rework(spans: Sequence[Span]) -> None:
    """A task's longest session that did not fail stands for its work. Any other was time lost."""
    longest: dict[str, Span] = {}
    sessions = (span for span in spans if span.kind == "work")
    for span in sorted(sessions, key=lambda it: (it.failure not in (None, "interrupted"), -it.seconds)):
        if longest.setdefault(span.task, span) is not span:
            span.kind = "rework"


def _assign_lanes(name: str, groups: list[list[Span]]) -> None:
    """Each group takes the lowest lane that is free as it starts."""
    free: list[int] = []
    busy: list[tuple[float, int]] = []
    for group in sorted(groups, key=lambda group: (group[0].start, group[-1].end)):
        while busy and busy[0][0] <= group[0].start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane = heapq.heappop(free) if free else len(busy) + 1
        heapq.heappush(busy, (group[-1].end, lane))
        for span in group:
            span.lane = f"{name} {lane}"
