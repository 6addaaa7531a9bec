"""`audit report`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from bernstein.cli.common import MOMENT, in_repository, json_option
from bernstein.cli.spreadsheet import say_csv
from bernstein.cli.text import counted, one_line, say, say_json
from bernstein.extras.audit.commands.lineage import gates_line

if TYPE_CHECKING:
    from bernstein.extras.audit.compliance import Change, ComplianceReport

_HEADINGS = (
    "title",
    "commit",
    "branch",
    "asked_by",
    "request",
    "gates",
    "proof",
    "approved_by",
    "dependencies",
)


@click.command()
@click.argument("receipts", nargs=-1)
@click.option("--since", type=MOMENT, help="From `today`, a date, or an age such as 90d.")
@click.option("--until", type=MOMENT, help="Up to the start of this day, or to this age.")
@click.option("--key", metavar="KEY", help="Accept only this signer: a public key, or its file.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a row for each change, exception and failure.")
@json_option
def report(as_csv: bool, as_json: bool, **asked: Any) -> None:
    """Say who asked for each change of a period, what proved it and who approved it.

    It reads this repository's receipts, and any RECEIPTS or bundles from elsewhere. The exit code is 1 if one of
    them does not verify. The report is evidence for a reviewer, and certifies nothing.
    """
    if as_csv and as_json:
        raise click.UsageError("Give either --csv or --json.")
    found = in_repository(lambda orchestrator: orchestrator.audit.report(**asked))
    if as_json:
        say_json(found)
    elif as_csv:
        say_csv(_rows(found))
    else:
        say("\n".join(" " * depth + one_line(line) for depth, line in _lines(found)))
    sys.exit(0 if found.verified else 1)


def _cells(it: "Change") -> list[str]:
    gates, proof = gates_line(it.gates) if it.gates else "", ", ".join(it.proof)
    asked, approved = [it.asked_by or "", it.request], [it.approved_by or "", "; ".join(it.dependencies)]
    return [it.title, it.commit or "", it.branch, *asked, gates, proof, *approved]


def _rows(found: "ComplianceReport") -> Iterator[list[str]]:
    blank = [""] * len(_HEADINGS)
    yield ["kind", "run", "task", "control", "detail", *_HEADINGS]
    yield ["notice", "", "", "", f"{found.notice} {_period(found)}", *blank]
    yield from (["failure", "", "", "recorded", it, *blank] for it in found.failures)
    yield from (
        ["control", "", "", it.id, f"{it.statement} See {it.related}.", *blank] for it in found.controls
    )
    yield from (["person", "", "", "approved", it, *blank] for it in _people(found))
    yield from (["change", it.run, it.task, "", "", *_cells(it)] for it in found.changes)
    yield from (["exception", it.run, it.task, it.control, it.detail, *blank] for it in found.exceptions)


def _people(found: "ComplianceReport") -> list[str]:
    return [f"By audit.people, {name} is {', '.join(accounts)}." for name, accounts in found.people.items()]


def _period(found: "ComplianceReport") -> str:
    return f"The period is from {found.since or 'the first record'} to {found.until or 'now'}."


def _lines(found: "ComplianceReport") -> Iterator[tuple[int, str]]:
    """Each with its indent."""
    counts = (
        (len(found.runs), "verified receipt"),
        (len(found.changes), "change"),
        (len(found.exceptions), "exception"),
    )
    yield from (
        (0, it)
        for it in (found.notice, "", _period(found), f"It has {', '.join(counted(*it) for it in counts)}.")
    )
    yield from ((0, it) for it in _people(found))
    for change in found.changes:
        yield from ((0, ""), (0, f"{change.task} of run {change.run}"))
        for name, cell in zip(_HEADINGS, _cells(change), strict=True):
            yield 2, f"{name.replace('_', ' ')}: {cell or 'none'}"
    for control in found.controls:
        gaps = [it for it in found.exceptions if it.control == control.id]
        yield from ((0, ""), (0, f"Control `{control.id}`: {control.statement} ({control.related})"))
        for gap in gaps:
            place = " of ".join(filter(None, (gap.task, gap.run and f"run {gap.run}")))
            yield 2, f"exception: {place}{place and ': '}{gap.detail}"
        if not gaps:
            yield (
                2,
                "No exception was found."
                if found.changes
                else "There is no verified change to hold against it.",
            )
    yield 0, ""
    yield from ((0, f"failed: {it}") for it in found.failures)
    yield (
        0,
        "The evidence holds." if found.verified else "NOT VERIFIED. What failed is left out of this report.",
    )
