"""One message from the editor: send the work, follow it, and pass its approval cards to and fro."""

import contextlib
from collections import defaultdict

import anyio
from anyio.abc import TaskGroup

from bernstein.api.event_lines import line_for
from bernstein.api.orchestrator import Orchestrator
from bernstein.api.progress import Progress
from bernstein.api.types import Card, Refused, TaskStatus, how_many_landed, unproven_first
from bernstein.api.types import events as ev
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.acp.editor import Editor
from bernstein.text import money, one_line

COMMANDS = {
    "task": ("Run this as one task, with no planning", "what to do"),
    "follow": ("Follow the latest run, and answer its cards", None),
    "steer": ("Tell a task's agent something, or answer its question", "TASK MESSAGE"),
}
POLL_SECONDS = 0.1
"""What an agent is doing, and a press of the stop button, leave no record to wait for."""
LONGEST_DIFF = 50_000
_MOST_NAMED = 50
_LABELS = {"by": "acp"}


class PromptTurn:
    def __init__(self, editor: Editor) -> None:
        self.cancelled = False
        self._editor = editor
        self._lines: dict[str, list[str]] = defaultdict(list)
        self._seen = 0
        self._asked: dict[str, anyio.CancelScope] = {}

    async def take(self, orchestrator: Orchestrator, text: str) -> None:
        self._orchestrator = orchestrator
        word, rest = [*text.split(maxsplit=1), "", ""][:2]
        if word == "/task":
            if not rest:
                raise InputError("Say what you want done: /task TEXT")
            added = await orchestrator.tasks.submit(
                orchestrator.tasks.from_text(rest, _LABELS), if_idle="start"
            )
            await self._follow(added.handle, own=True)
        elif word == "/steer":
            if len(words := rest.split(maxsplit=1)) < 2:
                raise InputError("Name the task and the message: /steer TASK MESSAGE")
            if await orchestrator.tasks.steer(*words) or await orchestrator.background.resume():
                await self._follow((await orchestrator.status()).run_id, own=False)
            else:
                await self._editor.say(
                    "It is on record. No run is live: `bernstein resume` goes on from here."
                )
        elif word == "/follow":
            await self._follow((await orchestrator.status()).run_id, own=False)
        else:
            handle = await orchestrator.background.send_goal(text, _LABELS)
            await self._editor.say("Planning. An agent is reading the repository, and will change nothing.")
            await self._follow(handle, own=True)

    async def _follow(self, handle: str, *, own: bool) -> None:
        """Cancelling gives up only the work that this turn sent."""
        orchestrator = self._orchestrator
        async with anyio.create_task_group() as asking:
            try:
                async for _ in orchestrator.history.changes(tick=POLL_SECONDS):
                    if (stopping := self.cancelled) and own:
                        with contextlib.suppress(Refused):  # It is all over already.
                            await orchestrator.goals.cancel(
                                handle.partition("/")[2], "cancelled in the editor"
                            )
                    progress = await orchestrator.history.progress(handle)
                    await self._catch_up(progress.run.run_id)
                    await self._editor.show(progress.run.run_id, progress.tasks, self._lines)
                    if stopping or progress.is_over or progress.waits_for_words:
                        break
                    self._put_cards(progress, asking)
                said = _summary(progress)
            except BernsteinError as error:
                said = f"error: {error}"
            asking.cancel_scope.cancel()
        await self._editor.say(said)

    async def _catch_up(self, run: str) -> None:
        history = self._orchestrator.history.current()
        records, self._seen = history.after(self._seen, len(history.records)), history.last
        for record in (it for it in (history.records if records is None else records) if it.run == run):
            match record.event:
                case ev.ApprovalClosed(card=digest, outcome=outcome) if digest in self._asked:
                    self._asked.pop(digest).cancel()  # It may have been answered elsewhere.
                    await self._editor.close_card(digest, approved=outcome == "approved")
                case ev.Noticed() | ev.ProviderPaused() | ev.BudgetReached() | ev.LandingDiverted():
                    await self._editor.say(line_for(record) or "")
            if record.task and (line := line_for(record)):
                self._lines[record.task].append(line.replace(f" {record.task}:", "", 1))

    def _put_cards(self, progress: Progress, asking: TaskGroup) -> None:
        for card in progress.cards:
            if card.digest not in self._asked:
                self._asked[card.digest] = scope = anyio.CancelScope()
                asking.start_soon(self._ask, card, scope)

    async def _ask(self, card: Card, scope: anyio.CancelScope) -> None:
        approvals, changes = self._orchestrator.approvals, ""
        with scope:
            if card.kind in ("landing", "review", "findings"):
                with contextlib.suppress(BernsteinError):
                    changes = await self._orchestrator.history.diff(card.task)
            if len(changes) > LONGEST_DIFF:
                changes = f"{changes[:LONGEST_DIFF]}\n[Cut here. `bernstein diff` shows it all.]"
            answer = await self._editor.ask(card, changes)
            try:
                if answer is not None:
                    await approvals.answer(card.digest, answer, by="acp")
                elif not self.cancelled:
                    await self._editor.say(
                        f"Card {card.id} still waits for `bernstein approve {card.id}` or `reject`."
                    )
            except BernsteinError as error:
                await self._editor.say(f"error: {error}")


def _summary(progress: Progress) -> str:
    costs = [task.cost_usd for task in progress.tasks]
    cost = money(None if None in costs else sum(filter(None, costs)))
    lines = [
        f"{progress.state.capitalize()}" + (f": {progress.reason.rstrip('.')}." if progress.reason else ".")
    ]
    if progress.tasks:
        lines.append(f"{how_many_landed(progress.tasks, progress.run.branch)}; cost {cost}.")
    for task in sorted(unproven_first(progress.tasks), key=lambda it: it.status is TaskStatus.CLOSED)[
        :_MOST_NAMED
    ]:
        outcome = (
            task.remarks[0] if task.answer is not None else f"{task.status}: {task.reason or task.title}"
        )
        outcome = (
            f"landed as {task.commit[:8]} ({task.proof_in_words or 'a revert'})" if task.commit else outcome
        )
        lines.append(f"  {one_line(f'{task.id}: {outcome}')}")
    if progress.questions:
        lines.append("Answer with /steer TASK MESSAGE.")
    elif progress.state in ("failed", "stopped"):
        lines += [
            advice
            for advice in progress.run.next
            if not advice.startswith(("bernstein live", "bernstein recap"))
        ]
    return "\n".join(lines)
