"""What the dashboard knows of a run, kept up with its journal."""

import os
from collections import defaultdict

import aiofiles

from bernstein.api.activity import Activity
from bernstein.api.event_lines import line_for
from bernstein.api.orchestrator import Orchestrator
from bernstein.core import events as ev
from bernstein.core.state import GoalState
from bernstein.core.values import Card
from bernstein.errors import NoRunYet
from bernstein.journal import layout
from bernstein.runtime.report import Report

TAIL_BYTES = 64_000


class Watch:
    """Of the latest run, whichever that comes to be, or of one earlier run."""

    def __init__(self, orchestrator: Orchestrator, run: str | None = None) -> None:
        self.orchestrator = orchestrator
        self.report: Report | None = None
        self.cards: list[Card] = []
        self.goals: list[GoalState] = []
        self._taken: int
        self._begin(Activity())
        name, latest = orchestrator.audit.find_run(run) if run else None, orchestrator.history.state().run
        self._earlier = name if latest and name != latest.id else None

    @property
    def is_earlier(self) -> bool:
        return self._earlier is not None

    @property
    def is_live(self) -> bool:
        return self.report is not None and self.report.state == "running"

    async def refresh(self) -> bool:
        """Whether anything may look different."""
        if self._earlier and self.report is None:
            history = self.orchestrator.history
            self._begin(Activity.of(await history.events(self._earlier)))
            self.report = await history.report(self._earlier)
            self.goals = list((await history.run_state(self._earlier)).sent_goals.values())
        elif not self._earlier:
            activity = self.orchestrator.history.current()
            if activity is not self.activity:
                self._begin(activity)
            if self._taken == len(activity.records) and not self.is_live:
                return False
            try:
                self.report = await self.orchestrator.status()
                self.goals = list(self.orchestrator.history.latest_run().sent_goals.values())
            except NoRunYet:
                self.report = None
            self.cards = self.orchestrator.approvals.pending()
        new, self._taken = self.activity.records[self._taken :], len(self.activity.records)
        for record in new:
            self._take(record)
        return bool(new) or not self.is_earlier

    async def transcripts(self, task: str) -> list[tuple[str, str]]:
        """The end of each of its last few sessions' transcripts."""
        return [(session, await self._tail(file)) for session, file in self._transcripts[task][-3:]]

    async def gate_log(self, task: str) -> str:
        """The end of what the gates printed for its latest change."""
        return await self._tail(self._gate_logs[task]) if task in self._gate_logs else ""

    async def _tail(self, name: str) -> str:
        try:
            async with aiofiles.open(self.orchestrator.root / layout.FOLDER / name, "rb") as file:
                start = await file.seek(max(0, os.fstat(file.fileno()).st_size - TAIL_BYTES))
                text = (await file.read(TAIL_BYTES)).decode(errors="replace")
        except OSError:
            return ""
        return f"… `bernstein logs` has the start.\n{text}" if start else text

    def _begin(self, activity: Activity) -> None:
        self.activity = activity
        self._taken = 0
        self.events: list[str] = []
        self.spending: list[tuple[float, float]] = []
        """When, and how much more."""
        self._transcripts: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._gate_logs: dict[str, str] = {}
        self._spent: dict[str, float] = {}

    def _take(self, record: ev.Record) -> None:
        if line := line_for(record):
            self.events.append(line)
        match record.event:
            case ev.SessionOpened(task, session):
                self._transcripts[task].append((session, layout.transcript(record.run, session)))
            case ev.Verified(task, ticket) | ev.Rejected(task, ticket):
                self._gate_logs[task] = layout.gate_log(record.run, task, ticket)
            case ev.UsageReported(session=name, usage=usage) | ev.AgentEnded(session=name, usage=usage):
                if usage.cost_usd:
                    self.spending.append((record.at, max(0, usage.cost_usd - self._spent.get(name, 0))))
                    self._spent[name] = usage.cost_usd
            case ev.Planned(usage=usage) | ev.Compacted(usage=usage) | ev.GoalChecked(usage=usage) if (
                usage.cost_usd
            ):
                self.spending.append((record.at, usage.cost_usd))
