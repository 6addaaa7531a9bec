"""When a task gets an attempt: its first once its dependencies have landed, and another after a failure.

With `tests_first`, a tester goes before the first. A task that has used up its attempts is a dead letter.
"""

from bernstein.core import approvals
from bernstein.core import events as ev
from bernstein.core.decision import Decision, continuing, on
from bernstein.core.history import remember_failed_attempt, remember_wait
from bernstein.core.routing import route_for
from bernstein.core.state import RunState, SessionState, State
from bernstein.core.statuses import SETTLED, WITH_AGENT, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import OUTSIDE, CardKind, Failure, FailureKind, Purpose, SessionRequest, Work
from bernstein.plan.model import lowest_trust

# Every conflict means that something else has landed, so this is only a guard against a hot file.
MOST_CONFLICTS = 10
MOST_SENT_BACK = 2
"""Beyond this, work that is sent back or lost costs an attempt."""


def begin(decision: Decision, task: TaskState) -> None:
    """Set a waiting task going if its dependencies have landed, or block it if one cannot."""
    run = decision.run
    if run.task_index.unmet(task.id) or run.unmet_outside(task) or task.id in run.ahead:
        decision.block_if_stuck(task)
    elif task.by_hand and not (task.prior_work.finished and task.work and task.work.by):
        decision.move(task, TaskStatus.BLOCKED, failure=taken_over_by(task.by_hand.by))
    elif task.status is TaskStatus.WAITING_FOR_SUBTASKS or task.prior_work.finished:
        decision.queue(task, task.work)
    elif task.finished_work:
        decision.queue_best_entry(task)
    elif why := approvals.why_start_waits(run, task):
        decision.move(task, TaskStatus.PENDING_APPROVAL, why)
        approvals.ask(decision, approvals.start_card(run, task, decision.now))
    elif task.spec.needs_a_person:
        decision.queue(task, Work(run.base, run.base, unchanged=True))
    elif tests_first(run, task) and not (task.tests or task.work or task.spec.only_checks):
        decision.request_session(task, SessionRequest(Purpose.TEST, charged=False))
    else:
        _request_first_attempt(decision, task)


def taken_over_by(person: str) -> Failure:
    return Failure(FailureKind.SUSPENDED, f"taken over by {person}")


def tests_first(run: RunState, task: TaskState) -> bool:
    """Whether a tester goes before its author."""
    wanted = run.settings.tests_first if task.spec.tests_first is None else task.spec.tests_first
    return (
        wanted
        and not task.prior_work.undoes
        and route_for(run.settings, run.overrides, task.spec).cli != OUTSIDE
    )


def tester_ended(decision: Decision, task: TaskState, session: SessionState, event: ev.AgentEnded) -> None:
    """A tester gets a second try. Without tests that fail on the target, the task goes on and lacks that proof."""
    if event.work and not event.failure and not event.work.unchanged:
        decision.emit(ev.TestsWritten(task.id, event.work))
    elif event.failure and not session.request.failure:
        decision.request_session(
            task, SessionRequest(Purpose.TEST, charged=False, work=event.work, failure=event.failure)
        )
        return
    else:
        why = event.failure.message if event.failure else "its tester found nothing to test"
        decision.emit(ev.TestsWritten(task.id, None))
        decision.warn(f"{task.id} goes on without tests written first: {why.rstrip('.')}.")
    _request_first_attempt(decision, task)


@on(ev.TestsWritten)
def _tests_written(state: State, run: RunState, event: ev.TestsWritten, at: float) -> None:
    task = run.tasks[event.task]
    task.tests, task.failure = event.work, None


def first_attempt(run: RunState, task: TaskState) -> SessionRequest:
    failure = task.prior_work.failure if task.work else None
    return _inherited(run, task) or SessionRequest(work=task.work, failure=failure)


def _request_first_attempt(decision: Decision, task: TaskState) -> None:
    request = first_attempt(decision.run, task)
    decision.request_session(task, request)
    for _ in range(task.spec.attempts - 1):
        decision.request_session(task, continuing(request))


def _inherited(run: RunState, task: TaskState) -> SessionRequest | None:
    """A session in the conversation of a dependency with the same role, if `tasks_per_agent` allows."""
    if run.settings.tasks_per_agent == 1 or task.work or task.spec.attempts > 1:
        return None
    for other in map(run.tasks.__getitem__, task.spec.depends_on):
        conversation = other.handover.conversation if other.handover else None
        alike = (other.spec.role, other.spec.mcp_servers) == (task.spec.role, task.spec.mcp_servers)
        if conversation and alike and len(conversation.tasks) < run.settings.tasks_per_agent:
            return other.handover
    return None


def fail(
    decision: Decision, task: TaskState, failure: Failure, work: Work | None, *, waivable: bool = True
) -> None:
    """The work was at fault. `work` is what the next attempt goes on from."""
    if task.gets_no_agent:
        _dead_letter(decision, task, failure, waivable)
    elif task.finished_work:
        decision.queue_best_entry(task)
    elif task.cut_by_budget:
        decision.move(task, TaskStatus.OPEN, failure=failure)
        for request in list(task.cut_by_budget):
            decision.request_session(task, request)
    elif task.attempts < decision.run.attempts_allowed(task):
        purpose = Purpose.RESOLVE if failure.kind is FailureKind.UNRESOLVED else Purpose.WORK
        decision.request_session(
            task, SessionRequest(purpose, work=None if work and work.unchanged else work, failure=failure)
        )
    else:
        _dead_letter(decision, task, failure, waivable)


def _dead_letter(decision: Decision, task: TaskState, failure: Failure, waivable: bool) -> None:
    decision.move(task, TaskStatus.FAILED, failure=failure)
    if waivable and task.queue_number and (failure.findings or failure.kind is FailureKind.REVIEW):
        kind: CardKind = "findings" if failure.findings else "review"
        approvals.ask(decision, approvals.change_card(kind, decision.run, task, decision.now, expires=False))


def redo(decision: Decision, task: TaskState, lost: Failure) -> None:
    """Git has lost the work, which is no fault of the task's."""
    if task.gets_no_agent or task.finished_work or task.sent_back > MOST_SENT_BACK:
        fail(decision, task, lost, None)
    else:
        decision.request_session(task, SessionRequest(charged=False), lost.message)


def resolve(decision: Decision, task: TaskState, conflict: Failure) -> None:
    """A conflict is nobody's fault, so the resolver's first go is not charged."""
    if task.gets_no_agent:
        fail(decision, task, conflict, task.work)
    elif len(task.conflicts) > MOST_CONFLICTS + task.attempts_before_retry:
        decision.move(
            task, TaskStatus.FAILED, f"{conflict.message}, for the {len(task.conflicts)}th time", conflict
        )
    else:
        decision.request_session(
            task, SessionRequest(Purpose.RESOLVE, charged=False, work=task.work, failure=conflict)
        )


@on(ev.SessionRequested)
def _session_requested(state: State, run: RunState, event: ev.SessionRequested, at: float) -> None:
    task = run.tasks[event.task]
    task.pending_sessions.append(event.turn)
    if event.turn.purpose is not Purpose.REVIEW:
        remember_wait(state, task, None)
    if event.turn in task.cut_by_budget:
        task.cut_by_budget.remove(event.turn)
    elif event.turn.route is None:  # Otherwise it only goes on with a session that was cut short.
        remember_failed_attempt(run, task, event.turn.failure)
    for name in event.turn.conversation.tasks if event.turn.conversation else ():
        run.tasks[name].handover = None


@on(ev.TaskMoved)
def _task_moved(state: State, run: RunState, event: ev.TaskMoved, at: float) -> None:
    task = run.tasks[event.task]
    task.status, task.reason, task.since, task.landing = event.target, event.reason, at, False
    task.failure = event.failure or task.failure
    if event.target in SETTLED - {TaskStatus.BLOCKED}:
        task.pending_sessions, task.cut_by_budget = [], []
    if event.target is TaskStatus.CLOSED and task.trust != "operator":
        for dependent in map(run.tasks.__getitem__, run.task_index.dependents(task.id)):
            dependent.trust = lowest_trust(dependent.trust, task.trust)
    if event.target is TaskStatus.FAILED:
        remember_failed_attempt(run, task, task.failure)
        remember_wait(state, task, None)
        state.streaks.pop(task.spec.role, None)
    if event.target not in WITH_AGENT:
        run.claims.pop(task.id, None)
