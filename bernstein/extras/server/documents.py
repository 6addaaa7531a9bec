"""What the server answers about tasks, goals and the run. Times are seconds since the epoch."""

from collections import Counter, defaultdict
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from bernstein.api.history import Log
from bernstein.api.types import (
    SETTLED,
    WITH_AGENT,
    Card,
    CardKind,
    FailureKind,
    GoalReport,
    GoalState,
    Proof,
    Report,
    RunHistory,
    RunState,
    TaskReport,
    TaskState,
    TaskStatus,
    goal_report,
)
from bernstein.plan.model import Signal, Trust

PROGRESS_SHOWN = 100
LOG_TAIL = 65536


class Document(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class ErrorDocument(Document):
    detail: str


class TaskDocument(Document):
    id: str
    run_id: str
    title: str
    description: str
    status: TaskStatus
    """`done` means that its change awaits the gates, and `closed` that it has landed."""
    role: str
    priority: int
    scope: str
    complexity: str
    estimated_minutes: float | None
    depends_on: tuple[str, ...]
    owned_files: tuple[str, ...]
    completion_signals: tuple[Signal, ...]
    model: str | None
    effort: str | None
    cli: str | None
    approval_required: bool
    max_retries: int
    trust: Trust
    parent_task_id: str | None
    task_type: str
    metadata: dict[str, Any]
    max_turns: int | None
    deadline: float | None
    repo: str | None
    assigned_agent: str | None
    result_summary: str | None
    created_at: float
    claimed_at: float | None
    completed_at: float | None
    closed_at: float | None
    progress_log: list[dict[str, Any]]
    """The latest hundred."""
    version: int
    retry_count: int
    terminal_reason: str | None
    commit: str | None
    proof: tuple[Proof, ...]
    """What has been shown of its present work."""
    findings: list[str]
    review: str | None
    cost_usd: float | None
    warnings: list[str]


def task_document(run: RunState, history: RunHistory, task: TaskState) -> TaskDocument:
    spec, past = task.spec, history.tasks[task.id]
    labels = past.labels
    return TaskDocument(
        **{name: value for name, value in vars(spec).items() if name not in ("trust", "max_retries", "repo")},
        run_id=run.id,
        max_turns=labels.get("max_turns"),
        deadline=labels.get("deadline"),
        repo=spec.repo or labels.get("repo"),
        status=task.status,
        owned_files=spec.files,
        completion_signals=spec.signals,
        max_retries=run.settings.max_retries if spec.max_retries is None else spec.max_retries,
        trust=task.trust,
        parent_task_id=task.parent or labels.get("parent_task_id"),
        task_type=labels.get("task_type", "standard"),
        metadata=labels.get("metadata", {}),
        assigned_agent=None if task.status is TaskStatus.OPEN else past.holder,
        result_summary=task.summary or None,
        created_at=past.added.at,
        claimed_at=past.reached.get(TaskStatus.CLAIMED),
        completed_at=past.reached.get(TaskStatus.DONE),
        closed_at=past.reached.get(TaskStatus.CLOSED),
        progress_log=[{"timestamp": it.at, **it.data} for it in past.progress[-PROGRESS_SHOWN:]],
        version=past.version,
        retry_count=max(task.attempts - 1, 0),
        terminal_reason=task.reason if task.status in SETTLED else None,
        commit=task.commit,
        proof=task.proof,
        findings=[it.described for it in task.evidence.findings],
        review=task.evidence.verdict.text if task.evidence.verdict else None,
        cost_usd=task.usage.cost_usd,
        warnings=labels.get("warnings", []),
    )


class GoalDocument(Document):
    id: str
    goal: str
    state: Literal["planning", "planned", "failed", "cancelled"]
    error: str | None
    tasks: list[str]
    created_at: float
    check: GoalReport | None
    """How it stands as a whole."""


def goal_document(goal: GoalState) -> GoalDocument:
    return GoalDocument(
        id=goal.id,
        goal=goal.text,
        state=goal.planning,
        error=goal.error,
        tasks=list(goal.tasks),
        created_at=goal.accepted_at,
        check=goal_report(goal) if goal.is_checked else None,
    )


class CardDocument(Document):
    hash: str
    """An answer names the card by it, and so applies to nothing but what the card showed."""
    kind: CardKind
    task: str
    action: str
    reason: str
    blast_radius: str
    way_back: str
    subject: str
    asked_at: float
    expires_at: float | None


def card_document(card: Card) -> CardDocument:
    return CardDocument(hash=card.digest, **vars(card))


class LogDocument(Document):
    name: str
    text: str
    truncated: bool


def log_documents(logs: list[Log], tail: int = LOG_TAIL) -> list[LogDocument]:
    return [LogDocument(name=name, text=text[-tail:], truncated=len(text) > tail) for name, text in logs]


class AgentDocument(Document):
    id: str
    role: str
    status: str
    task_ids: list[str]
    cli: str | None
    model: str | None
    pid: int | None
    started_at: float | None


def agents_of(run: RunState, history: RunHistory) -> list[AgentDocument]:
    agents = [
        AgentDocument(
            id=session.id,
            role=session.role(run.tasks[session.task].spec),
            status=session.status,
            task_ids=[session.task],
            cli=session.route.cli if session.route else None,
            model=session.route.model if session.route else None,
            pid=session.pid,
            started_at=session.opened_at,
        )
        for session in map(run.sessions.__getitem__, run.live)
    ]
    held = defaultdict(list)
    for name, claim in run.claims.items():
        held[claim.worker].append(name)
    for worker, tasks in held.items():
        role, since = run.tasks[tasks[0]].spec.role, history.tasks[tasks[0]].reached.get(TaskStatus.CLAIMED)
        agents.append(
            AgentDocument(
                id=worker,
                role=role,
                status="working",
                task_ids=tasks,
                cli="outside",
                model=None,
                pid=None,
                started_at=since,
            )
        )
    return agents


def counts_of(run: RunState) -> dict[str, int]:
    counts = Counter(task.status for task in run.tasks.values())
    return {**{status.value: counts[status] for status in TaskStatus}, "total": len(run.tasks)}


class StatusDocument(Report):
    """The document of `bernstein status --json`, with totals."""

    model_config = ConfigDict(defer_build=False, use_attribute_docstrings=True)

    total: int
    open: int
    claimed: int
    """With an agent or a worker."""
    done: int
    """Awaiting the gates, or landed."""
    closed: int
    failed: int
    refused: int
    per_role: list[dict[str, Any]]
    total_cost_usd: float
    summary: dict[str, int]
    """The count for each status."""
    agents: list[AgentDocument]
    costs: dict[str, float | None]
    alerts: list[str]
    seq: int
    """The journal's newest record. Subscribe from it to miss nothing."""


def _totals(tasks: list[TaskReport]) -> dict[str, Any]:
    counts = Counter(task.status for task in tasks)
    return {
        "total": len(tasks),
        "open": counts[TaskStatus.OPEN],
        "claimed": sum(counts[status] for status in WITH_AGENT),
        "done": counts[TaskStatus.DONE] + counts[TaskStatus.CLOSED],
        "closed": counts[TaskStatus.CLOSED],
        "failed": counts[TaskStatus.FAILED],
    }


def status_document(report: Report, run: RunState, history: RunHistory, seq: int) -> StatusDocument:
    roles = defaultdict(list)
    for task in report.tasks:
        roles[task.role].append(task)
    return StatusDocument(
        **vars(report),
        **_totals(report.tasks),
        refused=sum(it.waits_for_user and it.failure is FailureKind.REFUSED for it in report.tasks),
        per_role=[
            {"role": role, **_totals(tasks), "cost_usd": round(sum(it.cost_usd or 0 for it in tasks), 9)}
            for role, tasks in roles.items()
        ],
        total_cost_usd=report.cost_usd or 0,
        summary=counts_of(run),
        agents=agents_of(run, history),
        costs={"spent_usd": report.cost_usd, "budget_usd": report.budget_usd},
        alerts=[*report.warnings, *(f"{name} is paused: {why}" for name, why in report.paused.items())],
        seq=seq,
    )
