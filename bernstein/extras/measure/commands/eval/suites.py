"""`eval check` and `eval add-case`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Any

import click

from bernstein.cli.common import OUTPUT_FILE, in_repository
from bernstein.cli.text import one_line, say, say_json
from bernstein.extras.measure.commands.common import until_interrupted
from bernstein.extras.measure.commands.eval.options import chosen_settings, chosen_suite, suite_options
from bernstein.extras.measure.evaluation import dead_letters
from bernstein.extras.measure.evaluation.grading import FailedCheck, flaw_in
from bernstein.extras.measure.evaluation.results import FORMAT_VERSION
from bernstein.testing import throwaway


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
