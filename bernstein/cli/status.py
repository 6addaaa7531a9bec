"""`status`, `logs`, `diff`, `ps` and `recap`: how a run stands, and what happened in it."""

import re
import sys
import time
from math import inf
from textwrap import TextWrapper

import click

from bernstein.api.event_lines import line_for
from bernstein.api.history import Processes, Recap
from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import Report, TaskReport, TaskStatus
from bernstein.api.types import events as ev
from bernstein.cli.common import json_option, pass_orchestrator, pass_runs_orchestrator
from bernstein.cli.summary import (
    NEED_SECTIONS,
    headline,
    need_groups,
    need_line,
    other_advice,
    remarks_of,
    show_needs,
    show_summary,
    title_of,
    why_of,
)
from bernstein.cli.text import (
    columns,
    duration,
    money,
    one_line,
    say,
    say_json,
    say_json_line,
    warn,
)
from bernstein.text import listed


@click.command()
@json_option
@pass_runs_orchestrator
async def status(orchestrator: Orchestrator, as_json: bool) -> None:
    """Show how the latest run stands, whether or not it is live."""
    report = await orchestrator.status()
    if as_json:
        say_json(report)
    else:
        show_summary(report, whole=True)


@click.command()
@click.argument("task", required=False)
@click.option("--run", metavar="RUN", help="Of this run, and not the latest.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run ends.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, or with --follow an object a line.")
@pass_orchestrator
async def logs(
    orchestrator: Orchestrator, task: str | None, run: str | None, follow: bool, as_json: bool
) -> None:
    """Show the latest run's events, or the transcripts and gate output of TASK in the newest run that has it."""
    if run and follow:
        raise click.UsageError("Only the latest run can be followed. Give --run or --follow, not both.")
    name = orchestrator.history.find_run(run) if run else None
    if task:
        await _show_task(orchestrator, task, name, follow=follow, as_json=as_json)
    else:
        await show_events(orchestrator, name, follow=follow, as_json=as_json)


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
    run = (await orchestrator.history.run_that_did(task, run)).id
    shown: dict[str, int] = {}
    heading = None
    async for _ in orchestrator.history.changes(until_idle=True, timeout=inf if follow else 0, tick=0.25):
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
    if not shown:
        say(f"There is no transcript of {task}.", error=True)


@click.command()
@click.argument("task")
@click.option("--stat", is_flag=True, help="List only the files.")
@click.option("--run", metavar="RUN", help="In this run, and not the newest that has TASK.")
@pass_orchestrator
async def diff(orchestrator: Orchestrator, task: str, stat: bool, run: str | None) -> None:
    """Show what TASK landed, or else its latest saved work."""
    patch = await orchestrator.history.diff(task, stat=stat, run=run and orchestrator.history.find_run(run))
    if not sys.stdout.isatty():
        click.echo(patch, nl=False, color=True)  # Byte for byte, so that `git apply` takes it.
        return
    for line in patch.splitlines():
        say(line, colour={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))


@click.command()
@json_option
@pass_orchestrator
async def ps(orchestrator: Orchestrator, as_json: bool) -> None:
    """Show the live run's actors, with mailbox depths, restarts and agents' pids."""
    found = await orchestrator.history.processes()
    if as_json:
        agents = [
            {"session": it.id, "task": it.task, "pid": it.pid, "agent": str(it.route)} for it in found.agents
        ]
        say_json({"run_id": found.run.id, "tree": found.tree, "agents": agents})
    elif found.tree:
        rows = [["ACTOR", "STATE", "MAIL", "RESTARTS", "AGENT"]] + [
            [branch + it.name, it.state, str(it.depth), str(it.restarts), _agent(found, it.name)]
            for branch, it in found.actors()
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
    elif found.agents:
        say(
            "No orchestrator is live, but these agents are. `bernstein resume` adopts them; `bernstein stop` ends them."
        )
        say("\n".join(columns([[it.id, _agent(found, it.id)] for it in found.agents])))
    else:
        say("No run is live.")


def _agent(found: Processes, name: str) -> str:
    running = (it for it in found.agents if it.id == name)
    return one_line(
        "".join(f"pid {it.pid}, {it.route}, {duration(time.time() - it.opened_at)}" for it in running)
    )


@click.command()
@click.argument("run", required=False)
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@json_option
@pass_runs_orchestrator
async def recap(orchestrator: Orchestrator, run: str | None, markdown: bool, as_json: bool) -> None:
    """Sum up RUN: what needs you, with the commands for it, and then each task's outcome, time and cost.

    RUN is a run's id, or any part that tells it from the others, or a task of it. By default it is the latest.
    """
    if markdown and as_json:
        raise click.UsageError("Give --markdown or --json, not both.")
    account = await orchestrator.recap(run)
    if as_json:
        say_json(account)
    elif markdown:
        say(_markdown(account))
    else:
        _show_recap(account)


def _show_recap(recap: Recap) -> None:
    say(headline(recap) + (f"\nWhy: {one_line(why)}." if (why := why_of(recap)) else ""))
    show_needs(recap.needs_you, whole=True)
    if not recap.needs_you:
        say("\nNothing needs you.")
    if recap.left_earlier:
        say("\nLeft by earlier runs:")
        rows = [[listed(names), f"bernstein recap {run}"] for run, names in recap.left_earlier.items()]
        say("\n".join(columns(rows)))
    say("\n".join(["", *_recap_table(_landed_first(recap))]))
    onward = [it for it in other_advice(recap) if not it.startswith("bernstein recap")]
    for heading, items in (
        ("To know", _remarks(recap)),
        ("Along the way", recap.happenings),
        ("Next", onward),
    ):
        if items:
            say("\n".join([f"\n{heading}:", *(f"  {item}" for item in items)]))
    warn(recap.warnings)


def _recap_table(tasks: list[TaskReport]) -> list[str]:
    """It fits 80 columns, since the words of any length go below their task's figures."""
    rows = [["TASK", "STATE", "ATTEMPTS", "TIME", "COST", "COMMIT"]]
    below: list[list[str]] = [[]]
    for task in tasks:
        name, title, *figures, proof, outcome = _recap_row(task)
        rows.append([name, *figures, outcome if task.commit else ""])
        below.append([f"{title} ({proof})" if proof else title, "" if task.commit else outcome])
    wrap = TextWrapper(80, initial_indent="  ", subsequent_indent="    ").wrap
    return [
        line
        for row, texts in zip(columns(rows, indent="", widest_first=22), below, strict=True)
        for line in (row, *(part for text in texts for part in wrap(one_line(text))))
    ]


def _landed_first(recap: Recap) -> list[TaskReport]:
    places = {name: place for place, name in enumerate(recap.landed)}
    return sorted(recap.tasks, key=lambda task: places.get(task.id, len(places) + task.skipped))


def _remarks(report: Report) -> list[str]:
    return [one_line(f"{task.id}: {remark}") for task in report.tasks for remark in remarks_of(task)]


def _markdown(recap: Recap) -> str:
    lines = [f"# {_escaped(recap.name)}", "", _escaped(headline(recap))]
    lines += ["", f"Why: {_escaped(why)}."] if (why := why_of(recap)) else []
    for heading, kinds, _ in NEED_SECTIONS:
        groups = need_groups([it for it in recap.needs_you if it.kind in kinds])
        lines += ["", f"## {heading}"] if groups else []
        for needs, actions in groups:
            lines += ["", *(f"- {_escaped(need_line(it))}" for it in needs), ""]
            lines += [f"      {one_line(it.command)}  # {one_line(it.purpose)}" for it in actions]
    lines += [
        "",
        "## Tasks",
        "",
        "| Task | Title | State | Attempts | Time | Cost | Proof | Commit or reason |",
        "|---|---|---|---|---|---|---|---|",
    ]
    lines += ["| " + " | ".join(map(_escaped, _recap_row(task))) + " |" for task in _landed_first(recap)]
    for heading, items in (
        ("To know", _remarks(recap)),
        ("Along the way", recap.happenings),
        ("Warnings", recap.warnings),
    ):
        lines += ["", f"## {heading}", "", *(f"- {_escaped(item)}" for item in items)] if items else []
    return "\n".join(lines)


def _recap_row(task: TaskReport) -> list[str]:
    state: str = "skipped" if task.skipped else "landed" if task.status is TaskStatus.CLOSED else task.status
    state = "done elsewhere" if task.done_elsewhere else state
    outcome = (task.commit or "")[:8] or task.reason or ("" if task.answer is None else "no change")
    return [
        task.id,
        title_of(task),
        state,
        str(task.attempts),
        duration(task.seconds),
        money(task.cost_usd),
        task.proof_in_words,
        outcome,
    ]


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|#&~]|(?<!\w)_|_(?!\w))", r"\\\1", one_line(text))
