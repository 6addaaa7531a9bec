"""Sending work from a process that may go away, such as an editor's or an MCP client's.

The run is never the sender's. It is the live one, in whichever process, or else one that is started in the
background and ends when it has nothing left to do. A hold keeps it from ending while work is on its way.
"""

import contextlib
import os
import secrets
import sys
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Literal

import anyio
import anyio.to_thread

from bernstein.api import remote
from bernstein.api.activity import Activity, Annals, Goal
from bernstein.api.history import History, NoSuchRun
from bernstein.api.intake import Intake, Labels
from bernstein.api.project import Project
from bernstein.api.report import Report, TaskReport, report_of
from bernstein.api.tasks import Tasks
from bernstein.core import approvals
from bernstein.core import events as ev
from bernstein.core.cards import Card
from bernstein.core.decision import Refused
from bernstein.core.requests import NoSuchTask
from bernstein.core.states import SETTLED, UNDER_WAY, TaskStatus
from bernstein.core.values import FailureKind
from bernstein.errors import BernsteinError, InputError
from bernstein.journal import layout
from bernstein.plan.graph import in_dependency_order
from bernstein.plan.model import Task
from bernstein.process.command import start_detached
from bernstein.redaction import Redactor

HOLD_SECONDS = 60
CANCELLED = "cancelled"
LONGEST_GOAL = 200_000

State = Literal["planning", "running", "succeeded", "failed", "stopped", "cancelled"]


@dataclass(frozen=True)
class Progress:
    """How the work behind a handle stands. The run may have other work too."""

    state: State
    reason: str | None
    tasks: list[TaskReport]
    run: Report
    cards: list[Card]
    """Those that these tasks wait for."""

    @property
    def is_over(self) -> bool:
        return self.state not in ("planning", "running")

    @property
    def questions(self) -> list[TaskReport]:
        """The tasks that go on once the user has said something."""
        return list(filter(_asks, self.tasks))

    @property
    def waits_for_words(self) -> bool:
        return bool(self.questions) and not any(
            it.status in UNDER_WAY | {TaskStatus.OPEN} for it in self.tasks
        )


class Dispatch:
    """A handle is `RUN/GOAL`. It works from any process, and after its run has ended."""

    def __init__(self, project: Project, activity: Activity, intake: Intake) -> None:
        self._project, self._activity, self._intake = project, activity, intake
        self._tasks, self._one_at_a_time = Tasks(project), anyio.Lock()

    async def goal(self, text: str, labels: Labels | None = None) -> str:
        """Returns once it is on record. The process that has the run then plans it."""
        async with self._accepted(text, labels) as (handle, _):
            return handle

    async def tasks(self, text: str, tasks: Sequence[Task], labels: Labels | None = None) -> str:
        """An id that is taken gets a suffix. A task may wait for one of the live run, or one that has landed."""
        own = {task.id for task in tasks}
        self._needs([name for task in tasks for name in task.depends_on if name not in own])
        inside = [it.model_copy(update={"depends_on": tuple(own & set(it.depends_on))}) for it in tasks]
        given, order = {task.id: task for task in tasks}, in_dependency_order(inside)
        async with self._accepted(text, labels, planned=True) as (handle, goal):
            names: dict[str, str] = {}
            try:
                for task in (given[it.id] for it in order):
                    outside = self._needs([name for name in task.depends_on if name not in own])
                    needs = (*outside, *(names[name] for name in task.depends_on if name in own))
                    names[task.id] = await self._intake.submit(
                        task.model_copy(update={"depends_on": needs}),
                        {**(labels or {}), "goal": goal.id, "step": task.id},
                        rename=True,
                    )
            except BernsteinError as error:
                await self._intake.settle(goal, str(error))
                raise
            await self._intake.settle(goal)
            return handle

    async def progress(self, handle: str) -> Progress:
        """A run's id alone stands for all of that run."""
        project, (run_id, _, name) = self._project, handle.partition("/")
        live, annals, latest = project.is_live(), self._activity.now(), project.latest_run()
        if run_id == latest.id:
            report = report_of(latest, project.disk, live=live, now=time.time())
        else:
            report, annals = await anyio.to_thread.run_sync(self._earlier, run_id)
        cards = [card for card in approvals.pending(latest, time.time()) if card.run == run_id]
        if not name:
            return Progress(report.state, report.reason, report.tasks, report, cards)
        if (goal := annals.goals.get(name)) is None:
            raise NoSuchRun(handle)
        mine = set(goal.steps.values())
        tasks = [task for task in report.tasks if task.id in mine]
        cards = [card for card in cards if card.task in mine or (not card.task and goal.settled)]
        return Progress(*_standing(goal, tasks, report, f"plan-{name}" in latest.holds), tasks, report, cards)

    async def cancel(self, handle: str, reason: str = "its goal was cancelled") -> None:
        """Stop its planning, and cancel those of its tasks that can be. The run's other work goes on."""
        run_id, _, name = handle.partition("/")
        goal = self._activity.now().goals.get(name)
        if goal is None or run_id != self._project.latest_run().id:
            raise NoSuchTask(f"The latest run has no goal {handle[:80]!r}.")
        if not goal.settled:
            await remote.submit(self._project, ev.GoalSettled(name, CANCELLED))
        for task in reversed(list(self._activity.now().goals[name].steps.values())):
            with contextlib.suppress(Refused):  # It has landed, or has been cancelled.
                await self._tasks.cancel(task, reason)

    async def go_on(self) -> bool:
        """Resume a run that ended for want of an answer. One that the user stopped stays so, giving False."""
        if self._project.latest_run().state != "failed":
            return False
        async with self._one_at_a_time:
            await self._hold_a_run(hold := f"resume-{secrets.token_hex(4)}", "--again")
            await release(self._project, hold)
        return True

    def _needs(self, names: Sequence[str]) -> list[str]:
        """Those that the run must wait for."""
        state = self._project.state()
        current = state.run.tasks if state.run and state.run.state == "running" else {}
        landed = {it.task for it in state.landed.values()}
        if state.run:
            landed -= state.run.tasks.keys()
            landed |= {it.id for it in state.run.tasks.values() if it.status is TaskStatus.CLOSED}
        if unknown := [name for name in names if name not in current and name not in landed]:
            raise InputError(f"depends_on: {unknown[0][:80]!r} is not in a live run, and has not landed.")
        return [name for name in names if name in current]

    def _earlier(self, run: str) -> tuple[Report, Annals]:
        history, annals = History(self._project), Annals()
        for record in history.records(run):
            annals.take(record)
        return history.report(run), annals

    @contextlib.asynccontextmanager
    async def _accepted(
        self, text: str, labels: Labels | None, *, planned: bool = False
    ) -> AsyncIterator[tuple[str, Goal]]:
        if not text.strip():
            raise InputError("The goal is empty. Say what you want done.")
        if len(text) > LONGEST_GOAL:
            raise InputError(f"A goal may have at most {LONGEST_GOAL:,} characters.")
        project, name = self._project, f"goal-{secrets.token_hex(4)}"
        hold = f"{'add' if planned else 'plan'}-{name}"
        async with self._one_at_a_time:
            await self._hold_a_run(hold)
            with anyio.CancelScope(shield=True):  # A sender that leaves must not leave half its tasks.
                try:
                    if project.latest_run().stopping:
                        raise Refused("The live run is stopping. Send this again once it has ended.")
                    fact = ev.GoalAccepted(
                        name, Redactor(project.environment)(text), "operator", dict(labels or {})
                    )
                    if await remote.ask_live(project, fact.type, fact) is None:
                        raise Refused("The run was stopped just now. Send this again.")
                    yield f"{project.latest_run().id}/{name}", self._activity.now().goals[name]
                finally:
                    if planned:
                        await release(project, hold)

    async def _hold_a_run(self, hold: str, *flags: str) -> None:
        project, fact = self._project, ev.HoldTaken(hold, "work is on its way", HOLD_SECONDS)
        name = f"{layout.DETACHED}/{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
        log, child = project.disk.path / name, None
        while await remote.ask_live(project, fact.type, fact) is None:
            if child is None:
                project.disk.create()
                project.disk.write(name, b"")
                # -P keeps a folder in the user's project from standing in for one of our modules.
                command = [sys.executable, "-P", "-m", "bernstein", "host", *flags]
                child = start_detached(command, cwd=project.repository.root, log=log, env=project.environment)
            elif child.poll() is not None and not project.is_live():
                said = log.read_text(errors="replace").strip().removeprefix("error: ")
                raise BernsteinError(said[-2000:] or "The run ended as soon as it had started.")
            await anyio.sleep(0.05)


def _standing(goal: Goal, tasks: list[TaskReport], run: Report, held: bool) -> tuple[State, str | None]:
    live, statuses = run.state == "running", {task.status for task in tasks}
    if not goal.settled:
        if live and (held or tasks or time.time() - goal.accepted_at < HOLD_SECONDS):
            return "planning", None
        return "stopped", "the run was interrupted before this was planned, so send it again"
    if goal.error == CANCELLED:
        return "cancelled", None
    if statuses - SETTLED or (live and any(map(_asks, tasks))):
        return ("running", None) if live else (run.state, run.reason)
    if left := [task for task in tasks if task.status is not TaskStatus.CLOSED]:
        cancelled = all(task.status is TaskStatus.CANCELLED for task in left)
        return "cancelled" if cancelled else "failed", f"{len(left)} of {len(tasks)} tasks did not land"
    if goal.error:
        return "failed", goal.error
    if run.branch != run.target:
        return "failed", f"the work is on {run.branch}, since your files were in the way on {run.target}"
    return "succeeded", None


def _asks(task: TaskReport) -> bool:
    asking = (FailureKind.QUESTION, FailureKind.REFUSED, FailureKind.SUSPENDED)
    return task.status is TaskStatus.BLOCKED and task.failure in asking


async def release(project: Project, hold: str) -> None:
    fact = ev.HoldReleased(hold)
    with anyio.move_on_after(5, shield=True), contextlib.suppress(BernsteinError):
        await remote.ask_live(project, fact.type, fact)
