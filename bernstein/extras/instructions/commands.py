"""`knowledge instructions`."""

from typing import TYPE_CHECKING

import click

from bernstein.cli.common import json_option, pass_orchestrator
from bernstein.cli.text import columns, say, say_json

if TYPE_CHECKING:
    from bernstein.api.orchestrator import Orchestrator

_LEFT = "does not load AGENTS.md, and was left as it is: add that by hand"
_SAID = {
    "nothing": ("loads AGENTS.md", "loads AGENTS.md"),
    "writing": ("written", "is missing"),
    "a line": ("now imports AGENTS.md, below what it held", "does not import AGENTS.md"),
    "removing": ("removed, since its AGENTS.md is gone", "imports an AGENTS.md that is gone"),
    "you": (_LEFT, _LEFT),
}


@click.command(short_help="Point CLAUDE.md and its like to AGENTS.md.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a file is out of date.")
@click.option("--cli", "clis", metavar="NAME", multiple=True, help="In place of claude and gemini.")
@json_option
@pass_orchestrator
async def instructions(
    orchestrator: "Orchestrator", check: bool, clis: tuple[str, ...], as_json: bool
) -> int:
    """Point each CLI's own file, such as CLAUDE.md, to the AGENTS.md beside it.

    Runs need none of these files. They are for people who start a CLI by hand.
    """
    files = await orchestrator.knowledge.instructions(clis, write=not check)
    left = [it for it in files if it.needs == "you" or (check and it.needs != "nothing")]
    if as_json:
        say_json({"version": 1, "ok": not left, "files": files})
    else:
        say("\n".join(columns([[it.path, _SAID[it.needs][check]] for it in files], "")))
        if any(it.needs != "you" for it in left):
            say("Run this without --check, and commit the result.")
    return 1 if left else 0
