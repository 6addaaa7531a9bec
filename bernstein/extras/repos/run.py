"""Carrying out the parts as one run.

All that passes between them is worked out from their journals after every record, so none of it has to survive a
crash: the next look finds whatever a part has not been told. When all are idle, each target is gated beside the others.
"""

import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import anyio

from bernstein.core import budget, scheduler
from bernstein.core import events as ev
from bernstein.core.decide import is_idle
from bernstein.core.decision import blocked_by
from bernstein.core.state import RunState, State
from bernstein.core.statuses import STUCK, TaskStatus
from bernstein.core.values import FailureKind
from bernstein.errors import BernsteinError
from bernstein.plan.model import EarlierTask
from bernstein.runtime.context import Context
from bernstein.runtime.gate_runner import judge_target
from bernstein.runtime.merge_queue import write_gate_log
from bernstein.runtime.new_gates import GatesAt, gates_after
from bernstein.runtime.project import Project
from bernstein.runtime.report import Report
from bernstein.runtime.run import Run
from bernstein.runtime.session.prompt import LONGEST_SUMMARY
from bernstein.text import clip
from bernstein_actors import ActorDied, AskTimeout

RETRY_SECONDS = 0.1


@dataclass(eq=False)
class Part:
    name: str
    project: Project
    run: Run
    lock: contextlib.ExitStack
    report: Report | None = None
    is_over: bool = False


@contextlib.contextmanager
def named(repo: str) -> Iterator[None]:
    """An error says which repository it is about."""
    try:
        yield
    except BernsteinError as error:
        error.args = (f"In {repo}: {error}",)
        raise


class CombinedRun(Run):
    def __init__(
        self,
        parts: Sequence[Part],
        max_agents: int,
        *,
        stay_open: bool,
        on_branches: Callable[[dict[str, RunState]], Awaitable[None]],
        combine: Callable[[dict[str, Report]], Report],
    ) -> None:
        """`on_branches` is shown the parts before any is told of another's landing."""
        self.context = parts[0].run.context
        self._parts, self._turns = parts, list(parts)
        self._max_agents, self._stay_open = max_agents, stay_open
        self._on_branches, self._combine = on_branches, combine
        self._changed, self._done = anyio.Event(), anyio.Event()
        self._outcome = None
        self._checked: list[str | None] = []
        """The tips at which the repositories were last gated together."""
        self._checking = anyio.CancelScope()

    def events(self) -> AsyncIterator[ev.Record]:
        return _Events(self._parts, lambda: self._changed)

    async def stop(self, *, hard: bool = False, reason: str = "it was stopped") -> None:
        async with anyio.create_task_group() as group:
            for part in (it for it in self._parts if not it.is_over):
                group.start_soon(partial(part.run.stop, hard=hard, reason=reason))

    def abort(self) -> None:
        for part in self._parts:
            part.run.abort()

    async def execute_in_background(self, lock: contextlib.ExitStack) -> None:
        try:
            with lock, anyio.CancelScope(shield=True):
                async with anyio.create_task_group() as linking:
                    linking.start_soon(self._link)
                    async with anyio.create_task_group() as group:
                        for part in self._parts:
                            group.start_soon(part.run.execute_in_background, part.lock)
                            group.start_soon(self._watch, part)
                    linking.cancel_scope.cancel()
                reports = {it.name: it.report for it in self._parts if it.report}
                self._outcome = self._outcome or self._combine(reports)
        except Exception as error:
            self._outcome = error
        finally:
            self._done.set()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def _watch(self, part: Part) -> None:
        try:
            with named(part.name):
                async for record in part.run.events():
                    if isinstance(record.event, ev.StopRequested):
                        self._checking.cancel()
                    self._wake()
                part.report = await part.run.wait()
        except Exception as error:
            self._outcome = self._outcome or error
        part.is_over = True
        self._checking.cancel()
        self._wake()
        if part.report is None:
            await self.stop(hard=True, reason=f"its part in {part.name} could not go on")

    async def _link(self) -> None:
        try:
            while True:
                changed = self._changed
                try:
                    await self._step()
                except (ActorDied, AskTimeout):  # Its coordinator is being restarted, or its part is over.
                    await anyio.sleep(RETRY_SECONDS)
                else:
                    await changed.wait()
        except Exception as error:
            self._outcome = self._outcome or error
            await self.stop(hard=True, reason="it could not go on")

    async def _step(self) -> None:
        """Does the first thing that is due. Its records lead to the next step."""
        states, now = {it: it.project.state() for it in self._parts}, time.time()
        runs = {part: state.run for part, state in states.items() if state.run}
        live = [it for it in self._turns if not it.is_over and runs[it].state == "running"]
        await self._on_branches({part.name: run for part, run in runs.items()})
        news = {it: [*_stop_for(it, runs), *_tasks_for(it, runs), *_spending_for(it, states)] for it in live}
        if any(news.values()):
            for part in (it for it in live if news[it]):
                await part.run.context.submit(*news[part])
        elif part_ready := next(
            (it for it in live if scheduler.next_session(states[it], runs[it], now)), None
        ):
            if sum(len(runs[it].agents) for it in live) < self._max_agents:
                self._turns.remove(part_ready)
                self._turns.append(part_ready)
                await part_ready.run.context.submit(ev.AgentOffered())
        elif all(is_idle(states[it], runs[it], now) for it in live):
            is_whole = len(live) == len(self._parts) and not any(it.stopping for it in runs.values())
            if is_whole and await self._check_together(runs):
                self._wake()
            elif not self._stay_open:
                for part in (it for it in live if runs[it].stay_open and not runs[it].stopping):
                    await part.run.context.submit(ev.WindingDown())

    async def _check_together(self, runs: dict[Part, RunState]) -> bool:
        """A landing in one repository may have broken or mended another. False if none has moved since last time."""
        with anyio.CancelScope() as self._checking:
            tips = [await it.project.repository.resolve(f"refs/heads/{runs[it].branch}") for it in runs]
            if tips == self._checked:
                return False
            for (part, run), tip in zip(runs.items(), tips, strict=True):
                if tip and (news := await _gate_target(part.run.context, run, tip)):
                    await part.run.context.submit(*news)
            self._checked = tips
        return True


async def _gate_target(context: Context, run: RunState, tip: str) -> list[ev.InputEvent]:
    blocked = run.task_index.having(TaskStatus.BLOCKED)
    was_red = run.target_failure or any(blocked_by(it) is FailureKind.TARGET_RED for it in blocked)
    if not (run.is_all_closed or was_red):
        return []  # It fails in any case.
    gates = await gates_after(context, tip, GatesAt(run.gates, run.base), None)
    report = await judge_target(tip, gates, context)
    if not report.failure:
        return [ev.TargetMoved(tip)] if was_red else []
    write_gate_log(context, "target", 0, report.gates)
    return [ev.TargetFailed(tip, replace(report.failure, output=""))] if run.is_all_closed else []


def _stop_for(part: Part, runs: dict[Part, RunState]) -> Iterator[ev.InputEvent]:
    """Whoever stops one part stops the run."""
    for kind in ("hard", "drain"):
        if runs[part].stopping == kind:
            return
        if other := next((it for it in runs.values() if it.stopping == kind), None):
            yield ev.StopRequested(kind == "hard", other.reason or "it was stopped")
            return


def _tasks_for(part: Part, runs: dict[Part, RunState]) -> Iterator[ev.InputEvent]:
    own = runs[part]
    for name in dict.fromkeys(name for names in own.waits_for.values() for name in names):
        if (known := own.outside.get(name)) and known.landed:
            continue
        # A task that was added to a part since may have the same id, but is not of the plan.
        for other, run in runs.items():
            if (task := run.tasks.get(name)) is None or task.spec.repo != other.name:
                continue
            if task.status is TaskStatus.CLOSED:
                summary = clip(task.author_summary or task.summary, LONGEST_SUMMARY)
                landed = EarlierTask(id=name, title=task.spec.title, summary=summary, trust=task.trust)
                yield ev.OutsideTaskMoved(name, other.name, landed=landed)
            elif (task.status in STUCK) != bool(known and known.stuck):
                yield ev.OutsideTaskMoved(name, other.name, stuck=task.status in STUCK)


def _spending_for(part: Part, states: dict[Part, State]) -> Iterator[ev.InputEvent]:
    own, others = (
        states[part].run,
        [(it, it.run) for other, it in states.items() if other is not part and it.run],
    )
    assert own
    if own.settings.budget is None and own.settings.hard_budget is None:
        return
    spent = ev.SpentOutside(
        round(sum(run.usage.cost_usd or 0 for _, run in others), 9),
        round(sum(budget.spent_by_agents(run) for _, run in others), 9),
        round(sum(budget.reserved_by_agents(state, run) for state, run in others), 9),
    )
    if spent != own.spent_outside:
        yield spent


class _Events:
    """The parts' records, the oldest first."""

    def __init__(self, parts: Sequence[Part], changed: Callable[[], anyio.Event]) -> None:
        self._cursors = {it: it.run.context.feed.cursor() for it in parts}
        self._next: dict[Part, ev.Record] = {}
        self._changed = changed

    def __aiter__(self) -> "_Events":
        return self

    async def __anext__(self) -> ev.Record:
        while True:
            changed, is_over = self._changed(), all(it.is_over for it in self._cursors)
            for part, cursor in self._cursors.items():
                if part not in self._next and cursor.is_behind:
                    self._next[part] = await anext(cursor)
            if self._next:
                part = min(self._next, key=lambda it: self._next[it].at)
                return replace(self._next.pop(part), repo=part.name)
            if is_over:
                raise StopAsyncIteration
            await changed.wait()
