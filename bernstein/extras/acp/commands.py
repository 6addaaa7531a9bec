"""`acp`."""

import os
import stat

import anyio
import click

from bernstein.errors import InputError
from bernstein.plugins import require


@click.command()
@click.argument("action", required=False, type=click.Choice(["serve"]), metavar="[serve]")
def acp(action: str | None) -> None:
    """Be an editor's agent, over the Agent Client Protocol on standard input and output.

    Each message is a goal, which is planned and run. The run goes on if the editor is closed.
    """
    require("acp", "acp")
    if not all(
        stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in (os.fstat(it).st_mode for it in (0, 1))
    ):
        raise InputError(
            "An editor starts `bernstein acp` and talks to it over pipes. See docs/reference/server.md."
        )
    from bernstein.extras.acp.agent import serve

    anyio.run(serve, dict(os.environ))
