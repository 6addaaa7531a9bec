"""How tasks and event lines look, in the dashboard and in the plain live view alike."""

from bernstein.core.statuses import WITH_AGENT, TaskStatus
from bernstein.runtime.report import TaskReport

# What each state is called and how it looks, with those that deserve the screen's room first.
LOOKS = {
    TaskStatus.PENDING_APPROVAL: ("needs you", "bold magenta"),
    TaskStatus.IN_PROGRESS: ("working", "bold cyan"),
    TaskStatus.CLAIMED: ("starting", "cyan"),
    TaskStatus.ORPHANED: ("adopting", "cyan"),
    TaskStatus.DONE: ("verifying", "bold yellow"),
    TaskStatus.FAILED: ("failed", "bold red"),
    TaskStatus.OPEN: ("ready", "default"),
    TaskStatus.WAITING_FOR_SUBTASKS: ("split", "dim"),
    TaskStatus.BLOCKED: ("blocked", "red"),
    TaskStatus.PLANNED: ("waiting", "dim"),
    TaskStatus.CLOSED: ("landed", "green"),
    TaskStatus.CANCELLED: ("cancelled", "dim"),
}
_URGENCY = {status: rank for rank, status in enumerate(LOOKS)}
_ROLES = {"resolver": "resolving", "reviewer": "in review", "tester": "tests first"}
_LINE_STYLES = {
    " warning: ": "yellow",
    ": FAILED": "red",
    ": did not land: ": "yellow",
    ": landed as ": "green",
}


def urgency(task: TaskReport) -> tuple[int, bool]:
    return _URGENCY[task.status], not task.unproven


def state_of(task: TaskReport) -> tuple[str, str]:
    """Its label and style."""
    label, style = LOOKS[task.status]
    if task.status in WITH_AGENT and task.role in _ROLES:
        label = _ROLES[task.role]
    if task.unproven:
        return "unproven", "yellow"
    return label + (f" #{task.attempts}" if task.attempts > 1 else ""), style


def agent_of(task: TaskReport) -> str:
    return "/".join(filter(None, (task.agent, (task.model or "").removeprefix(f"{task.agent}-"))))


def activity_of(task: TaskReport, queue: list[str]) -> tuple[str, str]:
    if task.status is TaskStatus.DONE and task.id in queue:
        ahead = queue.index(task.id)
        return f"In the merge queue, behind {ahead}" if ahead else "At the gates", ""
    if task.answer is not None:
        return f"No change: {task.answer}", "dim"
    if task.proof:
        return f"{task.title} (proof: {task.proof_in_words})", "dim"
    return task.activity or task.reason or task.title, "" if task.activity else "dim"


def style_of(line: str) -> str:
    return next((style for words, style in _LINE_STYLES.items() if words in line), "")
