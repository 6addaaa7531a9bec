"""What a benchmark runs: a plan, and for scripted agents how long each of its tasks takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bernstein.errors import InputError
from bernstein.extras.measure.bench.timeline import Timeline
from bernstein.plan.graph import minutes
from bernstein.plan.model import Plan, Task

MEAN_TASK_SECONDS = 1.0
LONGEST_TASK_SECONDS = 24 * 3600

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
class Script:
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
