"""Running one plan again and again, each time in a new clone."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.config.model import Settings
from bernstein.extras.measure.bench.clones import Clones
from bernstein.extras.measure.bench.figures import Figures, figures_of
from bernstein.extras.measure.bench.scripted import scripted_plan, write_agents
from bernstein.extras.measure.bench.timeline import Timeline
from bernstein.extras.measure.bench.tracing import timeline_of
from bernstein.extras.measure.bench.workloads import Script
from bernstein.plan.model import Plan
from bernstein.testing import throwaway

_PREFIX = "bernstein-bench-"


@dataclass(frozen=True)
class Experiment:
    plan: Plan
    agents: Sequence[int]
    repeats: int
    played_by: Script | Settings
    """Scripted agents, or the settings that name real ones."""
    source: Path | None = None
    """The repository to clone. Without one, each trial starts empty."""
    options: Options = field(default_factory=Options)

    @property
    def runs(self) -> int:
        return self.repeats * len(self.agents)

    @property
    def script(self) -> Script | None:
        return self.played_by if isinstance(self.played_by, Script) else None


@dataclass(frozen=True)
class Trial:
    agents: int
    repeat: int
    seconds: float
    """With the run's start-up and tidying."""
    cost_usd: float | None
    problem: str | None
    """Why not every task landed. Such a trial counts toward no figure."""
    figures: Figures
    timeline: Timeline


async def measure(
    experiment: Experiment, report: Callable[[Trial], None], environment: Mapping[str, str] | None = None
) -> None:
    """Reports each trial as it ends, so that a cancelled experiment keeps those that were paid for."""
    variables = throwaway.variables(environment)
    with throwaway.scratch(_PREFIX) as folder:
        clones = Clones(folder, variables)
        if experiment.source:
            await clones.copy_from(experiment.source)
        # Taking turns spreads any drift in the machine's load over all numbers of agents.
        for repeat in range(1, experiment.repeats + 1):
            for agents in experiment.agents:
                with throwaway.scratch(_PREFIX, folder) as own:
                    report(await _trial(experiment, agents, repeat, own, clones, variables))


async def _trial(
    experiment: Experiment,
    agents: int,
    repeat: int,
    folder: Path,
    clones: Clones,
    variables: Mapping[str, str],
) -> Trial:
    played_by, plan = experiment.played_by, experiment.plan
    if isinstance(played_by, Script):
        settings, plan = write_agents(folder / "agents", played_by, repeat), scripted_plan(plan)
    else:
        settings = throwaway.quiet(played_by)
    await clones.make(folder / "clone", settings.worktree_setup.copy_files)
    began = time.monotonic()
    async with Orchestrator(folder / "clone", settings=settings, environment=variables) as orchestrator:
        options = experiment.options.copy()
        options["max_agents"] = agents
        run = await orchestrator.start(plan, fresh=True, **options)
        result = await run.wait()
        seconds = time.monotonic() - began
        timeline = timeline_of(await orchestrator.history.of())
        await orchestrator.cleanup()
    stuck = next((f" ({task.id}: {task.reason})" for task in result.tasks if task.failure), "")
    problem = None if result.state == "succeeded" else f"{result.reason}{stuck}"
    figures = figures_of(timeline, experiment.script.seconds if experiment.script else None)
    return Trial(agents, repeat, seconds, result.cost_usd, problem, figures, timeline)
