"""What the review board shows of a run, and of one of its tasks."""

import time
from collections.abc import Iterable
from typing import Any

from bernstein.api.types import (
    Card,
    GateResult,
    Need,
    Proof,
    Report,
    RunHistory,
    RunningGate,
    RunState,
    TaskReport,
    TaskStatus,
)
from bernstein.extras.server.documents import (
    PROGRESS_SHOWN,
    CardDocument,
    Document,
    GoalDocument,
    card_document,
    goal_document,
)
from bernstein.plan.model import Signal


class BoardTask(TaskReport):
    seen: bool
    undone: bool
    has_card: bool
    settled_later: bool
    """Its run left it stuck, and a later run or the user has dealt with it."""


def board_tasks(
    report: Report, shown: Iterable[TaskReport], seen: set[str], undone: set[str], *, is_latest: bool
) -> list[BoardTask]:
    asked, needed = {it.task for it in report.needs_you if it.card}, {it.task for it in report.needs_you}
    return [
        BoardTask(
            **vars(it),
            seen=it.id in seen,
            undone=it.id in undone,
            has_card=it.id in asked,
            settled_later=not (is_latest or it.id in needed)
            and (it.status is TaskStatus.FAILED or it.waits_for_user),
        )
        for it in shown
    ]


class EarlierRun(Document):
    run_id: str
    stuck: int
    unseen: int


class Board(Document):
    run_id: str
    name: str
    state: str
    reason: str | None
    branch: str
    started_at: float
    seconds: float
    is_latest: bool
    agents: int
    agent_limit: int
    cost_usd: float | None
    unpriced: int
    """Sessions that `cost_usd` leaves out, since their cost is unknown."""
    budget_usd: float | None
    receipt: str | None
    needs_you: list[Need]
    running_gates: list[RunningGate]
    warnings: list[str]
    paused: dict[str, str]
    cards: list[CardDocument]
    goals: list[GoalDocument]
    tasks: list[BoardTask]
    earlier: list[EarlierRun]
    """For the latest run: those of the last few before it that have left the user something to do."""


def board_of(
    report: Report,
    run: RunState,
    tasks: list[BoardTask],
    cards: list[Card],
    earlier: list[EarlierRun],
    *,
    is_latest: bool,
) -> Board:
    return Board(
        **_fields(report, "tasks", "goals"),
        tasks=tasks,
        goals=list(map(goal_document, run.sent_goals.values())),
        earlier=earlier,
        is_latest=is_latest,
        agents=len(run.live) + len(run.claims),
        unpriced=sum(
            bool(it.ended_at and it.pid) and it.usage.cost_usd is None for it in run.sessions.values()
        ),
        cards=list(map(card_document, cards)),
    )


class Spec(Document):
    description: str
    depends_on: tuple[str, ...]
    added_at: float


class Session(Document):
    attempt: int
    purpose: str
    agent: str | None
    model: str | None
    seconds: float
    cost_usd: float | None
    failure: str | None
    verdict: str | None
    is_live: bool


class Setback(Document):
    attempt: int
    reason: str


class TaskReview(BoardTask):
    run_id: str
    is_newest: bool
    """No later run has a task of this id, so the routes under `/tasks` act on this one."""
    checkout: str | None
    """The folder in which the user has taken it over."""
    description: str
    signals: list[str]
    priority: int
    trust: str
    owned_files: tuple[str, ...]
    sent_by: str | None
    depends_on: tuple[str, ...]
    dependents: list[str]
    notes: list[str]
    """What the user has told its agents."""
    summary: str
    review_decision: str | None
    proof_so_far: tuple[Proof, ...]
    change: str | None
    """The commit that its diff is of."""
    gates: list[GateResult]
    attempts_allowed: int
    sessions: list[Session]
    setbacks: list[Setback]
    progress: list[dict[str, Any]]
    cards: list[CardDocument]
    approvals: list[dict[str, Any]]


def review_of(
    shown: BoardTask,
    run: RunState,
    history: RunHistory,
    cards: list[Card],
    *,
    is_newest: bool,
    checkout: str | None,
) -> TaskReview:
    task, past = run.tasks[shown.id], history.tasks[shown.id]
    spec, verdict = task.spec, task.evidence.verdict
    return TaskReview(
        **_fields(shown, "findings"),
        findings=[it.described for it in task.evidence.findings],
        run_id=run.id,
        is_newest=is_newest,
        checkout=checkout,
        description=spec.description,
        signals=[f"{it.type}: {it.value}" + _shown_by(it) for it in spec.signals],
        priority=spec.priority,
        trust=task.trust,
        owned_files=spec.files,
        sent_by=past.labels.get("by"),
        depends_on=spec.depends_on,
        dependents=[it.id for it in run.tasks.values() if task.id in it.spec.depends_on],
        notes=task.notes,
        summary=task.author_summary or task.summary,
        review_decision=verdict.decision if verdict else None,
        proof_so_far=task.proof,
        change=task.latest_change,
        gates=past.latest_gates(),
        attempts_allowed=run.attempts_allowed(task),
        sessions=[_session(run, history, name) for name in task.sessions if name in past.sessions],
        setbacks=[Setback(attempt=it.attempt, reason=it.failure.message) for it in task.failed_attempts],
        progress=[{"timestamp": it.at, **it.data} for it in past.progress[-PROGRESS_SHOWN:]],
        cards=[card_document(it) for it in cards if it.task == task.id],
        approvals=[vars(it) for it in past.approvals],
    )


def _shown_by(signal: Signal) -> str:
    shown = " with ".join(filter(None, [signal.selector, signal.contains and repr(signal.contains)]))
    return f" has {shown}" if shown else ""


def _session(run: RunState, history: RunHistory, name: str) -> Session:
    state = run.sessions[name]
    past = history.tasks[state.task].sessions[name]
    return Session(
        **_fields(past, "cost_usd"),
        cost_usd=state.usage.cost_usd,
        attempt=state.attempt,
        seconds=(state.ended_at or time.time()) - state.opened_at,
        failure=history.session_times[name].failure,
        is_live=state.ended_at is None,
    )


def _fields(source: object, *but: str) -> dict[str, Any]:
    return {name: value for name, value in vars(source).items() if name not in but}
