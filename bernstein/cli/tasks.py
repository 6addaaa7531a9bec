"""Commands that steer a run, from any terminal, whether or not it is live."""

import json
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import replace

import click
from click.core import ParameterSource

from bernstein.api.client import NoLiveRun
from bernstein.api.orchestrator import Orchestrator
from bernstein.api.tasks import Tasks
from bernstein.cli.common import DURATION, in_repository, json_option
from bernstein.cli.text import say, say_json
from bernstein.core.statuses import TaskStatus
from bernstein.errors import InputError
from bernstein.plan.load import parse_plan

_NOT_LIVE = " No run is live: `bernstein resume` goes on from here."


def _request(ask: Callable[[Tasks], Awaitable[bool]], done: str, *, needs_resume: bool = True) -> None:
    live = in_repository(lambda orchestrator: ask(orchestrator.tasks))
    say(done + ("" if live or not needs_resume else _NOT_LIVE))


@click.command()
@click.argument("title")
@click.option("-d", "--description", help="All that the agent needs to know.")
@click.option("--id", "name", metavar="TASK", help="By default it is made from the title.")
@click.option("--role", metavar="NAME", help="By default, backend.")
@click.option("--priority", metavar="N", help="1 (first) to 5.")
@click.option("--scope", metavar="SIZE", help="small, medium or large.")
@click.option("--complexity", metavar="LEVEL", help="low, medium, high or critical.")
@click.option("--depends-on", multiple=True, metavar="TASK", help="Wait for this. Repeat it for more.")
@click.option(
    "--file", "files", multiple=True, metavar="PATH", help="A file, folder or glob that the task owns."
)
@json_option
def add_task(name: str | None, depends_on: tuple[str, ...], as_json: bool, **fields: object) -> None:
    """Add a task to the live run, or else to the backlog for the next one."""
    step = {key: value for key, value in {**fields, "id": name}.items() if value}
    try:
        (task,) = parse_plan(json.dumps({"steps": [step]}, ensure_ascii=False), source="add-task").tasks
    except InputError as error:
        raise InputError(replace(problem, file=None, line=None) for problem in error.problems) from None
    task = task.model_copy(update={"depends_on": depends_on, "stage": ""})

    async def add(orchestrator: Orchestrator) -> bool:
        try:
            await orchestrator.tasks.add(task)
        except NoLiveRun:
            orchestrator.tasks.add_to_backlog(task)
            return False
        return True

    live = in_repository(add)
    if as_json:
        say_json({"id": task.id, "added_to": "run" if live else "backlog"})
    elif live:
        say(f"Added {task.id} to the live run.")
    else:
        needs = f", if its plan or the backlog has {', '.join(depends_on)}" if depends_on else ""
        say(f"Added {task.id} to .sdd/backlog/open/. The next `bernstein run` takes it{needs}.")


@click.command()
@click.argument("task")
@click.argument("message")
def steer(task: str, message: str) -> None:
    """Tell TASK's agent something, or answer its question.

    A running agent gets it at once where its CLI allows. Every later agent of the task gets it in its prompt.
    """
    if not message.strip():
        raise click.UsageError("MESSAGE is empty.")

    async def tell(orchestrator: Orchestrator) -> str:
        live = await orchestrator.tasks.steer(task, message)
        if any(
            it.id == task and it.status is TaskStatus.FAILED for it in (await orchestrator.status()).tasks
        ):
            return f" It has failed: `bernstein dead-letter retry {shlex.quote(task)}` starts its next agent."
        return "" if live else _NOT_LIVE

    say(f"Passed on to {task}.{in_repository(tell)}")


@click.command()
@click.argument("task")
@click.option("-r", "--reason", default="cancelled by the user", help="For the record.")
def cancel(task: str, reason: str) -> None:
    """Give up on TASK. Its agent is ended, its work is kept, and its dependents are blocked."""
    _request(lambda tasks: tasks.cancel(task, reason), f"Cancelled {task}.", needs_resume=False)


@click.group()
def task() -> None:
    """Suspend or resume one task."""


@task.command()
@click.argument("name", metavar="TASK")
def suspend(name: str) -> None:
    """End TASK's agent for now, keeping its work and its conversation."""
    _request(lambda tasks: tasks.suspend(name), f"Suspended {name}.", needs_resume=False)


@task.command()
@click.argument("name", metavar="TASK")
def resume(name: str) -> None:
    """Let a suspended or blocked TASK go on."""
    _request(lambda tasks: tasks.retry(name), f"{name} may go on.")


@click.command()
@click.argument("reason", default="held by the user")
@click.option("--ttl", type=DURATION, default="10m", show_default=True, help="How long the hold lasts.")
@click.option("--renew", metavar="ID", help="Extend this hold.")
@click.option("--release", metavar="ID", help="End this hold now.")
def hold(reason: str, ttl: float, renew: str | None, release: str | None) -> None:
    """Keep the live run from ending when it has nothing to do, and print the hold's id."""
    if release and (renew or _given("reason") or _given("ttl")):
        raise click.UsageError("--release ends a hold, so it takes no REASON, --ttl or --renew.")
    if release:
        in_repository(lambda orchestrator: orchestrator.holds.release(release))
        say(f"Released {release}.")
    else:
        say(in_repository(lambda orchestrator: orchestrator.holds.take(reason, ttl, renew)))


def _given(parameter: str) -> bool:
    return click.get_current_context().get_parameter_source(parameter) is not ParameterSource.DEFAULT
