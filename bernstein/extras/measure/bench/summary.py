"""A benchmark's trials, summed up for each number of agents."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from bernstein.extras.measure.bench.benchmark import Benchmark, TimedRun, Workload
from bernstein.extras.measure.bench.figures import CAUSES

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Spread:
    mean: float
    min: float
    max: float
    stdev: float | None


@dataclass(frozen=True)
class Means:
    """Means over the trials in which every task landed. Unlike medians, they let the overhead add up."""

    agents: int
    trials: int
    makespan: Spread
    speed_up: float
    best_speed_up: float
    """With no overhead at all: the work over the bound."""
    work: float
    critical_path: float
    bound: float
    efficiency: float
    utilisation: float
    overhead: dict[str, float]
    failures: float
    conflicts: float


@dataclass(frozen=True)
class BenchmarkSummary:
    name: str
    tasks: int
    script: Workload | None
    baseline: str
    """What speed-ups are against: `one agent` if that was measured, or else `total work`."""
    rows: list[Means]
    planned_trials: int
    """More than there are `trials`, if it was interrupted."""
    trials: Sequence[TimedRun]
    machine: str

    @property
    def label(self) -> str:
        if (script := self.script) is None:
            return "Real agents."
        source = "the plan's estimates" if script.timed_from == "estimates" else f"run {script.timed_from}"
        rates = {"failure": script.failure_rate, "conflict": script.conflict_rate}
        injected = " and ".join(f"a {name} rate of {rate * 100:g}%" for name, rate in rates.items() if rate)
        return (
            f"Scripted agents, timed from {source} at {script.scale:g} s a minute"
            + (f", with {injected} (seed {script.seed})" if injected else "")
            + ". This measures the orchestrator, not a model."
        )

    def typical(self, row: Means) -> TimedRun:
        trials = (it for it in self.trials if it.agents == row.agents and not it.problem)
        return min(trials, key=lambda it: abs(it.figures.makespan - row.makespan.mean))

    def document(self) -> dict[str, object]:
        trials = [{**vars(trial), "timeline": trial.timeline.document()} for trial in self.trials]
        heading = {"version": FORMAT_VERSION, "scripted": self.script is not None, "label": self.label}
        return {**heading, **vars(self), "trials": trials}


def sum_up(benchmark: Benchmark, trials: Sequence[TimedRun]) -> BenchmarkSummary:
    counted = [trial for trial in trials if not trial.problem]
    alone = [trial.figures.makespan for trial in counted if trial.agents == 1]
    groups = ([trial for trial in counted if trial.agents == agents] for agents in benchmark.agents)
    return BenchmarkSummary(
        name=benchmark.plan.name,
        tasks=sum(not task.done for task in benchmark.plan.tasks),
        script=benchmark.script,
        baseline="one agent" if alone else "total work",
        rows=[_row(group, fmean(alone) if alone else None) for group in groups if group],
        planned_trials=benchmark.runs,
        trials=trials,
        machine=f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
    )


def _row(trials: Sequence[TimedRun], alone: float | None) -> Means:
    measured = [trial.figures for trial in trials]
    spans = [figures.makespan for figures in measured]
    makespan, bound = fmean(spans), fmean(figures.bound for figures in measured)
    work = fmean(figures.work for figures in measured)
    return Means(
        agents=trials[0].agents,
        trials=len(trials),
        makespan=Spread(makespan, min(spans), max(spans), stdev(spans) if len(spans) > 1 else None),
        speed_up=(alone or work) / makespan,
        best_speed_up=work / bound if bound else 1.0,
        work=work,
        critical_path=fmean(figures.critical_path for figures in measured),
        bound=bound,
        efficiency=bound / makespan,
        utilisation=fmean(figures.utilisation for figures in measured),
        overhead={cause: fmean(figures.overhead[cause] for figures in measured) for cause in CAUSES},
        failures=fmean(figures.failures for figures in measured),
        conflicts=fmean(figures.conflicts for figures in measured),
    )
