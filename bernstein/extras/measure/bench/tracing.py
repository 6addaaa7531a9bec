"""From a run's history to its timeline.

All the events of one decision share its time, so a span starts exactly where the one that led to it ended.
"""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import anyio.to_thread

from bernstein.api.orchestrator import Orchestrator
from bernstein.core.values import Purpose, Route
from bernstein.extras.measure.bench.timeline import AGENT_KINDS, Kind, Landing, Span, Timeline
from bernstein.journal.history import QueueVisit, RunHistory, SessionTimes
from bernstein.plan.model import Task

Clock = Callable[[float | None], float]
"""Seconds since the run began. None stands for the timeline's end."""


async def current_timeline(orchestrator: Orchestrator, run: str) -> Timeline:
    # An agent may work for minutes without a record.
    is_live = orchestrator.is_live and run == orchestrator.history.latest_run().id
    history = await orchestrator.history.of(run)
    return await anyio.to_thread.run_sync(timeline_of, history, time.time() if is_live else None)


def timeline_of(run: RunHistory, now: float | None = None) -> Timeline:
    """What is under way ends `now`, or with the last record."""
    end = max(run.now, now) if now is not None and run.state == "running" else run.now

    def clock(at: float | None) -> float:
        return round((end if at is None else at) - run.started_at, 6)

    sessions = [
        _session_spans(times, run.tasks[times.task].sessions[name].purpose, clock)
        for name, times in sorted(run.session_times.items(), key=lambda it: clock(it[1].ended))
    ]
    visits = [(name, visit) for name, task in run.tasks.items() for visit in task.visits]
    waits = [span for name, visit in visits for span in _queue_spans(name, visit, clock)]
    breaks = [(clock(start), clock(stop)) for start, stop in run.breaks]
    waits = _outside(breaks, waits)
    for at in [
        *(start for start, _ in breaks),
        *([clock(None)] if run.state in ("running", "stopped") else ()),
    ]:
        waits += _unfinished_gates(waits, at)
    _assign_lanes("agent", sessions)
    _assign_lanes("gates", [[span] for span in waits if span.kind == "gates"])
    spans = [*_outside(breaks, [span for session in sessions for span in session]), *waits]
    _mark_rework(spans)
    spans.sort(key=lambda span: (span.start, span.end))
    landings = [Landing(task, clock(at), commit) for task, at, commit in run.landings]
    return Timeline(
        run.id,
        run.name,
        run.state,
        run.started_at,
        clock(None),
        run.most_agents,
        _tasks(run),
        spans,
        landings,
        _gate_seconds([visit for _, visit in visits]),
    )


def _gate_seconds(visits: Sequence[QueueVisit]) -> dict[str, float]:
    total: dict[str, float] = defaultdict(float)
    for result in (it for visit in visits for _, line in visit.verdicts for it in line.data.get("gates", ())):
        total[result["gate"]] += result["seconds"]
    return {gate: round(seconds, 3) for gate, seconds in total.items() if seconds}


def _tasks(run: RunHistory) -> list[Task]:
    children: dict[str | None, list[str]] = defaultdict(list)
    for name, task in run.tasks.items():
        children[task.parent].append(name)

    def below(parent: str) -> list[str]:
        return [name for child in children.get(parent, ()) for name in (child, *below(child))]

    tasks = []
    for task in run.tasks.values():
        spec = task.spec()
        needs = (*spec.depends_on, task.parent) if task.parent else spec.depends_on
        split = [name for need in needs if need in children for name in below(need)]
        needs = (*needs, *split) if split and spec.id not in split else needs
        tasks.append(spec.model_copy(update={"depends_on": needs}))
    return tasks


def _session_spans(session: SessionTimes, purpose: str, clock: Clock) -> list[Span]:
    task, opened, ended = session.task, clock(session.opened), clock(session.ended)
    if session.started is None:
        return [Span("prepare", task, opened, ended, failure=session.failure)]
    started, route = clock(session.started), str(Route.model_construct(**session.route or {"cli": ""}))
    exited = ended if session.seconds is None else min(ended, round(started + session.seconds, 6))
    kind: Kind = "work" if purpose == Purpose.WORK else "review" if purpose == Purpose.REVIEW else "rework"
    detail = f"{route}, resolving a conflict" if purpose == Purpose.RESOLVE else route
    return [
        Span("prepare", task, opened, started),
        Span(kind, task, started, exited, failure=session.failure, detail=detail),
        Span("save", task, exited, ended),
    ]


def _queue_spans(task: str, visit: QueueVisit, clock: Clock) -> Iterator[Span]:
    kind: Kind = "queue"
    since = clock(visit.entered)
    for at, line in visit.verdicts:
        # A change that conflicts never reaches the gates.
        began, ended = (min(max(clock(it), since), clock(at)) for it in line.data.get("gated") or (at, at))
        failure = line.data["failure"]["kind"] if "failure" in line.data else None
        slowest = sorted(line.data.get("gates", ()), key=lambda it: -it["seconds"])[:3]
        detail = ", ".join(f"{it['gate']} {it['seconds']:.2f}s" for it in slowest if it["seconds"] >= 0.005)
        yield Span("queue", task, since, began)
        since, kind = max(began, ended), "queue" if failure else "land"
        yield Span("gates", task, began, since, failure=failure, detail=detail)
    yield Span(kind, task, since, clock(visit.left))


def _outside(breaks: Sequence[tuple[float, float]], spans: list[Span]) -> list[Span]:
    """Only agents go on between a stop or a kill and its resume."""
    for start, stop in breaks:
        parts = []
        for span in spans:
            if span.kind in AGENT_KINDS or span.end <= start or span.start >= stop:
                parts.append(span)
                continue
            parts += [replace(span, end=start)] if span.start < start else []
            parts += [replace(span, start=stop)] if span.end > stop else []
        spans = parts
    return spans


def _unfinished_gates(waits: Sequence[Span], at: float) -> list[Span]:
    """Gates are recorded with their verdict. Those with none by then take the end of the oldest changes' waits."""
    gates = [span for span in waits if span.kind == "gates"]
    judged = {span.task for span in gates if span.start == at}
    waiting = [it for it in waits if it.kind == "queue" and it.start < it.end == at and it.task not in judged]
    _assign_lanes("gates", [[span] for span in gates])
    free_since = dict.fromkeys((span.lane for span in gates), 0.0) or {"": 0.0}
    for span in (it for it in gates if it.start < at):
        free_since[span.lane] = max(free_since[span.lane], min(span.end, at))
    found = []
    for wait, free in zip(
        sorted(waiting, key=lambda it: it.start), sorted(free_since.values()), strict=False
    ):
        wait.end = max(wait.start, free)
        found.append(Span("gates", wait.task, wait.end, at, detail="no verdict"))
    return found


def _mark_rework(spans: Sequence[Span]) -> None:
    """A task's longest session that did not fail stands for its work. Any other was time lost."""
    longest: dict[str, Span] = {}
    sessions = (span for span in spans if span.kind == "work")
    for span in sorted(sessions, key=lambda it: (it.has_failed, -it.seconds)):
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
