"""What the dashboard knows of a run, kept up with its journal."""

import os

import aiofiles

from bernstein.api.event_lines import line_for
from bernstein.api.orchestrator import Orchestrator
from bernstein.api.storage import layout
from bernstein.api.types import Card, GoalState, Report, RunHistory

TAIL_BYTES = 64_000


class WatchedRun:
    """Of the latest run, whichever that comes to be, or of one earlier run."""

    def __init__(self, orchestrator: Orchestrator, run: str | None = None) -> None:
        self.orchestrator, self.history = orchestrator, RunHistory()
        self.report: Report | None = None
        self.cards: list[Card] = []
        self.goals: list[GoalState] = []
        self.events: list[str] = []
        self._taken = 0
        self._earlier: str | None = None
        if run:
            self.open(orchestrator.history.find_run(run))

    def open(self, run: str) -> None:
        self._earlier = None if run == self.orchestrator.history.latest_run().id else run
        self.history, self.report, self.cards, self.events, self._taken = RunHistory(), None, [], [], 0

    async def step(self, by: int) -> bool:
        """Open the run that many after this one. False if there is none."""
        runs = [it.id for it in reversed(await self.orchestrator.history.runs())]
        place = runs.index(self.history.id) + by if self.history.id in runs else -1
        if found := 0 <= place < len(runs):
            self.open(runs[place])
        return found

    @property
    def is_earlier(self) -> bool:
        return self._earlier is not None

    @property
    def is_live(self) -> bool:
        return self.report is not None and self.report.state == "running"

    async def refresh(self) -> bool:
        """Whether anything may look different."""
        source = self.orchestrator.history
        if self._earlier:
            if self.report:
                return False
            self.history, new = await source.of(self._earlier), await source.events(self._earlier)
        else:
            if (latest := source.current()) is not self.history:
                self.history, self.events, self._taken = latest, [], 0
            new, self._taken = latest.records[self._taken :], len(latest.records)
            if not (new or self.is_live):
                return False
            self.cards = self.orchestrator.approvals.pending()
        self.events += filter(None, map(line_for, new))
        if run := self.history.id:
            self.goals = list((await source.run_state(run)).sent_goals.values())
        self.report = await source.report(run) if run else None
        return True

    async def transcripts(self, task: str) -> list[tuple[str, str]]:
        """The end of each of its last few sessions' transcripts."""
        past = self.history.tasks.get(task)
        sessions = list(past.sessions)[-3:] if past else []
        return [(name, await self._tail(layout.transcript(self.history.id, name))) for name in sessions]

    async def gate_log(self, task: str) -> str:
        """The end of what the gates printed for its latest change."""
        if (past := self.history.tasks.get(task)) and past.verdict:
            return await self._tail(layout.gate_log(past.run, task, past.verdict.data["ticket"]))
        return ""

    async def _tail(self, name: str) -> str:
        try:
            async with aiofiles.open(self.orchestrator.root / layout.FOLDER / name, "rb") as file:
                start = await file.seek(max(0, os.fstat(file.fileno()).st_size - TAIL_BYTES))
                text = (await file.read(TAIL_BYTES)).decode(errors="replace")
        except OSError:
            return ""
        return f"… `bernstein logs` has the start.\n{text}" if start else text
