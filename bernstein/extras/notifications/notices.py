"""The few events that are worth waking someone for, and the names by which hooks pick events."""

from dataclasses import dataclass

from bernstein.core import events as ev
from bernstein.core.statuses import TaskStatus

NOTICES = (
    "run.started", "run.completed", "run.failed", "run.paused",
    "task.completed", "task.failed", "approval.needed", "budget.warning",
)  # fmt: skip


@dataclass(frozen=True)
class Notice:
    names: tuple[str, ...]
    """The most exact comes first."""
    text: str


def notice_for(record: ev.Record) -> Notice | None:
    match record.event:
        case ev.RunStarted(plan=plan):
            return Notice(("run.started",), f"Started {plan.name}: {len(plan.tasks)} tasks.")
        case ev.RunEnded("succeeded"):
            return Notice(("run.completed",), "Every task landed.")
        case ev.RunEnded(state, reason):
            return Notice(("run.failed", "run.completed"), f"The run {state}: {reason}.")
        case ev.ProviderPaused(reason=reason):
            return Notice(("run.paused",), f"Paused: {reason}.")
        case ev.BudgetReached(percent, spent, budget, setting):
            return Notice(
                ("budget.warning",), f"{percent}% of the {setting} is spent: ${spent:.2f} of ${budget:.2f}."
            )
        case ev.TaskMoved(task, TaskStatus.DONE, TaskStatus.CLOSED):
            return Notice(("task.completed",), f"{task} is done.")
        case ev.TaskMoved(task, target=TaskStatus.FAILED, reason=reason):
            return Notice(("task.failed",), f"{task} failed: {reason}.")
        case ev.ApprovalRequested(task, card) if card.expires_at:
            return Notice(
                ("approval.needed",),
                f"{task or 'The plan'} waits for your answer to card {card.id}: {card.action}",
            )
    return None


def names_of(record: ev.Record) -> list[str]:
    notice = notice_for(record)
    moved = [f"task.{record.event.target}"] if isinstance(record.event, ev.TaskMoved) else []
    return [*(notice.names if notice else ()), *moved, record.type]


def all_names() -> list[str]:
    return [*NOTICES, *(f"task.{status}" for status in TaskStatus), *ev.EVENT_TYPES]
