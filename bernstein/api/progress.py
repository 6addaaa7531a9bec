"""How the work that was sent to a detached run stands."""

import time
from dataclasses import dataclass
from typing import Literal

from bernstein.api.history import History, NoSuchRun
from bernstein.core import approvals
from bernstein.core.state import GoalState
from bernstein.core.statuses import SETTLED, UNDER_WAY, GoalStatus, TaskStatus
from bernstein.core.values import Card, FailureKind
from bernstein.runtime.project import Project
from bernstein.runtime.report import Report, TaskReport, report_of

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


async def progress_of(project: Project, handle: str) -> Progress:
    """A handle is `RUN/GOAL`. A run's id alone stands for all of that run."""
    run_id, _, name = handle.partition("/")
    is_live, latest = project.is_live(), project.latest_run()
    run = await History(project).run_state(run_id)
    report = report_of(run, project.disk, live=is_live and run is latest, now=time.time())
    cards = [card for card in approvals.pending(latest, time.time()) if card.run == run_id]
    if not name:
        return Progress(report.state, report.reason, report.tasks, report, cards)
    if (goal := run.sent_goals.get(name)) is None:
        raise NoSuchRun(handle)
    mine = set(goal.tasks)
    tasks = [task for task in report.tasks if task.id in mine]
    cards = [card for card in cards if card.task in mine or (not card.task and goal.planning != "planning")]
    return Progress(*_standing(goal, tasks, report), tasks, report, cards)


def _standing(goal: GoalState, tasks: list[TaskReport], run: Report) -> tuple[State, str | None]:
    live, statuses = run.state == "running", {task.status for task in tasks}
    if goal.planning == "planning":
        if live:
            return "planning", None
        return "stopped", "the run was interrupted before this was planned, and plans it once it is resumed"
    if goal.planning == "cancelled":
        return "cancelled", None
    if statuses - SETTLED or (live and any(map(_asks, tasks))):
        return ("running", None) if live else (run.state, run.reason)
    if left := [task for task in tasks if task.status is not TaskStatus.CLOSED]:
        cancelled = all(task.status is TaskStatus.CANCELLED for task in left)
        return "cancelled" if cancelled else "failed", f"{len(left)} of {len(tasks)} tasks did not land"
    if goal.error:
        return "failed", goal.error
    check = next((it for it in run.goals if it.id == goal.id), None)
    if check and check.status is GoalStatus.OPEN:
        return ("running", None) if live else (run.state, run.reason)
    if check and check.status is GoalStatus.CANCELLED:
        return "cancelled", None
    if check and check.shortfall:
        return "failed", check.shortfall
    if run.branch != run.target:
        return "failed", f"the work is on {run.branch}, since your files were in the way on {run.target}"
    return "succeeded", None


def _asks(task: TaskReport) -> bool:
    asking = (FailureKind.QUESTION, FailureKind.REFUSED, FailureKind.SUSPENDED)
    return task.status is TaskStatus.BLOCKED and task.failure in asking
