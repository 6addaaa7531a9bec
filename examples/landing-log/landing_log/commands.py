"""`bernstein landings`."""

import anyio
import click

from bernstein import Orchestrator
from landing_log.log import log_path


@click.command()
def landings():
    """Show the log of landed tasks."""

    async def find():
        async with Orchestrator() as orchestrator:
            return log_path(orchestrator.root, orchestrator.settings)

    path = anyio.run(find)
    click.echo(path.read_text().rstrip() if path.exists() else "Nothing has landed yet.")
