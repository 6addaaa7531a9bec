"""`audit`: the chain, its records, and what is made from them."""

import csv
import os
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click
import orjson

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import MOMENT, OUTPUT_FILE, in_repository, json_option
from bernstein.cli.spreadsheet import inert_cell
from bernstein.cli.text import counted, one_line, say, say_json, warn
from bernstein.errors import BernsteinError
from bernstein.extras.audit.api import Audit
from bernstein.extras.audit.commands.lineage import taint, why
from bernstein.extras.audit.commands.report import report
from bernstein.journal.history import timestamp

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])
_WIDEST_DETAIL = 76


def with_audit(work: Callable[[Audit], _T]) -> _T:
    async def opened(orchestrator: Orchestrator) -> _T:
        return work(orchestrator.audit)

    return in_repository(opened)


@click.group(commands=[why, taint, report])
def audit() -> None:
    """Check and query the record of every run, .sdd/audit.log.

    RUN is a run's id, or any part that tells it from the others. Without it, the latest run is meant.
    """


@audit.command()
@json_option
def verify(as_json: bool) -> None:
    """Name the first line that was edited, removed, moved or inserted."""
    try:
        intact = in_repository(lambda orchestrator: orchestrator.audit.verify())
    except BernsteinError as error:
        if as_json:
            say_json({"verified": False, "error": str(error)})
        raise
    if as_json:
        say_json({"verified": True, **vars(intact)})
    elif intact.records:
        say(
            "\n".join(
                [f"The audit chain holds: {counted(intact.records, 'record')}.", *map(one_line, intact.notes)]
            )
        )
    else:
        say("Nothing has been recorded here yet.")


@audit.command()
@json_option
def diagnose(as_json: bool) -> None:
    """List every fault in the chain, and say what to do."""
    found = with_audit(Audit.diagnose)
    if as_json:
        say_json(found)
    elif not found.lines and not found.faults:
        say("Nothing has been recorded here yet.")
    else:
        sound = f"The first {found.intact} are sound" if found.intact < found.lines else "Each is sound"
        say(
            f"The log has {counted(found.lines, 'line')}. {sound}."
            if found.intact
            else "No record could be verified."
        )
        for fault in found.faults:
            say(
                one_line(f"{fault.place}: {fault.cause}" + (f" ({fault.record})" if fault.record else "")),
                colour="red",
            )
        for note in [*([f"... and {found.more_faults} more."] if found.more_faults else []), *found.notes]:
            say(one_line(note))
        if found.faults:
            say(
                "\nNo run will start until this is mended. Either put back the key, or the log with its head,\n"
                "or keep the log aside and begin anew:\n"
                '  bernstein audit restart --reason "WHAT HAPPENED"'
            )
    sys.exit(1 if found.faults else 0)


@audit.command()
@click.option("-r", "--reason", default="not given", help="For the new chain's first record.")
def restart(reason: str) -> None:
    """Start a new chain, keeping the old one beside it.

    What earlier runs landed is forgotten, so a plan is run in full and older commits have no provenance.
    """
    kept = in_repository(lambda orchestrator: orchestrator.audit.restart(reason))
    say(f"A new chain has begun. The old one is .sdd/{kept}.")


def _filters(command: _F) -> _F:
    for option in (
        click.option("--since", type=MOMENT, help="Only since `today`, a date, or an age such as 7d."),
        click.option(
            "--type", "types", metavar="NAME", multiple=True, help="Only these, such as 'change.*'."
        ),
        click.option("--task", metavar="ID", help="Only this task's."),
        click.option("--run", metavar="RUN", help="Only this run's. `latest` is one."),
    ):
        command = option(command)
    return command


@audit.command()
@_filters
@click.option(
    "-n", "--limit", type=click.IntRange(0), default=40, metavar="N", help="The last N (40). 0 is all."
)
@json_option
def show(limit: int, as_json: bool, **filters: Any) -> None:
    """Show the latest records."""

    def last(audit: Audit) -> None:
        lines = audit.lines(**filters)
        records = map(orjson.loads, audit.shareable(iter(deque(lines, limit)) if limit else lines))
        if as_json:
            say_json(list(records))
            return
        run = None
        for record in records:
            if record["run"] != run:
                say(f"Run {run}" if (run := record["run"]) else "Between runs", colour="cyan")
            clock = time.strftime("%m-%d %H:%M:%S", time.localtime(record["at"]))
            say(f"{record['seq']:>6}  {clock}  {record['type']:<18}  {_detail(record['data'])}".rstrip())
        if run is None:
            say("No record matches.")

    with_audit(last)


def _detail(data: dict[str, Any]) -> str:
    """The plain values first, since the nested ones are long."""
    shown = sorted(
        ((it, value) for it, value in data.items() if value), key=lambda it: isinstance(it[1], dict | list)
    )
    text = one_line(
        " ".join(f"{it}={value if isinstance(value, str) else _json(value)}" for it, value in shown)
    )
    text = re.sub(r"\b([0-9a-f]{8})[0-9a-f]{32,56}\b", r"\1", text)
    return text if len(text) <= _WIDEST_DETAIL else text[: _WIDEST_DETAIL - 3] + "..."


def _json(value: object) -> str:
    return orjson.dumps(value).decode()


@audit.command()
@_filters
@click.option(
    "--format", "form", type=click.Choice(["jsonl", "csv"]), default="jsonl", help="jsonl unless given."
)
@click.option("-o", "--output", type=OUTPUT_FILE, help="A file to write.")
def export(form: str, output: Path | None, **filters: Any) -> None:
    """Write records out, with secrets masked, if the chain holds."""

    async def write(orchestrator: Orchestrator) -> None:
        audit = orchestrator.audit
        await audit.verify()
        lines = audit.shareable(audit.lines(**filters))
        with click.open_file(output or "-", "w", encoding="utf-8") as file:
            if form == "csv":
                csv.writer(file).writerows(_rows(lines))
            else:
                file.writelines(f"{line}\n" for line in lines)

    in_repository(write)


def _rows(lines: Iterable[str]) -> Iterator[list[str]]:
    yield ["seq", "time", "run", "type", "task", "data", "hmac"]
    for it in map(orjson.loads, lines):
        task = str(inert_cell(it["data"].get("task", "")))
        yield [it["seq"], timestamp(it["at"]), it["run"], it["type"], task, _json(it["data"]), it["hmac"]]


@audit.command()
@click.option("--pem", is_flag=True, help="In the form that OpenSSL reads.")
def key(pem: bool) -> None:
    """Print the public key that checks this repository's receipts."""
    say(with_audit(lambda audit: audit.public_key(pem=pem)))


@audit.command()
@click.argument("run", required=False)
@click.option("-o", "--output", type=OUTPUT_FILE, help="Put a copy here.")
def receipt(run: str | None, output: Path | None) -> None:
    """Make a run's receipt again, and print its path."""
    path, data = in_repository(lambda orchestrator: orchestrator.audit.receipt(run))
    if output:
        output.write_bytes(data)
    say(str(output or os.path.relpath(path)))


@audit.command()
@click.argument("run", required=False)
@click.option(
    "--to", metavar="WHERE", help="A folder or s3://BUCKET/PREFIX. Else audit.evidence, or .sdd/evidence."
)
@json_option
def bundle(run: str | None, to: str | None, as_json: bool) -> None:
    """Store a run's receipt with its prompts, diffs and gate output."""
    made = in_repository(lambda orchestrator: orchestrator.audit.bundle(run, to))
    if as_json:
        say_json(made)
        return
    if made.missing:
        warn(
            [
                f"{counted(len(made.missing), 'item')} had been removed or changed: {', '.join(made.missing[:5])}"
            ]
        )
    say(f"The receipt and {counted(made.items, 'item')} are in {made.address}")
