"""`logs` and `diff`: what happened in a run, and what one task did."""

import sys

import anyio
import click

from bernstein.api.event_lines import line_for
from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import in_repository
from bernstein.cli.text import say, say_json, say_json_line
from bernstein.core import events as ev

FOLLOW_SECONDS = 0.25


@click.command()
@click.argument("task", required=False)
@click.option("--run", metavar="RUN", help="Of this run, and not the latest.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run ends.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, or with --follow an object a line.")
def logs(task: str | None, run: str | None, follow: bool, as_json: bool) -> None:
    """Show the latest run's events, or the transcripts and gate output of TASK."""
    if run and follow:
        raise click.UsageError("Only the latest run can be followed. Give --run or --follow, not both.")

    async def show(orchestrator: Orchestrator) -> None:
        name = orchestrator.audit.find_run(run) if run else None
        if task:
            await _show_task(orchestrator, task, name, follow=follow, as_json=as_json)
        else:
            await show_events(orchestrator, name, follow=follow, as_json=as_json)

    in_repository(show)


async def show_events(
    orchestrator: Orchestrator, run: str | None = None, *, follow: bool, as_json: bool = False
) -> None:
    if follow:
        async for record in orchestrator.history.follow():
            if line := line_for(record):
                say_json_line(_event(record, line)) if as_json else say(line)
        return
    lines = [
        (record, line) for record in await orchestrator.history.events(run) if (line := line_for(record))
    ]
    if as_json:
        say_json([_event(record, line) for record, line in lines])
    else:
        say("\n".join(line for _, line in lines))


def _event(record: ev.Record, line: str) -> dict[str, object]:
    """`audit show --json` has the whole record."""
    _clock, _, text = line.partition(" ")
    return {"seq": record.seq, "at": record.at, "type": record.type, "task": record.task, "text": text}


async def _show_task(
    orchestrator: Orchestrator, task: str, run: str | None, *, follow: bool, as_json: bool
) -> None:
    if as_json and not follow:
        say_json([{"name": name, "text": text} for name, text in await orchestrator.history.logs(task, run)])
        return
    shown: dict[str, int] = {}
    heading = None
    while True:
        going = follow and orchestrator.is_live
        for name, text in await orchestrator.history.logs(task, run):
            if not (new := text[shown.get(name, 0) :]) and name in shown:
                continue
            shown[name] = len(text)
            if as_json:
                say_json_line({"name": name, "text": new})
                continue
            if name != heading:  # A tournament's entries write at the same time.
                say(f"── {(heading := name)}", colour="cyan")
            if new:
                say(new.rstrip("\n"))
        if not going:
            break
        await anyio.sleep(FOLLOW_SECONDS)
    if not shown:
        say(f"This run has no transcript of {task}.", error=True)


@click.command()
@click.argument("task")
@click.option("--stat", is_flag=True, help="List only the files.")
def diff(task: str, stat: bool) -> None:
    """Show what TASK landed, or else its latest saved work."""
    patch = in_repository(lambda orchestrator: orchestrator.history.diff(task, stat=stat))
    if not sys.stdout.isatty():
        click.echo(patch, nl=False, color=True)  # Byte for byte, so that `git apply` takes it.
        return
    for line in patch.splitlines():
        say(line, colour={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))
