"""Running one plan again and again, each time in a new clone.

Scripted agents sleep for each task's time, write a file, and go wrong where the seed says.
"""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bernstein.api.orchestrator import Options
from bernstein.config.model import GateSpec, GenericAgent, QualityGates, Settings, Timeouts, WorktreeSetup
from bernstein.core.values import slug
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.measure import throwaway
from bernstein.extras.measure.bench.figures import Figures, figures_of
from bernstein.extras.measure.bench.timeline import Timeline
from bernstein.extras.measure.bench.tracing import timeline_of
from bernstein.extras.measure.spending import DAY_IS_SPENT, Spending, left_today
from bernstein.extras.measure.throwaway import ThrowawayRepository
from bernstein.git.command import Git
from bernstein.git.repository import NoRepository, Repository
from bernstein.plan.graph import minutes
from bernstein.plan.model import Plan, Task
from bernstein.testing.scripted_agent import Script, write_agent

MEAN_TASK_SECONDS = 1.0
LONGEST_TASK_SECONDS = 24 * 3600
RESOLVER_SHARE = 0.25
MOST_FAILURES = 50

_PREFIX = "bernstein-bench-"
# The rest would bring in real agents, reviewers or people, or ask for work that a script does not do.
_SHAPE = ("id", "title", "depends_on", "priority", "scope", "estimated_minutes", "files", "alone", "done")
_BROKEN = "bernstein-bench/broken"
_AGENT = f"""
[ -d bernstein-bench ] || mkdir bernstein-bench
[ -z "$contends" ] || echo "$name $BERNSTEIN_ATTEMPT $BERNSTEIN_ROLE" >bernstein-bench/shared
[ "$BERNSTEIN_ROLE" != resolver ] || exec sleep "$resolving"
sleep "$seconds"
[ ! -e {_BROKEN} ] || rm {_BROKEN}
echo "$BERNSTEIN_RUN_ID $BERNSTEIN_ATTEMPT" >"bernstein-bench/$name.done"
case " $crashes " in *" $BERNSTEIN_ATTEMPT "*) echo "A scripted crash." >&2; exit 1 ;; esac
case " $breaks " in *" $BERNSTEIN_ATTEMPT "*) : >{_BROKEN} ;; esac
"""
_SAMPLE = (
    ("schema", "Design the schema", 10, ()),
    ("auth", "Add sign-in", 8, ()),
    ("layout", "Lay out the pages", 8, ()),
    ("config", "Read the settings", 6, ()),
    ("orders", "Add the orders API", 12, ("schema",)),
    ("stock", "Add the stock API", 10, ("schema",)),
    ("roles", "Check permissions", 10, ("auth",)),
    ("cart", "Build the cart page", 12, ("layout",)),
    ("search", "Build the search page", 8, ("layout",)),
    ("mail", "Send receipts", 8, ("config",)),
    ("checkout", "Join up the checkout", 8, ("orders", "stock", "roles", "cart")),
    ("manual", "Write the manual", 6, ("search", "mail")),
)


def sample_plan() -> Plan:
    tasks = (Task(id=it[0], title=it[1], estimated_minutes=it[2], depends_on=it[3]) for it in _SAMPLE)
    return Plan(name="Sample shop", tasks=tuple(tasks))


@dataclass(frozen=True)
class Workload:
    """How scripted agents behave."""

    seconds: Mapping[str, float]
    timed_from: str
    """`estimates`, or the id of a recorded run."""
    scale: float
    """Seconds for each minute of those."""
    failure_rate: float = 0.0
    conflict_rate: float = 0.0
    seed: int = 0
    gate: str | None = None


def tasks_to_run(tasks: Sequence[Task]) -> list[Task]:
    if found := [task for task in tasks if not task.done]:
        return found
    raise InputError("There is nothing to measure: every task is ticked off, or none had an agent.")


def replayed(recording: Timeline) -> Plan:
    """The plan of a recorded run, less the tasks that no agent worked on."""
    worked = recording.work()
    tasks = (task.model_copy(update={"done": task.id not in worked}) for task in recording.tasks)
    return Plan(name=recording.name, tasks=tuple(tasks))


def timings(plan: Plan, recording: Timeline | None, scale: float | None) -> tuple[dict[str, float], float]:
    """Each task's seconds, and the scale. Without one, the mean task takes a second."""
    tasks = tasks_to_run(plan.tasks)
    if recording is None:
        lengths = {task.id: minutes(task) for task in tasks}
    else:
        worked = recording.work()
        if missing := [task.id for task in tasks if task.id not in worked]:
            raise InputError(
                f"No agent worked on {', '.join(missing[:5])} in run {recording.run}, so there is no time "
                "to replay. Leave out the plan to replay that run's own tasks."
            )
        lengths = {task.id: worked[task.id] / 60 for task in tasks}
    if scale is None:
        scale = float(f"{MEAN_TASK_SECONDS * len(lengths) / (sum(lengths.values()) or 1):.3g}")
    seconds = {name: round(length * scale, 4) for name, length in lengths.items()}
    if max(seconds.values()) > LONGEST_TASK_SECONDS:
        raise InputError("At this scale a task would take more than a day. Give a lower --scale.")
    return seconds, scale


def scripted_plan(plan: Plan) -> Plan:
    tasks = (Task.model_construct(**{key: getattr(task, key) for key in _SHAPE}) for task in plan.tasks)
    return Plan(name=plan.name, tasks=tuple(tasks))


def write_agents(folder: Path, script: Workload, repeat: int) -> Settings:
    """A repeat meets the same luck at every number of agents."""
    scripts, most_failures = [], 0
    for task, seconds in script.seconds.items():
        luck = random.Random(f"{script.seed} {repeat} {task}")
        contends = luck.random() < script.conflict_rate
        failing: tuple[list[str], list[str]] = [], []
        for attempt in range(1, MOST_FAILURES + 1):
            if luck.random() >= script.failure_rate:
                break
            failing[luck.random() < 0.5].append(str(attempt))
            most_failures = max(most_failures, attempt)
        values = {
            "name": slug(task),
            "seconds": f"{seconds:.4f}",
            "resolving": f"{seconds * RESOLVER_SHARE:.4f}",
            "contends": "yes" if contends else "",
            "crashes": " ".join(failing[0]),
            "breaks": " ".join(failing[1]),
        }
        scripts.append(Script(" ".join(f"{key}='{it}'" for key, it in values.items()) + _AGENT, task))
    return _settings(write_agent(folder, scripts), script.gate, most_failures)


def _settings(agent: GenericAgent, gate: str | None, retries: int) -> Settings:
    pipeline = [GateSpec(name="scripted", command=f"test ! -e {_BROKEN}")]
    pipeline += [GateSpec(name="custom", command=gate)] if gate else []
    ample = 2.0 * LONGEST_TASK_SECONDS
    return Settings(
        cli="generic",
        generic=agent,
        max_retries=retries,
        max_stray_files=0,
        adaptive_parallelism=False,
        timeouts=Timeouts(small=ample, medium=ample, large=ample, hardest=ample, idle=ample),
        quality_gates=QualityGates(
            lint=False, type_check=False, tests=False, build=False, pipeline=tuple(pipeline)
        ),
        worktree_setup=WorktreeSetup(submodules=False, lfs=False),
    )


@dataclass(frozen=True)
class Benchmark:
    """A plan, and the numbers of agents to time it at."""

    plan: Plan
    agents: Sequence[int]
    repeats: int
    played_by: Workload | Settings
    """Scripted agents, or the settings that name real ones."""
    source: Path | None = None
    """The repository to clone. Without one, each trial starts empty."""
    options: Options = field(default_factory=Options)

    @property
    def runs(self) -> int:
        return self.repeats * len(self.agents)

    @property
    def script(self) -> Workload | None:
        return self.played_by if isinstance(self.played_by, Workload) else None


@dataclass(frozen=True)
class TimedRun:
    """One run of a benchmark's plan."""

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
    benchmark: Benchmark,
    report: Callable[[TimedRun], None],
    environment: Mapping[str, str] | None = None,
    spending: Spending | None = None,
) -> None:
    """Reports each trial as it ends, so that a cancelled benchmark keeps those that were paid for."""
    variables = throwaway.variables(environment)
    with throwaway.scratch(_PREFIX) as folder:
        origin = await _origin(benchmark.source, folder / "template", variables)
        # Taking turns spreads any drift in the machine's load over all numbers of agents.
        for repeat in range(1, benchmark.repeats + 1):
            for agents in benchmark.agents:
                with throwaway.scratch(_PREFIX, folder) as own:
                    clone = ThrowawayRepository(own / "clone", variables)
                    if (left := left_today(spending.project) if spending else None) is not None and left <= 0:
                        raise BernsteinError(
                            f"No more runs start, since {DAY_IS_SPENT}. Wait for tomorrow, or raise it."
                        )
                    try:
                        report(await _timed(benchmark, agents, repeat, clone, origin, left))
                    finally:
                        if spending:
                            await spending.record_sessions(clone.path)


class _Origin(NamedTuple):
    checkout: Path | None
    commit: str | None
    bare: Path


async def _origin(source: Path | None, bare: Path, environment: Mapping[str, str]) -> _Origin:
    """Fixes the commit that every clone starts from. Without a repository, clones are empty."""
    root = commit = None
    if source:
        with suppress(NoRepository), closing(await Repository.discover(source, environment)) as repository:
            root, commit = repository.root, await repository.resolve("HEAD")
    if commit:
        # Git touches an object file that it meets again, so none may be shared with the original.
        clone = ("clone", "--quiet", "--bare", "--no-hardlinks", "--")
        await Git(bare.parent, environment).run(*clone, str(root), str(bare))
    return _Origin(root, commit, bare)


async def _timed(
    benchmark: Benchmark,
    agents: int,
    repeat: int,
    clone: ThrowawayRepository,
    origin: _Origin,
    left_today: float | None,
) -> TimedRun:
    played_by, plan = benchmark.played_by, benchmark.plan
    if isinstance(played_by, Workload):
        settings, plan = write_agents(clone.path.with_name("agents"), played_by, repeat), scripted_plan(plan)
    else:
        settings = throwaway.quiet(played_by)
        settings = settings.model_copy(update={"daily_budget": left_today or settings.daily_budget})
    await clone.create(origin.commit)
    if origin.commit:
        clone.share_objects(origin.bare)
        await clone.check_out(origin.commit)
    clone.copy_files(origin.checkout, settings.worktree_setup)
    began = time.monotonic()
    async with clone.orchestrator(settings) as orchestrator:
        options = benchmark.options.copy()
        options["max_agents"] = agents
        run = await orchestrator.start(plan, fresh=True, **options)
        result = await run.wait()
        seconds = time.monotonic() - began
        timeline = timeline_of(await orchestrator.history.of())
    stuck = next((f" ({task.id}: {task.reason})" for task in result.tasks if task.failure), "")
    problem = None if result.state == "succeeded" else f"{result.reason}{stuck}"
    figures = figures_of(timeline, benchmark.script.seconds if benchmark.script else None)
    return TimedRun(agents, repeat, seconds, result.cost_usd, problem, figures, timeline)
