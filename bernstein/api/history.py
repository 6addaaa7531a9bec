"""Every run in the journal. These read the whole file, and are safe to call from a thread."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bernstein.api.project import Project
from bernstein.api.report import Report, report_of
from bernstein.audit import replay
from bernstein.core import events as ev
from bernstein.core.requests import NoSuchTask
from bernstein.errors import BernsteinError
from bernstein.journal import codec, entries, layout
from bernstein.journal.log import Reader

Signature = Literal["signed", "invalid", "none"]


class NoSuchRun(NoSuchTask):
    def __init__(self, run: str) -> None:
        super().__init__(f"There is no run {run[:80]!r}.")


@dataclass
class PastRun:
    id: str
    name: str
    target: str
    started_at: float
    tasks: int
    landed: int = 0
    state: str = "running"
    ended_at: float | None = None
    receipt: Signature = "none"
    """Whether this repository's key signed it as it stands. `verify_receipt` checks the rest."""


class History:
    def __init__(self, project: Project) -> None:
        self._project, self._disk = project, project.disk

    def runs(self) -> list[PastRun]:
        """The newest first."""
        live = self._project.is_live()
        runs: dict[str, PastRun] = {}
        for line in self._lines():
            data = line.data
            if line.type == "run.started":
                tasks = len(data["plan"]["tasks"]) + len(data.get("backlog", ()))
                runs[line.run] = PastRun(line.run, data["plan"]["name"], data["target"], line.at, tasks)
            elif run := runs.get(line.run):
                run.tasks += line.type == "task.added"
                run.landed += line.type == "task.moved" and data["target"] == "closed"
                if line.type in ("run.ended", "run.resumed"):
                    run.state, run.ended_at = (
                        (data["state"], line.at) if "state" in data else ("running", None)
                    )
        found = list(reversed(runs.values()))
        for index, run in enumerate(found):
            if run.state == "running" and (index or not live):
                run.state = "stopped"
            run.receipt = self._signature(run.id)
        return found

    def records(self, run: str) -> list[ev.Record]:
        if found := [codec.decode(line.raw)[0] for line in self._lines() if line.run == run != ""]:
            return found
        raise NoSuchRun(run)

    def report(self, run: str) -> Report:
        """As a run that is no longer live."""
        last = self.records(run)[-1]
        steps = (records for records, _ in Reader(self._disk, self._project.key()).decisions())
        state = replay.restore(steps, run, until=None).state.run
        assert state
        return report_of(state, self._disk, live=False, now=min(last.at, time.time()))

    def after(self, seq: int) -> Iterator[ev.Record]:
        return (codec.decode(line.raw)[0] for line in self._lines() if line.seq > seq)

    def receipt(self, run: str) -> Path:
        if f"{run}.json" not in self._disk.names(layout.RECEIPTS):
            raise NoSuchTask(f"There is no receipt for a run {run[:80]!r}. One is written when a run ends.")
        return self._disk.path / layout.receipt(run)

    def unsettled_goals(self) -> list[ev.GoalAccepted]:
        """Those of the last two runs that were accepted and never planned."""
        waiting: dict[str, tuple[int, entries.Line]] = {}
        runs = 0
        for line in self._lines():
            runs += line.type == "run.started"
            if line.type == ev.GoalAccepted.type:
                waiting[line.data["goal"]] = runs, line
            elif line.type == ev.GoalSettled.type:
                waiting.pop(line.data["goal"], None)
        return [ev.GoalAccepted(**line.data) for number, line in waiting.values() if number >= runs - 1]

    def _lines(self) -> Iterator[entries.Line]:
        return entries.lines(self._disk, self._project.key()) if self._disk.size(layout.LOG) else iter(())

    def _signature(self, run: str) -> Signature:
        from bernstein.audit import receipts, signing

        path = self._disk.path / layout.receipt(run)
        try:
            signed = signing.open_signed(receipts.KIND, path.read_bytes(), path.name)
        except FileNotFoundError:
            return "none"
        except BernsteinError:
            return "invalid"
        return "signed" if signed.signer == signing.Signer(self._project.key()).public_key else "invalid"
