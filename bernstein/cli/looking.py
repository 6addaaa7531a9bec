"""`status`, `live`, `logs`, `diff`, `ps` and `recap`. Only the dashboard can change anything."""

import sys
import time
from collections.abc import Iterator
from functools import partial

import anyio
import click

from bernstein.api.lines import line_for
from bernstein.api.orchestrator import Orchestrator
from bernstein.api.records import Processes
from bernstein.cli.attending import Manner
from bernstein.cli.common import in_repository, json_option
from bernstein.cli.extras import missing
from bernstein.cli.summary import as_markdown, headline, recap_row, show_summary
from bernstein.cli.text import columns, duration, one_line, say, say_json, warn
from bernstein.core import events as ev
from bernstein.core.verdicts import GateStatus
from bernstein.errors import InputError
from bernstein_supervisors import Node

FOLLOW_SECONDS = 0.25


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show how the latest run stands, whether or not it is live."""
    report = in_repository(Orchestrator.status)
    if as_json:
        say_json(report)
    else:
        show_summary(report, whole=True)


@click.command()
@click.option("--run", metavar="ID", help="Open this earlier run, and not the latest.")
@click.option(
    "--theme", metavar="NAME", envvar="BERNSTEIN_THEME", help="Such as nord, gruvbox or textual-light."
)
@click.option("--classic", is_flag=True, help="Show the plain view of `bernstein run`.")
def live(run: str | None, theme: str | None, classic: bool) -> None:
    """Watch and steer the live run, or look through a finished one. Leaving never ends a run."""
    interactive = _can_take_keys() and not classic
    advice = missing("tui", "textual", "aiofiles") if interactive else None
    if interactive and not advice:
        from bernstein.tui.app import open_dashboard

        sys.exit(in_repository(partial(open_dashboard, run=run, theme=theme)))
    if run:
        raise InputError(
            f"--run is for the full dashboard. {advice or 'That needs a terminal, and no --classic.'}"
        )
    if advice:
        say(f"Showing the plain view and not the dashboard. {advice}", error=True)

    async def watch(orchestrator: Orchestrator) -> None:
        if Manner().has_terminal:
            from bernstein.cli.view import View

            with View(error=False) as view:
                await view.keep_fresh(orchestrator.status)
        else:
            await _show_events(True, orchestrator)
        show_summary(await orchestrator.status())

    in_repository(watch)


@click.command()
@click.argument("task", required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run ends.")
def logs(task: str | None, follow: bool) -> None:
    """Show the latest run's events, or the transcripts and gate output of TASK."""
    in_repository(partial(_show_task, task, follow) if task else partial(_show_events, follow))


def _can_take_keys() -> bool:
    return Manner().has_terminal and sys.stdin.isatty()


async def _show_events(follow: bool, orchestrator: Orchestrator) -> None:
    reader = orchestrator.records.events()
    while True:
        going = follow and orchestrator.records.is_live()
        for line in filter(None, map(line_for, reader.records())):
            say(line)
        if not going:
            return
        await anyio.sleep(FOLLOW_SECONDS)


async def _show_task(task: str, follow: bool, orchestrator: Orchestrator) -> None:
    shown: dict[str, int] = {}
    while True:
        going = follow and orchestrator.records.is_live()
        for name, text in orchestrator.records.logs(task):
            if name not in shown:
                say(f"── {name}", colour="cyan")
            if new := text[shown.get(name, 0) :]:
                say(new.rstrip("\n"))
            shown[name] = len(text)
        if not going:
            break
        await anyio.sleep(FOLLOW_SECONDS)
    if not shown:
        say(f"No agent has worked on {task} in this run.")


@click.command()
@click.argument("task")
@click.option("--stat", is_flag=True, help="List only the files.")
def diff(task: str, stat: bool) -> None:
    """Show what TASK landed, or else its latest saved work."""
    patch = in_repository(lambda orchestrator: orchestrator.records.diff(task, stat=stat))
    if not sys.stdout.isatty():
        click.echo(patch, nl=False, color=True)  # Byte for byte, so that `git apply` takes it.
        return
    for line in patch.splitlines():
        say(line, colour={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))


@click.command()
@json_option
def ps(as_json: bool) -> None:
    """Show the live run's actors, with mailbox depths, restarts and agents' pids."""
    found = in_repository(lambda orchestrator: orchestrator.records.processes())
    if as_json:
        agents = [
            {"session": it.id, "task": it.task, "pid": it.pid, "agent": str(it.route)} for it in found.agents
        ]
        say_json({"run_id": found.run.id, "tree": found.tree, "agents": agents})
    elif found.tree:
        rows = [["ACTOR", "STATE", "MAIL", "RESTARTS", "AGENT"], *_tree_rows(found, found.tree, "", "")]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
    elif found.agents:
        say(
            "No orchestrator is live, but these agents are. `bernstein resume` adopts them; `bernstein stop` ends them."
        )
        say("\n".join(columns([[it.id, _agent(found, it.id)] for it in found.agents])))
    else:
        say("No run is live.")


def _tree_rows(found: Processes, node: Node, branch: str, indent: str) -> Iterator[list[str]]:
    yield [branch + node.name, node.state, str(node.depth), str(node.restarts), _agent(found, node.name)]
    for child in node.children:
        last = child is node.children[-1]
        yield from _tree_rows(
            found, child, indent + ("└─ " if last else "├─ "), indent + ("   " if last else "│  ")
        )


def _agent(found: Processes, name: str) -> str:
    running = (it for it in found.agents if it.id == name)
    return one_line(
        "".join(f"pid {it.pid}, {it.route}, {duration(time.time() - it.opened_at)}" for it in running)
    )


@click.command()
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@json_option
def recap(markdown: bool, as_json: bool) -> None:
    """Sum up the latest run: each task's outcome, time and cost, and what happened along the way."""

    async def gather(orchestrator: Orchestrator) -> None:
        report = await orchestrator.status()
        notable = filter(_is_notable, orchestrator.records.events().records())
        happenings = list(filter(None, map(line_for, notable)))
        if as_json:
            say_json(report.model_dump(mode="json") | {"happenings": happenings})
        elif markdown:
            say(as_markdown(report, happenings))
        else:
            say(headline(report) + (f"\nWhy: {one_line(report.reason)}." if report.reason else "") + "\n")
            header = ["TASK", "TITLE", "STATE", "ATTEMPTS", "TIME", "COST", "COMMIT OR REASON"]
            say("\n".join(columns([header, *map(recap_row, report.tasks)], indent="")))
            onward = [command for command in report.next if not command.startswith("bernstein recap")]
            for heading, items in (("Along the way", happenings), ("Next", onward)):
                if items:
                    say("\n".join([f"\n{heading}:", *(f"  {item}" for item in items)]))
            warn(report.warnings)

    in_repository(gather)


def _is_notable(record: ev.Record) -> bool:
    match record.event:
        case ev.Verified(gates=gates):
            return any(gate.status not in (GateStatus.PASSED, GateStatus.SKIPPED) for gate in gates)
        case ev.AgentEnded(failure=failure):
            return failure is not None
    kinds = (
        ev.Rejected,
        ev.RunResumed,
        ev.ProviderPaused,
        ev.LimitChanged,
        ev.BudgetReached,
        ev.LandingDiverted,
    )
    return isinstance(record.event, kinds)
