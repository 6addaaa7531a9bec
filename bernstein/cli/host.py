"""`host`, which is not listed: the background process of a run that an MCP client or an editor asked for."""

import sys

import click

from bernstein.cli.foreground import OutputMode, in_foreground


@click.command(hidden=True)
@click.option("--again", is_flag=True, help="Resume the latest run, however it ended.")
def host(again: bool) -> None:
    """Run the work that another process is about to send, and end when it is done."""
    sys.exit(
        in_foreground(
            lambda orchestrator: orchestrator.background.host(again=again),
            OutputMode(non_interactive=True),
        )
    )
