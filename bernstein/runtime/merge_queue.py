"""The merge queue: the only writer of the target branch. `core.speculative_queue` decides, and this carries it out.

A commit lands only after the coordinator has recorded that it passed, for a task that is still in the
queue. If we die between moving the target and saying so, the commit's trailers say it for us.
"""

from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import Literal
from weakref import WeakKeyDictionary

from bernstein.core import events as ev
from bernstein.core.gate_history import WIDEST_WINDOW
from bernstein.core.landing import WAIT_FOR_THE_TARGET, change_of, may_land, queued
from bernstein.core.speculative_queue import CandidateCommit, QueueEntry, SpeculativeQueue
from bernstein.core.state import RunState
from bernstein.core.values import Failure, FailureKind
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.errors import BernsteinError
from bernstein.journal import layout
from bernstein.runtime.candidates import build, final_commit
from bernstein.runtime.context import Context, GateReport, GatesFinished, QueueContents
from bernstein.runtime.gate_order import gates_touched
from bernstein.runtime.gate_runner import (
    GateRequest,
    GateRunner,
    judge_change,
    judge_target,
)
from bernstein.runtime.landed import RunLandings, dropped_landings, unrecorded_landings
from bernstein.runtime.new_gates import GatesAt
from bernstein_actors import Actor, Ref
from bernstein_supervisors import Child, Restart, StartChild, StopChild, describe

WATCH_SECONDS = 1.0
_Entry = QueueEntry[GateReport]


def queue_of(context: Context, run: RunState) -> QueueContents:
    """Only as much as the speculative queue could use, so that a long queue does not slow every decision."""
    config = run.settings.merge_queue
    front = queued(run)[: 2 * max(config.window or 0, WIDEST_WINDOW) * config.batch]
    # While a task keeps its number, nothing about its change moves but with its evidence.
    known = {it.queue_number: it for it in context.last_queue}
    context.last_queue = [
        old
        if (old := known.get(task.queue_number)) and old.evidence is task.evidence
        else change_of(run, task)
        for task in front
    ]
    return QueueContents(context.last_queue, next(context.numbers), run.branch)


class _Reminder(Enum):
    RESET = auto()
    RUNNERS_LOST = auto()
    WATCH = auto()


@dataclass
class _WasBuilt:
    entry: _Entry
    result: CandidateCommit | Failure


@dataclass
class _Suspected:
    entry: _Entry


@dataclass
class _Concluded:
    queue: QueueContents
    landed: list[tuple[_Entry, str]]
    left: _Entry | None = None
    """One that has failed, or will wait."""
    target_moved: bool = False


Message = QueueContents | GatesFinished | _Reminder | _WasBuilt | _Suspected | _Concluded


class MergeQueue(Actor[Message]):
    def __init__(self, context: Context) -> None:
        self._context, self._repository = context, context.world.repository
        self._queue = QueueContents([], 0, "")
        self._gates = GatesAt((), "")
        self._target_check: str | None = None
        """The runner that is gating the tip itself, so that a target that fails stops the spending early."""
        self._target: Literal["unknown", "fails", "passes"] = "unknown"
        self._speculation: SpeculativeQueue[GateReport] = SpeculativeQueue("", window=1)
        self._touched: dict[int, frozenset[str] | None] = {}
        self._runners: dict[str, _Entry] = {}
        self._gated: WeakKeyDictionary[_Entry, tuple[float, float]] = WeakKeyDictionary()
        self._concluding = self._is_landing = False

    async def on_start(self) -> None:
        self.ref.tell_urgent(_Reminder.RESET)
        self.monitor(self._context.gate_runners, lambda _: _Reminder.RUNNERS_LOST)
        self.send_every(WATCH_SECONDS, _Reminder.WATCH)

    async def receive(self, message: Message) -> None:
        match message:
            case _Reminder.RESET:
                await self._reset()
            case _Reminder.RUNNERS_LOST:
                for entry in self._runners.values():
                    entry.gating = False
                self._runners.clear()
                if self._target_check:
                    await self._check_target()
            case _Reminder.WATCH if not self._concluding:
                if (
                    await self._repository.resolve(f"refs/heads/{self._queue.branch}")
                    != self._speculation.tip
                ):
                    await self._follow_target()
            case QueueContents():
                self._take(message)
            case _WasBuilt(entry, CandidateCommit() as built):
                entry.built = built
            case _WasBuilt(entry, Failure() as failure):
                self._speculation.judged(entry, False, GateReport(failure))
            case _Suspected(entry) if entry.gating:
                self._speculation.suspected(entry)
            case GatesFinished(runner, report) if runner in self._runners:
                entry = self._runners.pop(runner)
                self._gated[entry] = self._gated[entry][0], self._context.world.now()
                self._speculation.judged(entry, report.failure is None, report, own_fault=report.own_fault)
            case GatesFinished(runner, report) if runner == self._target_check:
                await self._target_checked(report)
            case _Concluded() if self._concluding:
                await self._concluded(message)
        await self._move_on()

    async def _reset(self) -> None:
        for runner in describe(self._context.gate_runners).children:
            await self._context.gate_runners.tell(StopChild(runner.name))
        self._gates = await self._context.read_run(lambda run: GatesAt(run.gates, run.base))
        history = await self._context.read_state(lambda state: deepcopy(state.gate_history))
        self._context.gate_cache.history, config = history, self._context.world.settings.merge_queue
        # Without a gate that runs commands, a failure costs those behind it next to nothing.
        in_order = config.deterministic or not self._gates.specs
        self._speculation = SpeculativeQueue(
            "", window=1, batch=config.batch, in_order=in_order, verdicts=history.verdicts
        )
        await self._follow_target()

    async def _check_target(self) -> None:
        await self._stop_checking_target()
        self._target_check = f"target-{next(self._context.numbers)}"
        await self._start_runner(
            self._target_check, partial(judge_target, self._speculation.tip, self._gates.specs)
        )

    async def _stop_checking_target(self) -> None:
        if self._target_check:
            await self._context.gate_runners.tell(StopChild(self._target_check))
        self._target_check = None

    async def _target_checked(self, report: GateReport) -> None:
        await self._stop_checking_target()
        self._target = "fails" if report.failure else "passes"
        if report.failure and not self._is_landing:
            write_gate_log(self._context, "target", 0, report.gates)
            await self._context.report(
                ev.TargetFailed(self._speculation.tip, replace(report.failure, output=""))
            )

    async def _start_runner(self, name: str, judge: Callable[[Context], Awaitable[GateReport]]) -> None:
        runner = Child(Ref(name), partial(GateRunner, self._context, judge), Restart.TRANSIENT, shutdown=15)
        await self._context.gate_runners.tell(StartChild(runner))

    async def _follow_target(self) -> None:
        """The target is not where we left it: the user has committed, or we have just started."""
        run = await self._context.read_run(lambda run: RunLandings.of(run) if may_land(run) else None)
        if run is None:
            # Nothing more will land, so the branch may even be gone. Older lists may still be in the mail.
            self._take(await self._current_queue())
            return
        tip = await self._repository.tip(run.branch)
        events: list[ev.InputEvent] = [
            *await unrecorded_landings(self._repository, run),
            *await dropped_landings(self._repository, run),
        ]
        if self._speculation.tip:
            events.append(ev.TargetMoved(tip))
        await self._context.submit(*events)
        self._speculation.tip = tip
        self._speculation.apart = [entry for entry in self._speculation.apart if entry.passed]
        if self._target != "passes" and self._gates.specs:
            self._target = "unknown"
            await self._check_target()
        self._take(await self._current_queue())

    async def _concluded(self, message: _Concluded) -> None:
        self._concluding = self._is_landing = False
        for entry, commit in message.landed:
            assert entry.built
            self._speculation.landed(entry, commit)
            self._gates, self._target = GatesAt(entry.built.gates, commit), "passes"
            await self._stop_checking_target()
        if message.left:
            self._speculation.leave(message.left)
        self._take(message.queue)
        if message.target_moved:
            await self._follow_target()

    def _take(self, queue: QueueContents) -> None:
        if queue.version > self._queue.version:
            self._queue = queue

    async def _pass_on_changes(self) -> None:
        changes, touched = self._queue.changes, self._touched
        self._touched = {
            it.queue_number: touched[it.queue_number]
            if it.queue_number in touched
            else await gates_touched(self._context, it, self._gates.specs)
            for it in changes
        }
        self._speculation.set_changes(
            changes, {key: it for key, it in self._touched.items() if it is not None}
        )

    async def _move_on(self) -> None:
        speculation, context = self._speculation, self._context
        # While the front is landing, a list without it would unseat every entry behind.
        if not self._concluding:
            await self._pass_on_changes()
        speculation.window = context.world.settings.merge_queue.window or context.gate_cache.history.window(
            (it.name for it in self._gates.specs), context.world.cores
        )
        speculation.apart = [entry for entry in speculation.apart if not self._is_outdated(entry)]
        for entry in speculation.arrange():
            self.spawn(self._build, entry, self._gates_at(entry.onto))
        starting = speculation.to_gate()
        if starting and speculation.window == 1:
            await self._stop_checking_target()  # One run at a time may be all that the tests can bear.
        for name, entry in list(self._runners.items()):
            if (
                entry not in (*speculation.entries, *speculation.apart)
                or entry in starting
                or not entry.gating
            ):
                del self._runners[name]
                await context.gate_runners.tell(StopChild(name))
        for entry in starting:
            assert entry.built
            name = f"{entry.built.commit[:8]}-{next(context.numbers)}"
            baseline = speculation.baseline(entry) if entry.full else None
            request = GateRequest(
                entry.change,
                entry.built,
                entry.onto,
                baseline,
                self._gates_at(baseline or entry.onto).specs,
                speculation.still_shown(entry),
                partial(self.ref.tell_urgent, _Suspected(entry)),
            )
            self._runners[name] = entry
            self._gated[entry] = (context.world.now(),) * 2
            await self._start_runner(name, partial(judge_change, request))
        if not self._concluding and (front := speculation.to_land() or speculation.to_hand_back()):
            self._concluding, self._is_landing = True, isinstance(front, list)
            if not isinstance(front, list) and front.report and self._shows_target_fails(front.report):
                await self._target_checked(front.report)
            self.spawn(self._conclude, front)

    def _is_outdated(self, entry: _Entry) -> bool:
        """Of an entry apart. What it says of the target no longer holds once that has moved."""
        failure = entry.report and entry.report.failure
        about_the_target = failure and failure.kind in (*WAIT_FOR_THE_TARGET, FailureKind.CONFLICT)
        return bool(about_the_target) and not entry.after and entry.onto != self._speculation.tip

    def _shows_target_fails(self, report: GateReport) -> bool:
        """A change may find out that the target fails before the check of it does."""
        failure, always = report.failure, {it.name for it in self._gates.specs if it.condition == "always"}
        return self._target == "unknown" and bool(
            failure and failure.kind in WAIT_FOR_THE_TARGET and failure.gate in always
        )

    def _gates_at(self, commit: str) -> GatesAt:
        entries = (*self._speculation.entries, *self._speculation.apart)
        built = (it.built for it in entries if it.built and it.built.commit == commit)
        return next((GatesAt(it.gates, commit) for it in built), self._gates)

    async def _build(self, entry: _Entry, gates: GatesAt) -> None:
        await self.ref.tell(_WasBuilt(entry, await build(self._context, entry.change, entry.onto, gates)))

    async def _conclude(self, front: list[_Entry] | _Entry) -> None:
        if isinstance(front, list):
            done = await self._land(front)
        elif front.passed:
            assert front.built
            await self._context.submit(self._verified(front, front.built.commit))
            done = _Concluded(await self._current_queue(), [], left=front)
        else:
            done = await self._reject(front)
        await self.ref.tell(done)

    async def _reject(self, entry: _Entry) -> _Concluded:
        assert entry.report and entry.report.failure
        if await self._repository.tip(self._queue.branch) != self._speculation.tip:
            return _Concluded(self._queue, [], target_moved=True)
        change = entry.change
        await self._context.submit(
            ev.Rejected(
                change.task.id,
                change.queue_number,
                entry.report.failure,
                self._log(entry),
                gated=self._gated.get(entry),
            )
        )
        return _Concluded(await self._current_queue(), [], left=entry)

    async def _land(self, entries: list[_Entry]) -> _Concluded:
        tip, branch = entries[0].onto, self._queue.branch
        commits: list[str] = []
        for entry in entries:
            assert entry.built and entry.report
            parent = commits[-1] if commits else tip
            commits.append(
                await final_commit(self._context, entry.change, entry.built, parent, entry.report.gates)
            )
        landing = list(zip(await self._cleared(entries, commits), commits, strict=False))
        if not landing:
            return _Concluded(await self._current_queue(), [])
        advance = await self._repository.advance(branch, tip, landing[-1][1])
        if advance.moved:
            await self._context.submit(
                *(ev.Landed(entry.change.task.id, commit) for entry, commit in landing)
            )
            return _Concluded(await self._current_queue(), landing)
        if advance.obstacle:
            aside = await self._repository.branch_off(self._context.run, tip)
            if aside == branch:
                raise BernsteinError(f"Nothing can land on {branch}, because {advance.obstacle}.")
            await self._context.submit(ev.LandingDiverted(aside, advance.obstacle))
        return _Concluded(self._queue, [], target_moved=True)

    def _verified(self, entry: _Entry, commit: str) -> ev.Verified:
        assert entry.built and entry.report
        change = entry.change
        return ev.Verified(
            change.task.id,
            change.queue_number,
            commit,
            entry.built.tree,
            self._log(entry),
            entry.report.files,
            gated=self._gated.get(entry),
            apart=change.will_wait,
        )

    async def _cleared(self, entries: list[_Entry], commits: list[str]) -> list[_Entry]:
        """Record that they passed. Returns those at the front that the coordinator still wants landed."""
        refusals = await self._context.submit(*map(self._verified, entries, commits))
        wanted = {change.queue_number for change in (await self._current_queue()).changes}
        cleared = []
        for entry, refusal in zip(entries, refusals, strict=True):
            if refusal or entry.change.queue_number not in wanted:
                break
            cleared.append(entry)
        while cleared and not cleared[-1].full:
            cleared.pop()
        return cleared

    async def _current_queue(self) -> QueueContents:
        return await self._context.read_run(partial(queue_of, self._context))

    def _log(self, entry: _Entry) -> tuple[GateResult, ...]:
        """Output goes to a file. The journal gets the results without it."""
        results = entry.report.gates if entry.report else ()
        write_gate_log(self._context, entry.change.task.id, entry.change.queue_number, results)
        return tuple(
            replace(
                it,
                output="",
                findings=it.findings if it.status is GateStatus.NOTED else (),
                failed_tests=None,
            )
            for it in results
        )


def write_gate_log(context: Context, task: str, queue_number: int, results: Sequence[GateResult]) -> None:
    if text := "".join(
        f"== {it.gate}: {it.status}. {it.summary}\n{it.output}\n" for it in results if it.output
    ):
        name = layout.gate_log(context.run, task, queue_number)
        context.world.disk.write(name, text.encode(errors="replace"))
