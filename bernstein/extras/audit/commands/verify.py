"""`verify`."""

import sys
from functools import partial

import anyio
import click

from bernstein.api.types import how_many_landed
from bernstein.cli.common import json_option
from bernstein.cli.text import columns, money, one_line, say, say_json
from bernstein.extras.audit.commands.lineage import gates_line
from bernstein.extras.audit.signing import NotVerified
from bernstein.extras.audit.verification import Receipt, ReceiptTask, verify_receipt

_MOST_ROWS = 30
_COLOURS = {"warning": "yellow", "failed": "red"}


@click.command()
@click.argument("receipt")
@click.option("--key", metavar="KEY", help="Accept only this signer: a public key, or its file.")
@click.option(
    "--repo", type=click.Path(exists=True, file_okay=False), help="A repository that must hold the run."
)
@click.option("--no-repo", is_flag=True, help="Do not look at the current folder's repository.")
@json_option
def verify(receipt: str, key: str | None, repo: str | None, no_repo: bool, as_json: bool) -> None:
    """Check RECEIPT: a receipt's file, or an evidence bundle's folder or s3:// address.

    It needs no .sdd/, repository or network. Inside the run's repository, it also checks the commits and the
    audit chain. The exit code is 1 if any check fails, or if nobody named the signer.
    """
    if repo and no_repo:
        raise click.UsageError("Give either --repo or --no-repo.")
    try:
        found = anyio.run(partial(verify_receipt, receipt, key=key, repository=repo or not no_repo))
    except NotVerified as error:
        if as_json:
            say_json({"verified": False, "error": str(error)})
        raise
    if as_json:
        say_json(found)
    else:
        _show(found.receipt)
        for check in found.checks:
            say(
                f"  {check.result:<8} {check.name:<12} {one_line(check.detail)}",
                colour=_COLOURS.get(check.result),
            )
        say(
            "\nVerified." if found.verified else "\nNOT VERIFIED.",
            colour="green" if found.verified else "red",
        )
    sys.exit(0 if found.verified else 1)


def _show(receipt: Receipt) -> None:
    progress = how_many_landed(receipt.tasks, receipt.branch)
    say(one_line(f"Run {receipt.run} {receipt.state}: {progress}, cost {money(receipt.cost_usd)}."))
    rows = [_row(task) for task in sorted(receipt.tasks, key=lambda it: not (it.commit and it.proof == []))]
    rows += [[it.task or "plan", it.outcome, it.by, "", f"{it.kind} approval"] for it in receipt.approvals]
    more = [f"  ... and {len(rows) - _MOST_ROWS} more"] if rows[_MOST_ROWS:] else []
    changes = receipt.dependencies.changes if receipt.dependencies else []
    more += [f"  {one_line(f'{it.task} {it}')}" for it in changes[:_MOST_ROWS]]
    more += [f"  ... and {len(changes) - _MOST_ROWS} more dependencies"] if changes[_MOST_ROWS:] else []
    say("\n".join([*columns(rows[:_MOST_ROWS]), *more, ""]))


def _row(task: ReceiptTask) -> list[str]:
    authors = (it for it in task.sessions if it.purpose not in ("review", "test") and it.agent)
    agents = ", ".join(dict.fromkeys("/".join(filter(None, (it.agent, it.model))) for it in authors))
    proof = "" if task.proof is None or task.status != "closed" else ", ".join(task.proof) or "unproven"
    if task.done_elsewhere:
        return [task.id, "done elsewhere", task.by or "", "not verified", ""]
    agents = ", ".join(filter(None, [agents, task.by and f"{task.by} by hand"]))
    if task.unchanged:
        return [task.id, "no change", agents, ", ".join(task.proof or ()), ""]
    if task.skipped:
        return [task.id, "skipped", "", "", "landed earlier" if task.landed_earlier else "ticked off"]
    return [
        task.id,
        (task.commit or "")[:8] or task.status,
        agents,
        proof,
        gates_line(task.gates) if task.gates else "",
    ]
