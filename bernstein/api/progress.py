"""How some of a run's work stands: a goal, or tasks that were sent together. MCP, ACP and A2A all say this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bernstein.core.decision import blocked_by
from bernstein.core.state import GoalState, RunState
from bernstein.core.statuses import SETTLED, UNDER_WAY, GoalStatus, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Card
from bernstein.runtime.report import WAITS_FOR_USER, Report, RunOutcome, TaskReport, goal_report, run_outcome

WorkOutcome = RunOutcome | Literal["planning", "cancelled"]


@dataclass(frozen=True)
class Progress:
    """How the work behind a handle stands. The run may have other work too."""

    state: WorkOutcome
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
        return [task for task in self.tasks if task.waits_for_user]

    @property
    def waits_for_words(self) -> bool:
        return bool(self.questions) and not any(
            it.status in UNDER_WAY | {TaskStatus.OPEN} for it in self.tasks
        )


def work_outcome(
    run: RunState, tasks: Sequence[TaskState], goal: GoalState | None, *, live: bool
) -> tuple[WorkOutcome, str | None]:
    """With the reason."""
    unfinished: tuple[WorkOutcome, str | None]
    unfinished = ("running", None) if live else run_outcome(run.state, run.reason, live=False)
    if goal and goal.planning == "planning":
        if live:
            return "planning", None
        return "stopped", "the run was interrupted before this was planned, and plans it once it is resumed"
    if goal and goal.planning == "cancelled":
        return "cancelled", None
    if any(it.status not in SETTLED or (live and blocked_by(it) in WAITS_FOR_USER) for it in tasks):
        return unfinished
    if left := [task for task in tasks if task.status is not TaskStatus.CLOSED]:
        cancelled = all(task.status is TaskStatus.CANCELLED for task in left)
        return "cancelled" if cancelled else "failed", f"{len(left)} of {len(tasks)} tasks did not land"
    if goal and goal.error:
        return "failed", goal.error
    if goal and goal.is_checked:
        if goal.status is GoalStatus.OPEN:
            return unfinished
        if goal.status is GoalStatus.CANCELLED:
            return "cancelled", None
        if shortfall := goal_report(goal).shortfall:
            return "failed", shortfall
    if run.branch != run.target:
        return "failed", f"the work is on {run.branch}, since your files were in the way on {run.target}"
    return "succeeded", None
