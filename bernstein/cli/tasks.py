"""Commands that steer a run, from any terminal, whether or not it is live."""

import time
from dataclasses import asdict

import click

from bernstein.api.event_lines import card_facts, expiry
from bernstein.api.history import dead_letter_facts
from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import Card, Run, TaskStatus, command
from bernstein.cli.common import DURATION, is_given, json_option, pass_orchestrator
from bernstein.cli.foreground import OutputMode, go_on_with, output_options
from bernstein.cli.text import columns, one_line, say, say_json, warn

NOT_LIVE = " No run is live: `bernstein resume` goes on from here."
TAKEN_UP = " An earlier run had left it, so it goes on in the live run. Watch with `bernstein live`."


@click.command()
@click.argument("title")
@click.option("-d", "--description", help="All that the agent needs to know.")
@click.option("--id", metavar="TASK", help="By default it is made from the title.")
@click.option("--role", metavar="NAME", help="By default, backend.")
@click.option("--priority", metavar="N", help="1 (first) to 5.")
@click.option("--scope", metavar="SIZE", help="small, medium or large.")
@click.option("--complexity", metavar="LEVEL", help="low, medium, high or critical.")
@click.option("--depends-on", multiple=True, metavar="TASK", help="Wait for this. Repeat it for more.")
@click.option(
    "--file", "files", multiple=True, metavar="PATH", help="A file, folder or glob that the task owns."
)
@json_option
@pass_orchestrator
async def add_task(
    orchestrator: Orchestrator, depends_on: tuple[str, ...], as_json: bool, **fields: object
) -> None:
    """Add a task to the live run, or else to the backlog for the next one."""
    new = orchestrator.tasks.read({key: value for key, value in fields.items() if value}, depends_on)
    warn(new.warnings)
    added = await orchestrator.tasks.submit(new, if_idle="backlog")
    (name,) = added.ids
    if as_json:
        say_json({"id": name, "added_to": "run" if added.run else "backlog"})
    elif added.run:
        say(f"Added {name} to the live run.")
    else:
        needs = f", if its plan or the backlog has {', '.join(depends_on)}" if depends_on else ""
        say(f"Added {name} to .sdd/backlog/open/. The next `bernstein run` takes it{needs}.")


@click.command()
@click.argument("task")
@click.argument("message")
@pass_orchestrator
async def steer(orchestrator: Orchestrator, task: str, message: str) -> None:
    """Tell TASK's agent something, or answer its question.

    A running agent gets it at once where its CLI allows. Every later agent of the task gets it in its prompt.
    A task that an earlier run left goes on at once.
    """
    is_current = task in orchestrator.history.latest_run().tasks
    aside = "" if await orchestrator.tasks.steer(task, message) else NOT_LIVE
    if not is_current:
        aside = TAKEN_UP
    elif orchestrator.history.latest_task(task).status is TaskStatus.FAILED:
        aside = f" It has failed: `{command('dead-letter retry', task)}` starts its next agent."
    say(f"Passed on to {task}.{aside}")


@click.command()
@click.argument("task")
@click.option("-r", "--reason", default="cancelled by the user", help="For the record.")
@pass_orchestrator
async def cancel(orchestrator: Orchestrator, task: str, reason: str) -> None:
    """Give up on TASK. Its agent is ended, its work is kept, and its dependents are blocked."""
    await orchestrator.tasks.cancel(task, reason)
    say(f"Cancelled {task}.")


@click.command()
@click.argument("reason", default="held by the user")
@click.option("--ttl", type=DURATION, default="10m", show_default=True, help="How long the hold lasts.")
@click.option("--renew", metavar="ID", help="Extend this hold.")
@click.option("--release", metavar="ID", help="End this hold now.")
@pass_orchestrator
async def hold(
    orchestrator: Orchestrator, reason: str, ttl: float, renew: str | None, release: str | None
) -> None:
    """Keep the live run from ending when it has nothing to do, and print the hold's id."""
    if release and (renew or is_given("reason") or is_given("ttl")):
        raise click.UsageError("--release ends a hold, so it takes no REASON, --ttl or --renew.")
    if release:
        await orchestrator.holds.release(release)
        say(f"Released {release}.")
    else:
        say(await orchestrator.holds.take(reason, ttl, renew))


def drawn(card: Card) -> str:
    rows = {"Action": card.action, **card_facts(card), "Expires": expiry(card, time.time())}
    title = one_line(f"{card.id}  {card.kind}" + (f" of {card.task}" if card.task else ""))
    return "\n".join([title, *(f"  {name:<14} {one_line(text)}" for name, text in rows.items())])


@click.command()
@json_option
@pass_orchestrator
async def pending(orchestrator: Orchestrator, as_json: bool) -> None:
    """Show a card for each plan, task, tool call or change that waits for your answer."""
    found = orchestrator.approvals.pending()
    if as_json:
        say_json([{"id": card.id, "hash": card.digest, **asdict(card)} for card in found])
    elif found:
        say("\n\n".join(map(drawn, found)))
        say(f"\nAnswer with `bernstein approve {found[0].id}` or `bernstein reject {found[0].id}`.")
    else:
        say("Nothing waits for you.")


@click.command()
@click.argument("card")
@click.option("-m", "--note", default="", help="For the record.")
@pass_orchestrator
async def approve(orchestrator: Orchestrator, card: str, note: str) -> None:
    """Say yes to CARD: an id from `bernstein pending`, a task, or `plan`. Gates still run.

    An id applies to exactly what that card showed. A task's name takes whichever card it has now.
    """
    await _answer(orchestrator, card, note, approved=True)


@click.command()
@click.argument("card")
@click.option("-m", "--note", default="", help="What to do instead. With a note, an agent tries again.")
@pass_orchestrator
async def reject(orchestrator: Orchestrator, card: str, note: str) -> None:
    """Say no to CARD: an id from `bernstein pending`, a task, or `plan`."""
    await _answer(orchestrator, card, note, approved=False)


async def _answer(orchestrator: Orchestrator, name: str, note: str, *, approved: bool) -> None:
    card = orchestrator.approvals.find(name)
    live = await orchestrator.approvals.answer(card.digest, approved, note)
    say(one_line(f"{'Approved' if approved else 'Rejected'} {card.task or 'the plan'}: {card.action}."))
    if not live and (approved or note):
        say(NOT_LIVE.strip())


@click.group()
def dead_letter() -> None:
    """List, show or retry tasks that failed."""


@dead_letter.command("list")
@json_option
@pass_orchestrator
async def list_(orchestrator: Orchestrator, as_json: bool) -> None:
    """List the tasks that failed, in this run and earlier ones."""
    letters = [dead_letter_facts(letter) for letter in orchestrator.history.dead_letters()]
    if as_json:
        say_json(letters)
    else:
        rows = [[str(letter[key]) for key in ("id", "failure", "reason")] for letter in letters]
        say("\n".join(columns(rows, indent="")) or "There are no dead letters.")


@dead_letter.command()
@click.argument("task")
@json_option
@pass_orchestrator
async def show(orchestrator: Orchestrator, task: str, as_json: bool) -> None:
    """Show why TASK failed, and where its work and transcripts are."""
    letter = orchestrator.history.dead_letter(task)
    facts, failure = dead_letter_facts(letter), letter.prior_work.failure
    if as_json:
        say_json(facts | {"output": failure and failure.output, "findings": failure and failure.findings})
        return
    say(
        "\n".join(
            columns([[key, str(value)] for key, value in facts.items() if value is not None], indent="")
        )
    )
    if failure and failure.output.strip():
        say(f"\n{failure.output.strip()}")


@dead_letter.command()
@click.argument("task")
@output_options
@pass_orchestrator
async def retry(orchestrator: Orchestrator, task: str, non_interactive: bool, json_status: bool) -> int:
    """Give TASK a new set of attempts, going on from its work. Its dependents follow if it lands."""

    async def begin(_: Orchestrator) -> Run | None:
        history = orchestrator.history
        if (earlier := history.dead_letter(task).run) != history.latest_run().id:
            state = await history.run_state(earlier)
            source = state.plan_of(state.tasks[task]).source
            again = f"`{command('run', source, flags=['--join'])}`" if source else "Its plan"
            rest = f" {again} then runs its dependents." if state.task_index.dependents(task) else ""
            say(f"{task} is from an earlier run, so it goes alone.{rest}", error=True)
        run = await orchestrator.retry_dead_letter(task)
        if run is None:
            say(f"The live run is trying {task} again.", error=json_status)
        return run

    its_run = await orchestrator.history.run_state(orchestrator.history.dead_letter(task).run)
    return await go_on_with(orchestrator, its_run, begin, OutputMode(non_interactive, json_status))
