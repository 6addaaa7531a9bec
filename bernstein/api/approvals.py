"""What waits for the user's answer, and giving it, from any process and whether or not a run is live."""

import time

from bernstein.api import client
from bernstein.core import approvals
from bernstein.core import events as ev
from bernstein.core.decision import Refused
from bernstein.core.requests import find_task
from bernstein.core.values import Card
from bernstein.errors import InputError
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project, login_name
from bernstein.text import command

SHORTEST_ID = 6


class Approvals:
    def __init__(self, project: Project) -> None:
        self._project = project

    def pending(self) -> list[Card]:
        run = self._project.state().run
        return approvals.pending(run, time.time()) if run else []

    def find(self, name: str) -> Card:
        """By a card's id or hash, by its task, or as `plan`."""
        run, cards = self._project.latest_run(), self.pending()
        found = [card for card in cards if len(name) >= SHORTEST_ID and card.digest.startswith(name)]
        found = found or [card for card in cards if name == card.task]
        found = found or [card for card in cards if name == "plan" == card.kind]
        if len(found) > 1:
            raise InputError(f"Several cards wait for {name}. Name one: {', '.join(it.id for it in found)}.")
        if found:
            return found[0]
        left = (it for it in self._project.state().unlanded.values() if it.spec.id == name not in run.tasks)
        if earlier := next(left, None):
            onward = command("task resume", name)
            raise Refused(
                f"{name} was left by run {earlier.run}, whose cards are gone. `{onward}` takes it up."
            )
        if name in run.tasks or not all(digit in "0123456789abcdef" for digit in name):
            task = find_task(run, name)
            raise Refused(f"{task.id} is {task.status}, and is not waiting for an answer.")
        raise Refused("That card has expired, or what it showed has changed. See `bernstein pending`.")

    async def approve(self, name: str, note: str = "", *, by: str | None = None) -> bool:
        """Returns whether a live run took the answer. If not, it takes effect on `resume`."""
        return await self.answer(name, True, note, by=by)

    async def reject(self, name: str, note: str = "", *, by: str | None = None) -> bool:
        """With a note, a change goes back to an agent. Without one, its task fails."""
        return await self.answer(name, False, note, by=by)

    async def answer(self, name: str, approved: bool, note: str = "", *, by: str | None = None) -> bool:
        card, redact = self.find(name), Redactor(self._project.environment)
        return await client.submit(
            self._project, ev.Answered(card.task, approved, card.digest, redact(note), by or login_name())
        )
