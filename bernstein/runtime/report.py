"""How a run stands: the document behind `--json-status` and `status --json`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict

from bernstein.core import approvals
from bernstein.core.proof import is_unproven
from bernstein.core.routing import already_hold, holding_signals
from bernstein.core.state import AheadTally, GoalState, RunState
from bernstein.core.statuses import SETTLED, WITH_AGENT, GoalStatus, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import FailureKind, Purpose
from bernstein.core.verdicts import Proof
from bernstein.journal import layout, transcript
from bernstein.journal.disk import Disk, read
from bernstein.runtime.gate_progress import RunningGate, running_gates
from bernstein.runtime.needs import Need, by_file, needs_of
from bernstein.text import command, counted, named_by_first

FORMAT_VERSION = 1
RunOutcome = Literal["running", "succeeded", "failed", "stopped"]
WAITS_FOR_USER = (FailureKind.QUESTION, FailureKind.REFUSED, FailureKind.SUSPENDED)
"""A task that one of these blocks goes on once the user has said something."""
KILLED = "its orchestrator was killed or could not go on"
_MOST_ADVICE = 8
_MOST_FAILURES_NAMED = 2


class _Document(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class TaskReport(_Document):
    id: str
    title: str
    status: TaskStatus
    attempts: int
    commit: str | None
    cost_usd: float | None
    """None where an agent ran and did not say."""
    reason: str | None
    """Why it has not landed."""
    role: str
    failure: FailureKind | None = None
    agent: str | None = None
    model: str | None = None
    seconds: float = 0
    """Spent in agents."""
    activity: str | None = None
    ref: str | None = None
    """Where its unlanded work is kept."""
    skipped: bool = False
    """It had landed before this run, or was ticked off."""
    proof: list[Proof] = []
    """What shows that it was done. It is empty until it has landed, and may be then."""
    findings: list[str] = []
    """What the built-in checks found in it and was accepted, or only needed listing."""
    review: str | None = None
    """What its last reviewer said."""
    answer: str | None = None
    """Why it needed no change, in its agent's words. It then has no commit."""
    unproven: bool = False
    """It has landed with no proof, so only reading it shows whether it was done."""
    by: str | None = None
    """The person who has taken it over, or who finished it."""
    done_elsewhere: bool = False
    """It is closed on that person's word. Nothing was verified, and it has no commit."""
    repo: str | None = None
    """In a run of several repositories."""

    @property
    def waits_for_user(self) -> bool:
        return self.status is TaskStatus.BLOCKED and self.failure in WAITS_FOR_USER

    @property
    def proof_in_words(self) -> str:
        if self.done_elsewhere:
            return "not verified"
        return "unproven" if self.unproven else ", ".join(self.proof)

    @property
    def remarks(self) -> list[str]:
        """What a reader should know of a task that is closed, beside its proof. A file's findings share a line."""
        found = [f"Finding: {it}" for it in by_file(self.findings)]
        return found if self.answer is None else [f"No change: {self.answer}", *found]


class _Outcome(Protocol):
    @property
    def status(self) -> str: ...
    @property
    def skipped(self) -> bool: ...
    @property
    def done_elsewhere(self) -> bool: ...


def how_many_landed(tasks: Sequence[_Outcome], branch: str | None = None) -> str:
    """As in `2 of 3 tasks landed on main (7 more were done already)`."""
    own = [it for it in tasks if not it.skipped]
    skipped, marked = len(tasks) - len(own), sum(it.done_elsewhere for it in own)
    if skipped and not own:
        return f"{counted(skipped, 'task')} done already, and nothing new to land"
    landed = sum(it.status == TaskStatus.CLOSED for it in own) - marked
    return (
        f"{landed} of {counted(len(own), 'task')} landed"
        + (f" on {branch}" if branch else "")
        + (f" and {marked} done elsewhere" if marked else "")
        + (f" ({skipped} more {'was' if skipped == 1 else 'were'} done already)" if skipped else "")
    )


def unproven_first(tasks: Iterable[TaskReport]) -> list[TaskReport]:
    """Then those with findings, and otherwise in the order given."""
    return sorted(tasks, key=lambda task: (not task.unproven, not task.findings))


class GoalReport(_Document):
    id: str
    goal: str
    status: GoalStatus
    missing: str | None
    """What the last check found wanting, unless the goal has been met since."""
    reason: str | None
    checks: int
    cost_usd: float | None
    """Of its checks."""
    tasks: list[str]

    @property
    def shortfall(self) -> str | None:
        """Why it has failed although its tasks have landed."""
        if self.status is GoalStatus.NO_VERDICT:
            return f"the goal could not be checked: {self.reason}"
        return f"the goal is not met: {self.missing}" if self.status is GoalStatus.UNMET else None


class RepositoryReport(_Document):
    name: str
    path: str
    target: str
    branch: str
    cost_usd: float | None
    receipt: str | None


class Report(_Document):
    version: int = FORMAT_VERSION
    run_id: str
    state: RunOutcome
    cost_usd: float | None
    tasks: list[TaskReport]
    name: str
    target: str
    branch: str
    """Where work lands. It differs from the target if the user's files were in the way."""
    reason: str | None
    started_at: float
    seconds: float
    """Without the time for which it lay stopped."""
    agent_limit: int
    budget_usd: float | None
    gates: dict[str, str | None]
    queue: list[str]
    """Tasks waiting to land, the next first."""
    paused: dict[str, str]
    """Providers, with the reason."""
    warnings: list[str]
    next: list[str]
    """Commands that would help, each with a comment."""
    receipt: str | None = None
    """The signed receipt of a run that has ended, as a path in the repository."""

    goals: list[GoalReport] = []
    """Those that are checked as a whole."""
    needs_you: list[Need] = []
    """The most urgent first."""
    running_gates: list[RunningGate] = []
    """Those that have taken more than a second so far. A task's longest is also its `activity`."""
    repos: list[RepositoryReport] = []
    """Empty, unless the run works in several. `target` and `branch` are then those of the first."""
    plan_ahead: AheadTally = AheadTally()
    """How the tasks fared that started before their dependencies had landed."""

    @property
    def exit_code(self) -> int:
        return {"succeeded": 0, "failed": 3}.get(self.state, 130)

    @property
    def was_killed(self) -> bool:
        return self.reason == KILLED

    @property
    def landed_count(self) -> int:
        """Those that were done already, or only marked as done, are closed too, but are not among them."""
        return sum(
            it.status is TaskStatus.CLOSED and not (it.skipped or it.done_elsewhere) for it in self.tasks
        )

    def count(self, *statuses: TaskStatus) -> int:
        return sum(task.status in statuses for task in self.tasks)


def run_outcome(recorded: RunOutcome, reason: str | None, *, live: bool) -> tuple[RunOutcome, str | None]:
    """A run that no process has is not running, whatever its last record says."""
    return ("stopped", KILLED) if recorded == "running" and not live else (recorded, reason)


def report_of(run: RunState, disk: Disk, *, live: bool, now: float, is_latest: bool = True) -> Report:
    state, reason = run_outcome(run.state, _reason_now(run, now), live=live)
    waiting = sorted(
        (task for task in run.tasks.values() if task.status is TaskStatus.DONE),
        key=lambda it: it.queue_number,
    )
    unpriced = run.usage.cost_usd is None and any(session.ended_at for session in run.sessions.values())
    over = None if state == "running" else reason
    so_far = sum((run.sessions[name].usage for name in run.live), run.usage)
    until = run.ended_at or (now if live else run.last_event_at)
    needs = needs_of(run, state, now, is_latest=is_latest)
    gates = running_gates(disk, now) if state == "running" else []
    at_gates = {it.task: str(it) for it in reversed(gates)}
    return Report(
        run_id=run.id,
        state=state,
        cost_usd=None if unpriced else so_far.cost_usd or 0.0,
        tasks=[_task(run, task, disk, now, over, at_gates.get(task.id)) for task in run.tasks.values()],
        name=run.plan.name
        if run.plan.tasks or not run.tasks
        else named_by_first([it.spec.title for it in run.tasks.values()]),
        target=run.target,
        branch=run.branch,
        reason=reason,
        started_at=run.started_at,
        seconds=round(until - run.started_at - run.idle_seconds, 3),
        agent_limit=run.limit,
        budget_usd=run.settings.budget,
        gates={gate.name: gate.command for gate in run.gates},
        queue=[task.id for task in waiting],
        paused={name: provider.paused for name, provider in run.providers.items() if provider.paused},
        warnings=_warnings(run),
        goals=[goal_report(goal) for goal in run.goals.values() if goal.is_checked],
        next=_advice(run, state, needs) if is_latest else [],
        needs_you=needs,
        running_gates=gates,
        plan_ahead=replace(run.ahead_tally),
        receipt=f"{layout.FOLDER}/{receipt}"
        if run.ended_at and disk.size(receipt := layout.receipt(run.id))
        else None,
    )


def _reason_now(run: RunState, now: float) -> str | None:
    """Cards may have been answered or withdrawn since the run ended."""
    if not (run.reason or "").startswith(approvals.STILL_AWAITED):
        return run.reason
    causes = (run.reason or "").split("; ")[1:]
    if names := approvals.awaited(run, now):
        causes.insert(0, approvals.why_waiting(names))
    left = len(run.tasks) - run.task_index.counts[TaskStatus.CLOSED]
    return "; ".join(causes) or f"{left} of {len(run.tasks)} tasks did not land"


def goal_report(goal: GoalState) -> GoalReport:
    is_wanting = goal.status in (GoalStatus.OPEN, GoalStatus.UNMET)
    return GoalReport(
        id=goal.id,
        goal=goal.text,
        status=goal.status,
        missing=goal.reason if is_wanting else None,
        reason=None if is_wanting else goal.reason,
        checks=goal.checks,
        cost_usd=goal.usage.cost_usd if goal.checks else goal.usage.cost_usd or 0.0,
        tasks=list(goal.tasks),
    )


def _warnings(run: RunState) -> list[str]:
    """Of the signals that were found to hold, only the first task's were named at the time."""
    rest = {
        task: its
        for task, its in holding_signals(run).items()
        if already_hold({task: its}) not in run.warnings
    }
    return [*run.warnings, already_hold(rest)] if rest else run.warnings


def _task(
    run: RunState, task: TaskState, disk: Disk, now: float, why_over: str | None, gate: str | None
) -> TaskReport:
    sessions = [run.sessions[name] for name in task.sessions]
    last = sessions[-1] if sessions else None
    # Once its agents have ended, it is its author that matters.
    authors = [it for it in sessions if it.request.purpose in (Purpose.WORK, Purpose.RESOLVE)]
    last = authors[-1] if authors and last and last.ended_at else last
    so_far = sum((session.usage for session in sessions if session.ended_at is None), task.usage)
    landed = task.status is TaskStatus.CLOSED
    unpriced = task.usage.cost_usd is None and any(session.ended_at for session in sessions)
    reason = task.reason if task.status in SETTLED or not why_over else f"the run ended first: {why_over}"
    return TaskReport(
        id=task.id,
        title=task.spec.title,
        status=task.status,
        attempts=task.attempts,
        commit=task.commit,
        cost_usd=None if unpriced else so_far.cost_usd or 0.0,
        reason=reason,
        role=last.role(task.spec) if last and task.status in WITH_AGENT else task.spec.role,
        failure=task.failure.kind if task.failure and task.reason else None,
        agent=last.route.cli if last and last.route else None,
        model=last.model or last.route.model if last and last.route else None,
        seconds=round(sum((session.ended_at or now) - session.opened_at for session in sessions), 3),
        activity=gate or (_activity(disk, run.id, last.id) if last and last.ended_at is None else None),
        ref=task.refs[-1] if task.refs and not landed else None,
        skipped=landed and not task.queue_number and (task.prior_work.is_closed or not task.done_elsewhere),
        proof=list(task.proof) if landed else [],
        findings=[it.described for it in task.evidence.findings] if landed else [],
        review=task.evidence.verdict.text if task.evidence.verdict else None,
        unproven=is_unproven(task),
        answer=task.author_summary if landed and task.needs_no_change else None,
        by=task.person,
        done_elsewhere=task.done_elsewhere,
    )


def _activity(disk: Disk, run: str, session: str) -> str | None:
    tail = read(disk, layout.transcript(run, session), last=8192).decode(errors="replace")
    for entry in filter(None, map(transcript.parsed, reversed(tail.split("\n")))):
        if entry.kind != "output":
            return (
                entry.text if entry.kind in ("says", "tool", "result") else f"{entry.kind}: {entry.text}"
            )[:200]
    return None


def _advice(run: RunState, state: str, needs: list[Need]) -> list[str]:
    """The commands of the most urgent needs. Those for the run as a whole are never left out."""
    failed = sum(need.kind == "failed" for need in needs)
    advice = []
    if failed > _MOST_FAILURES_NAMED:
        needs = [need for need in needs if need.kind != "failed"]
        advice += [
            f"bernstein dead-letter list  # see why {failed} tasks failed",
            "bernstein dead-letter retry TASK  # try one again",
        ]
    advice += islice(
        dict.fromkeys(str(it) for need in needs if need.task for it in need.actions), _MOST_ADVICE
    )
    advice += [str(it) for need in needs if not need.task for it in need.actions]
    if state == "running":
        return [*advice, "bernstein live  # watch it"]
    if state == "succeeded" and all(not task.queue_number for task in run.tasks.values()):
        again = run.plan.source and command("run", run.plan.source, flags=["--fresh"])
        return [f"{again}  # do it all again"] if again else []
    return advice or ["bernstein recap  # what landed, and at what cost"]
