"""`check`."""

import os
import sys
from pathlib import Path

import anyio
import click

from bernstein.api import check as checking
from bernstein.cli.text import one_line, say
from bernstein.config.model import GateSpec
from bernstein.core.verdicts import SHOWN_OF_EACH_GATE, GateResult, GateStatus
from bernstein.text import clip


@click.command()
def check() -> None:
    """Run the gates on the files that are here, committed or not. Exit 3 if one fails.

    In your checkout they run on a copy, with its own packages, and change nothing of yours. In an agent's
    workspace they run in place, with its task's own commands.
    """
    results = anyio.run(checking.check, Path.cwd(), dict(os.environ), _show)
    if not results:
        say("There is no gate to run. Set quality_gates.test_command in bernstein.yaml.")
    sys.exit(3 if any(result.blocks for result in results) else 0)


def _show(spec: GateSpec, result: GateResult) -> None:
    passed = result.status in (GateStatus.PASSED, GateStatus.SKIPPED)
    status = result.status.replace("_", " ") + ("" if passed or spec.required else " (optional)")
    say(one_line(f"{spec.name} {status}: {spec.command}"), colour="green" if passed else "red")
    if not passed:
        say(f"{clip(result.output, SHOWN_OF_EACH_GATE).strip() or result.summary}\n")
