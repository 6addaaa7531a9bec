"""`eval run`, `eval check` and `eval add-case`: the commands that take a suite."""

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import anyio
import click

from bernstein.cli.common import MONEY, OUTPUT_FILE, in_repository, json_option, project_root
from bernstein.cli.text import counted, duration, money, one_line, say, say_json, warn
from bernstein.config.load import Config, load_config, read_config
from bernstein.config.merge import effective
from bernstein.config.model import Overrides, Settings
from bernstein.core.values import Route, fingerprint, slug
from bernstein.errors import InputError
from bernstein.extras.measure import throwaway
from bernstein.extras.measure.commands.common import INPUT_FILE, confirm_spending, until_interrupted
from bernstein.extras.measure.commands.eval.results import outcome, show_score
from bernstein.extras.measure.evaluation import dead_letters, repositories, swebench
from bernstein.extras.measure.evaluation.experiments import Experiment, with_agents_checked
from bernstein.extras.measure.evaluation.grading import FailedCheck, flaw_in
from bernstein.extras.measure.evaluation.results import (
    FORMAT_VERSION,
    Results,
    Trial,
    open_results,
    read_results,
)
from bernstein.extras.measure.evaluation.suites import EvalSuite, load_suite, narrowed
from bernstein.extras.measure.evaluation.trials import evaluate, to_do
from bernstein.extras.measure.spending import Spending
from bernstein.redaction import Redactor


def suite_options(command: Any) -> Any:
    for option in (
        json_option,
        click.option("--test-command", metavar="COMMAND", help="For SWE-bench instances: grade them here."),
        click.option(
            "--clones",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            help="For SWE-bench instances: the folder with their repositories.",
        ),
        click.option("--sandbox", metavar="NAME", help="Where agents, gates and hidden tests run."),
        click.option("--config", type=INPUT_FILE, help="The settings. By default, this repository's."),
        click.option("--case", "cases", metavar="ID", multiple=True, help="Only this case. It may hold `*`."),
        click.argument("suite"),
    ):
        command = option(command)
    return command


def chosen_suite(given: dict[str, Any]) -> EvalSuite:
    if swebench.holds_instances(given["suite"]):
        suite = swebench.load_instances(given["suite"], given["clones"], given["test_command"])
    else:
        suite = load_suite(given["suite"])
        if given["clones"] or given["test_command"]:
            raise InputError(
                "--clones and --test-command are for SWE-bench instances. A suite gives its own."
            )
    warn(suite.warnings)
    return anyio.run(repositories.with_full_commits, narrowed(suite, given["cases"]), os.environ)


def chosen_settings(given: dict[str, Any], recording: Results | None = None) -> Settings:
    if path := given["config"]:
        config = read_config(path, str(path))
    else:
        config = Config(recording.heading.recorded_settings()) if recording else load_config(project_root())
    warn(config.warnings)
    flags = Overrides(**{name: given.get(name) for name in ("cli", "model", "routing", "sandbox")})
    settings = throwaway.quiet(effective(config, {}, flags).settings)
    settings = throwaway.with_plugins_of(project_root(), settings)
    if (lessons := given.get("lessons")) is not None:
        knowledge = settings.knowledge.model_copy(update={"lessons": lessons})
        settings = settings.model_copy(update={"knowledge": knowledge})
    return settings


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
            async with Spending.here("eval", slug(heading.suite)) as spending:
                is_paid = experiment.agents == "real" or experiment.judge
                halt = await evaluate(
                    experiment, results_file, progress, spending=spending if is_paid else None
                )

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


@click.command(short_help="Show that a suite's cases are sound.")
@suite_options
def check(as_json: bool, **given: Any) -> None:
    """Show that each case of SUITE fails before any change, and passes with its reference.

    It starts no agent. Exit codes: 0 every case is sound, 3 some are not.
    """
    suite, settings = chosen_suite(given), chosen_settings(given)
    found: dict[str, FailedCheck | None] = {}

    async def work() -> None:
        for case in suite.cases:
            found[case.id] = flaw = await flaw_in(case, settings, throwaway.variables(None))
            say(one_line(f"{case.id}: {flaw.reason if flaw else 'ok'}"), error=as_json)
            for line in flaw.output.strip().splitlines()[-12:] if flaw else ():
                say(f"    {line}", error=as_json)

    if not until_interrupted(work):
        sys.exit(130)
    sound = sum(flaw is None for flaw in found.values())
    if as_json:
        rows = [
            {"id": name, "sound": not flaw, "reason": flaw and flaw.reason} for name, flaw in found.items()
        ]
        say_json({"version": FORMAT_VERSION, "suite": suite.name, "cases": rows})
    else:
        say(
            f"\nSound: {sound} of {len(found)}. A sound case fails before any change, and passes with its reference."
        )
    sys.exit(0 if sound == len(found) else 3)


@click.command("add-case", short_help="Make a case of a dead letter.")
@click.argument("task")
@click.argument("suite", type=OUTPUT_FILE)
@click.option("--hidden", metavar="FILE", multiple=True, help="A test file that agents will not see.")
@click.option("--test-command", metavar="COMMAND", help="By default, the task's signals and the run's gates.")
@click.option("--fixed-in", metavar="COMMIT", help="Take the reference and the hidden files from here.")
def add_case(
    task: str, suite: Path, hidden: tuple[str, ...], test_command: str | None, fixed_in: str | None
) -> None:
    """Add the dead letter TASK to the file SUITE, as a case that starts where it did."""
    paths = [os.path.abspath(it) for it in hidden]
    case = in_repository(lambda it: dead_letters.case_from(it, task, paths, test_command, fixed_in))
    dead_letters.add_case(case, suite)
    say(f"Added {one_line(case.id)} to {suite}. To see whether it can tell good work from none:")
    say(f"  bernstein eval check {shlex.quote(str(suite))}")
