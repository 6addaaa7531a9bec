"""`run`, `resume`, `stop` and `undo`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, Unpack, cast

import click

from bernstein.api.orchestrator import Options, Orchestrator
from bernstein.cli.background import detach as run_detached
from bernstein.cli.common import MONEY, in_repository, json_option
from bernstein.cli.foreground import OutputMode, RunCommand, carry_out, in_foreground
from bernstein.cli.plan_choice import Choice, choose_plan
from bernstein.cli.summary import headline, show_preview
from bernstein.cli.text import say, say_json
from bernstein.errors import InputError
from bernstein.runtime.run import Run

_F = TypeVar("_F", bound=Callable[..., Any])


def output_options(command: _F) -> _F:
    command = click.option(
        "--json-status",
        "--json",
        "json_status",
        is_flag=True,
        help="End with one JSON document on standard output.",
    )(command)
    return click.option("--non-interactive", is_flag=True, help="Print plain lines, and never ask.")(command)


def _run_options(command: _F) -> _F:
    for option in (
        click.option(
            "--serve", is_flag=True, help="Also serve the API and dashboard, and stay up for more tasks."
        ),
        click.option(
            "--merge",
            type=click.Choice(["direct", "pr"]),
            help="With `pr`, land on a branch of its own and open a pull request.",
        ),
        click.option("--detach", is_flag=True, help="Go on in the background. Watch with `bernstein live`."),
        click.option(
            "--allow-network",
            metavar="HOST[:PORT]",
            multiple=True,
            callback=lambda _context, _option, hosts: hosts or None,
            help="Let sandboxes reach this, and nothing that is not named. Repeat it for more.",
        ),
        click.option(
            "--profile", type=click.Choice(["airgap"]), help="Reach nothing but named local endpoints."
        ),
        click.option(
            "--remote",
            metavar="HOST:PORT",
            help="Run agents and gates on the workers of this Temporal server.",
        ),
        click.option(
            "--sandbox",
            metavar="NAME",
            help="Where agents and gates run: worktree, bubblewrap, docker or podman.",
        ),
        click.option(
            "--routing",
            type=click.Choice(["auto", "bandit", "static", "shadow", "off"]),
            help="How models are chosen.",
        ),
        click.option(
            "--hard-budget", type=MONEY, help="Also stop the agents at work once this much is spent."
        ),
        click.option("--budget", type=MONEY, help="Start nothing once this much is spent. 0 lifts the cap."),
        click.option("--model", metavar="NAME", help="The model for every task."),
        click.option("--cli", metavar="NAME", help="The agent for every task."),
        click.option(
            "--max-agents", type=click.IntRange(1, 1000), metavar="N", help="The most agents at once."
        ),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("plan", required=False, type=click.Path())
@click.option("-g", "--goal", metavar="TEXT", help="Have an agent plan this first.")
@_run_options
@click.option("--target", metavar="BRANCH", help="Land here, and not on the branch that is checked out.")
@click.option("--fresh", is_flag=True, help="Redo tasks that have landed, and plan a goal anew.")
@click.option("--deterministic", is_flag=True, default=None, help="Land in plan order.")
@click.option("--dry-run", is_flag=True, help="Check everything and show what would run. Start no agent.")
@click.option("--plan-only", is_flag=True, help="Stop once the plan is made and shown.")
@click.option("-y", "--yes", is_flag=True, help="Run a goal's plan without asking.")
@output_options
def run(
    plan: str | None,
    goal: str | None,
    target: str | None,
    fresh: bool,
    dry_run: bool,
    plan_only: bool,
    yes: bool,
    detach: bool,
    serve: bool,
    non_interactive: bool,
    json_status: bool,
    **options: Unpack[Options],
) -> None:
    """Run PLAN, a YAML plan or a Markdown task list, and land what passes.

    Without PLAN, it runs --goal, the goal in bernstein.yaml, or the tasks in .sdd/backlog/open/. The same
    command after an interruption resumes the run. Exit codes: 0 every task landed, 1 could not start,
    2 bad input, 3 some tasks did not land, 130 interrupted.
    """
    mode = OutputMode(non_interactive, json_status)
    choice = Choice(plan, goal, target, fresh, options, ask=not (yes or plan_only), may_plan=not dry_run)
    chosen = choose_plan(choice, mode)
    if chosen is None:
        return
    if dry_run or plan_only:
        preview = in_repository(
            lambda orchestrator: orchestrator.preview(chosen, target=target, fresh=fresh, **options)
        )
        show_preview(preview, error=json_status)
        if json_status:
            say_json(preview)
    elif detach:
        if plan and not Path(plan).is_file():
            raise InputError(
                "A detached run reads its plan again, so it cannot come from a pipe. Save it to a file."
            )
        source = ["--", chosen.source] if chosen.source else []
        run_detached(
            ["run", *_flags({**options, "target": target, "fresh": fresh, "serve": serve}), *source],
            json_status,
        )
    else:
        start = partial(
            Orchestrator.start, plan=chosen, target=target, fresh=fresh, stay_open=serve, **options
        )
        sys.exit(
            in_repository(
                lambda it: carry_out(RunCommand(it, start, mode, options, chosen, target, fresh, serve))
            )
        )


@click.command()
@_run_options
@output_options
def resume(
    detach: bool, serve: bool, non_interactive: bool, json_status: bool, **options: Unpack[Options]
) -> None:
    """Take up the latest run: adopt its live agents, and go on with whatever had not landed."""
    if detach:
        run_detached(["resume", *_flags({**options, "serve": serve})], json_status)
        return

    async def resuming(orchestrator: Orchestrator) -> int:
        latest, mode = orchestrator.history.latest_run(), OutputMode(non_interactive, json_status)
        begin = partial(Orchestrator.resume, stay_open=serve, **options)
        flags = cast(
            Options, latest.overrides.model_dump() | {k: it for k, it in options.items() if it is not None}
        )
        return await carry_out(
            RunCommand(orchestrator, begin, mode, flags, latest.plan, latest.target, False, serve)
        )

    sys.exit(in_repository(resuming))


def _flags(values: dict[str, object]) -> list[str]:
    given = {
        f"--{name.replace('_', '-')}": it for name, it in values.items() if it is not None and it is not False
    }
    each = [
        (flag, it) for flag, value in given.items() for it in (value if isinstance(value, tuple) else [value])
    ]
    return [flag if value is True else f"{flag}={value}" for flag, value in each]


@click.command()
@click.option("--hard", "--force", is_flag=True, help="End the agents now. Their work is kept.")
@json_option
def stop(hard: bool, as_json: bool) -> None:
    """Let the agents at work finish and land, start no more, and end the run. It can be resumed."""

    async def stopping(orchestrator: Orchestrator) -> None:
        if not hard and sys.stderr.isatty():
            say("Waiting for the agents at work. `bernstein stop --hard` ends them now.", error=True)
        if await orchestrator.stop(hard=hard):
            report = await orchestrator.status()
            onward = " Go on with `bernstein resume`." if report.state == "stopped" else ""
            say(headline(report) + onward, error=as_json)
        else:
            say("No run is live.", error=as_json)
        if as_json:
            say_json(await orchestrator.status())

    in_repository(stopping)


@click.command()
@click.argument("task", required=False)
@click.option("--story", metavar="NAME", help="Revert every task of this story, newest first.")
@output_options
def undo(task: str | None, story: str | None, non_interactive: bool, json_status: bool) -> None:
    """Revert TASK. The revert lands like any change: only if the gates pass."""

    async def begin(orchestrator: Orchestrator) -> Run | None:
        run = await orchestrator.undo(task, story=story)
        if run is None:
            say(
                "The revert is in the live run's merge queue. `bernstein status` shows it.", error=json_status
            )
        return run

    sys.exit(in_foreground(begin, OutputMode(non_interactive, json_status)))
