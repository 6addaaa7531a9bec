"""What has happened in a repository, in any run and any process. Long reads are done off the loop."""

import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import anyio
import anyio.to_thread

from bernstein.api.activity import Activity, ActivityReader, journal_lines
from bernstein.api.dead_letters import dead_letter, dead_letters
from bernstein.api.ledger import Charge, Ledger
from bernstein.api.processes import Processes, processes_of
from bernstein.core import events as ev
from bernstein.core.history import unlanded
from bernstein.core.requests import NoSuchTask, find_task
from bernstein.core.state import RunState, State, Unlanded
from bernstein.core.values import slug
from bernstein.errors import BernsteinError
from bernstein.journal import layout
from bernstein.journal.disk import read
from bernstein.journal.log import Follower, Reader
from bernstein.redaction import Redactor
from bernstein.runtime.project import Project
from bernstein.runtime.report import Report, report_of

FOLLOW_SECONDS = 0.2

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
    state: Literal["running", "succeeded", "failed", "stopped"] = "running"
    ended_at: float | None = None
    receipt: Signature = "none"
    """Whether this repository's key signed it as it stands. `verify_receipt` checks the rest."""


class Log(NamedTuple):
    name: str
    text: str


class History:
    def __init__(self, project: Project) -> None:
        self._project, self._disk = project, project.disk
        self.activity = ActivityReader(project)

    def state(self) -> State:
        """All that the journal says so far. It is shared, so read it and leave it as it is."""
        return self._project.state()

    def latest_run(self) -> RunState:
        return self._project.latest_run()

    def current(self) -> Activity:
        return self.activity.now()

    def records_after(self, seq: int) -> Iterator[ev.Record]:
        return self.activity.records_after(seq)

    def dead_letters(self) -> list[Unlanded]:
        return dead_letters(self.state())

    def dead_letter(self, task: str) -> Unlanded:
        return dead_letter(self.state(), task)

    async def processes(self) -> Processes:
        return await processes_of(self._project)

    def planning_cost(self) -> float | None:
        planning = self.state().planning
        return planning.usage.cost_usd if planning else None

    async def runs(self) -> list[PastRun]:
        """The newest first."""
        return await anyio.to_thread.run_sync(self._runs)

    async def report(self, run: str) -> Report:
        """For the latest run it is `Orchestrator.status`."""
        live, latest = self._project.is_live(), self._project.latest_run()
        if run == latest.id:
            return report_of(latest, self._disk, live=live, now=time.time())
        state = await self.run_state(run)
        return report_of(state, self._disk, live=False, now=min(state.last_event_at, time.time()))

    async def run_state(self, run: str) -> RunState:
        """For Bernstein's own views. It may change in any release."""
        latest = self._project.latest_run()
        return latest if run == latest.id else await anyio.to_thread.run_sync(self._replayed, run)

    async def events(self, run: str | None = None) -> list[ev.Record]:
        """A run's records so far, by default the latest's."""
        if run is None:
            reader = self._reader_of_latest()
            return await anyio.to_thread.run_sync(lambda: list(reader.records()))
        return await anyio.to_thread.run_sync(self._records, run)

    async def follow(self) -> AsyncIterator[ev.Record]:
        """The latest run's records from its start, and then as they come, until no run is live."""
        reader = self._reader_of_latest()
        while True:
            live = self._project.is_live()  # First, or the last records could be missed.
            for record in await anyio.to_thread.run_sync(lambda: list(reader.records())):
                yield record
            if not live:
                return
            await anyio.sleep(FOLLOW_SECONDS)

    async def logs(self, task: str, run: str | None = None) -> list[Log]:
        """Each transcript and each gate log of a task, oldest first. By default, in the latest run."""
        latest = self._project.latest_run()
        if run in (None, latest.id):
            find_task(latest, task)
        elif run and all(it.id != task for it in (await self.report(run)).tasks):
            raise NoSuchTask(f"Run {run} has no task {task[:80]!r}.")
        return await anyio.to_thread.run_sync(self._logs, run or latest.id, task)

    async def diff(self, task: str, *, stat: bool = False) -> str:
        """What a task landed, or else its latest saved work. Keys are blanked out."""
        state, repository = self._project.state(), self._project.repository
        found = find_task(self._project.latest_run(), task) if not self._is_older(task) else None
        if found and found.needs_no_change:
            raise BernsteinError(f"{task} changed nothing. `bernstein status` shows its agent's reason.")
        older = [it.prior_work.work for it in unlanded(state).values() if it.spec.id == task]
        commits = [it.commit for it in state.landed.values() if it.task == task]
        work = found.work if found else next(reversed(older), None)
        commit = found.commit if found else next(reversed(commits), None)
        commit = (
            commit or (work.commit if work else None) or (found.refs[-1] if found and found.refs else None)
        )
        if commit is None or not await repository.resolve(commit):
            raise BernsteinError(f"{task} has no saved work.")
        return Redactor(self._project.environment)(await repository.patch(f"{commit}^", commit, stat=stat))

    async def charges(self, run: str | None = None) -> list[Charge]:
        """What each agent's session cost, oldest first. By default, in every run."""
        return await anyio.to_thread.run_sync(lambda: Ledger(self._project).charges(run=run))

    def receipt(self, run: str) -> Path:
        if f"{run}.json" not in self._disk.names(layout.RECEIPTS):
            raise NoSuchTask(f"There is no receipt for a run {run[:80]!r}. One is written when a run ends.")
        return self._disk.path / layout.receipt(run)

    def _runs(self) -> list[PastRun]:
        live = self._project.is_live()
        runs: dict[str, PastRun] = {}
        for line in journal_lines(self._project):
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

    def _records(self, run: str) -> list[ev.Record]:
        lines = journal_lines(self._project)
        if found := [line.record() for line in lines if line.run == run != ""]:
            return found
        raise NoSuchRun(run)

    def _replayed(self, run: str) -> RunState:
        from bernstein.journal.replay import restore

        self._records(run)  # It raises if there is no such run.
        steps = (records for records, _ in Reader(self._disk, self._project.key()).decisions())
        state = restore(steps, run, until=None).state.run
        assert state
        return state

    def _reader_of_latest(self) -> Reader:
        self._project.latest_run()
        key = self._project.key()
        return Reader(self._disk, key, Follower(self._disk, key, landings=False).position.run_start)

    def _logs(self, run: str, task: str) -> list[Log]:
        folder = self._disk.path / "runs" / run
        files = sorted(folder.glob(f"{slug(task)}.*.log"), key=lambda file: file.stat().st_mtime_ns)
        return [Log(file.name, read(self._disk, str(file)).decode(errors="replace")) for file in files]

    def _is_older(self, task: str) -> bool:
        state = self._project.state()
        earlier = {it.task for it in state.landed.values()} | {it.spec.id for it in state.unlanded.values()}
        return task in earlier and task not in self._project.latest_run().tasks

    def _signature(self, run: str) -> Signature:
        from bernstein.extras.audit import receipts, signing

        path = self._disk.path / layout.receipt(run)
        try:
            signed = signing.open_signed(receipts.KIND, path.read_bytes(), path.name)
        except FileNotFoundError:
            return "none"
        except BernsteinError:
            return "invalid"
        return "signed" if signed.signer == signing.Signer(self._project.key()).public_key else "invalid"
