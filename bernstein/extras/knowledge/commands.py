"""`knowledge`. Inside an agent's session, `publish`, `lookup` and `skill` ask the run that started it."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import click

from bernstein import agent_requests
from bernstein.cli.common import in_repository, json_option
from bernstein.cli.text import columns, counted, one_line, say, say_json, warn
from bernstein.errors import InputError
from bernstein.extras.instructions.commands import instructions
from bernstein.extras.team.commands import pin

if TYPE_CHECKING:
    from bernstein.api.orchestrator import Orchestrator
    from bernstein.extras.knowledge.api import Knowledge

_T = TypeVar("_T")


def _using(use: "Callable[[Knowledge], _T]") -> _T:
    async def used(orchestrator: "Orchestrator") -> _T:
        return use(orchestrator.knowledge)

    return in_repository(used)


def _asked_the_run(kind: str, **fields: object) -> bool:
    if folder := os.environ.get(agent_requests.FOLDER_VARIABLE):
        say(agent_requests.ask(folder, kind, **fields)["text"])
    return bool(folder)


def _refuse_json_in_a_session(as_json: bool) -> None:
    """Only what the run hands over joins the task's lineage, and that is text."""
    if as_json and os.environ.get(agent_requests.FOLDER_VARIABLE):
        raise InputError("Inside an agent's session, the answer comes as text. Leave out --json.")


@click.group(commands=[instructions, pin])
def knowledge() -> None:
    """Lessons, diaries, facts and skills: what later tasks are told of earlier ones."""


@knowledge.command("list")
@click.option("--diaries", is_flag=True, help="List the tasks' diary entries instead.")
@json_option
def list_(diaries: bool, as_json: bool) -> None:
    """List the lessons, the most confident first."""
    if as_json:
        say_json(_using(lambda it: it.diaries() if diaries else it.lessons()))
    elif diaries:
        entries = _using(lambda it: it.diaries())
        rows = [
            [it.run, it.task, it.status, "; ".join(filter(None, dict.fromkeys((*it.failed, it.worked))))]
            for it in entries
        ]
        say("\n".join(columns(rows, "")) or "There are no diary entries yet.")
    else:
        shown = [
            one_line(f"{it.id} {it.confidence:.0%} {it.trust} {' '.join(it.tags)}")
            + f"\n  {one_line(it.text)}"
            for it in _using(lambda it: it.lessons())
        ]
        say(
            "\n".join(shown) or "There are no lessons yet. One is learned when a task passes after a failure."
        )


@knowledge.command()
@click.argument("text")
@click.option("--role", "roles", metavar="NAME", multiple=True, help="For tasks of this role.")
@click.option("--folder", "folders", metavar="PATH", multiple=True, help="For tasks that work here.")
@click.option("--gate", "gates", metavar="NAME", multiple=True, help="For tasks that have failed this gate.")
@json_option
def add(
    text: str, roles: tuple[str, ...], folders: tuple[str, ...], gates: tuple[str, ...], as_json: bool
) -> None:
    """Add a lesson of your own. With no option, every task gets it."""
    paths = [os.path.abspath(it) if os.path.exists(it) else it for it in folders]

    def added(known: "Knowledge") -> None:
        lesson = known.add(text, roles=roles, folders=paths, gates=gates)
        warn(known.likely_typos(lesson.tags))
        if as_json:
            say_json(lesson)
        else:
            say(one_line(f"Added lesson {lesson.id}, for {' '.join(lesson.tags) or 'every task'}."))

    _using(added)


@knowledge.command()
@click.argument("ids", nargs=-1, required=True)
def forget(ids: tuple[str, ...]) -> None:
    """Remove lessons."""
    _using(lambda it: it.forget(*ids))
    say(f"Forgot {counted(len(set(ids)), 'lesson')}.")


@knowledge.command()
@click.option("--apply", is_flag=True, help="Make a lesson of every theme, even one that was forgotten.")
@json_option
def synthesize(apply: bool, as_json: bool) -> None:
    """Gather the diaries of tasks that failed alike into themes."""
    made = _using(lambda it: it.synthesize(apply=apply))
    if as_json:
        say_json(made)
    elif made.themes:
        effect = "They are lessons now." if apply else "--apply makes a lesson of each that is none yet."
        say(f"{made.report}\nThis is in {made.path}. {effect}")
    else:
        say(made.report.rstrip())


@knowledge.command()
@click.argument("text")
@click.option(
    "-t", "--tag", "tags", metavar="NAME", multiple=True, required=True, help="To look it up by. Repeatable."
)
def publish(text: str, tags: tuple[str, ...]) -> None:
    """Publish a fact for other tasks."""
    if not _asked_the_run("publish", text=text, tags=tags):
        in_repository(lambda orchestrator: orchestrator.knowledge.publish(text, tags))
        say("Published.")


@knowledge.command()
@click.argument("tags", nargs=-1)
@json_option
def lookup(tags: tuple[str, ...], as_json: bool) -> None:
    """Show the facts that have any of TAGS, or all of them."""
    _refuse_json_in_a_session(as_json)
    if as_json:
        say_json(_using(lambda it: it.facts(tags)))
    elif not _asked_the_run("lookup", tags=tags):
        from bernstein.extras.knowledge.facts import listing

        say(listing(_using(lambda it: it.facts(tags))))


@knowledge.command()
@click.argument("name", required=False)
@json_option
def skill(name: str | None, as_json: bool) -> None:
    """Print a skill pack, or list them."""
    _refuse_json_in_a_session(as_json)
    if _asked_the_run("skill", name=name):
        return
    skills = _using(lambda it: it.skills())
    if name is not None and name.lower() not in skills:
        raise InputError(f"There is no skill {name!r}. There are: {', '.join(skills)}.")
    if as_json:
        shown = {key: vars(it) | {"folder": it.folder and str(it.folder)} for key, it in skills.items()}
        say_json(shown[name.lower()] if name else list(shown.values()))
    elif name:
        say(skills[name.lower()].body)
    else:
        say("\n".join(columns([[it.name, it.description] for it in skills.values()], "")))
