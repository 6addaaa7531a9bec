"""What each key that changes a run asks of the user, and then of the orchestrator. Each returns what to say."""

import contextlib
from collections.abc import Awaitable, Callable

from textual.screen import ModalScreen

from bernstein.api.types import STUCK, TaskReport, TaskStatus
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
        task = await self._task()
        lines = [
            plain(one_line(f"Cancel {task.id}: {task.title}?"), "bold"),
            plain("It cannot be taken up again in this run."),
        ]
        if not await self._ask(KeyDialog(lines, {"y": "cancel the task"})):
            return None
        await self._orchestrator.tasks.cancel(task.id)
        return f"Cancelled {task.id}."

    async def retry(self) -> str | None:
        task = await self._task()
        return await self._taken(await self._orchestrator.tasks.retry(task.id), f"Retrying {task.id}.")

    async def steer(self) -> str | None:
        if self._chosen and self._chosen.status is TaskStatus.CLOSED:
            return await self.follow_up()
        task = await self._task()
        if not (message := await self._ask(TextDialog(one_line(f"Tell the agent of {task.id}:")))):
            return None
        return await self._taken(await self._orchestrator.tasks.steer(task.id, message), "Told.")

    async def follow_up(self) -> str | None:
        if (task := self._chosen) is None:
            raise BernsteinError("No task is chosen.")
        if task.status in STUCK:
            raise BernsteinError(f"{task.id} has not landed. Press s to tell its next agent something.")
        question = one_line(f"Follow up {task.id} ({task.title[:80]}). What else should change?")
        if not (text := await self._ask(TextDialog(question))):
            return None
        run = None if task.skipped else self._watch.history.id
        added = await self._orchestrator.tasks.follow_up(task.id, text, run=run, labels=_LABELS)
        return await self._taken(True, f"Added {added.ids[0]}.")

    async def take_over(self) -> str | None:
        task = await self._task()
        lines = [
            plain(one_line(f"Take over {task.id}: {task.title}?"), "bold"),
            plain("You get a folder with its work. No agent works on it until you press r."),
        ]
        if not await self._ask(KeyDialog(lines, {"y": "take it over"})):
            return None
        folder = await self._orchestrator.takeover.checkout(task.id)
        lines = [
            plain(one_line(f"The work of {task.id} is in:"), "bold"),
            plain(str(folder), "cyan"),
            plain("Edit it there, and then press u to send it through the gates."),
        ]
        await self._ask(KeyDialog(lines, {}))
        return None

    async def submit(self) -> str | None:
        task, takeover = await self._task(), self._orchestrator.takeover
        if (folder := await takeover.folder(task.id)) is None:
            raise BernsteinError(f"{task.id} has no folder of yours. Press o to take it over.")
        lines = [
            plain(one_line(f"Submit {task.id}? It lands if it passes the gates."), "bold"),
            plain(str(folder)),
        ]
        if not await self._ask(KeyDialog(lines, {"y": "submit"})):
            return None
        if self._orchestrator.is_live:
            await takeover.submit(task.id)
        else:  # The run that this needs must outlive the dashboard.
            await self._orchestrator.background.hand_off(
                ["task", "submit", "--non-interactive", "--", task.id]
            )
        return await self._taken(True, f"{task.id} is at the gates.")

    async def done(self) -> str | None:
        task = await self._task()
        lines = [
            plain(one_line(f"Was {task.id} done elsewhere? ({task.title})"), "bold"),
            plain("Nothing is verified, and the tasks that wait for it go on."),
        ]
        if not await self._ask(KeyDialog(lines, {"y": "it is done"})):
            return None
        return await self._taken(await self._orchestrator.takeover.done(task.id), f"{task.id} is done.")

    async def new_task(self) -> str | None:
        if not (text := await self._ask(TextDialog("What should be done? It runs as one task."))):
            return None
        tasks = self._orchestrator.tasks
        await tasks.submit(tasks.from_text(text, _LABELS), if_idle="start")
        return await self._taken(True, "Added.")

    async def new_goal(self) -> str | None:
        if not (text := await self._ask(TextDialog("What should be done? An agent plans it first."))):
            return None
        await self._orchestrator.background.send_goal(text, _LABELS)
        return await self._taken(True, "Planning.")

    async def _task(self) -> TaskReport:
        """An operation takes the newest task of that id, which has to be the one that is shown."""
        if self._chosen is None:
            raise BernsteinError("No task is chosen.")
        if self._watch.is_earlier:
            newest = await self._orchestrator.history.run_with(self._chosen.id)
            if newest.id != self._watch.history.id:
                raise BernsteinError(
                    f"{self._chosen.id} has since been in run {newest.id}. Press ] to go there."
                )
        return self._chosen

    async def _taken(self, live: bool, said: str) -> str:
        if self._watch.is_earlier:  # The work goes on in the latest run.
            self._watch.open(self._orchestrator.history.latest_run().id)
        if live:
            return said
        if await self._orchestrator.background.resume():
            return f"{said} The run goes on in the background."
        return f"{said} No run is live: `bernstein resume` goes on from here."
