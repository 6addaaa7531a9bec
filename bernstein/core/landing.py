"""What waits in the merge queue, and what the core does with the queue's results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bernstein.core import approvals, attempts, proof, reviews, routing
from bernstein.core import events as ev
from bernstein.core.decision import Decision, Refused, blocked_by, on
from bernstein.core.history import remember_landing, remember_lesson, remember_no_change, remember_wait
from bernstein.core.state import RunState, State
from bernstein.core.statuses import SETTLED, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Evidence, FailureKind, Purpose, Work
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.plan.model import Plan, Task

# A new tip may have mended these.
WAIT_FOR_THE_TARGET = (FailureKind.TARGET_RED, FailureKind.GATE_BROKEN)
_FAULTS_OF_THE_WORK = (FailureKind.SIGNAL, FailureKind.GATE, FailureKind.FINDING)


@dataclass(frozen=True)
class PendingChange:
    """An entry of the merge queue."""

    queue_number: int
    task: Task
    work: Work | None
    partners: tuple[Task, ...] = ()
    """Tasks that it was in conflict with. Their signals must still hold."""
    waived: tuple[str, ...] = ()
    undoes: str | None = None
    """The fingerprint of the task that it takes back."""
    plain_revert: bool = False
    """The user asked for exactly this diff, so the checks on an agent's conduct do not apply."""
    evidence: Evidence = field(default_factory=Evidence)
    author_summary: str = ""
    """Its author's closing words."""
    bare_message: bool = False
    """A git hook has refused its commit, so the message that its author then gave stands alone."""
    list_plan: Plan | None = None
    """The run's plan, if that is a task list."""
    finished: Mapping[str, str] = field(default_factory=dict)
    """That list's tasks that had closed when this was queued, with their titles."""
    has_reviewer: bool = False
    will_wait: bool = False
    """Once it has passed, it leaves the queue without landing: for a reviewer, for the user or for good."""

    @property
    def unchanged(self) -> bool:
        return self.work is not None and self.work.unchanged

    @property
    def is_examined(self) -> bool:
        """Findings that were left to a reviewer who has since gone must be found again, and then block."""
        settled = {*self.evidence.accepted, *self.waived}
        left = (it for it in self.evidence.findings if it.fingerprint not in settled)
        return self.evidence.examined and (self.has_reviewer or all(it.needs == "mention" for it in left))


@on(ev.WorkOffered)
def _work_offered(state: State, run: RunState, event: ev.WorkOffered, at: float) -> None:
    run.tasks[event.task].finished_work.append(event.work)


@on(ev.ChangeQueued)
def _queued(state: State, run: RunState, event: ev.ChangeQueued, at: float) -> None:
    task = run.tasks[event.task]
    if event.work in task.finished_work:
        task.finished_work.remove(event.work)
        task.cut_by_budget += [
            request for request in task.pending_sessions if request.purpose is Purpose.WORK
        ]
        task.evidence, task.pending_sessions, task.offered_at = Evidence(), [], at
        task.author_summary = (
            task.entry_summaries.pop(event.work.commit, task.author_summary)
            if event.work
            else task.author_summary
        )
    run.times_queued += 1
    task.work, task.queue_number, task.landing = event.work, run.times_queued, False


def may_land(run: RunState) -> bool:
    return run.state == "running" and run.stopping != "hard"


def queued(run: RunState) -> list[TaskState]:
    if not may_land(run) or approvals.plan_waits(run):
        return []
    if not run.settings.merge_queue.deterministic:
        return sorted(run.task_index.having(TaskStatus.DONE), key=lambda task: task.queue_number)
    front = []
    for task in map(run.tasks.__getitem__, run.task_index.order):
        if task.status is TaskStatus.DONE:
            front.append(task)
            if task.needs_no_change:
                break  # It is checked apart from the others, which must not overtake it.
        elif task.status not in SETTLED:
            break
    return front


def change_of(run: RunState, task: TaskState) -> PendingChange:
    names = dict.fromkeys(name for conflict in task.conflicts for name in conflict.partners)
    plan = run.plan_of(task)
    return PendingChange(
        task.queue_number,
        task.spec,
        task.work,
        partners=tuple(
            run.tasks[name].spec for name in names if name in run.tasks and not task.prior_work.undoes
        ),
        waived=task.waivers,
        undoes=task.prior_work.undoes and task.prior_work.undoes.partition("@")[0],
        plain_revert=task.prior_work.undoes is not None and task.work == task.prior_work.work,
        evidence=task.evidence,
        author_summary=task.author_summary,
        bare_message=bool(task.work and task.work.message)
        and any(it.failure.gate == "hooks" for it in task.failed_attempts),
        list_plan=plan if plan.format and not task.prior_work.undoes else None,
        finished=finished_in(run, plan, task) if plan.format else {},
        has_reviewer=reviews.reviewer_count(run, task) > 0,
        will_wait=task.needs_no_change or _is_sure_to_wait(run, task),
    )


def finished_in(run: RunState, plan: Plan, *landing: TaskState) -> dict[str, str]:
    """The titles of that plan's tasks that the run has closed or is landing, by their ids in the plan."""
    return {
        it.spec.planned_as or it.id: it.spec.title
        for it in (*run.task_index.having(TaskStatus.CLOSED), *landing)
        if not (it.spec.done or it.parent)
        and (it.in_the_plan or plan is not run.plan)
        and run.plan_of(it) is plan
    }


def _is_sure_to_wait(run: RunState, task: TaskState) -> bool:
    """In plan order and in batches it keeps its place all the same, and is gated with those around it."""
    if run.settings.merge_queue.deterministic or run.settings.merge_queue.batch > 1:
        return False
    may_be_spared = reviews.signal_suffices(run, task) and not task.evidence.examined
    return (reviews.is_needed(run, task) and not may_be_spared) or approvals.landing_waits(run, task)


def _in_queue(decision: Decision, name: str, queue_number: int) -> TaskState:
    task = decision.run.tasks[name]
    if task.queue_number != queue_number or not any(other is task for other in queued(decision.run)):
        raise Refused(f"{name} has left the queue.")
    return task


def verified(decision: Decision, event: ev.Verified) -> None:
    task = _in_queue(decision, event.task, event.ticket)
    decision.emit(event)
    if reviews.is_needed(decision.run, task):
        reviews.request(decision, task)
    elif approvals.landing_waits(decision.run, task):
        decision.move(
            task, TaskStatus.PENDING_APPROVAL, "it has passed its gates, and needs approval to land"
        )
        approvals.ask(decision, approvals.change_card("landing", decision.run, task, decision.now))
    elif task.needs_no_change and (
        failure := reviews.unchecked_claim(decision.run, task, task.author_summary)
    ):
        attempts.fail(decision, task, failure, None)  # The run was resumed without its reviewer.
    elif task.needs_no_change:
        decision.emit(ev.ClosedUnchanged(task.id, event.commit))
        _close(decision, task)
    elif event.apart:
        decision.queue(task, task.work)


@on(ev.Verified)
def _verified(state: State, run: RunState, event: ev.Verified, at: float) -> None:
    task = run.tasks[event.task]
    _remember_gates(state, task, event.gates, passed=True)
    task.landing, task.files = True, event.files
    task.evidence = proof.after_gates(task.evidence, task.work, event.gates)
    passed = (GateStatus.PASSED, GateStatus.FLAKY, GateStatus.TOLERATED)
    task.checked_by = tuple(it.gate for it in event.gates if it.required and it.status in passed)


def _remember_gates(state: State, task: TaskState, results: Sequence[GateResult], *, passed: bool) -> None:
    ran = [it for it in results if it.cores is not None or it.status is GateStatus.FAILED or it.seconds >= 1]
    for result in ran:
        state.gate_history.add(result)
    if ran and not task.evidence.examined:
        state.gate_history.add_verdict(passed)


@on(ev.ClosedUnchanged)
def _closed_unchanged(state: State, run: RunState, event: ev.ClosedUnchanged, at: float) -> None:
    run.tasks[event.task].finished_work = []
    remember_no_change(state, run.tasks[event.task], event.commit)


def rejected(decision: Decision, event: ev.Rejected) -> None:
    task = _in_queue(decision, event.task, event.ticket)
    decision.emit(event)
    # What it waited for in another repository may be what broke the target, which is then for it to mend.
    must_mend = event.failure.kind is FailureKind.TARGET_RED and decision.run.outside_needs(task)
    if event.failure.kind in WAIT_FOR_THE_TARGET and not (task.finished_work or must_mend):
        decision.move(task, TaskStatus.BLOCKED, failure=event.failure)
    elif event.failure.kind is FailureKind.WORK_LOST:
        attempts.redo(decision, task, event.failure)
    elif event.failure.kind is FailureKind.CONFLICT and not task.finished_work:
        attempts.resolve(decision, task, event.failure)
    elif {it.check for it in event.failure.findings} == {proof.DISPUTE} and not task.finished_work:
        decision.move(task, TaskStatus.PENDING_APPROVAL, failure=event.failure)
        approvals.ask(decision, approvals.change_card("findings", decision.run, task, decision.now))
    else:
        if event.failure.kind in _FAULTS_OF_THE_WORK:
            routing.record_outcome(decision, routing.author(decision.run, task.work), event.failure.kind)
        attempts.fail(decision, task, event.failure, task.work)


@on(ev.Rejected)
def _rejected(state: State, run: RunState, event: ev.Rejected, at: float) -> None:
    if event.failure.kind in (FailureKind.GATE, FailureKind.SIGNAL):
        _remember_gates(state, run.tasks[event.task], event.gates, passed=False)
    if event.failure.kind is FailureKind.CONFLICT:
        run.tasks[event.task].conflicts.append(event.failure)
    run.tasks[event.task].sent_back += event.failure.kind is FailureKind.WORK_LOST


def landed(decision: Decision, event: ev.Landed) -> None:
    task = decision.run.tasks.get(event.task)
    if task is None or task.status is not TaskStatus.DONE:
        raise Refused(f"{event.task} is not waiting to land.")
    decision.emit(event)
    _close(decision, task)
    _requeue_blocked(decision)


@on(ev.Landed)
def _landed(state: State, run: RunState, event: ev.Landed, at: float) -> None:
    task = run.tasks[event.task]
    task.commit, task.finished_work, run.target_failure = event.commit, [], None
    remember_lesson(state, run, task, at)
    remember_wait(state, task, at)
    remember_landing(state, run, task, event.commit)


def _close(decision: Decision, task: TaskState) -> None:
    decision.move(task, TaskStatus.CLOSED)
    routing.record_outcome(decision, routing.credited(decision.run, task), None)
    release_dependents(decision, task)


def release_dependents(decision: Decision, task: TaskState) -> None:
    for name in decision.run.task_index.dependents(task.id):
        dependent = decision.run.tasks[name]
        waiting = dependent.status in (TaskStatus.PLANNED, TaskStatus.WAITING_FOR_SUBTASKS)
        if waiting and not decision.run.task_index.unmet(name):
            attempts.begin(decision, dependent)


def target_moved(decision: Decision, event: ev.TargetMoved) -> None:
    decision.emit(event)
    _requeue_blocked(decision)


@on(ev.TargetMoved)
def _target_moved(state: State, run: RunState, event: ev.TargetMoved, at: float) -> None:
    run.target_failure = None
    for task in run.tasks.values():
        task.landing = False


def target_failed(decision: Decision, event: ev.TargetFailed) -> None:
    decision.emit(event)
    if decision.run.shares_agents and decision.run.is_all_closed:
        decision.warn(f"With every task landed, {event.failure.message}.")
    else:
        decision.warn(f"Before any change, {event.failure.message}. New tasks wait until that is mended.")


@on(ev.TargetFailed)
def _target_failed(state: State, run: RunState, event: ev.TargetFailed, at: float) -> None:
    run.target_failure, run.tries_to_mend = event.failure, 0


@on(ev.LandingDiverted)
def _diverted(state: State, run: RunState, event: ev.LandingDiverted, at: float) -> None:
    run.branch, run.diverted = event.branch, event.reason


def _requeue_blocked(decision: Decision) -> None:
    for task in decision.run.task_index.having(TaskStatus.BLOCKED):
        if blocked_by(task) in WAIT_FOR_THE_TARGET:
            decision.queue(task, task.work)
