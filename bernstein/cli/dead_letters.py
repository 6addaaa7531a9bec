"""`dead-letter`: tasks that used up their attempts."""

import sys

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import in_repository, json_option
from bernstein.cli.foreground import OutputMode, in_foreground
from bernstein.cli.run import output_options
from bernstein.cli.text import columns, say, say_json
from bernstein.core.state import Unlanded
from bernstein.core.values import slug
from bernstein.journal import layout
from bernstein.runtime.run import Run


@click.group()
def dead_letter() -> None:
    """List, show or retry tasks that failed."""


def _facts(letter: Unlanded) -> dict[str, object]:
    failure, refs = letter.prior_work.failure, letter.prior_work.refs
    return {
        "id": letter.spec.id,
        "title": letter.spec.title,
        "run_id": letter.run,
        "failure": failure.kind if failure else None,
        "reason": letter.reason,
        "attempts": letter.attempts,
        "ref": refs[-1] if refs else None,
        "folder": f".sdd/{layout.DEAD_LETTERS}/{slug(letter.spec.id)}",
    }


@dead_letter.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the tasks that failed, in this run and earlier ones."""

    async def read(orchestrator: Orchestrator) -> list[dict[str, object]]:
        return [_facts(letter) for letter in orchestrator.history.dead_letters()]

    letters = in_repository(read)
    if as_json:
        say_json(letters)
    else:
        rows = [[str(letter[key]) for key in ("id", "failure", "reason")] for letter in letters]
        say("\n".join(columns(rows, indent="")) or "There are no dead letters.")


@dead_letter.command()
@click.argument("task")
@json_option
def show(task: str, as_json: bool) -> None:
    """Show why TASK failed, and where its work and transcripts are."""

    async def read(orchestrator: Orchestrator) -> Unlanded:
        return orchestrator.history.dead_letter(task)

    letter = in_repository(read)
    failure = letter.prior_work.failure
    if as_json:
        say_json(
            _facts(letter) | {"output": failure and failure.output, "findings": failure and failure.findings}
        )
        return
    say(
        "\n".join(
            columns(
                [[key, str(value)] for key, value in _facts(letter).items() if value is not None], indent=""
            )
        )
    )
    if failure and failure.output.strip():
        say(f"\n{failure.output.strip()}")


@dead_letter.command()
@click.argument("task")
@output_options
def retry(task: str, non_interactive: bool, json_status: bool) -> None:
    """Give TASK a new set of attempts, going on from its work. Its dependents follow if it lands."""

    async def begin(orchestrator: Orchestrator) -> Run | None:
        if orchestrator.history.dead_letter(task).run != (await orchestrator.status()).run_id:
            say(
                f"{task} is from an earlier run, so it goes alone. Run its plan again for its dependents.",
                error=True,
            )
        run = await orchestrator.retry_dead_letter(task)
        if run is None:
            say(f"The live run is trying {task} again.", error=json_status)
        return run

    sys.exit(in_foreground(begin, OutputMode(non_interactive, json_status)))
