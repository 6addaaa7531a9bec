"""Works out from the journal what each run's thread should show, so nothing depends on having seen it happen."""

from contextlib import suppress

from bernstein.api.history import NoSuchRun
from bernstein.api.orchestrator import Orchestrator
from bernstein.api.types import Report, RunState
from bernstein.api.types import events as ev
from bernstein.extras.chat import messages
from bernstein.extras.chat.outbox import Outbox
from bernstein.extras.chat.service import Message
from bernstein.extras.chat.store import State
from bernstein.text import one_line


class RunFollower:
    def __init__(self, orchestrator: Orchestrator, state: State, outbox: Outbox, prefix: str) -> None:
        self._orchestrator, self._history = orchestrator, orchestrator.history
        self._state, self._outbox, self._prefix = state, outbox, prefix

    async def keep_following(self) -> None:
        async for _ in self._history.changes():
            if latest := self._history.state().run:
                for earlier in [it for it in self._state.following if it != latest.id]:
                    with suppress(NoSuchRun):  # The journal was started anew.
                        await self._show(
                            await self._history.run_state(earlier), await self._history.report(earlier)
                        )
                    self._state.following.remove(earlier)
                await self._show_latest()

    async def _show_latest(self) -> None:
        report, run = await self._orchestrator.status(), self._history.latest_run()
        questions = [it for it in report.needs_you if it.kind == "question" and it.task in run.tasks]
        cards, outbox = self._orchestrator.approvals.pending(), self._outbox
        if not (report.state == "running" or cards or questions or run.last_event_at >= self._state.since):
            return
        if run.id not in self._state.following:
            self._state.following.append(run.id)
        if run.id not in outbox.entries:  # The thread comes before what is in it.
            outbox.put(run.id, messages.status(report, run), run=run.id)
        for card in (it for it in cards if it.digest not in outbox.entries):
            outbox.put(card.digest, messages.card(card, self._prefix), run=run.id, most=None)
        for need in questions:
            key = f"{run.id}:question:{run.tasks[need.task or ''].since}:{need.task}"
            outbox.put(key, messages.question(need, self._prefix), run=run.id, most=4)
        await self._show(run, report)

    async def _show(self, run: RunState, report: Report) -> None:
        outbox = self._outbox
        outbox.put(run.id, messages.status(report, run), run=run.id)
        await self._close_cards(run.id)
        for goal in (it for it in run.goals.values() if it.error):
            said = Message("A goal could not be planned", f"Why: {one_line(goal.error or '')}")
            outbox.put(f"{run.id}:{goal.id}", said, run=run.id)
        # An edit notifies no one, so each end is a message of its own.
        end = f"{run.id}:end:{run.ended_at}:{run.idle_seconds}"
        if report.state != "running" and end not in outbox.entries:
            outbox.put(end, messages.recap(await self._orchestrator.recap(run.id)), run=run.id, most=2)

    async def _close_cards(self, run: str) -> None:
        waiting = {"", *(it.digest for it in self._orchestrator.approvals.pending())}
        over = [
            it for it in self._outbox.entries.values() if it.run == run and it.message.card not in waiting
        ]
        events = [it.event for it in await self._history.events(run)] if over else []
        answers = {it.card: it for it in events if isinstance(it, ev.Answered)}
        for entry in over:
            outcome, by = "no longer waits", ""
            if answer := answers.get(entry.message.card):
                outcome, by = "approved" if answer.approved else "rejected", answer.by
            self._outbox.change(entry, messages.closed(entry.message, outcome, by))
