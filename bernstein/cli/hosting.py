"""`host`, which is not listed: the background process of a run that an MCP client or an editor asked for."""

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.attending import Manner, attend


@click.command(hidden=True)
def host() -> None:
    """Run the work that another process is about to send, and end when it is done."""
    attend(Orchestrator.open_for_sender, Manner(non_interactive=True))
