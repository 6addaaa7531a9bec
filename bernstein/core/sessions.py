"""What the core does as an agent session is routed, starts and ends."""

from dataclasses import replace

from bernstein.core import attempts, budget, plan_ahead, providers, reviews, routing
from bernstein.core import events as ev
from bernstein.core.agent_reports import PROVIDER_ERRORS, AgentErrorKind
from bernstein.core.decision import Decision, Refused, continuing, on
from bernstein.core.history import remember_attempt
from bernstein.core.providers import note_health
from bernstein.core.state import ProviderHealth, RunState, SessionState, State
from bernstein.core.statuses import SessionStatus, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Evidence, Failure, FailureKind, PromptInput, Purpose, SessionRequest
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


@on(ev.SessionMoved)
def _session_moved(state: State, run: RunState, event: ev.SessionMoved, at: float) -> None:
    session = run.sessions[event.session]
    session.status = event.target
    if event.target is SessionStatus.ENDED:
        session.ended_at = at
        run.live.remove(session.id)


def routed(decision: Decision, event: ev.Routed) -> None:
    session = _live(decision, event.session)
    if session.status is not SessionStatus.ROUTING:
        raise Refused(f"Session {session.id} has its route.")
    decision.emit(event)
    decision.move_session(session, SessionStatus.STARTING)


@on(ev.Routed)
def _routed(state: State, run: RunState, event: ev.Routed, at: float) -> None:
    session = run.sessions[event.session]
    session.route, session.routing = event.route, event.routing
    run.providers.setdefault(event.route.provider, ProviderHealth()).breaker.admit(at)
    if model := run.providers.get(event.route.model_at_provider):
        model.breaker.admit(at)


def started(decision: Decision, event: ev.AgentStarted) -> None:
    session = _live(decision, event.session)
    decision.emit(event)
    if session.status is SessionStatus.STARTING:
        decision.move_session(session, SessionStatus.WORKING)
    task = decision.run.tasks[session.task]
    if task.status in (TaskStatus.CLAIMED, TaskStatus.ORPHANED):
        decision.move(task, TaskStatus.IN_PROGRESS)


@on(ev.AgentStarted)
def _agent_started(state: State, run: RunState, event: ev.AgentStarted, at: float) -> None:
    session = run.sessions[event.session]
    session.pid, session.worktree = event.pid, event.worktree
    _take_inputs(run.tasks[event.task], event.inputs)


@on(ev.InputsAdded)
def _inputs_added(state: State, run: RunState, event: ev.InputsAdded, at: float) -> None:
    _take_inputs(run.tasks[event.task], event.inputs)


def _take_inputs(task: TaskState, inputs: tuple[PromptInput, ...]) -> None:
    task.trust = lowest_trust(task.trust, *(it.trust for it in inputs))
    task.lessons_given += [
        it.name for it in inputs if it.kind == "lesson" and it.name not in task.lessons_given
    ]


@on(ev.Compacted)
def _compacted(state: State, run: RunState, event: ev.Compacted, at: float) -> None:
    run.sessions[event.session].compacted = event.tier, event.summary
    run.tasks[event.task].usage += event.usage
    run.charge(event.usage, at)


def usage_reported(decision: Decision, event: ev.UsageReported) -> None:
    _live(decision, event.session)
    decision.emit(event)


@on(ev.UsageReported)
def _usage_reported(state: State, run: RunState, event: ev.UsageReported, at: float) -> None:
    run.sessions[event.session].usage = event.usage


def ended(decision: Decision, event: ev.AgentEnded) -> None:
    session = _live(decision, event.session)
    task = decision.run.tasks[session.task]
    assert session.route
    unusual = budget.unusual_spend(decision.state, session, event.usage.cost_usd)
    decision.emit(event)
    decision.move_session(session, SessionStatus.ENDED)
    budget.warn_of_spending(decision, session, event)
    if unusual:
        decision.warn(unusual)
    if event.trouble in PROVIDER_ERRORS:
        providers.pause(decision, session.route, event)

    if task.id in decision.run.ahead:
        plan_ahead.session_ended(decision, task, event)
        return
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
    elif session.request.purpose is Purpose.TEST:
        attempts.tester_ended(decision, task, session, event)
    elif event.failure and event.failure.kind is FailureKind.WORK_LOST:
        attempts.redo(decision, task, event.failure)
    elif _goes_on_afresh(task, session, event):
        decision.request_session(
            task,
            SessionRequest(session.request.purpose, False, event.work or session.request.work, event.failure),
        )
    elif (
        event.failure
        and event.failure.kind is FailureKind.SENT_BACK
        and task.sent_back <= attempts.MOST_SENT_BACK
    ):
        decision.request_session(task, _carry_on(session, event))
    elif session.request.purpose is Purpose.REVIEW:
        reviews.ended(decision, task, session, event)
    else:
        _judge_attempt(decision, task, session, event)


@on(ev.AgentEnded)
def _agent_ended(state: State, run: RunState, event: ev.AgentEnded, at: float) -> None:
    task, session = run.tasks[event.task], run.sessions[event.session]
    session.usage, session.model, session.conversation = event.usage, event.model, event.conversation
    task.usage += event.usage
    run.charge(event.usage, at)
    task.sent_back += bool(
        event.failure and event.failure.kind in (FailureKind.SENT_BACK, FailureKind.WORK_LOST)
    )
    task.refs += [work.ref for work in (event.work, event.unresolved) if work and work.ref]
    _take_result(task, session.request.purpose, event)
    assert session.route
    if (
        run.settings.tasks_per_agent > 1
        and session.request.purpose is Purpose.WORK
        and task.spec.attempts == 1
    ):
        task.handover = _for_a_dependent(session)
    if event.trouble is AgentErrorKind.UNKNOWN_MODEL:
        run.unknown_models.append(str(session.route))
    note_health(run, session.route, event, at)
    if not event.trouble and not event.interrupted:
        remember_attempt(state, task.spec, session, event)


def _take_result(task: TaskState, purpose: Purpose, event: ev.AgentEnded) -> None:
    if purpose is Purpose.REVIEW:
        task.evidence = replace(task.evidence, verdict=event.verdict or task.evidence.verdict)
    elif purpose is not Purpose.TEST:
        earlier = None if task.work and task.work.unchanged else task.work
        task.work, task.summary = event.work or earlier, event.summary
        task.evidence = task.evidence if earlier and not (event.work or event.subtasks) else Evidence()
    if purpose is Purpose.WORK and event.work:
        task.author_summary = event.summary
        if task.spec.attempts > 1:
            task.entry_summaries[event.work.commit] = event.summary


def _for_a_dependent(session: SessionState) -> SessionRequest | None:
    if (conversation := session.conversation_so_far()) is None:
        return None
    return SessionRequest(
        conversation=replace(conversation, tasks=(*conversation.tasks, session.task)), route=session.route
    )


def _is_still_an_option(run: RunState, task: TaskState, session: SessionState) -> bool:
    if session.request.purpose is Purpose.REVIEW:
        return session.route in reviews.reviewers_by_preference(run, task)
    options = routing.options_for(run, task.spec, session.request.purpose)
    return session.route in (*options, *routing.fallbacks(run.settings))


def _goes_on_afresh(task: TaskState, session: SessionState, event: ev.AgentEnded) -> bool:
    """A full context ends a conversation, not an attempt. One that fills it with nothing to show has failed."""
    if not (event.failure and event.failure.kind is FailureKind.CONTEXT_FULL):
        return False
    earlier = sum(it.failure.kind is FailureKind.CONTEXT_FULL for it in task.failed_attempts)
    has_cause = event.work is not None or session.request.conversation is not None
    return has_cause and earlier < MOST_FRESH_CONVERSATIONS and session.request.purpose is not Purpose.REVIEW


def _carry_on(session: SessionState, event: ev.AgentEnded) -> SessionRequest:
    """The same attempt goes on, with its work, and in the same conversation where there is one."""
    request = continuing(session.request)
    if request.purpose is Purpose.REVIEW:
        return request
    lost = event.trouble in (AgentErrorKind.CONVERSATION_LOST, AgentErrorKind.UNKNOWN_MODEL)
    conversation = None if lost else session.conversation_so_far()
    if event.failure and event.failure.kind is FailureKind.SENT_BACK:
        request = replace(request, failure=event.failure)
    return replace(request, work=event.work or request.work, conversation=conversation, route=session.route)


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
        routing.record_outcome(decision, session, failure.kind if failure else FailureKind.NO_CHANGE)
    elif event.work not in task.finished_work:  # Several entries may say that nothing needs changing.
        decision.emit(ev.WorkOffered(task.id, event.work))
    if decision.run.live_sessions(task.id):
        return
    if task.pending_sessions:
        decision.move(task, TaskStatus.OPEN)
    elif task.finished_work:
        decision.queue_best_entry(task)
    else:
        failure = failure or Failure(FailureKind.NO_CHANGE, "the agent changed nothing")
        attempts.fail(decision, task, failure, event.work or session.request.work)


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
        attempts.begin(decision, decision.run.tasks[name])
