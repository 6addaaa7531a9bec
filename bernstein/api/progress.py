"""How some of a run's work stands: a goal, or tasks that were sent together. MCP, ACP and A2A all say this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from bernstein.core import budget
from bernstein.core.decision import blocked_by
from bernstein.core.state import GoalState, RunState
from bernstein.core.statuses import SETTLED, UNDER_WAY, WITH_AGENT, GoalStatus, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Card
from bernstein.runtime.needs import Need
from bernstein.runtime.report import WAITS_FOR_USER, Report, RunOutcome, TaskReport, goal_report, run_outcome

WorkOutcome = RunOutcome | Literal["planning", "cancelled"]


@dataclass(frozen=True)
class AddedTasks:
    ids: list[str]
    run: str | None
    """None if they wait in the backlog."""
    handle: str = ""
    """`RUN/GOAL`, if they were sent as a goal."""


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


def narrowed(report: Report, run: RunState, added: AddedTasks, now: float) -> Report:
    """The run's report as if it had only those tasks. They are over once a run of them alone would end."""
    goal = run.goals.get(added.handle.partition("/")[2])
    own = {name: run.tasks[name] for name in (*added.ids, *(goal.tasks if goal else ()))}
    for task in run.tasks.values():  # A subtask comes after its parent.
        if task.parent in own:
            own[task.id] = task
    is_live = report.state == "running"
    state, reason = work_outcome(run, list(own.values()), goal, live=is_live)
    if state == "running" and (why := _why_no_further(run, own, now)):
        state, reason = "failed", why
    tasks = [it for it in report.tasks if it.id in own]
    costs = [*(it.cost_usd for it in tasks), (goal.usage.cost_usd or 0) if goal else 0]
    outcome: RunOutcome = "running" if state == "planning" else "failed" if state == "cancelled" else state
    began = goal.accepted_at if goal else min(it.added_at for it in own.values())
    changes = {
        "state": outcome,
        "reason": "it was cancelled" if state == "cancelled" else reason,
        "tasks": tasks,
        "cost_usd": None if None in costs else round(sum(filter(None, costs)), 9),
        "name": run.plan_with(goal).name,
        "started_at": began,
        "seconds": round(max((run.ended_at or now) - began, 0), 3),
        "queue": [it for it in report.queue if it in own],
        "goals": [it for it in report.goals if goal and it.id == goal.id],
        "running_gates": [it for it in report.running_gates if it.task is None or it.task in own],
        "needs_you": (needs := [it for it in report.needs_you if _concerns(it, own, outcome)]),
        "next": list(dict.fromkeys(str(it) for need in needs for it in need.actions)),
    }
    return report.model_copy(update=changes)


def _concerns(need: Need, own: Mapping[str, TaskState], outcome: RunOutcome) -> bool:
    return need.task in own if need.task else need.kind == "sync" or outcome != "succeeded"


def _why_no_further(run: RunState, own: Mapping[str, TaskState], now: float) -> str | None:
    """The live run may go on for its other tasks, though these have to wait for the user."""
    left = [it for it in own.values() if it.status is not TaskStatus.CLOSED]
    awaited = {run.cards[digest].task for digest, until in run.card_deadlines.items() if until > now}
    spent = budget.exhausted_budget(run, now)
    for task in left:
        others = (run.tasks[name] for name in task.spec.depends_on if name not in own)
        waits = task.status is TaskStatus.PLANNED and any(it.status not in SETTLED for it in others)
        starts = task.status is TaskStatus.OPEN and (not spent or task.awaits_review)
        if waits or starts or task.id in awaited or task.status in WITH_AGENT | {TaskStatus.DONE}:
            return None
    if spent and any(it.status is TaskStatus.OPEN for it in left):
        return f"the {spent.setting} of ${spent.limit:.2f} is spent"
    return f"{len(left)} of {len(own)} tasks did not land" if left else None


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
