"""`cost`: what has been spent, by run, task, role, model and day."""

import time
from dataclasses import astuple, fields
from datetime import datetime
from functools import partial

import click

from bernstein.api.ledger import GROUPINGS, Charge, Saving, Total, breakdown, total
from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import MOMENT, json_option, pass_orchestrator
from bernstein.cli.spreadsheet import say_csv
from bernstein.cli.text import counted, money, one_line, say, say_json, say_json_line

ROWS_IN_OVERVIEW = 8
_TOKENS = ("INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE")


@click.command()
@click.option("--by", type=click.Choice(list(GROUPINGS)), multiple=True, help="Show this breakdown in full.")
@click.option("--run", metavar="RUN", help="Only this run, or `latest`.")
@click.option("--since", type=MOMENT, help="Only since `today`, a date, or an age such as 7d.")
@click.option("--against", metavar="MODEL", help="Estimate the saving against this model.")
@click.option(
    "-f",
    "--follow",
    "--tail",
    "tail",
    is_flag=True,
    help="Show the last ten sessions, then each as it ends, until the run does.",
)
@click.option(
    "--csv", "as_csv", is_flag=True, help="Print CSV: a row for each session, or for each group of --by."
)
@json_option
@pass_orchestrator
async def cost(
    orchestrator: Orchestrator,
    by: tuple[str, ...],
    run: str | None,
    since: float | None,
    against: str | None,
    tail: bool,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Break down what has been spent in this repository, failed attempts, planners and reviewers included."""
    given = {"--csv": as_csv, "--json": as_json, "--tail": tail, "--by": by, "--against": against}
    for pair in (("--csv", "--json"), ("--tail", "--by"), ("--tail", "--against"), ("--csv", "--against")):
        if all(given[flag] for flag in pair):
            raise click.UsageError(f"Give {' or '.join(pair)}, not both.")

    ledger = orchestrator.costs
    if tail:
        await _follow(orchestrator, run, since or 0, as_csv=as_csv, as_json=as_json)
        return
    charges = ledger.charges(run=run, since=since or 0)
    groups = {it: breakdown(charges, it) for it in by or GROUPINGS}
    if as_csv and by:
        say_csv([["by", *_names(Total)], *([it, *astuple(row)] for it in groups for row in groups[it])])
    elif as_csv:
        say_csv([_names(Charge), *map(_csv_row, charges)])
    elif as_json:
        saving = ledger.saving(charges, against)
        say_json({"version": 1, "total": total(charges), "by": groups, "saving": saving})
    elif charges:
        saving = ledger.saving(charges, against)
        _show_tables(groups, total(charges), whole=bool(by))
        if saving:
            say(_describe(saving))
    else:
        say("Nothing has been spent" + (" that matches." if run or since else " in this repository."))


def _show_tables(groups: dict[str, list[Total]], everything: Total, *, whole: bool) -> None:
    rows: list[list[str] | str] = []
    for by, totals in groups.items():
        shown = totals
        if not whole:
            shown = totals[-ROWS_IN_OVERVIEW:] if by in ("run", "day") else totals[:ROWS_IN_OVERVIEW]
        rows += [[by.upper(), "SESSIONS", *_TOKENS, "COST"], *map(_cells, shown)]
        if hidden := len(totals) - len(shown):
            rows.append(f"and {hidden} more: `bernstein cost --by {by}`")
        rows.append("")
    cells = [row for row in rows if isinstance(row, list)]
    first, *rest = (min(max(map(len, column)), 40) for column in zip(*cells, strict=True))
    for row in rows:
        say(row if isinstance(row, str) else "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], rest)]))
    say(f"Total: {_amount(everything)} in {counted(everything.sessions, 'session')}.")
    if everything.unpriced:
        say(
            f"The cost of {counted(everything.unpriced, 'session')} is unknown: no price, or no usage reported."
        )


def _cells(row: Total) -> list[str]:
    tokens = (row.input_tokens, row.output_tokens, row.cache_read_tokens, row.cache_write_tokens)
    return [one_line(row.name), str(row.sessions), *map(_short, tokens), _amount(row)]


def _short(tokens: int) -> str:
    if tokens < 10_000:
        return str(tokens)
    return f"{tokens / 1e3:.0f}k" if tokens < 999_500 else f"{tokens / 1e6:.1f}M"


def _amount(row: Total) -> str:
    return money(row.cost_usd) + (" + unknown" if row.unpriced and row.cost_usd is not None else "")


def _describe(saving: Saving) -> str:
    difference = f"{money(abs(saving.saved_usd))} {'less' if saving.saved_usd >= 0 else 'more'}"
    left_out = (
        f" {counted(saving.tasks_left_out, 'task')} could not be compared." if saving.tasks_left_out else ""
    )
    return (
        f"Estimate: {difference} than always using {one_line(' or '.join(saving.against))} "
        f"({money(saving.spent_usd)} against {money(saving.baseline_usd)} "
        f"for {counted(saving.tasks, 'task')}).{left_out}"
    )


async def _follow(
    orchestrator: Orchestrator, run: str | None, since: float, *, as_csv: bool, as_json: bool
) -> None:
    charges = partial(orchestrator.costs.charges, run=run, since=since)
    shown = {(it.seq, it.at) for it in charges()[:-10]}
    if as_csv:
        say_csv([_names(Charge)])
    async for _ in orchestrator.history.changes(until_idle=True):
        for charge in (it for it in charges() if (it.seq, it.at) not in shown):
            shown.add((charge.seq, charge.at))
            if as_csv:
                say_csv([_csv_row(charge)])
            else:
                say_json_line(charge) if as_json else say(_line(charge))


def _line(charge: Charge) -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(charge.at))
    who = one_line(f"{GROUPINGS['task'](charge)} ({charge.role}, {GROUPINGS['model'](charge)})")
    return f"{when}  {money(charge.cost_usd):>8}  {_short(charge.usage.tokens):>6} tokens  {who}"


def _names(kind: type[Charge] | type[Total]) -> list[str]:
    return [field.name for field in fields(kind)]


def _csv_row(charge: Charge) -> list[object]:
    when = datetime.fromtimestamp(charge.at).astimezone().isoformat(timespec="seconds")
    return [when if name == "at" else getattr(charge, name) for name in _names(Charge)]
