"""What the user may ask of a task, during a run or between runs."""

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import filterfalse

from bernstein.core import attempts, reviews
from bernstein.core import events as ev
from bernstein.core.approvals import pending
from bernstein.core.decision import Decision, Refused, blocked_by, on
from bernstein.core.history import is_parked, set_by_hand, was_not_approved
from bernstein.core.state import RunState, State
from bernstein.core.statuses import WITH_AGENT, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Card, Failure, FailureKind, PriorWork, Purpose, SessionRequest
from bernstein.plan.model import UNTRUSTED, Task, lowest_trust

MOST_FACTS_OF_A_TASK = 100


class NoSuchTask(Refused):
    exit_code = 2


def find_task(run: RunState, name: str) -> TaskState:
    if name in run.tasks:
        return run.tasks[name]
    near = get_close_matches(name, run.tasks, 1)
    hint = f"Did you mean {near[0]!r}?" if near else "`bernstein status` lists them."
    raise NoSuchTask(f"Run {run.id} has no task {name!r}. {hint}")


def add(decision: Decision, event: ev.TaskAdded | ev.BatchAdded) -> None:
    additions = event.tasks if isinstance(event, ev.BatchAdded) else (event,)
    check_additions(decision.run, additions)
    if isinstance(event, ev.BatchAdded):
        decision.emit(event)
    add_tasks(decision, additions)


def check_additions(run: RunState, additions: Sequence[ev.TaskAdded]) -> None:
    # Ids name files and refs, and macOS ignores the case of those.
    taken, new = {it.lower(): it for it in run.tasks}, set[str]()
    for spec in (it.spec for it in additions):
        if other := taken.get(spec.id.lower()):
            raise Refused(f"Run {run.id} already has a task {other!r}. Give this one another id.")
        for name in filterfalse(new.__contains__, spec.depends_on):
            find_task(run, name)
        new.add(spec.id)
        taken[spec.id.lower()] = spec.id


def add_tasks(decision: Decision, additions: Sequence[ev.TaskAdded]) -> None:
    run = decision.run
    for event in additions:
        decision.emit(event)
    tasks = [run.tasks[it.spec.id] for it in additions]
    for task in tasks:
        if task.spec.done or task.prior_work.is_closed:
            decision.move(task, TaskStatus.CLOSED)
    for task in tasks:
        if task.status is TaskStatus.PLANNED:  # One before it may have blocked it.
            attempts.begin(decision, task)


@on(ev.TaskAdded)
def _added(state: State, run: RunState, event: ev.TaskAdded, at: float) -> None:
    add_task(state, run, event.spec, event.carried, at, event.parent)
    run.tasks[event.spec.id].in_the_plan = event.parent is not None
    labelled = event.labels.get("goal") if "step" in event.labels else None  # As earlier releases did.
    if goal := run.goals.get(str(event.goal or labelled)):
        goal.tasks.append(event.spec.id)
        run.tasks[event.spec.id].goal = goal.id
    landed = (run.tasks[name] for name in event.spec.depends_on)
    run.tasks[event.spec.id].trust = lowest_trust(
        event.spec.trust, event.carried.trust, *(other.trust for other in landed)
    )
    run.graph_changed()


def add_task(
    state: State, run: RunState, spec: Task, prior: PriorWork, at: float, parent: str | None = None
) -> None:
    run.tasks[spec.id] = TaskState(
        spec,
        len(run.tasks),
        prior,
        parent,
        added_at=at,
        since=at,
        work=prior.work,
        notes=list(prior.notes),
        finished_work=list(prior.offers),
        refs=list(prior.refs),
        waived=list(prior.waived),
        commit=prior.landed,
        evidence=prior.evidence,
        author_summary=prior.account,
        tests=prior.tests,
        trust=lowest_trust(spec.trust, prior.trust),
    )
    set_by_hand(state, run.tasks[spec.id], prior.by_hand)
    if parent and spec.id not in (whole := run.tasks[parent]).spec.depends_on:
        whole.spec = whole.spec.model_copy(update={"depends_on": (*whole.spec.depends_on, spec.id)})


def publish(decision: Decision, event: ev.FactPublished) -> None:
    if event.task and len(find_task(decision.run, event.task).facts) >= MOST_FACTS_OF_A_TASK:
        raise Refused(f"A task may publish at most {MOST_FACTS_OF_A_TASK} facts.")
    decision.emit(event)


def edit(decision: Decision, event: ev.TaskEdited) -> None:
    task = find_task(decision.run, event.task)
    if task.status not in (TaskStatus.PLANNED, TaskStatus.OPEN, TaskStatus.BLOCKED, TaskStatus.FAILED):
        raise Refused(f"{task.id} is {task.status}. Only a task that waits or has failed can be changed.")
    if (
        event.spec.role != task.spec.role
        and task.trust in UNTRUSTED
        and task.status is not TaskStatus.PLANNED
    ):
        # Whether it needed approval to start was judged by its role's network.
        raise Refused(
            f"{task.id} has untrusted text and was cleared to start as {task.spec.role}, so it keeps that role."
        )
    decision.emit(event)


@on(ev.TaskEdited)
def _edited(state: State, run: RunState, event: ev.TaskEdited, at: float) -> None:
    task, changes = run.tasks[event.task], event.spec.model_dump(include={"role", "priority", "cli", "model"})
    task.spec = task.spec.model_copy(update=changes)
    run.graph_changed()


def can_cancel(task: TaskState) -> bool:
    return task.status not in (TaskStatus.CLOSED, TaskStatus.CANCELLED) and not task.landing


def cancel(decision: Decision, event: ev.CancelRequested) -> None:
    task = find_task(decision.run, event.task)
    if task.status is TaskStatus.CLOSED or task.landing:
        raise Refused(f"It is too late to cancel {task.id}. `bernstein undo` reverts a task that has landed.")
    if task.status is TaskStatus.CANCELLED:
        raise Refused(f"{task.id} is already cancelled.")
    decision.emit(event)
    _give_up(decision, task, event.reason)


def _give_up(decision: Decision, task: TaskState, reason: str) -> None:
    decision.move(task, TaskStatus.CANCELLED, reason)
    decision.stop_sessions(decision.run.live_sessions(task.id))
    for part in decision.run.subtasks(task):
        if part.status is not TaskStatus.CLOSED and not part.landing:
            _give_up(decision, part, reason)


def suspend(decision: Decision, event: ev.SuspendRequested) -> None:
    task = find_task(decision.run, event.task)
    if (
        task.status is not TaskStatus.OPEN and task.status not in WITH_AGENT
    ) or task.id in decision.run.claims:
        raise Refused(
            f"{task.id} is {task.status}. Only a task that has or awaits an agent can be suspended."
        )
    decision.emit(event)
    decision.move(task, TaskStatus.BLOCKED, failure=Failure(FailureKind.SUSPENDED, "suspended by the user"))
    decision.stop_sessions(decision.run.live_sessions(task.id))


def retry(decision: Decision, event: ev.RetryRequested) -> None:
    task = find_task(decision.run, event.task)
    if task.status not in (TaskStatus.FAILED, TaskStatus.BLOCKED):
        raise Refused(f"{task.id} is {task.status}. Only a failed or blocked task can be tried again.")
    if blocked_by(task) is FailureKind.DEPENDENCY:
        raise Refused(f"{task.id} cannot start: {task.reason}. Retry that one.")
    decision.emit(event)
    if was_not_approved(task) and task.queue_number and not event.guidance:
        decision.queue(task, task.work)
    elif was_not_approved(task) and not task.queue_number:
        attempts.begin(decision, task)
    elif task.status is TaskStatus.FAILED:
        decision.request_session(task, SessionRequest(work=task.work, failure=task.failure))
    else:
        unblock(decision, task)


@on(ev.RetryRequested)
def _retry_requested(state: State, run: RunState, event: ev.RetryRequested, at: float) -> None:
    task = run.tasks[event.task]
    if task.status is TaskStatus.FAILED:
        task.attempts_before_retry = task.attempts
    task.notes += filter(None, [event.guidance])
    only_requeued = is_parked(task) or (was_not_approved(task) and not event.guidance)
    if task.by_hand and not (only_requeued and task.work and task.work.by):
        set_by_hand(state, task, None)
        # An author has to go on from whatever the person has changed.
        task.pending_sessions = [it for it in task.pending_sessions if it.purpose is not Purpose.REVIEW]


def unblock(decision: Decision, task: TaskState) -> None:
    if is_parked(task):
        decision.queue(task, task.work)
        return
    if not (task.pending_sessions or decision.run.live_sessions(task.id)):  # A person had taken it over.
        if not task.attempts and (task.last_started_on or not task.has_begun):
            decision.move(task, TaskStatus.PLANNED)
            attempts.begin(decision, task)
            return
        work = None if task.needs_no_change else task.work
        decision.request_session(task, SessionRequest(charged=False, work=work))
    decision.move(task, TaskStatus.OPEN)
    if decision.run.live_sessions(task.id):
        decision.move(task, TaskStatus.CLAIMED)


def steer(decision: Decision, event: ev.Steered) -> None:
    task = find_task(decision.run, event.task)
    if task.status in (TaskStatus.CLOSED, TaskStatus.CANCELLED):
        raise Refused(f"{task.id} is {task.status}, so no agent will work on it again.")
    decision.emit(event)
    if blocked_by(task) in (FailureKind.QUESTION, FailureKind.REFUSED):
        unblock(decision, task)


@on(ev.Steered)
def _steered(state: State, run: RunState, event: ev.Steered, at: float) -> None:
    run.tasks[event.task].notes.append(event.message)
    if ahead := run.ahead.get(event.task):
        ahead.finished = False  # An agent has yet to hear this.


def answer(decision: Decision, event: ev.Answered) -> None:
    card = next((it for it in pending(decision.run, decision.now) if it.digest == event.card), None)
    if card is None or card.task != event.task:
        raise Refused("That card has expired, or what it showed has changed. See `bernstein pending`.")
    decision.emit(event)
    decision.emit(ev.ApprovalClosed(card.task, card.digest, "approved" if event.approved else "rejected"))
    if event.approved:
        _go_ahead(decision, card)
    else:
        _turn_down(decision, card, event.note)


@on(ev.Answered)
def _answered(state: State, run: RunState, event: ev.Answered, at: float) -> None:
    run.answered_since_end = run.state != "running"
    if (card := run.cards.get(event.card)) and card.session and card.call:
        run.sessions[card.session].answer_notes[card.call] = event.note


def _go_ahead(decision: Decision, card: Card) -> None:
    """A plan and a tool call need nothing more than the closing of their card."""
    if card.kind == "task":
        attempts.begin(decision, decision.run.tasks[card.task])
    elif card.kind == "review":
        reviews.accept(decision, decision.run.tasks[card.task])
    elif card.kind in ("landing", "findings"):
        task = decision.run.tasks[card.task]
        if card.kind == "findings" and task.failure and reviews.passed_but_for(task, task.failure.findings):
            reviews.accept(decision, task)
        else:
            decision.queue(task, task.work)


def _turn_down(decision: Decision, card: Card, note: str) -> None:
    if card.kind in ("plan", "tool") or card.expires_at is None:
        return
    task = decision.run.tasks[card.task]
    if note and card.kind != "task":
        asked = f"{task.failure.output}\n\n" if task.failure and card.kind == "review" else ""
        failure = Failure(FailureKind.REVIEW, f"rejected: {note}", f"{asked}The user's answer: {note}")
        attempts.fail(decision, task, failure, task.work, waivable=False)
    else:
        message = "; ".join(filter(None, ["rejected by the user", note or task.reason]))
        decision.move(task, TaskStatus.FAILED, failure=Failure(FailureKind.NOT_APPROVED, message))
