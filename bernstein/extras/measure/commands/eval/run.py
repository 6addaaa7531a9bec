"""`eval run`."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bernstein.cli.common import MONEY, OUTPUT_FILE
from bernstein.cli.text import counted, duration, money, one_line, say, warn
from bernstein.core.values import Route, fingerprint, slug
from bernstein.errors import InputError
from bernstein.extras.measure.commands.common import confirm_spending, until_interrupted
from bernstein.extras.measure.commands.eval.options import (
    INPUT_FILE,
    chosen_settings,
    chosen_suite,
    suite_options,
)
from bernstein.extras.measure.commands.eval.results import outcome, show_score
from bernstein.extras.measure.evaluation.experiments import Experiment, with_agents_checked
from bernstein.extras.measure.evaluation.harness import evaluate, to_do
from bernstein.extras.measure.evaluation.results import Results, Trial, open_results, read_results
from bernstein.redaction import Redactor


@click.command(short_help="Score a configuration on a suite.")
@suite_options
@click.option("--cli", metavar="NAME", help="The agent for every case.")
@click.option("--model", metavar="NAME", help="The model for every case.")
@click.option(
    "--routing",
    type=click.Choice(["auto", "bandit", "static", "shadow", "off"]),
    help="How models are chosen.",
)
@click.option("--lessons/--no-lessons", default=None, help="Set knowledge.lessons.")
@click.option(
    "--share-lessons/--no-share-lessons", default=None, help="Whether cases learn from those before."
)
@click.option("--repeats", type=click.IntRange(1, 100), metavar="N", help="Trials of each case.")
@click.option("--jobs", type=click.IntRange(1, 64), default=1, metavar="N", help="Trials at once.")
@click.option("--budget", type=MONEY, help="Start nothing once the whole evaluation has spent this.")
@click.option("--judge", metavar="CLI[/MODEL]", help="Also ask a model about each change that lands.")
@click.option("--replay", type=INPUT_FILE, help="Rerun the agents recorded in these results, with no model.")
@click.option("--reference", is_flag=True, help="Use scripted agents that apply each case's reference.")
@click.option("--scripted", is_flag=True, help="Label the results: the configured agent is a script.")
@click.option(
    "-o", "--output", type=OUTPUT_FILE, help="The results file. If it exists, the evaluation goes on from it."
)
@click.option("-y", "--yes", is_flag=True, help="Spend money without asking.")
def run(output: Path | None, yes: bool, as_json: bool, **given: Any) -> None:
    """Score a configuration on SUITE: `golden`, a suite file, or a file of SWE-bench instances.

    Each case runs in a throwaway repository, and what lands is graded by hidden tests. The same command
    goes on after an interruption. Exit codes: 0 every trial was scored, 3 some were not, 130 interrupted.
    """
    experiment = _experiment(given)
    heading = experiment.heading(Redactor(os.environ))
    digest = fingerprint([heading.model_dump(mode="json")])[:6]
    output = output or Path(f"eval-{slug(heading.suite)}-{heading.agents}-{digest}.jsonl")
    with open_results(output, heading) as results_file:
        experiment.check(results_file.results)
        progress = _Progress(sum(map(len, to_do(experiment, results_file.results))), experiment.repeats)
        _announce(experiment, results_file.results, progress.total, output, yes)
        halt: str | None = None

        async def work() -> None:
            nonlocal halt
            halt = await evaluate(experiment, results_file, progress)

        try:
            finished = until_interrupted(work)
        finally:
            if results_file.results.ended or results_file.results.unfinished:
                show_score(results_file.results, as_json, output)
    if left := progress.total - progress.done:
        cause = "it was interrupted" if not finished else halt or "see above"
        say(
            f"Not scored yet: {counted(left, 'trial')} ({one_line(cause)}). The same command goes on.",
            error=True,
        )
    sys.exit(130 if not finished else 3 if left else 0)


def _experiment(given: dict[str, Any]) -> Experiment:
    stand_ins = [name for name in ("replay", "reference") if given[name]]
    of_agents = [name for name in ("scripted", "cli", "model", "routing") if given[name]]
    if stand_ins and len(clash := stand_ins + of_agents) > 1:
        raise InputError(f"--{clash[0]} cannot go with --{clash[1]}.")
    recording = read_results(given["replay"]) if given["replay"] else None
    suite, settings = chosen_suite(given), chosen_settings(given, recording)
    sharing = recording.heading.share_lessons if recording else suite.share_lessons
    suite = replace(
        suite, share_lessons=sharing if given["share_lessons"] is None else given["share_lessons"]
    )
    judge = None
    if given["judge"] is not None:
        cli, _, model = given["judge"].strip().partition("/")
        if cli.lower() in ("", "auto"):
            raise InputError("Name the judge's agent, as in `--judge claude/opus`.")
        judge = Route(cli=cli.lower(), model=model or None)
    settings = with_agents_checked(
        settings, None if recording or given["reference"] else suite, judge, os.environ
    )
    recorded = max((it.repeat for it in recording.trials), default=1) if recording else 1
    return Experiment(
        suite,
        settings,
        recording
        or ("reference" if given["reference"] else "scripted" if given["scripted"] else "configured"),
        given["repeats"] or min(recorded, 100),
        given["jobs"],
        given["budget"] or None,
        judge,
    )


def _announce(experiment: Experiment, results: Results, left: int, output: Path, yes: bool) -> None:
    held = f" {output} holds {len(results.ended)} already." if results.ended else ""
    afresh = " Give another --output to run them again." if not left else ""
    say(f"{one_line(results.heading.label)}\n{counted(left, 'trial')} to run.{held}{afresh}", error=True)
    if experiment.suite.share_lessons and (chains := len(to_do(experiment, results))) < min(
        experiment.jobs, left
    ):
        warn(
            [
                f"These cases share lessons and so run in order, {chains} at a time. --no-share-lessons frees them."
            ]
        )
    if left and (experiment.agents == "real" or experiment.judge):
        cap = f"The budget is {money(experiment.budget)}" if experiment.budget else "There is no --budget"
        say(f"This costs money, and the agents' work is thrown away. {cap}.", error=True)
        if not yes:
            confirm_spending()


class _Progress:
    def __init__(self, total: int, repeats: int) -> None:
        self.total, self.done, self._repeats = total, 0, repeats
        self._warned: set[str] = set()

    def scored(self, trial: Trial) -> None:
        self.done += 1
        name = trial.case + (f" #{trial.repeat}" if self._repeats > 1 else "")
        spent = "" if trial.cost_usd is None else f", {money(trial.cost_usd)}"
        text = f"{self.done}/{self.total} {name}: {outcome(trial)} ({duration(trial.seconds)}{spent})"
        say(f"  {one_line(text)}", error=True)

    def unscored(self, case: str, reason: str) -> None:
        say(f"  {one_line(f'{case}: not scored, because {reason}')}", error=True)

    def warned(self, message: str) -> None:
        warn([message] if message not in self._warned else [])
        self._warned.add(message)
