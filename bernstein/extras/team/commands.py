"""`knowledge pin`."""

from typing import TYPE_CHECKING

import click

from bernstein.cli.common import json_option, pass_orchestrator
from bernstein.cli.text import one_line, say, say_json
from bernstein.extras.team.names import MANIFEST

if TYPE_CHECKING:
    from bernstein.api.orchestrator import Orchestrator


@click.command(short_help="Pin the team, so that a run refuses drift.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if anything has drifted.")
@json_option
@pass_orchestrator
async def pin(orchestrator: "Orchestrator", check: bool, as_json: bool) -> int:
    """Pin the roles, prompts, skills and models in bernstein.team.json. A run then refuses drift."""
    drift = await orchestrator.knowledge.pin(write=not check)
    if as_json:
        say_json({"version": 1, "ok": not (check and drift), "drift": drift})
    elif drift:
        say(f"The team has drifted from {MANIFEST}:" if check else f"Wrote {MANIFEST}. Commit it.")
        say("\n".join(f"  {one_line(it)}" for it in drift))
    else:
        say(f"The team is as {MANIFEST} pins it.")
    return 1 if check and drift else 0
