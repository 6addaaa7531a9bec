"""Carries out one command from chat."""

from collections.abc import Sequence
from dataclasses import dataclass

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import Refused
from bernstein.api.types import events as ev
from bernstein.errors import InputError
from bernstein.extras.chat import messages
from bernstein.extras.chat.service import BUTTON_DIGITS, Message

_NOT_LIVE = "No run is live. In a terminal, `bernstein resume` goes on from here."


@dataclass
class Action:
    orchestrator: Orchestrator
    prefix: str
    by: str
    delivery: str
    recorded: Sequence[ev.Event]
    """If a bot was killed while it acted on this: what the journal has gained since."""

    async def take(self, text: str) -> Message | None:
        orchestrator, (word, rest) = self.orchestrator, _first_word(text)
        match word.lower():
            case "goal":
                return await self._goal(rest)
            case "answer":
                return await self._answer(rest)
            case "approve" | "reject":
                return await self._decide(*_first_word(rest), approved=word.lower() == "approve")
            case "diff" if rest:
                return Message("The change", await orchestrator.history.diff(rest))
            case "recap" | "status":
                return messages.recap(await orchestrator.recap(rest or None))
            case "stop" if not rest:
                return await self._stop()
            case "handoff":
                report = await orchestrator.status() if orchestrator.history.state().run else None
                return messages.handoff(orchestrator.root, report)
        return messages.usage(self.prefix)

    async def _goal(self, text: str) -> Message:
        labels = {"by": self.by, "delivery": self.delivery}
        if not any(isinstance(it, ev.GoalAccepted) and it.labels == labels for it in self.recorded):
            await self.orchestrator.background.send_goal(text, labels)
        return Message("Goal accepted", "An agent is planning it. Follow it in the run's thread.")

    async def _answer(self, text: str) -> Message:
        names = (it for it in self.orchestrator.history.latest_run().tasks if text.startswith(f"{it} "))
        task = max(names, key=len, default=_first_word(text)[0])  # An id may hold spaces.
        if not (words := text.removeprefix(task).strip()):
            raise InputError(f"Name the task and give your answer: {self.prefix}answer TASK TEXT")
        was_done = any(_note_in(it) == (task, words) for it in self.recorded)
        is_live = (not was_done and await self.orchestrator.tasks.steer(task, words)) or await self._go_on()
        return Message("Answer recorded", f"The agent of {task} gets it." if is_live else _NOT_LIVE)

    async def _decide(self, name: str, note: str, *, approved: bool) -> Message | None:
        def is_named(digest: str) -> bool:
            """Never by its task, which may have another card by now."""
            return len(name) >= 8 and digest.startswith(name)

        is_live = False
        if not any(
            isinstance(it, ev.Answered) and is_named(it.card) and it.by == self.by for it in self.recorded
        ):
            cards = [it for it in self.orchestrator.approvals.pending() if is_named(it.digest)]
            if len(cards) != 1:
                raise Refused(
                    "No card with that id waits. It may have been answered, or what it showed has changed. "
                    f"{self.prefix}recap lists those that do."
                )
            is_live = await self.orchestrator.approvals.answer(cards[0].digest, approved, note, by=self.by)
        title = "Approved" if approved else "Rejected"
        if (approved or note) and not (is_live or await self._go_on()):
            return Message(title, _NOT_LIVE)
        # Whoever pressed a button sees the card itself change.
        return None if len(name) == BUTTON_DIGITS else Message(title, f"Card {name[:8]}, by {self.by}.")

    async def _stop(self) -> Message:
        reason = f"{self.by} stopped it"
        was_done = any(isinstance(it, ev.StopRequested) and it.reason == reason for it in self.recorded)
        if not (was_done or await self.orchestrator.stop(reason=reason, wait=False)):
            raise Refused("No run is live.")
        return Message("Stopping", "The work is kept. In a terminal, `bernstein resume` goes on with it.")

    async def _go_on(self) -> bool:
        """A run that ended for want of an answer is resumed."""
        has_gone_on = any(isinstance(it, ev.RunResumed | ev.RunEnded) for it in self.recorded)
        return has_gone_on or self.orchestrator.is_live or await self.orchestrator.background.resume()


def _note_in(event: ev.Event) -> tuple[str, str] | None:
    """A task of an earlier run is not steered. It joins a run anew, and brings the note along."""
    if isinstance(event, ev.TaskAdded) and event.carried.notes:
        return event.spec.id, event.carried.notes[-1]
    return (event.task, event.message) if isinstance(event, ev.Steered) else None


def _first_word(text: str) -> tuple[str, str]:
    word, rest = [*text.split(maxsplit=1), "", ""][:2]
    return word, rest.strip()
