"""`demo`."""

import os
import shlex
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

import anyio
import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import events as ev
from bernstein.cli.common import in_repository
from bernstein.cli.foreground import OutputMode, in_foreground
from bernstein.cli.text import columns, one_line, say
from bernstein.errors import InputError
from bernstein.plan.load import load_plan
from bernstein.testing import demo as project

_SCRIPTED = """\
The agents here are SCRIPTED: no model, no key, no cost. The workspaces, gates
and merge queue are real. Three tasks start at once. The agent of `median` will
say that all tests pass, and they do not. That of `frequency` will hand in a
TODO and an empty test.
"""


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--real", is_flag=True, help="Have your first installed agent do the work. It may cost money.")
@click.option("--cli", "--adapter", metavar="NAME", help="Have this agent do the work. It may cost money.")
@click.option("--non-interactive", is_flag=True, help="Print plain lines.")
def demo(folder: Path | None, real: bool, cli: str | None, non_interactive: bool) -> None:
    """Take a small project through a whole run, with a scripted agent.

    The project is made in FOLDER, which must be new or empty, or else in a temporary folder. It is kept.
    """
    agent = cli or ("auto" if real else None)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BERNSTEIN_")}
    root = _empty_folder(folder)
    anyio.run(project.create, root, environment, agent)
    say(f"Demo: five tasks on a small Python project, in {root}", colour="cyan")
    say("A real agent does the work, at its usual cost.\n" if agent else _SCRIPTED)
    plan = load_plan(root / "plan.yaml")
    mode = OutputMode(non_interactive, advice=False)
    if code := in_foreground(lambda orchestrator: orchestrator.start(plan), mode, str(root)):
        say(f"\nThe repository is in {root}. There, `bernstein status` says what to do next.")
        sys.exit(code)
    caught = in_repository(_caught, str(root))
    for task, (claim, verdict) in caught.items():
        say(f'\nCaught: the first attempt at `{task}` ended with "{claim}"', colour="yellow")
        outcome = f"But {verdict}. That attempt never reached main, and the next one was shown why."
        say(textwrap.fill(outcome, 79, initial_indent="  ", subsequent_indent="  "))
    history = anyio.run(project.retest_history, root, environment)
    rows = [[it.commit[:8], "green" if it.passed else "RED", it.subject] for it in history]
    say("\n".join(["\nEach commit on main, checked out afresh and tested again:", *columns(rows)]))
    say(_farewell(root, list(caught)))
    sys.exit(0 if all(it.passed for it in history) else 1)


def _empty_folder(asked: Path | None) -> Path:
    if asked is None:
        return Path(tempfile.mkdtemp(prefix="bernstein-demo-")).resolve()
    asked.mkdir(parents=True, exist_ok=True)
    if any(asked.iterdir()):
        raise InputError(f"{asked} is not empty. Name a new folder, or none.")
    return asked.resolve()


async def _caught(orchestrator: Orchestrator) -> dict[str, tuple[str, str]]:
    """From the run's record: for each task that was turned down, its agent's last words and the reason."""
    claims, caught = dict[str, str](), dict[str, tuple[str, str]]()
    for record in await orchestrator.history.events():
        task, event = record.task or "", record.event
        if isinstance(event, ev.AgentEnded) and event.verdict:
            if event.verdict.decision == "fail":
                said = f"its reviewer said: {one_line(event.verdict.text).rstrip('.')}"
                caught.setdefault(task, (claims.get(task, ""), said))
        elif isinstance(event, ev.AgentEnded):
            claims[task] = one_line(event.summary.strip().rpartition("\n")[2])[:200]
        elif isinstance(event, ev.Rejected):
            caught.setdefault(task, (claims.get(task, ""), one_line(event.failure.message)))
    return caught


def _farewell(root: Path, retried: list[str]) -> str:
    lines = [
        "\nThe repository is yours to look at, and to delete:",
        *([] if shutil.which("bernstein") else _onto_path()),
        f"  cd {shlex.quote(str(root))}",
        *(f"  bernstein logs {task}  # the claim, the objection and the retry" for task in retried),
        "  git log --stat",
        '\nIn a project of your own: `bernstein doctor`, then `bernstein -g "GOAL"`.',
    ]
    return "\n".join(lines)


def _onto_path() -> list[str]:
    """After `make demo`, the command is in a virtual environment that is not active."""
    folder = Path(sys.executable).parent
    return [f'  export PATH={shlex.quote(str(folder))}:"$PATH"'] if (folder / "bernstein").exists() else []
