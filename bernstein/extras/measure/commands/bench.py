"""`bench`."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.cli.common import MONEY, OUTPUT_FILE, in_repository, json_option
from bernstein.cli.text import clean, counted, duration, money, one_line, say, say_json, warn
from bernstein.core.values import slug
from bernstein.errors import InputError
from bernstein.extras.measure.bench import tables
from bernstein.extras.measure.bench.benchmark import (
    Benchmark,
    TimedRun,
    Workload,
    measure,
    replayed,
    sample_plan,
    tasks_to_run,
    timings,
)
from bernstein.extras.measure.bench.figures import lower_bound
from bernstein.extras.measure.bench.page import bench_page
from bernstein.extras.measure.bench.summary import BenchmarkSummary, sum_up
from bernstein.extras.measure.commands.common import confirm_spending, finite, until_interrupted
from bernstein.extras.measure.commands.trace import recorded_timeline, show_tables, write_file
from bernstein.extras.measure.spending import Spending
from bernstein.plan.load import load_plan
from bernstein.plan.model import Plan

_FOR_SCRIPTS = ("scale", "from_run", "failure_rate", "conflict_rate", "seed", "gate")
_FOR_REAL_AGENTS = ("cli", "model", "budget", "yes")


def _counts(context: click.Context, option: click.Parameter, text: str) -> list[int]:
    words = [word.strip() for word in text.split(",")]
    if not all(word.isdecimal() and len(word) < 5 and 1 <= int(word) <= 1000 for word in words):
        raise click.BadParameter("Give numbers from 1 to 1000 with commas between, as in 1,2,4,8.")
    return sorted({int(word) for word in words})


class _Rate(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "p"

    def __init__(self, most: float) -> None:
        self._most = most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip()
        with suppress(ValueError):
            if 0 <= (rate := float(text[:-1]) / 100 if text.endswith("%") else float(text)) <= self._most:
                return rate
        raise click.BadParameter(f"Give a share from 0 to {self._most:g}, as in 0.2 or 20%.", ctx, param)


@click.command()
@click.argument("plan", required=False, type=click.Path())
@click.option(
    "--agents", default="1,2,4,8", show_default=True, callback=_counts, metavar="N,N", help="Agents at once."
)
@click.option(
    "--repeats", type=click.IntRange(1, 100), metavar="N", help="Runs of each: 3, or 1 with --real."
)
@click.option(
    "--scale", type=click.FloatRange(0, min_open=True), callback=finite, metavar="SECONDS",
    help="Seconds for each of a task's minutes. By default the mean task takes 1 s.",
)  # fmt: skip
@click.option("--from-run", metavar="RUN", help="Time the scripts from a recorded run: its id, or `latest`.")
@click.option(
    "--failure-rate", type=_Rate(0.9), default=0, help="The chance that an attempt fails, up to 0.9."
)
@click.option(
    "--conflict-rate", type=_Rate(1), default=0, help="The share of tasks that rewrite the same line."
)
@click.option("--seed", type=int, default=0, metavar="N", help="Draws the failures and conflicts.")
@click.option("--gate", metavar="COMMAND", help="A gate for every change, such as `sleep 2`.")
@click.option("--real", is_flag=True, help="Use the repository's own agents and gates. It costs money.")
@click.option("--cli", metavar="NAME", help="With --real, the agent for every task.")
@click.option("--model", metavar="NAME", help="With --real, the model for every task.")
@click.option("--budget", type=MONEY, help="With --real, the cap for each run.")
@click.option("-y", "--yes", is_flag=True, help="With --real, do not ask first.")
@json_option
@click.option("--html", type=OUTPUT_FILE, help="Write a page with the speed-up curve and timelines.")
def bench(plan: str | None, agents: list[int], repeats: int | None, real: bool, **given: Any) -> None:
    """Run PLAN at each number of agents, in throwaway clones, and report the speed-up.

    Agents are scripts that sleep for each task's estimated_minutes, scaled down, unless you pass --real.
    Without PLAN, a sample is used. Exit codes: 0 measured, 3 some run did not land every task, 130 interrupted.
    """
    for name in _FOR_SCRIPTS if real else _FOR_REAL_AGENTS:
        if _was_given(name):
            raise InputError(f"--{name.replace('_', '-')} {'cannot go with' if real else 'needs'} --real.")
    loaded = load_plan(plan) if plan is not None else None
    warn(loaded.warnings if loaded else ())
    benchmark = (
        _real(loaded, agents, repeats or 1, given) if real else _scripted(loaded, agents, repeats or 3, given)
    )
    trials: list[TimedRun] = []
    try:
        finished = _measure(benchmark, trials)
    finally:
        if trials:
            _report(sum_up(benchmark, trials), given["as_json"], given["html"])
    if not trials:
        say("Interrupted before any run had ended, so there is nothing to report.", error=True)
    sys.exit(130 if not finished else 3 if any(trial.problem for trial in trials) else 0)


def _was_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def _scripted(plan: Plan | None, agents: list[int], repeats: int, given: dict[str, Any]) -> Benchmark:
    if _was_given("seed") and not (_was_given("failure_rate") or _was_given("conflict_rate")):
        raise InputError("--seed needs --failure-rate or --conflict-rate: nothing else is drawn at random.")
    if given["gate"] is not None and not given["gate"].strip():
        raise InputError("--gate is empty. Give a command, or leave the option out.")
    recording = recorded_timeline(given["from_run"]) if given["from_run"] is not None else None
    source = Path.cwd() if plan or recording or given["gate"] else None
    plan = plan or (replayed(recording) if recording else sample_plan())
    seconds, scale = timings(plan, recording, given["scale"])
    script = Workload(seconds, recording.run if recording else "estimates", scale)
    script = replace(
        script, **{name: given[name] for name in ("failure_rate", "conflict_rate", "seed", "gate")}
    )
    least = repeats * sum(lower_bound(plan.tasks, seconds, count) for count in agents)
    say(
        f"Making {counted(repeats * len(agents), 'run')}, which takes {duration(least)} at least.", error=True
    )
    return Benchmark(plan, agents, repeats, script, source)


def _real(plan: Plan | None, agents: list[int], repeats: int, given: dict[str, Any]) -> Benchmark:
    if plan is None:
        raise InputError("--real needs a PLAN: the sample's tasks are only for scripts.")
    options = Options(cli=given["cli"], model=given["model"], budget=given["budget"])
    tasks, runs = len(tasks_to_run(plan.tasks)), repeats * len(agents)

    async def checked(orchestrator: Orchestrator) -> tuple[Benchmark, float | None]:
        preview = await orchestrator.preview(plan, fresh=True, **options)
        settings, root = orchestrator.settings, orchestrator.root
        return Benchmark(plan, agents, repeats, settings, root, options), preview.budget_usd

    benchmark, budget = in_repository(checked)
    cap = (
        f"Each has a budget of {money(budget)}, so {money(budget * runs)} in all"
        if budget
        else "There is no budget"
    )
    say(f"Real agents will do {counted(tasks, 'task')} in each of {counted(runs, 'run')}. {cap}.", error=True)
    say("This costs money, and their work is thrown away.", error=True)
    if not given["yes"]:
        confirm_spending()
    return benchmark


def _measure(benchmark: Benchmark, trials: list[TimedRun]) -> bool:
    def note(trial: TimedRun) -> None:
        trials.append(trial)
        outcome = trial.problem or tables.seconds(trial.figures.makespan)
        say(f"  {tables.agents(trial.agents)}, run {trial.repeat}: {one_line(outcome)}", error=True)

    async def work() -> None:
        async with Spending.here("bench", slug(benchmark.plan.name)) as spending:
            await measure(benchmark, note, spending=None if benchmark.script else spending)

    until_interrupted(work)
    return len(trials) == benchmark.runs


def _report(results: BenchmarkSummary, as_json: bool, html: Path | None) -> None:
    if as_json:
        say_json(results.document())
    else:
        say(
            f"\n{one_line(results.name)}: {counted(results.tasks, 'task')}, on {results.machine}.\n{results.label}"
        )
        if results.rows:
            show_tables(tables.speed_table(results), tables.overhead_by_agents(results))
        say("\n".join(["", *map(one_line, (*tables.explanations(results), *tables.caveats(results)))]))
    if html:
        write_file(html, clean(bench_page(results)).encode(errors="replace"))
