"""`pending`, `approve` and `reject`."""

import time
from dataclasses import asdict

import click

from bernstein.api.event_lines import expiry
from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import in_repository, json_option
from bernstein.cli.text import one_line, say, say_json
from bernstein.core.values import Card


def drawn(card: Card) -> str:
    rows = {
        "Action": card.action,
        "Stated reason": card.reason or "none given",
        "Blast radius": card.blast_radius,
        "Way back": card.way_back,
        "Expires": expiry(card, time.time()),
    }
    title = one_line(f"{card.id}  {card.kind}" + (f" of {card.task}" if card.task else ""))
    return "\n".join([title, *(f"  {name:<14} {one_line(text)}" for name, text in rows.items())])


@click.command()
@json_option
def pending(as_json: bool) -> None:
    """Show a card for each plan, task, tool call or change that waits for your answer."""

    async def cards(orchestrator: Orchestrator) -> list[Card]:
        return orchestrator.approvals.pending()

    found = in_repository(cards)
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
def approve(card: str, note: str) -> None:
    """Say yes to CARD: an id from `bernstein pending`, a task, or `plan`. Gates still run.

    An id applies to exactly what that card showed. A task's name takes whichever card it has now.
    """
    _answer(card, note, approved=True)


@click.command()
@click.argument("card")
@click.option("-m", "--note", default="", help="What to do instead. With a note, an agent tries again.")
def reject(card: str, note: str) -> None:
    """Say no to CARD: an id from `bernstein pending`, a task, or `plan`."""
    _answer(card, note, approved=False)


def _answer(name: str, note: str, *, approved: bool) -> None:
    async def answering(orchestrator: Orchestrator) -> None:
        approvals = orchestrator.approvals
        card = approvals.find(name)
        live = await (approvals.approve if approved else approvals.reject)(card.digest, note)
        say(one_line(f"{'Approved' if approved else 'Rejected'} {card.task or 'the plan'}: {card.action}."))
        if not live and (approved or note):
            say("No run is live: `bernstein resume` goes on from here.")

    in_repository(answering)
