"""How far a run was from the limit that its work sets, and why."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bernstein.extras.measure.bench.timeline import AGENT_KINDS, Span, Timeline
from bernstein.plan.graph import critical_path
from bernstein.plan.model import Task

CAUSES = {
    "schedule": "order of work",
    "rework": "retries and conflicts",
    "review": "reviews",
    "start": "starting agents",
    "prepare": "preparing workspaces",
    "save": "saving work",
    "queue": "waiting for the gates",
    "gates": "gates",
    "land": "landing",
    "idle": "waiting for a person or a provider",
}


@dataclass(frozen=True)
class Figures:
    """One run's times, beside the least that its work could have taken."""

    makespan: float
    """From the first task's claim to the last landing, or to the last work that did not land."""
    work: float
    """Each task counted once, however often it was tried."""
    critical_path: float
    bound: float
    efficiency: float
    """The bound over the makespan."""
    utilisation: float
    """The share of the agents' time in which they ran, retries included."""
    overhead: dict[str, float]
    """By cause. It adds up to the makespan less the bound."""
    failures: int
    conflicts: int


def longest_path(tasks: Sequence[Task], seconds: Mapping[str, float]) -> float:
    # The graph takes an estimate of zero for a missing one.
    timed = [it.model_copy(update={"estimated_minutes": seconds.get(it.id) or 1e-12}) for it in tasks]
    return sum(seconds.get(task.id, 0.0) for task in critical_path(timed))


def lower_bound(tasks: Sequence[Task], seconds: Mapping[str, float], agents: int) -> float:
    return max(longest_path(tasks, seconds), sum(seconds.values()) / agents)


def figures_of(timeline: Timeline, scripted: Mapping[str, float] | None = None) -> Figures:
    """`scripted` is how long each agent was told to take. Whatever more it took is then overhead."""
    work = timeline.work() if scripted is None else scripted
    chain = list(deciding_chain(timeline))
    makespan = chain[0].end - timeline.spans[0].start if chain else 0.0
    path = longest_path(timeline.tasks, work)
    bound = max(path, sum(work.values()) / timeline.agents)

    overhead = dict.fromkeys(CAUSES, 0.0)
    overhead["schedule"] = -bound
    for span in chain:
        if span.kind == "work":
            overhead["schedule"] += work.get(span.task, 0.0)
            overhead["start"] += span.seconds - work.get(span.task, 0.0)
        else:
            overhead[span.kind] += span.seconds
    overhead["idle"] = makespan - sum(span.seconds for span in chain)
    if overhead["schedule"] < 0:
        # Delays made a shorter chain the last to end. That much of them passed beside the work that sets the bound.
        delays = sum(overhead.values()) - overhead["schedule"]
        share = max(makespan - bound, 0) / delays if delays > 0 else 0
        overhead = {cause: seconds * share for cause, seconds in overhead.items()} | {"schedule": 0.0}

    busy = sum(span.seconds for span in timeline.spans if span.kind in AGENT_KINDS)
    failures = [span.failure for span in timeline.spans if span.has_failed]
    return Figures(
        makespan=makespan,
        work=sum(work.values()),
        critical_path=path,
        bound=bound,
        efficiency=bound / makespan if makespan else 0.0,
        utilisation=busy / (makespan * timeline.agents) if makespan else 0.0,
        overhead={cause: round(seconds, 6) + 0.0 for cause, seconds in overhead.items()},
        failures=len(failures) - failures.count("conflict"),
        conflicts=failures.count("conflict"),
    )


def deciding_chain(timeline: Timeline) -> Iterator[Span]:
    """The spans that set the makespan, last first: each is what the one before it was waiting for."""
    ending: dict[float, list[Span]] = defaultdict(list)
    for span in timeline.spans:
        if span.seconds > 0:
            ending[span.end].append(span)
    ends = sorted(ending)
    at, task = timeline.seconds, ""
    while earlier := bisect_right(ends, at):
        span = max(ending[ends[earlier - 1]], key=lambda it: it.task == task)
        yield span
        at, task = span.start, span.task
