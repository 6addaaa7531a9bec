"""`audit` and `cleanup`."""

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import in_repository, json_option
from bernstein.cli.text import counted, say, say_json


@click.group()
def audit() -> None:
    """Check the record of every run, .sdd/audit.log."""


@audit.command()
def verify() -> None:
    """Check the HMAC chain, and name the first line that was edited, removed, moved or inserted."""

    async def check(orchestrator: Orchestrator) -> int:
        return orchestrator.records.verify()

    say(f"The audit chain holds: {counted(in_repository(check), 'record')}.")


@audit.command()
@click.option("-r", "--reason", default="not given", help="For the new chain's first record.")
def restart(reason: str) -> None:
    """Start a new chain, keeping the old one beside it. What earlier runs landed is forgotten."""
    kept = in_repository(lambda orchestrator: orchestrator.restart_audit_chain(reason))
    say(f"A new chain has begun. The old one is .sdd/{kept}.")


@click.command()
@click.option(
    "--drop-unlanded", is_flag=True, help="Also delete all work that has not landed. This is final."
)
@json_option
def cleanup(drop_unlanded: bool, as_json: bool) -> None:
    """Remove spare worktrees and the transcripts of earlier runs. The audit log and unlanded work stay."""
    done = in_repository(lambda orchestrator: orchestrator.cleanup(drop_unlanded=drop_unlanded))
    if as_json:
        say_json(done)
        return
    what = f"{counted(done.worktrees, 'worktree')} and the transcripts of {counted(done.runs, 'earlier run')}"
    say(f"Removed {what}, freeing {done.freed_bytes / 1e6:.1f} MB.")
    for heading, names in (("Dropped", done.dropped), ("Kept, since it has not landed", done.kept)):
        if names:
            say("\n".join([f"{heading}:", *(f"  {name}" for name in names)]))
