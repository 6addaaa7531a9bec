"""The figures as rows of text, for the terminal and the page alike. The first row holds the headings."""

from collections.abc import Mapping, Sequence

from bernstein.bench.accounting import CAUSES, Account
from bernstein.bench.results import Results, Row
from bernstein.bench.timeline import Timeline

Table = list[list[str]]

_TOO_SMALL_TO_SHOW = 0.0005


def seconds(value: float) -> str:
    if abs(value) < 120:
        return f"{round(value, 2) + 0.0:.2f}s"
    minutes, rest = divmod(round(abs(value)), 60)
    shown = f"{minutes}m{rest:02d}s" if minutes < 120 else f"{minutes // 60}h{minutes % 60:02d}m"
    return "-" * (value < 0) + shown


def agents(count: int) -> str:
    return f"{count} agent{'s' * (count != 1)}"


def speed_table(results: Results) -> Table:
    troubled = any(row.failures or row.conflicts for row in results.rows)
    table = [["agents", "runs", "makespan", "spread", "speed-up", "bound", "efficiency", "utilisation"]]
    table[0] += ["failures", "conflicts"] * troubled
    for row in results.rows:
        table.append([*_speed(row), *[f"{row.failures:.1f}", f"{row.conflicts:.1f}"] * troubled])
    return table


def _speed(row: Row) -> list[str]:
    spread = row.makespan.stdev
    return [
        str(row.agents),
        str(row.trials),
        seconds(row.makespan.mean),
        "-" if spread is None else f"±{seconds(spread)}",
        f"{row.speed_up:.2f}x",
        seconds(row.bound),
        f"{row.efficiency:.0%}",
        f"{row.utilisation:.0%}",
    ]


def overhead_table(columns: Mapping[str, Mapping[str, float]]) -> Table:
    overheads: Sequence[Mapping[str, float]] = list(columns.values())
    shown = [cause for cause in CAUSES if any(abs(it[cause]) >= _TOO_SMALL_TO_SHOW for it in overheads)]
    return [
        ["overhead", *columns],
        *([CAUSES[cause], *(seconds(it[cause]) for it in overheads)] for cause in shown),
        ["makespan less bound", *(seconds(sum(it.values())) for it in overheads)],
    ]


def overhead_by_agents(results: Results) -> Table:
    return overhead_table({agents(row.agents): row.overhead for row in results.rows})


def run_table(account: Account) -> Table:
    return [
        ["makespan", "work", "critical path", "bound", "speed-up", "efficiency", "utilisation"],
        [
            *map(seconds, (account.makespan, account.work, account.critical_path, account.bound)),
            f"{account.work / account.makespan:.2f}x",
            f"{account.efficiency:.0%}",
            f"{account.utilisation:.0%}",
        ],
    ]


def run_summary(timeline: Timeline, account: Account) -> str:
    state = "has not ended" if timeline.state == "running" else timeline.state
    counts = {"landing": len(timeline.landings), "failure": account.failures, "conflict": account.conflicts}
    counted = ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    return f"Run {timeline.run} {state}, with up to {agents(timeline.agents)}: {counted}."


def notes(results: Results) -> list[str]:
    found = [
        f"Not counted: run {trial.repeat} with {agents(trial.agents)}, because {trial.problem}."
        for trial in results.trials
        if trial.problem
    ]
    if results.rows and results.baseline != "one agent":
        found.append("One agent was not measured, so speed-up is against the tasks' total work.")
    if results.script is None:
        costs = [trial.cost_usd for trial in results.trials if trial.cost_usd is not None]
        unknown = len(results.trials) - len(costs)
        spent = f"Spent ${sum(costs):.2f}" + (f", not counting {unknown} of the runs." if unknown else ".")
        found.append(spent if costs else "The agents did not report what they cost.")
    return found
