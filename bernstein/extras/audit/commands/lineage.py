"""`audit why` and `audit taint`."""

import os
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from bernstein.cli.common import in_repository, json_option
from bernstein.cli.text import columns, counted, money, one_line, say, say_json
from bernstein.gates.catalog import CHECKS
from bernstein.journal import layout
from bernstein.plan.model import TRUST_ORDER, Trust

if TYPE_CHECKING:
    from bernstein.extras.audit.lineage import Origin, OriginTask

_MOST_COMMITS, _MOST_SOURCES = 10, 20

_revision = click.option(
    "--rev", "revision", metavar="COMMIT", help="Look at this commit or branch, not HEAD."
)


@click.command()
@click.argument("place", metavar="PATH[:LINE]")
@_revision
@json_option
def why(place: str, revision: str | None, as_json: bool) -> None:
    """Show the task, prompt, model, gates and approvals behind code."""
    match = None if os.path.lexists(place) else re.fullmatch(r"(.+):([1-9]\d{0,8})", place, re.DOTALL)
    path, line = (match[1], int(match[2])) if match else (place, None)
    origins = in_repository(lambda it: it.audit.why(os.path.abspath(path), line, revision=revision))
    if as_json:
        say_json(origins)
        return
    say("\n\n".join("\n".join(_origin(origin)) for origin in origins[:_MOST_COMMITS]))
    if more := origins[_MOST_COMMITS:]:
        say(f"\n... and {counted(len(more), 'older commit')}. --json has them all.")


def _origin(origin: "Origin") -> Iterator[str]:
    yield one_line(f"{origin.commit[:12]} {origin.subject}")
    rows = [row for task in origin.tasks for row in _task(task, origin.commit)]
    rows += [("unknown", f"its message names {it}, which the journal lacks") for it in origin.unrecorded]
    for name, text in rows or [("author", f"{origin.author}, not by way of Bernstein")]:
        yield f"  {name:<9} {one_line(text)}"


def _task(task: "OriginTask", commit: str) -> Iterator[tuple[str, str]]:
    yield "task", f"{task.task}: {task.title} (run {task.run})"
    if task.landed_as is None:
        yield "note", "it did not land in that run, and its work was carried on"
    elif task.landed_as != commit:
        yield "note", f"it landed as {task.landed_as[:12]}: the gates below saw that commit, not this one"
    for it in task.sessions:
        who = f"{it.agent}/{it.model}" if it.model else it.agent
        outcome = f", verdict {it.verdict}" if it.verdict else ""
        yield it.purpose, f"{who}, cost {money(it.cost_usd)}{outcome}"
        digest = f" (SHA-256 {it.prompt[:12]})" if it.prompt else ""
        yield "  prompt", f"{layout.FOLDER}/{layout.prompt(task.run, it.id)}{digest}"
        yield "  inputs", _inputs(it.inputs) or "not recorded"
        if it.looked_up:
            yield "  read", _inputs(it.looked_up)
    for worker in task.workers:
        yield "work", f"by the outside worker {worker}"
    if task.landed_as:
        yield "gates", gates_line(task.gates)
    for approval in task.approvals:
        by = f" by {approval.by}" if approval.by else ""
        yield "approval", f"{approval.outcome}{by} (card {approval.card[:8]}): {approval.action}"


def _inputs(inputs: list[dict[str, str]]) -> str:
    return ", ".join(dict.fromkeys(f"{_named(it['kind'], it['name'])} ({it['trust']})" for it in inputs))


def _named(kind: str, name: str) -> str:
    """A fact's name is its hash, which `knowledge lookup` shortens alike."""
    return f"{kind} {name[:10] if kind in ('fact', 'post') else name}"


def gates_line(gates: dict[str, str]) -> str:
    quiet = [name for name, status in gates.items() if name in CHECKS and status == "passed"]
    parts = [f"{name} {status}" for name, status in gates.items() if name not in quiet]
    return (
        ", ".join(parts + ([f"{counted(len(quiet), 'built-in check')} passed"] if quiet else []))
        or "none recorded"
    )


@click.command()
@click.argument("path")
@_revision
@click.option(
    "--require", type=click.Choice(TRUST_ORDER), help="Exit with 1 if it is trusted less than this."
)
@json_option
def taint(path: str, revision: str | None, require: Trust | None, as_json: bool) -> None:
    """Give the lowest trust class behind a file or folder.

    Where provenance is missing, the answer is `public` and the exit code is 1.
    """
    found = in_repository(lambda it: it.audit.taint(os.path.abspath(path), revision=revision))
    if as_json:
        say_json(found)
    else:
        say(
            one_line(
                f"{found.path}: {found.trust}" + (", since provenance is missing" if found.missing else "")
            )
        )
        rows = [["missing", reason, ""] for reason in found.missing]
        for it in found.sources:
            into = f"run {it.run}" if it.kind == "task" else f"into {it.task} of run {it.run}"
            rows.append(
                [it.trust, _named(it.kind, it.name), into]
                if it.run
                else [it.trust, it.name, "people's commits"]
            )
        more = (
            [f"  ... and {len(rows) - _MOST_SOURCES} more. --json has them all."]
            if rows[_MOST_SOURCES:]
            else []
        )
        say("\n".join([*columns(rows[:_MOST_SOURCES]), *more]))
    too_low = require and TRUST_ORDER.index(found.trust) > TRUST_ORDER.index(require)
    sys.exit(1 if found.missing or too_low else 0)
