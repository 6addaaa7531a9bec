"""Ten published task graphs, against the best possible schedule of each."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from statistics import fmean

import anyio

from benches import virtual
from benches.rig import Figure, make_seconds
from bernstein.config.model import Settings
from bernstein.core.state import State
from bernstein.extras.measure.bench.benchmark import Benchmark, TimedRun, Workload, measure, timings
from bernstein.plan.model import Plan, Task

SCALE = 0.5
GOAL = 0.97

# Each task is `minutes<dependencies`, numbered from 1. Then the best makespan on 1, 3 and 5 agents.
PUBLISHED = {
    "8; 10; 8; 15<1,2,3": (41, 25, 25),
    "12; 15<1; 15<1; 10<2,3; 12<4; 8<1": (72, 49, 49),
    "15; 12<1; 10<1; 12<2; 10<2,3; 8<2": (67, 39, 39),
    "4; 4; 4; 4; 4": (20, 8, 4),
    "6; 6; 6; 6; 6; 10<1,2,3,4,5": (40, 22, 16),
    "15; 12<1; 12<1; 10<1; 8<1": (57, 33, 27),
    "15; 10<1; 8<2; 6<2; 12<1; 10<3,4": (61, 43, 43),
    "10; 8<1; 8<1; 8<1; 12<2,3,4; 8<5": (54, 38, 38),
    "10; 8<1; 12<1; 6<1; 10<2; 8<2; 8<3; 6<3,4": (68, 32, 30),
    "10; 8; 8; 10; 12<1; 10<2; 8<3; 10<4; 15<5,6,7,8; 6<9": (97, 49, 43),
}
_COLUMN = {1: 0, 3: 1, 5: 2}


def plan_of(graph: str) -> Plan:
    tasks = []
    for number, text in enumerate(graph.split("; "), 1):
        minutes, _, needs = text.partition("<")
        after = tuple(f"t{need}" for need in needs.split(",") if need)
        tasks.append(Task(id=f"t{number}", title=text, estimated_minutes=float(minutes), depends_on=after))
    return Plan(name=graph, tasks=tuple(tasks))


def graphs(quick: bool) -> Iterator[Figure]:
    """The baselines sleep beside our own runs, or this would take three times as long."""
    chosen = list(PUBLISHED)[3:5] if quick else list(PUBLISHED)
    with ProcessPoolExecutor(1, get_context("spawn")) as aside, ThreadPoolExecutor(1) as making:
        alone = aside.submit(_makespans, chosen, 1)
        made = {agents: making.submit(_make_makespans, chosen, agents) for agents in (3, 5)}
        ours = {agents: _makespans(chosen, agents) for agents in (3, 5)}
        for agents, makespans in ours.items():
            best = [PUBLISHED[graph][_COLUMN[agents]] * SCALE for graph in chosen]
            share, speed_up = _mean_ratio(best, makespans), _mean_ratio(alone.result(), makespans)
            limit = _mean_ratio([PUBLISHED[graph][0] * SCALE for graph in chosen], best)
            yield Figure(
                f"{len(chosen)} published graphs, {agents} agents",
                f"{share:.1%} of the best schedule; {speed_up:.2f}x one agent",
                f"{GOAL:.0%}",
                share >= GOAL,
                f"`make -j{agents}` {_mean_ratio(best, made[agents].result()):.1%}; the best is {limit:.2f}x",
            )


def order(quick: bool) -> Iterator[Figure]:
    """What the choice of the next task alone gives away."""
    shares = {}
    for agents in (3, 5):
        best = [optimal[_COLUMN[agents]] for optimal in PUBLISHED.values()]
        shares[agents] = _mean_ratio(best, [virtual_makespan(graph, agents) for graph in PUBLISHED])
    measured = ", ".join(f"{share:.1%} at {agents} agents" for agents, share in shares.items())
    work = "The published graphs on a virtual clock, with no overhead"
    yield Figure(work, measured, f"{GOAL:.0%}", min(shares.values()) >= GOAL, "the best schedule")


def virtual_makespan(graph: str, agents: int) -> float:
    plan = plan_of(graph)
    start = virtual.opening(plan, Settings(cli="generic", max_agents=agents))
    return max(at for at, _ in virtual.decisions(State(), start, timings(plan, None, 1)[0]))


def _makespans(chosen: Sequence[str], agents: int) -> list[float]:
    trials: list[TimedRun] = []
    for plan in map(plan_of, chosen):
        script = Workload(timings(plan, None, SCALE)[0], "estimates", SCALE)
        anyio.run(measure, Benchmark(plan, [agents], 1, script), trials.append)
        assert not trials[-1].problem, trials[-1].problem
    return [trial.figures.makespan for trial in trials]


def _make_makespans(chosen: Sequence[str], jobs: int) -> list[float]:
    return [
        make_seconds({task.id: task.depends_on for task in plan.tasks}, timings(plan, None, SCALE)[0], jobs)
        for plan in map(plan_of, chosen)
    ]


def _mean_ratio(above: Sequence[float], below: Sequence[float]) -> float:
    return fmean(a / b for a, b in zip(above, below, strict=True))
