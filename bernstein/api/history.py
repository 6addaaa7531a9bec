"""The one way to read what has happened in a repository, in any run and any process.

A run's `RunState` says how it stands, and its `RunHistory` how it came to that. Long reads are done off the loop.
"""

import contextlib
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain
from math import inf
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeVar

import anyio
import anyio.to_thread
from pydantic import TypeAdapter

from bernstein.api import client
from bernstein.api.edits_left import edits_left
from bernstein.api.event_lines import is_setback, line_for
from bernstein.api.ledger import Charge, Ledger
from bernstein.api.progress import AddedTasks, Progress, narrowed, work_outcome
from bernstein.core import approvals
from bernstein.core import events as ev
from bernstein.core.goals import due
from bernstein.core.history import unlanded
from bernstein.core.requests import NoSuchTask, find_task
from bernstein.core.state import RunState, SessionState, State, Unlanded
from bernstein.core.statuses import UNDER_WAY, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import slug
from bernstein.errors import BernsteinError, InputError, NoRunYet
from bernstein.extension import extensions
from bernstein.journal import entries, layout
from bernstein.journal.disk import read
from bernstein.journal.history import RunHistory, histories
from bernstein.journal.log import Follower, Reader
from bernstein.journal.replay import restore
from bernstein.redaction import Redactor
from bernstein.runtime.control import DESCRIBE
from bernstein.runtime.needs import TO_READ, by_urgency
from bernstein.runtime.project import Project
from bernstein.runtime.report import Report, RunOutcome, TaskReport, report_of, run_outcome, unproven_first
from bernstein.text import named_by_first
from bernstein_supervisors import Node

POLL_SECONDS = 0.1
LONGEST_REST = 2
MOST_EARLIER_RUNS = 5

_T = TypeVar("_T")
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
    state: RunOutcome = "running"
    ended_at: float | None = None
    receipt: Signature = "none"
    """Whether this repository's key signed it as it stands. `verify_receipt` checks the rest."""


class Recap(Report):
    """The account of a run. Show `needs_you` first, and then what landed."""

    landed: list[str]
    """The ids of the tasks that this run landed or found to need no change, those most in need of reading first."""
    happenings: list[str]
    """A line for each setback along the way."""
    left_earlier: dict[str, list[str]]
    """For the latest run: by run, the tasks that the last few before it left unlanded, and it does not have."""


class Log(NamedTuple):
    name: str
    text: str


@dataclass(frozen=True)
class Processes:
    """The live run's actor tree, and the agents that are running."""

    run: RunState
    tree: Node | None
    """None if no orchestrator is live."""
    agents: list[SessionState]
    """Those whose process is running, with or without an orchestrator."""

    def actors(self) -> Iterator[tuple[str, Node]]:
        """Each with the branches to draw before its name."""

        def walk(node: Node, branch: str, indent: str) -> Iterator[tuple[str, Node]]:
            yield branch, node
            for child in node.children:
                last = child is node.children[-1]
                yield from walk(
                    child, indent + ("└─ " if last else "├─ "), indent + ("   " if last else "│  ")
                )

        return walk(self.tree, "", "") if self.tree else iter(())


class LatestHistory(RunHistory):
    """The latest run's, with its records. It is shared, so read it and leave it as it is."""

    def __init__(self) -> None:
        super().__init__()
        self.records: list[ev.Record] = []

    @property
    def last(self) -> int:
        return self.records[-1].seq if self.records else 0

    def after(self, seq: int, most: int) -> list[ev.Record] | None:
        """None if they begin before this run."""
        index = seq + 1 - (self.records[0].seq if self.records else 1)
        return self.records[index : index + most] if index >= 0 else None


class _Changes:
    """An iterator and not a generator, so that leaving its loop needs no clean-up."""

    def __init__(self, project: Project, timeout: float, tick: float, until_idle: bool) -> None:
        self._project, self._tick, self._until_idle = project, tick, until_idle
        self._deadline = anyio.current_time() + timeout
        self._seen: tuple[bool, int] | None = None
        self._cpu = 0.0

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> None:
        if self._seen:
            if anyio.current_time() >= self._deadline or (self._until_idle and not self._seen[0]):
                raise StopAsyncIteration
            with anyio.CancelScope(deadline=self._deadline):
                # However large the run, the loop's body takes a small share of a core.
                await anyio.sleep(max(POLL_SECONDS, min(5 * (time.thread_time() - self._cpu), LONGEST_REST)))
                with anyio.move_on_after(self._tick):
                    while self._look() == self._seen:
                        await anyio.sleep(POLL_SECONDS)
        self._seen, self._cpu = self._look(), time.thread_time()

    def _look(self) -> tuple[bool, int]:
        """Whether a run is live comes first, or its last records could be missed."""
        return self._project.is_live(), self._project.disk.size(layout.LOG)


class History:
    """Where a method takes a task and no run, it is that of the newest run which has the task."""

    def __init__(self, project: Project) -> None:
        self._project, self._disk = project, project.disk
        self._reader: Reader | None = None
        self._latest = LatestHistory()
        self._earlier: RunState | None = None
        """The one that was last replayed."""

    def state(self) -> State:
        """All that the journal says so far. It is shared, so read it and leave it as it is."""
        return self._project.state()

    def latest_run(self) -> RunState:
        return self._project.latest_run()

    def latest_task(self, task: str) -> TaskState:
        """Of the latest run, which alone can be steered."""
        return find_task(self.latest_run(), task)

    def current(self) -> LatestHistory:
        """Up to the newest record. When there is nothing new, it costs one `stat`."""
        size = self._disk.size(layout.LOG)
        if self._reader and size < self._reader.position.offset:  # The chain was restarted.
            self._reader, self._latest = None, LatestHistory()
        if size and self._reader is None:
            self._reader = self._reader_of_latest()
        if self._reader and size > self._reader.position.offset:
            for records, lines in self._reader.decisions():
                if isinstance(records[0].event, ev.RunStarted):
                    self._latest = LatestHistory()
                self._latest.records += records
                for line in lines:
                    self._latest.take(line)
        return self._latest

    def changes(self, *, timeout: float = inf, tick: float = inf, until_idle: bool = False) -> _Changes:
        """It yields at once, and again when the journal has grown, a run has begun or ended, or `tick` has passed.

        The last time is at the timeout or, with `until_idle`, once no run is live.
        """
        return _Changes(self._project, timeout, tick, until_idle)

    async def until_idle(self) -> None:
        async for _ in self.changes(until_idle=True):
            pass

    def find_run(self, name: str | None) -> str:
        """By its id, by a part that tells it from the others, or as `latest`. It checks the whole chain."""
        runs = [line.run for line in self._all_lines() if line.type == ev.RunStarted.type]
        if not runs:
            raise NoRunYet
        if not name or name == "latest":
            return runs[-1]
        matches = [name] if name in runs else [run for run in runs if name in run]
        if len(matches) != 1:
            problem = f"{name!r} fits {len(matches)} runs" if matches else f"There is no run {name!r}"
            raise InputError(f"{problem}. The latest: {', '.join((matches or runs)[-5:])}.")
        return matches[0]

    async def find_run_or_task(self, name: str | None) -> str:
        """As `find_run`, but a task's id stands for the run in which it was last worked on."""
        if name and name != "latest":
            with contextlib.suppress(NoSuchTask):
                return (await self.run_that_did(name)).id
        return self.find_run(name)

    async def runs(self) -> list[PastRun]:
        """The newest first."""
        return await anyio.to_thread.run_sync(self._past_runs)

    async def run_state(self, run: str) -> RunState:
        if run == (latest := self.latest_run()).id:
            return latest
        if not (self._earlier and self._earlier.id == run):
            self._earlier = await anyio.to_thread.run_sync(self._replayed, run)
        return self._earlier

    async def run_with(self, task: str, run: str | None = None) -> RunState:
        """The one lookup of a task by its id. Raises `NoSuchTask`."""
        if not run and task not in self.latest_run().tasks:
            runs = await anyio.to_thread.run_sync(histories, self._all_lines())
            run = next((it.id for it in reversed(runs.values()) if task in it.tasks), None)
            if run is None and len(runs) > 1:
                near = get_close_matches(task, {name for it in runs.values() for name in it.tasks}, 1)
                hint = f"Did you mean {near[0]!r}?" if near else "`bernstein status` lists the latest's."
                raise NoSuchTask(f"This run has no task {task!r}, and nor has an earlier one. {hint}")
        found = await self.run_state(run) if run else self.latest_run()
        find_task(found, task)
        return found

    async def run_that_did(self, task: str, run: str | None = None) -> RunState:
        """As `run_with`, but a run that skipped the task gives way to the one in which it was done."""
        found = await self.run_with(task, run)
        own = found.tasks[task]
        if run or not own.prior_work.is_closed:
            return found
        runs = await anyio.to_thread.run_sync(histories, self._all_lines())
        for other in reversed(runs.values()):
            past = other.tasks.get(task)
            if past and past.visits and past.spec().fingerprint == own.spec.fingerprint:
                return await self.run_state(other.id)
        return found

    async def of(self, run: str | None = None) -> RunHistory:
        """A copy of the caller's own. By default, of the latest run."""
        if (history := await self._read(run or self.latest_run().id, RunHistory.of)).id:
            return history
        raise NoSuchRun(run or "")

    async def report(self, run: str | None = None) -> Report:
        """By default, of the latest. Unlike `Orchestrator.status`, it has only this repository's tasks."""
        live = self._project.is_live()  # First, or a run that ends in between would look killed.
        state = await self.run_state(run) if run else self.latest_run()
        if state is not self._earlier:
            return report_of(state, self._disk, live=live, now=time.time())
        report = report_of(state, self._disk, live=False, now=time.time(), is_latest=False)
        left = {it.spec.id for it in self.left_behind() if it.run == run}
        needs = [it for it in report.needs_you if it.kind in TO_READ or not it.task or it.task in left]
        return report.model_copy(update={"needs_you": needs})

    async def recap(self, run: str | None = None) -> Recap:
        """By default, of the latest run. An earlier one no longer needs what a later run has taken up."""
        report = await self.report(run)
        closed = [
            it
            for it in report.tasks
            if it.status is TaskStatus.CLOSED and not (it.skipped or it.done_elsewhere)
        ]
        setbacks = map(line_for, filter(is_setback, await self.events(report.run_id)))
        left: dict[str, list[str]] = {}
        for it in self.left_behind() if report.run_id == self.latest_run().id else ():
            if it.status is not TaskStatus.CANCELLED:
                left.setdefault(it.run, []).append(it.spec.id)
        edits = await edits_left(self._project, await self.run_state(report.run_id))
        report = report.model_copy(update={"needs_you": by_urgency([*report.needs_you, *edits])})
        return Recap(
            **dict(report),
            landed=[it.id for it in unproven_first(closed) if not it.done_elsewhere],
            happenings=list(filter(None, setbacks)),
            left_earlier=dict(sorted(left.items(), reverse=True)[:MOST_EARLIER_RUNS]),
        )

    async def task(self, task: str, run: str | None = None) -> TaskReport:
        report = await self.report((await self.run_with(task, run)).id)
        return next(it for it in report.tasks if it.id == task)

    async def progress(self, handle: str) -> Progress:
        """A handle is `RUN/GOAL`. A run's id alone stands for all of that run."""
        run_id, _, name = handle.partition("/")
        report, run = await self.report(run_id), await self.run_state(run_id)
        cards = [card for card in approvals.pending(self.latest_run(), time.time()) if card.run == run_id]
        if not name:
            return Progress(report.state, report.reason, report.tasks, report, cards)
        if (goal := run.sent_goals.get(name)) is None:
            raise NoSuchRun(handle)
        mine = {it: run.tasks[it] for it in goal.tasks}
        cards = [it for it in cards if it.task in mine or (not it.task and goal.planning != "planning")]
        outcome = work_outcome(run, list(mine.values()), goal, live=report.state == "running")
        return Progress(*outcome, [task for task in report.tasks if task.id in mine], report, cards)

    async def report_on(self, added: AddedTasks) -> Report:
        """Of tasks that joined a run, as if they were all of it."""
        report = await self.report(added.run or self.latest_run().id)
        return narrowed(report, await self.run_state(report.run_id), added, time.time())

    async def follow_added(self, added: AddedTasks) -> AsyncGenerator[Report]:
        """`report_on` after each change, until those tasks are over. If they were the run's last, it waits for
        the run's end too, so that the next command finds the repository free.
        """
        async for _ in self.changes(until_idle=True, tick=5):
            yield (report := await self.report_on(added))
            run = self.latest_run()
            if report.state != "running" and (run.id != added.run or not _is_ending(run)):
                return

    async def events(self, run: str | None = None) -> list[ev.Record]:
        """A run's records so far, by default the latest's."""
        if records := await self._read(run, lambda lines: [line.record() for line in lines]):
            return records
        raise NoSuchRun(run or "")

    def records_after(self, seq: int) -> Iterator[ev.Record]:
        """Of any run. It reads the whole file, so take from it in a thread."""
        return (line.record() for line in self._all_lines() if line.seq > seq)

    async def follow(self) -> AsyncIterator[ev.Record]:
        """The latest run's records from its start, and then as they come, until no run is live."""
        self.latest_run()
        reader = self._reader_of_latest()
        async for _ in self.changes(until_idle=True):
            for record in await anyio.to_thread.run_sync(lambda: list(reader.records())):
                yield record

    async def logs(self, task: str, run: str | None = None) -> list[Log]:
        """Each transcript and each gate log of a task, oldest first."""
        return await anyio.to_thread.run_sync(self._logs, (await self.run_that_did(task, run)).id, task)

    async def diff(self, task: str, *, stat: bool = False, run: str | None = None) -> str:
        """What a task landed, or else its latest saved work. Keys are blanked out."""
        found, repository = (await self.run_with(task, run)).tasks[task], self._project.repository
        if found.needs_no_change:
            raise BernsteinError(
                f"{task} changed nothing. Its agent said: {found.author_summary or 'nothing'}"
            )
        commit = found.latest_change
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

    def dead_letters(self) -> list[Unlanded]:
        """The tasks that have failed, in this run and earlier ones: the latest for each id."""
        state = self.state()
        current = state.run.tasks if state.run else {}
        latest = {it.spec.id: it for it in unlanded(state).values()}
        return [
            it
            for name, it in latest.items()
            if it.status is TaskStatus.FAILED
            and (name not in current or current[name].status is TaskStatus.FAILED)
        ]

    def dead_letter(self, task: str) -> Unlanded:
        for letter in self.dead_letters():
            if letter.spec.id == task:
                return letter
        raise NoSuchTask(f"There is no dead letter {task!r}. `bernstein dead-letter list` shows them.")

    async def processes(self) -> Processes:
        answer = await client.ask_by_file(self._project, DESCRIBE)
        run, jobs = self.latest_run(), self._project.jobs
        alive = [run.sessions[name] for name in run.live if (job := jobs.attach(name)) and job.alive]
        return Processes(run, TypeAdapter(Node).validate_python(answer["result"]) if answer else None, alive)

    def left_behind(self) -> list[Unlanded]:
        """The tasks of earlier runs that no later one has landed or has now: the latest for each id."""
        state = self.state()
        done = {key for key, mark in state.by_hand.items() if mark.done}
        latest = {it.spec.id: it for key, it in state.unlanded.items() if key not in done}
        return [it for name, it in latest.items() if not (state.run and name in state.run.tasks)]

    def _past_runs(self) -> list[PastRun]:
        live, found = self._project.is_live(), list[PastRun]()
        for run in reversed(histories(self._all_lines()).values()):
            landed = sum(TaskStatus.CLOSED in task.reached for task in run.tasks.values())
            landed -= run.counts[ev.MarkedDone.type]
            state, _ = run_outcome(run.state, None, live=live and not found)
            titles = [it.title for it in run.tasks.values()]
            name = named_by_first(titles) if titles and not run.has_plan else run.name
            found.append(
                PastRun(run.id, name, run.target, run.started_at, len(run.tasks), landed, state, run.ended_at)
            )
            for extension in extensions():
                extension.describe_past_run(self._project, found[-1])
        return found

    def _all_lines(self) -> Iterator[entries.Line]:
        has_chain = self._disk.size(layout.LOG) or self._disk.size(layout.HEAD)
        return entries.lines(self._disk, self._project.key()) if has_chain else iter(())

    async def _read(self, run: str | None, take: Callable[[Iterator[entries.Line]], _T]) -> _T:
        """A run's lines, in a thread. With no name, they are all those since the latest run began."""
        is_latest = run in (None, self.latest_run().id)

        def in_thread() -> _T:
            source = self._all_lines()
            if is_latest:
                start = self._reader_of_latest()
                source = chain.from_iterable(entries.decisions(self._disk, start.key, start.position))
            return take(line for line in source if run is None or line.run == run != "")

        return await anyio.to_thread.run_sync(in_thread)

    def _replayed(self, run: str) -> RunState:
        steps = (records for records, _ in Reader(self._disk, self._project.key()).decisions())
        state = restore(steps, run).state.run
        if state is None or state.id != run:
            raise NoSuchRun(run)
        return state

    def _reader_of_latest(self) -> Reader:
        key = self._project.key()
        return Reader(self._disk, key, Follower(self._disk, key, landings=False).position.run_start)

    def _logs(self, run: str, task: str) -> list[Log]:
        folder = self._disk.path / "runs" / run
        files = sorted(folder.glob(f"{slug(task)}.*.log"), key=lambda file: file.stat().st_mtime_ns)
        return [Log(file.name, read(self._disk, str(file)).decode(errors="replace")) for file in files]


def _is_ending(run: RunState) -> bool:
    is_busy = any(it.status in UNDER_WAY | {TaskStatus.OPEN} for it in run.tasks.values())
    is_held = run.stay_open or run.holds or run.agents or run.card_deadlines or due(run)
    return run.state != "running" or not (is_busy or is_held)


def dead_letter_facts(letter: Unlanded) -> dict[str, object]:
    failure, refs = letter.prior_work.failure, letter.prior_work.refs
    return {
        "id": letter.spec.id,
        "title": letter.spec.title,
        "run_id": letter.run,
        "failure": failure.kind if failure else None,
        "reason": letter.reason,
        "attempts": letter.attempts,
        "ref": refs[-1] if refs else None,
        "folder": f"{layout.FOLDER}/{layout.DEAD_LETTERS}/{slug(letter.spec.id)}",
    }
