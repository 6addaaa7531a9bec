"""`bernstein task`: what the user does with one task."""

import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import pass_orchestrator
from bernstein.cli.tasks import NOT_LIVE
from bernstein.cli.text import say


@click.group()
def task() -> None:
    """Suspend or resume one task."""


@task.command()
@click.argument("name", metavar="TASK")
@pass_orchestrator
async def suspend(orchestrator: Orchestrator, name: str) -> None:
    """End TASK's agent for now, keeping its work and its conversation."""
    await orchestrator.tasks.suspend(name)
    say(f"Suspended {name}.")


@task.command()
@click.argument("name", metavar="TASK")
@pass_orchestrator
async def resume(orchestrator: Orchestrator, name: str) -> None:
    """Let a suspended or blocked TASK go on."""
    say(f"{name} may go on." + ("" if await orchestrator.tasks.retry(name) else NOT_LIVE))
