"""The figures as rows of text, for the terminal and the page alike. The first row holds the headings."""

from collections.abc import Mapping, Sequence

from bernstein.extras.measure.bench.figures import CAUSES, Figures
from bernstein.extras.measure.bench.summary import BenchmarkSummary, Means
from bernstein.extras.measure.bench.timeline import Timeline
from bernstein.text import counted

Table = list[list[str]]

_TOO_SMALL_TO_SHOW = 0.0005


def seconds(value: float) -> str:
    if abs(value) < 120:
        return f"{round(value, 2) + 0.0:.2f}s"
    minutes, rest = divmod(round(abs(value)), 60)
    shown = f"{minutes}m{rest:02d}s" if minutes < 120 else f"{minutes // 60}h{minutes % 60:02d}m"
    return "-" * (value < 0) + shown


def agents(count: int) -> str:
    return counted(count, "agent")


def speed_table(results: BenchmarkSummary) -> Table:
    troubled = any(row.failures or row.conflicts for row in results.rows)
    table = [["agents", "speed-up", "makespan", "spread", "bound", "efficiency", "utilisation", "runs"]]
    table[0] += ["failures", "conflicts"] * troubled
    for row in results.rows:
        table.append([*_speed(row), *[f"{row.failures:.1f}", f"{row.conflicts:.1f}"] * troubled])
    return table


def _speed(row: Means) -> list[str]:
    spread = row.makespan.stdev
    return [
        str(row.agents),
        f"{row.speed_up:.2f}x",
        seconds(row.makespan.mean),
        "-" if spread is None else f"±{seconds(spread)}",
        seconds(row.bound),
        f"{row.efficiency:.0%}",
        f"{row.utilisation:.0%}",
        str(row.trials),
    ]


def overhead_table(columns: Mapping[str, Mapping[str, float]]) -> Table:
    overheads: Sequence[Mapping[str, float]] = list(columns.values())
    shown = [cause for cause in CAUSES if any(abs(it[cause]) >= _TOO_SMALL_TO_SHOW for it in overheads)]
    return [
        ["overhead", *columns],
        *([CAUSES[cause], *(seconds(it[cause]) for it in overheads)] for cause in shown),
        ["makespan less bound", *(seconds(sum(it.values())) for it in overheads)],
    ]


def overhead_by_agents(results: BenchmarkSummary) -> Table:
    return overhead_table({agents(row.agents): row.overhead for row in results.rows})


def run_table(figures: Figures) -> Table:
    return [
        ["speed-up", "makespan", "work", "critical path", "bound", "efficiency", "utilisation"],
        [
            f"{figures.work / figures.makespan:.2f}x",
            *map(seconds, (figures.makespan, figures.work, figures.critical_path, figures.bound)),
            f"{figures.efficiency:.0%}",
            f"{figures.utilisation:.0%}",
        ],
    ]


def run_summary(timeline: Timeline, figures: Figures) -> str:
    state = "has not ended" if timeline.state == "running" else timeline.state
    counts = {"landing": len(timeline.landings), "failure": figures.failures, "conflict": figures.conflicts}
    tally = ", ".join(counted(count, noun) for noun, count in counts.items())
    summary = f"Run {timeline.run} {state}, with up to {agents(timeline.agents)}: {tally}."
    if unlanded := timeline.work().keys() - {landing.task for landing in timeline.landings}:
        fate = "yet to land" if timeline.state == "running" else "that did not land"
        summary += f" The work includes {counted(len(unlanded), 'task')} {fate}."
    return summary


def explanations(results: BenchmarkSummary) -> list[str]:
    """What a reader needs in order to draw the right conclusion from the tables."""
    if not results.rows:
        return []
    row, found = results.rows[0], []
    if row.critical_path:
        found.append(
            f"Of {seconds(row.work)} of work, {seconds(row.critical_path)} is on the critical path, so with no "
            f"overhead the most that any number of agents could give is {row.work / row.critical_path:.2f}x."
        )
    if results.script and results.script.scale < 60:
        found.append("Tasks are scaled down and overhead is not, so it weighs more here than in a real run.")
    return found


def caveats(results: BenchmarkSummary) -> list[str]:
    found = [
        f"Not counted: run {trial.repeat} with {agents(trial.agents)}, because {trial.problem}."
        for trial in results.trials
        if trial.problem
    ]
    if len(results.trials) < results.planned_trials:
        found.append(f"Cut short after {len(results.trials)} of {results.planned_trials} runs.")
    if results.rows and results.baseline != "one agent":
        found.append("One agent was not measured, so speed-up is against the tasks' total work.")
    if results.script is None:
        costs = [trial.cost_usd for trial in results.trials if trial.cost_usd is not None]
        unknown = len(results.trials) - len(costs)
        spent = f"Spent ${sum(costs):.2f}" + (f", not counting {unknown} of the runs." if unknown else ".")
        found.append(spent if costs else "The agents did not report what they cost.")
    return found
