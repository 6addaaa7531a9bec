"""What the core does as an agent session is routed, starts and ends."""

from dataclasses import replace

from bernstein.core import budget, choosing, providers, retries, reviews, routing, testers
from bernstein.core import events as ev
from bernstein.core.agent_errors import PROVIDER_TROUBLE, AgentErrorKind
from bernstein.core.decision import Decision, Refused, continuing
from bernstein.core.state import RunState, SessionState, TaskState
from bernstein.core.statuses import SessionStatus, TaskStatus
from bernstein.core.values import Failure, FailureKind, Purpose, SessionRequest
from bernstein.plan.model import lowest_trust

# Another attempt would meet the same wall, so these wait for the user.
_NEEDS_THE_USER = frozenset({FailureKind.SETUP, FailureKind.QUESTION, FailureKind.REFUSED})
MOST_FRESH_CONVERSATIONS = 3
_INHERITED = {"priority", "story", "stage", "cli", "model", "effort", "max_retries", "approval_required"}
_INHERITED |= {"tests_first"}


def _live(decision: Decision, name: str) -> SessionState:
    session = decision.run.sessions.get(name)
    if session is None or session.status is SessionStatus.ENDED:
        raise Refused(f"Session {name} is over.")
    return session


def routed(decision: Decision, event: ev.Routed) -> None:
    session = _live(decision, event.session)
    if session.status is not SessionStatus.ROUTING:
        raise Refused(f"Session {session.id} has its route.")
    decision.emit(event)
    decision.move_session(session, SessionStatus.STARTING)


def started(decision: Decision, event: ev.AgentStarted) -> None:
    session = _live(decision, event.session)
    decision.emit(event)
    if session.status is SessionStatus.STARTING:
        decision.move_session(session, SessionStatus.WORKING)
    task = decision.run.tasks[session.task]
    if task.status in (TaskStatus.CLAIMED, TaskStatus.ORPHANED):
        decision.move(task, TaskStatus.IN_PROGRESS)


def usage_reported(decision: Decision, event: ev.UsageReported) -> None:
    _live(decision, event.session)
    decision.emit(event)


def ended(decision: Decision, event: ev.AgentEnded) -> None:
    session = _live(decision, event.session)
    task = decision.run.tasks[session.task]
    assert session.route
    unusual = budget.unusual_spend(decision.state, session, event.usage.cost_usd)
    decision.emit(event)
    decision.move_session(session, SessionStatus.ENDED)
    budget.account(decision, session, event)
    if unusual:
        decision.warn(unusual)
    if event.trouble in PROVIDER_TROUBLE:
        providers.pause(decision, session.route, event)

    if task.status is TaskStatus.CANCELLED:
        return
    passing = event.trouble is not None
    if event.trouble is AgentErrorKind.UNKNOWN_MODEL:
        # The user's own pin waits for the user. One of the router's candidates is just dropped.
        passing = not _is_still_an_option(decision.run, task, session)
        if passing:
            decision.warn(
                f"{session.route.cli} cannot use the model {session.route.model}, so it is left out."
            )
    if event.interrupted or passing or task.status is TaskStatus.BLOCKED:
        reason = event.failure.message if event.failure else "interrupted"
        decision.request_session(task, _carry_on(session, event), reason)
    elif event.failure and event.failure.kind in _NEEDS_THE_USER:
        decision.emit(ev.SessionRequested(task.id, _carry_on(session, event)))
        decision.move(task, TaskStatus.BLOCKED, failure=event.failure)
    elif session.turn.purpose is Purpose.TEST:
        testers.ended(decision, task, session, event)
    elif event.failure and event.failure.kind is FailureKind.WORK_LOST:
        retries.redo(decision, task, event.failure)
    elif _goes_on_afresh(task, session, event):
        decision.request_session(
            task, SessionRequest(session.turn.purpose, False, event.work or session.turn.work, event.failure)
        )
    elif (
        event.failure
        and event.failure.kind is FailureKind.SENT_BACK
        and task.sent_back <= retries.MOST_SENT_BACK
    ):
        decision.request_session(task, _carry_on(session, event))
    elif session.turn.purpose is Purpose.REVIEW:
        reviews.ended(decision, task, session, event)
    else:
        _judge_attempt(decision, task, session, event)


def _is_still_an_option(run: RunState, task: TaskState, session: SessionState) -> bool:
    if session.turn.purpose is Purpose.REVIEW:
        return session.route in reviews.reviewers_by_preference(run, task)
    options = routing.options_for(run, task.spec, session.turn.purpose)
    return session.route in (*options, *routing.fallbacks(run.settings))


def _goes_on_afresh(task: TaskState, session: SessionState, event: ev.AgentEnded) -> bool:
    """A full context ends a conversation, not an attempt. One that fills it with nothing to show has failed."""
    if not (event.failure and event.failure.kind is FailureKind.CONTEXT_FULL):
        return False
    earlier = sum(it.failure.kind is FailureKind.CONTEXT_FULL for it in task.failed_attempts)
    has_cause = event.work is not None or session.turn.conversation is not None
    return has_cause and earlier < MOST_FRESH_CONVERSATIONS and session.turn.purpose is not Purpose.REVIEW


def _carry_on(session: SessionState, event: ev.AgentEnded) -> SessionRequest:
    """The same attempt goes on, with its work, and in the same conversation where there is one."""
    turn = continuing(session.turn)
    if turn.purpose is Purpose.REVIEW:
        return turn
    lost = event.trouble in (AgentErrorKind.CONVERSATION_LOST, AgentErrorKind.UNKNOWN_MODEL)
    conversation = None if lost else session.conversation_so_far()
    if event.failure and event.failure.kind is FailureKind.SENT_BACK:
        turn = replace(turn, failure=event.failure)
    return replace(turn, work=event.work or turn.work, conversation=conversation, route=session.route)


def _judge_attempt(decision: Decision, task: TaskState, session: SessionState, event: ev.AgentEnded) -> None:
    failure = event.failure
    if event.subtasks and not failure:
        if may_split(decision.run, task):
            _split(decision, task, event)
            return
        failure = Failure(
            FailureKind.AGENT_ERROR, "it proposed subtasks, but this task may not be split further"
        )
    if event.work and event.work.unchanged and not failure:
        failure = reviews.unchecked_claim(decision.run, task, event.summary)
    if failure or not event.work:
        choosing.judge(decision, session, failure.kind if failure else FailureKind.NO_CHANGE)
    elif event.work not in task.offers:  # Several entries may say that nothing needs changing.
        decision.emit(ev.WorkOffered(task.id, event.work))
    if decision.run.live_sessions(task.id):
        return
    if task.turns:
        decision.move(task, TaskStatus.OPEN)
    elif task.offers:
        decision.queue_best_offer(task)
    else:
        failure = failure or Failure(FailureKind.NO_CHANGE, "the agent changed nothing")
        retries.fail(decision, task, failure, event.work or session.turn.work)


def may_split(run: RunState, task: TaskState) -> bool:
    if task.spec.attempts > 1 or run.subtasks(task):
        return False
    depth = 0
    while task.parent:
        task, depth = run.tasks[task.parent], depth + 1
    return depth < run.settings.max_subtask_depth


def _split(decision: Decision, task: TaskState, event: ev.AgentEnded) -> None:
    """Subtasks come in dependency order. The parent waits for them all, and then meets its own signals."""
    names = {}
    for spec in event.subtasks:
        name = f"{task.id}.{spec.id}"
        while name in decision.run.tasks:
            name += "_"
        names[spec.id] = name
        own = {"id": name, "depends_on": tuple(names[other] for other in spec.depends_on)}
        own["trust"] = lowest_trust(task.trust, "first-party")
        inherited = task.spec.model_dump(include=_INHERITED)
        decision.emit(ev.TaskAdded(spec.model_copy(update=own | inherited), parent=task.id))
    decision.move(task, TaskStatus.WAITING_FOR_SUBTASKS)
    for name in names.values():
        decision.release(decision.run.tasks[name])
