"""What each key that changes a run asks of the user, and then of the orchestrator. Each returns what to say."""

import contextlib
from collections.abc import Awaitable, Callable

from textual.screen import ModalScreen

from bernstein.api.types import TaskReport
from bernstein.errors import BernsteinError
from bernstein.extras.tui.drawing import plain
from bernstein.extras.tui.panes import card_lines, diff_lines
from bernstein.extras.tui.watching import WatchedRun
from bernstein.extras.tui.widgets import KeyDialog, TextDialog
from bernstein.text import one_line

Ask = Callable[[ModalScreen[str | None]], Awaitable[str | None]]
_LABELS = {"by": "dashboard"}


class KeyActions:
    def __init__(self, watch: WatchedRun, ask: Ask, chosen: TaskReport | None) -> None:
        if watch.is_earlier:
            raise BernsteinError("An earlier run can only be read.")
        self._watch, self._orchestrator, self._ask, self._chosen = watch, watch.orchestrator, ask, chosen

    async def answer(self) -> str | None:
        """The answer names the card that was shown, so it cannot apply to one that came meanwhile."""
        cards, approvals = self._watch.cards, self._orchestrator.approvals
        if not cards:
            return "Nothing waits for you."
        card = next((it for it in cards if self._chosen and it.task == self._chosen.id), cards[0])
        lines = card_lines(card)
        if card.kind in ("landing", "review", "findings"):
            with contextlib.suppress(BernsteinError):
                lines += [plain(""), *diff_lines(await self._orchestrator.history.diff(card.task))]
        match await self._ask(KeyDialog(lines, {"y": "approve", "n": "reject", "m": "reject with a note"})):
            case "y":
                return await self._taken(await approvals.approve(card.digest), "Approved.")
            case "n":
                await approvals.reject(card.digest)
                return "Rejected."
            case "m" if note := await self._ask(TextDialog("What should be done instead?")):
                return await self._taken(await approvals.reject(card.digest, note), "Sent back.")
        return None

    async def cancel(self) -> str | None:
        task = self._task
        lines = [
            plain(one_line(f"Cancel {task.id}: {task.title}?"), "bold"),
            plain("It cannot be taken up again in this run."),
        ]
        if not await self._ask(KeyDialog(lines, {"y": "cancel the task"})):
            return None
        await self._orchestrator.tasks.cancel(task.id)
        return f"Cancelled {task.id}."

    async def retry(self) -> str | None:
        return await self._taken(
            await self._orchestrator.tasks.retry(self._task.id), f"Retrying {self._task.id}."
        )

    async def steer(self) -> str | None:
        if not (message := await self._ask(TextDialog(one_line(f"Tell the agent of {self._task.id}:")))):
            return None
        return await self._taken(await self._orchestrator.tasks.steer(self._task.id, message), "Told.")

    async def new_task(self) -> str | None:
        if not (text := await self._ask(TextDialog("What should be done? It runs as one task."))):
            return None
        tasks = self._orchestrator.tasks
        await tasks.submit(tasks.from_text(text, _LABELS), if_idle="start")
        return "Added."

    async def new_goal(self) -> str | None:
        if not (text := await self._ask(TextDialog("What should be done? An agent plans it first."))):
            return None
        await self._orchestrator.background.send_goal(text, _LABELS)
        return "Planning."

    @property
    def _task(self) -> TaskReport:
        if self._chosen is None:
            raise BernsteinError("No task is chosen.")
        return self._chosen

    async def _taken(self, live: bool, said: str) -> str:
        if live:
            return said
        if await self._orchestrator.background.resume():
            return f"{said} The run goes on in the background."
        return f"{said} No run is live: `bernstein resume` goes on from here."
