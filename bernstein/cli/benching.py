"""`bench` and `trace`."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click
import orjson
from click.core import ParameterSource

from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.bench import tables, workloads
from bernstein.bench.accounting import account_for, lower_bound
from bernstein.bench.chrome import chrome_trace
from bernstein.bench.harness import Experiment, Trial, measure
from bernstein.bench.page import bench_page, trace_page
from bernstein.bench.recorded import LATEST, records_of
from bernstein.bench.results import Results, sum_up
from bernstein.bench.sketch import KEY, sketch
from bernstein.bench.timeline import Timeline
from bernstein.bench.tracing import timeline_of
from bernstein.cli.common import MONEY, in_repository, json_option
from bernstein.cli.measuring import confirm_spending, file_option, finite, until_interrupted
from bernstein.cli.text import clean, columns, counted, duration, money, one_line, say, say_json, warn
from bernstein.errors import InputError
from bernstein.plan.load import load_plan
from bernstein.plan.model import Plan

_F = TypeVar("_F", bound=Callable[..., Any])

_FOR_SCRIPTS = ("scale", "from_run", "failure_rate", "conflict_rate", "seed", "gate")
_FOR_REAL_AGENTS = ("cli", "model", "budget", "yes")


def _counts(context: click.Context, option: click.Parameter, text: str) -> list[int]:
    words = [word.strip() for word in text.split(",")]
    if not all(word.isdecimal() and len(word) < 5 and 1 <= int(word) <= 1000 for word in words):
        raise click.BadParameter("Give numbers from 1 to 1000 with commas between, as in 1,2,4,8.")
    return sorted({int(word) for word in words})


def _number_option(
    flag: str, kind: click.FloatRange, metavar: str, text: str, default: float | None = 0
) -> Callable[[_F], _F]:
    return click.option(flag, type=kind, default=default, metavar=metavar, callback=finite, help=text)


@click.command()
@click.argument("plan", required=False, type=click.Path())
@click.option(
    "--agents", default="1,2,4,8", show_default=True, callback=_counts, metavar="N,N", help="Agents at once."
)
@click.option(
    "--repeats", type=click.IntRange(1, 100), metavar="N", help="Runs of each: 3, or 1 with --real."
)
@_number_option(
    "--scale", click.FloatRange(0, min_open=True), "SECONDS",
    "Seconds for each of a task's minutes. By default the mean task takes 1 s.", None,
)  # fmt: skip
@click.option(
    "--from-run", metavar="RUN", help=f"Time the scripts from a recorded run: its id, or `{LATEST}`."
)
@_number_option("--failure-rate", click.FloatRange(0, 0.9), "P", "The chance that an attempt fails.")
@_number_option("--conflict-rate", click.FloatRange(0, 1), "P", "The share of tasks that rewrite one line.")
@click.option("--seed", type=int, default=0, metavar="N", help="Decides which of them do.")
@click.option("--gate", metavar="COMMAND", help="A gate for every change, such as `sleep 2`.")
@click.option("--real", is_flag=True, help="Use the repository's own agents and gates. It costs money.")
@click.option("--cli", metavar="NAME", help="With --real, the agent for every task.")
@click.option("--model", metavar="NAME", help="With --real, the model for every task.")
@click.option("--budget", type=MONEY, help="With --real, the cap for each run.")
@click.option("-y", "--yes", is_flag=True, help="With --real, do not ask first.")
@json_option
@file_option("--html", "Write a page with the speed-up curve and timelines.")
def bench(plan: str | None, agents: list[int], repeats: int | None, real: bool, **given: Any) -> None:
    """Run PLAN at each number of agents, in throwaway clones, and report the speed-up.

    Agents are scripts that sleep for each task's estimated_minutes, scaled down, unless you pass --real.
    Without PLAN, a sample is used. Exit codes: 0 measured, 3 some run did not land every task.
    """
    for name in _FOR_SCRIPTS if real else _FOR_REAL_AGENTS:
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise InputError(f"--{name.replace('_', '-')} {'cannot go with' if real else 'needs'} --real.")
    loaded = load_plan(plan) if plan is not None else None
    warn(loaded.warnings if loaded else ())
    experiment = (
        _real(loaded, agents, repeats or 1, given) if real else _scripted(loaded, agents, repeats or 3, given)
    )
    trials: list[Trial] = []
    try:
        finished = _measure(experiment, trials)
    finally:
        if trials:
            _report(sum_up(experiment, trials), given["as_json"], given["html"])
    sys.exit(130 if not finished else 3 if any(trial.problem for trial in trials) else 0)


def _scripted(plan: Plan | None, agents: list[int], repeats: int, given: dict[str, Any]) -> Experiment:
    recording = _timeline(given["from_run"]) if given["from_run"] is not None else None
    source = Path.cwd() if plan or recording or given["gate"] else None
    plan = plan or (workloads.replayed(recording) if recording else workloads.sample_plan())
    seconds, scale = workloads.timings(plan, recording, given["scale"])
    script = workloads.Script(seconds, recording.run if recording else "estimates", scale)
    script = replace(
        script, **{name: given[name] for name in ("failure_rate", "conflict_rate", "seed", "gate")}
    )
    least = repeats * sum(lower_bound(plan.tasks, seconds, count) for count in agents)
    say(
        f"Making {counted(repeats * len(agents), 'run')}, which takes {duration(least)} at least.", error=True
    )
    return Experiment(plan, agents, repeats, script, source)


def _real(plan: Plan | None, agents: list[int], repeats: int, given: dict[str, Any]) -> Experiment:
    if plan is None:
        raise InputError("--real needs a PLAN: the sample's tasks are only for scripts.")
    options = Options(cli=given["cli"], model=given["model"], budget=given["budget"])
    tasks, runs = len(workloads.tasks_to_run(plan.tasks)), repeats * len(agents)

    async def checked(orchestrator: Orchestrator) -> tuple[Experiment, float | None]:
        preview = await orchestrator.preview(plan, fresh=True, **options)
        settings, root = orchestrator.settings, orchestrator.root
        return Experiment(plan, agents, repeats, settings, root, options), preview.budget_usd

    experiment, budget = in_repository(checked)
    cap = (
        f"Each has a budget of {money(budget)}, so {money(budget * runs)} in all"
        if budget
        else "There is no budget"
    )
    say(f"Real agents will do {counted(tasks, 'task')} in each of {counted(runs, 'run')}. {cap}.", error=True)
    say("This costs money, and their work is thrown away.", error=True)
    if not given["yes"]:
        confirm_spending()
    return experiment


def _measure(experiment: Experiment, trials: list[Trial]) -> bool:
    def note(trial: Trial) -> None:
        trials.append(trial)
        outcome = trial.problem or tables.seconds(trial.account.makespan)
        say(f"  {tables.agents(trial.agents)}, run {trial.repeat}: {one_line(outcome)}", error=True)

    until_interrupted(lambda: measure(experiment, note))
    return len(trials) == experiment.repeats * len(experiment.agents)


def _report(results: Results, as_json: bool, html: Path | None) -> None:
    if as_json:
        say_json(results.document())
    else:
        say(
            f"\n{one_line(results.name)}: {counted(results.tasks, 'task')}, on {results.machine}.\n{results.label}"
        )
        if results.rows:
            _show(tables.speed_table(results), tables.overhead_by_agents(results))
        for note in tables.notes(results):
            say("\n" + one_line(note))
    if html:
        _write(html, clean(bench_page(results)).encode(errors="replace"))


@click.command()
@click.argument("run", default=LATEST)
@json_option
@file_option("--html", "Write a page with the timeline.")
@file_option("--chrome", "Write a trace for Perfetto or chrome://tracing.")
def trace(run: str, as_json: bool, html: Path | None, chrome: Path | None) -> None:
    """Draw the agents, gates and landings of RUN, and say where its time went.

    RUN is a run's id, or any part of it that is unique. By default it is the latest, even if still live.
    """
    timeline = _timeline(run)
    account = account_for(timeline)
    if as_json:
        say_json(timeline.document() | {"account": account})
    else:
        say(tables.run_summary(timeline, account))
        if account.makespan:
            say("\n".join(["", *sketch(timeline, min(shutil.get_terminal_size().columns, 160)), KEY]))
            _show(tables.run_table(account), tables.overhead_table({"time": account.overhead}))
    if html:
        _write(html, clean(trace_page(timeline, account)).encode(errors="replace"))
    if chrome:
        _write(chrome, orjson.dumps(chrome_trace(timeline)))


def _timeline(run: str) -> Timeline:
    async def read(orchestrator: Orchestrator) -> Timeline:
        return timeline_of(records_of(orchestrator, run))

    return in_repository(read)


def _show(*shown: tables.Table) -> None:
    for table in shown:
        say("\n".join(["", *columns(table)]))


def _write(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    say(f"Wrote {path}", error=True)
