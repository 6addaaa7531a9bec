"""`bernstein task`: what the user does with one task."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import MOVING, Run, TaskStatus, command
from bernstein.cli.common import in_repository, pass_orchestrator
from bernstein.cli.foreground import OutputMode, go_on_with, output_options
from bernstein.cli.summary import show_needs
from bernstein.cli.tasks import NOT_LIVE, TAKEN_UP
from bernstein.cli.text import one_line, say
from bernstein.errors import BernsteinError, InputError

INTERRUPTED = 130


@click.group()
def task() -> None:
    """Take over, hand back or follow up one task."""


@task.command()
@click.argument("name", metavar="TASK")
@click.option("--edit", is_flag=True, help="Open the folder in $VISUAL or $EDITOR.")
@click.option("--agent", is_flag=True, help="Go on with its agent's own conversation there.")
def checkout(name: str, edit: bool, agent: bool) -> None:
    """Take TASK over, and print the path of a folder with its work and its packages.

    Its agent is ended first, and no other starts until `task resume`. Nothing removes the folder while it
    holds your edits.
    """
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if edit and agent:
        raise click.UsageError("Give either --edit or --agent.")
    if edit and not editor:
        raise InputError("--edit needs an editor. Set VISUAL or EDITOR, as in `EDITOR=code`.")

    async def prepare(orchestrator: Orchestrator) -> tuple[Sequence[str], Path, Mapping[str, str]]:
        orchestrator.on_progress(_aside)
        folder = await orchestrator.takeover.checkout(name)
        click.echo(bytes(folder))
        if agent:
            conversation = await orchestrator.takeover.conversation(name)
            return conversation.argv, folder, conversation.environment
        # As for git, the variable is a command line, which may have flags.
        return ["/bin/sh", "-c", f'{editor} "$@"', "sh", str(folder)] if edit else [], folder, os.environ

    argv, folder, environment = in_repository(prepare)
    if argv or sys.stdout.isatty():
        _aside(f"When it is ready, `{command('task submit', name)}` sends it through the gates.")
    if argv:
        os.chdir(folder)
        os.execve(argv[0], list(argv), {**environment, "PWD": str(folder)})


@task.command()
@click.argument("name", metavar="TASK")
@click.option("--message", default="", help="For the commit. By default, yours there or the title.")
@output_options
@pass_orchestrator
async def submit(
    orchestrator: Orchestrator, name: str, message: str, non_interactive: bool, json_status: bool
) -> int:
    """Send the files in TASK's folder, committed or not, through the gates.

    With no live run, this resumes the task's run, so that its dependents follow. The exit code is 0 if TASK
    landed, and 3 if it did not.
    """
    mode = OutputMode(non_interactive, json_status)
    orchestrator.on_progress(_aside)

    async def begin(_: Orchestrator) -> Run | None:
        if not (run := await orchestrator.takeover.submit(name, message)):
            _aside(f"{name} is at the gates of the live run.")
            await orchestrator.takeover.verdict(name)
        return run

    its_run = await orchestrator.history.run_with(name)
    if (code := await go_on_with(orchestrator, its_run, begin, mode)) == INTERRUPTED:
        _aside(f"Your files are as you left them. `bernstein status` says how {name} stands.")
        return INTERRUPTED
    verdict = await orchestrator.takeover.verdict(name)
    if verdict.status is TaskStatus.CLOSED:
        say(f"\n{name} landed as {(verdict.commit or '')[:8]}.", error=json_status, colour="green")
        show_needs(verdict.needs, error=json_status, whole=True)
        is_undelivered = code and orchestrator.history.latest_run().state == "succeeded"
        return 3 if is_undelivered or any(it.kind == "merge" for it in verdict.needs) else 0
    reason = one_line(verdict.reason or "the run ended before its verdict")
    say(f"\n{name} did not land: {reason}.", error=json_status, colour="red")
    if verdict.status is TaskStatus.FAILED:
        folder = await orchestrator.takeover.folder(name)
        onward = f"Your files are as you left them, in {folder}. Submit them again once they are mended."
    elif verdict.status is TaskStatus.PENDING_APPROVAL:
        onward = f"`{command('approve', name)}` lets it land."
    else:
        onward = "Your work is kept. `bernstein status` says what it waits for."
    say("\n\n".join(filter(None, [verdict.output, onward])), error=json_status)
    return 3


@task.command()
@click.argument("name", metavar="TASK")
@click.option("-m", "--note", default="", help="What was done, for the record and for its dependents.")
@pass_orchestrator
async def done(orchestrator: Orchestrator, name: str, note: str) -> None:
    """Record that TASK was done elsewhere. Nothing is verified, and its dependents may go on.

    Commit the work to the target first, so that they see it. Later runs of the plan skip TASK.
    """
    orchestrator.on_progress(_aside)
    is_live = await orchestrator.takeover.done(name, note)
    if name not in orchestrator.history.latest_run().tasks:
        onward = " It is from an earlier run: running its plan again goes on with its dependents."
    else:
        onward = "" if is_live else NOT_LIVE
    say(f"Marked {name} as done. It was not verified.{onward}")
    show_needs(await orchestrator.takeover.edits_left(name), whole=True)


def _aside(text: str) -> None:
    say(text, error=True)


@task.command()
@click.argument("name", metavar="TASK")
@pass_orchestrator
async def suspend(orchestrator: Orchestrator, name: str) -> None:
    """End TASK's agent for now, keeping its work and its conversation."""
    await orchestrator.tasks.suspend(name)
    say(f"Suspended {name}.")


@task.command()
@click.argument("name", metavar="TASK")
@pass_orchestrator
async def resume(orchestrator: Orchestrator, name: str) -> None:
    """Let a suspended or blocked TASK go on, or hand it back to an agent with your edits."""
    aside = "" if name in orchestrator.history.latest_run().tasks else TAKEN_UP
    say(f"{name} may go on." + (aside if await orchestrator.tasks.retry(name) else NOT_LIVE))


@task.command()
@click.argument("name", metavar="TASK")
@click.argument("text")
@click.option("--id", metavar="NEW", help="The new task's. By default it is TASK-follow-up.")
@click.option("--run", metavar="RUN", help="TASK is that of this run, and not of the newest that has it.")
@click.option("--detach", is_flag=True, help="Do not wait for it.")
@output_options
@pass_orchestrator
async def follow_up(
    orchestrator: Orchestrator,
    name: str,
    text: str,
    id: str | None,
    run: str | None,
    detach: bool,
    non_interactive: bool,
    json_status: bool,
) -> int:
    """Ask for one more change to TASK, of any run. It joins the live run, or starts one.

    The new task is told TASK's request, diff and closing words. The exit code is that of a run of it alone.
    """
    from bernstein.cli.added import follow_added

    added = await orchestrator.tasks.follow_up(
        name, text, id=id, run=run and orchestrator.history.find_run(run)
    )
    say(f"{added.ids[0]} follows up {name}, in run {added.run}.", error=json_status)
    code = await follow_added(orchestrator, added, OutputMode(non_interactive, json_status), wait=not detach)
    latest = orchestrator.history.latest_run()
    forges = orchestrator.extension("forges")
    if latest.settings.merge_strategy != "pr" and not forges.is_delivery_branch(latest.target):
        return code
    is_over = not (detach or code or any(it.status in MOVING for it in latest.tasks.values()))
    try:
        said = await orchestrator.background.closing_words() if is_over else None
    except BernsteinError as error:
        say(f"error: {error}", error=True)
        return 3
    say(said or "What lands is pushed to the pull request once the run has done its work.", error=json_status)
    return code
