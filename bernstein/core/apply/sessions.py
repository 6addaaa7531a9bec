"""Agent sessions."""

from dataclasses import replace

from bernstein.core import events as ev
from bernstein.core.agent_errors import AgentErrorKind
from bernstein.core.apply.reducers import on
from bernstein.core.history import (
    remember_attempt,
    remember_author,
    remember_fact,
)
from bernstein.core.state import Provider, RunState, SessionState, State, TaskState
from bernstein.core.statuses import SessionStatus
from bernstein.core.values import Evidence, FailureKind, PromptInput, Purpose, Route, SessionRequest
from bernstein.plan.model import lowest_trust


@on(ev.SessionOpened)
def _opened(state: State, run: RunState, event: ev.SessionOpened, at: float) -> None:
    task = run.tasks[event.task]
    turn = task.turns.pop(0)
    task.attempts += turn.charged
    run.tries_to_mend += bool(run.target_failure and not task.sessions)
    task.sessions.append(event.session)
    run.live.append(event.session)
    run.sessions[event.session] = SessionState(
        event.session, task.id, turn, max(task.attempts, 1), event.options, event.timeout, at
    )


@on(ev.SessionMoved)
def _session_moved(state: State, run: RunState, event: ev.SessionMoved, at: float) -> None:
    session = run.sessions[event.session]
    session.status = event.target
    if event.target is SessionStatus.ENDED:
        session.ended_at = at
        run.live.remove(session.id)


@on(ev.SignalsTried)
def _signals_tried(state: State, run: RunState, event: ev.SignalsTried, at: float) -> None:
    run.tasks[event.task].signals_tried = event


@on(ev.Routed)
def _routed(state: State, run: RunState, event: ev.Routed, at: float) -> None:
    session = run.sessions[event.session]
    session.route, session.routing = event.route, event.routing
    run.providers.setdefault(event.route.provider, Provider()).breaker.admit(at)
    if model := run.providers.get(event.route.model_at_provider):
        model.breaker.admit(at)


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


on(ev.FactPublished)(remember_fact)


@on(ev.Compacted)
def _compacted(state: State, run: RunState, event: ev.Compacted, at: float) -> None:
    run.sessions[event.session].compacted = event.tier, event.summary
    run.tasks[event.task].usage += event.usage
    run.usage += event.usage
    run.today.add(event.usage, at)


@on(ev.UsageReported)
def _usage_reported(state: State, run: RunState, event: ev.UsageReported, at: float) -> None:
    run.sessions[event.session].usage = event.usage


@on(ev.AttemptJudged)
def _judged(state: State, run: RunState, event: ev.AttemptJudged, at: float) -> None:
    session = run.sessions[event.session]
    session.judged = True
    if not event.solved:
        run.tasks[event.task].tried.append(event.arm)
    elif situation := event.learned_in or (session.routing and session.routing.situation):
        remember_author(state, run, run.tasks[event.task], event.arm, situation)
    if event.learned_in:
        state.experience.learn(event.learned_in, event.arm, event.solved, event.cost_usd)


@on(ev.AgentEnded)
def _agent_ended(state: State, run: RunState, event: ev.AgentEnded, at: float) -> None:
    task, session = run.tasks[event.task], run.sessions[event.session]
    session.usage, session.model, session.conversation = event.usage, event.model, event.conversation
    task.usage += event.usage
    run.usage += event.usage
    run.today.add(event.usage, at)
    task.sent_back += bool(
        event.failure and event.failure.kind in (FailureKind.SENT_BACK, FailureKind.WORK_LOST)
    )
    task.refs += [work.ref for work in (event.work, event.unresolved) if work and work.ref]
    _take_result(task, session.turn.purpose, event)
    assert session.route
    if run.settings.tasks_per_agent > 1 and session.turn.purpose is Purpose.WORK and task.spec.attempts == 1:
        task.talk = _for_a_dependent(session)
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
        task.account = event.summary
        if task.spec.attempts > 1:
            task.accounts[event.work.commit] = event.summary


def _for_a_dependent(session: SessionState) -> SessionRequest | None:
    if (talk := session.conversation_so_far()) is None:
        return None
    return SessionRequest(conversation=replace(talk, tasks=(*talk.tasks, session.task)), route=session.route)


def note_health(run: RunState, route: Route, event: ev.AgentEnded | ev.GoalChecked, at: float) -> None:
    troubled, working = [], []
    if event.trouble is AgentErrorKind.MODEL_LIMIT:
        troubled, working = [route.model_at_provider], [route.provider]
    elif event.trouble in (AgentErrorKind.LIMIT, AgentErrorKind.OVERLOAD):
        troubled = [route.provider]
    elif not event.trouble and not event.interrupted:
        working = [route.provider, route.model_at_provider]
    for name in troubled:
        provider = run.providers.setdefault(name, Provider())
        if (event.reset_at or at) <= at:
            provider.breaker.record_failure(at, event.jitter)
    for provider in filter(None, map(run.providers.get, working)):
        provider.waited = 0.0
        provider.breaker.record_success()
