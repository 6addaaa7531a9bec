"""Commands that steer a run, from any terminal, whether or not it is live."""

import json
from collections.abc import Awaitable, Callable

import click

from bernstein.api.tasks import Tasks
from bernstein.cli.common import DURATION, in_repository
from bernstein.cli.text import say
from bernstein.plan.load import parse_plan


def _request(ask: Callable[[Tasks], Awaitable[bool]], done: str, *, needs_resume: bool = True) -> None:
    live = in_repository(lambda orchestrator: ask(orchestrator.tasks))
    say(done + ("" if live or not needs_resume else " No run is live: `bernstein resume` goes on from here."))


@click.command()
@click.argument("title")
@click.option("-d", "--description", help="All that the agent needs to know.")
@click.option("--id", "name", help="By default it is made from the title.")
@click.option("--role")
@click.option("--priority", help="1 (first) to 5.")
@click.option("--scope", help="small, medium or large.")
@click.option("--complexity", help="low, medium, high or critical.")
@click.option("--depends-on", multiple=True, metavar="TASK")
@click.option(
    "--file", "files", multiple=True, metavar="PATH", help="A file, folder or glob that the task owns."
)
def add_task(name: str | None, depends_on: tuple[str, ...], **fields: object) -> None:
    """Add a task to the live run, or else to the backlog for the next one."""
    step = {key: value for key, value in {**fields, "id": name}.items() if value}
    (task,) = parse_plan(json.dumps({"steps": [step]}, ensure_ascii=False), source="add-task").tasks
    task = task.model_copy(update={"depends_on": depends_on, "stage": ""})
    if in_repository(lambda orchestrator: orchestrator.tasks.add(task)):
        say(f"Added {task.id} to the live run.")
    else:
        say(f"Added {task.id} to .sdd/backlog/open/. The next `bernstein run` takes it.")


@click.command()
@click.argument("task")
@click.argument("message")
def steer(task: str, message: str) -> None:
    """Tell TASK's agent something, or answer its question.

    A running agent gets it at once where its CLI allows. Every later agent of the task gets it in its prompt.
    """
    _request(lambda tasks: tasks.steer(task, message), f"Passed on to {task}.")


@click.command()
@click.argument("task")
@click.option("-r", "--reason", default="cancelled by the user")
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
    if release:
        _request(lambda tasks: tasks.release(release), f"Released {release}.", needs_resume=False)
    else:
        say(in_repository(lambda orchestrator: orchestrator.tasks.hold(reason, ttl, renew)))
