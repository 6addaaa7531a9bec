"""`init`."""

import os
from pathlib import Path

import anyio
import click

from bernstein.api.init import Starter, probe
from bernstein.cli.text import columns, say, warn
from bernstein.config.load import LOCATIONS


@click.command()
@click.option("--print", "only_print", is_flag=True, help="Print the settings, and write nothing.")
def init(only_print: bool) -> None:
    """Detect languages, gates and agents, and write a short bernstein.yaml. Runs work without one, too.

    Settings that exist are never replaced.
    """
    starter = anyio.run(probe, Path.cwd(), dict(os.environ))
    if only_print:
        say(starter.text.rstrip())
        warn(starter.warnings)
    elif existing := next((name for name in LOCATIONS if os.path.lexists(starter.root / name)), None):
        say(f"{starter.root / existing} exists, and was left as it is.")
        say("`bernstein config` shows its settings, and `bernstein init --print` what a new one would hold.")
    else:
        with open(path := starter.root / LOCATIONS[0], "x", encoding="utf-8") as file:
            file.write(starter.text)
        say(f"Wrote {path}.", colour="green")
        _describe(starter)


def _describe(starter: Starter) -> None:
    gates = [f"{gate.name}: {gate.command}" for gate in starter.gates] or ["none found"]
    rows = [
        ["Languages", ", ".join(starter.languages) or "none recognised"],
        ["Agents", ", ".join(starter.agents) or "none installed"],
        *(["" if at else "Gates", gate] for at, gate in enumerate(gates)),
    ]
    say("\n".join(columns(rows)))
    warn(starter.warnings)
    first = (
        'bernstein -g "GOAL"  # plan a goal and run it'
        if starter.agents
        else "bernstein agents --all  # how to install one"
    )
    say(f"\nNext:\n  bernstein doctor  # check that a run could start\n  {first}")
