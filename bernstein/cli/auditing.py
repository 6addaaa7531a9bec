"""`audit`."""

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import in_repository
from bernstein.cli.text import counted, say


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
