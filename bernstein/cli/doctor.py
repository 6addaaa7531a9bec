"""`doctor`."""

import os
import shutil
import sys
import textwrap
from pathlib import Path

import anyio
import click

from bernstein.api.doctor import Finding, examine
from bernstein.cli.common import json_option
from bernstein.cli.text import counted, say, say_json

_COLOURS = {"ok": None, "warning": "yellow", "error": "red"}
_MARGIN = " " * 19


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check git, settings, agents, logins, gates and disk, and give a fix for each finding.

    It changes nothing, runs no gate and asks no provider. Exit 1 if a run could not start.
    """
    findings = anyio.run(examine, Path.cwd(), dict(os.environ))
    errors, warnings = (sum(it.level == level for it in findings) for level in ("error", "warning"))
    if as_json:
        say_json({"version": 1, "ok": not errors, "findings": findings})
    else:
        for finding in findings:
            _show(finding)
        verdict = f"A run cannot start: {counted(errors, 'error')}" if errors else "A run can start"
        aside = f", with {counted(warnings, 'warning')}" if warnings else ""
        say(f"\n{verdict}{aside}.", colour="red" if errors else "green")
    sys.exit(1 if errors else 0)


def _show(finding: Finding) -> None:
    say(_wrapped(f"{finding.level:9}{finding.check:10}", finding.message), colour=_COLOURS[finding.level])
    if finding.fix:
        say(_wrapped(f"{'fix':>17}: ", finding.fix))


def _wrapped(label: str, text: str) -> str:
    width = max(shutil.get_terminal_size().columns - len(_MARGIN), 30) if sys.stdout.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return label + f"\n{_MARGIN}".join(part for line in text.splitlines() for part in wrapper.wrap(line))
