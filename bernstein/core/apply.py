"""What each event does to the state. Nothing is decided here."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from bernstein.core import events as ev
from bernstein.core.history import (
    remember_attempt,
    remember_fact,
    remember_landing,
    remember_lesson,
    remember_setback,
    remember_unlanded,
)
from bernstein.core.model import (
    Claim,
    Day,
    Hold,
    Planning,
    Provider,
    RunState,
    SessionState,
    State,
    TaskState,
)
from bernstein.core.states import SETTLED, WITH_AGENT, SessionStatus, TaskStatus
from bernstein.core.trouble import TroubleKind
from bernstein.core.usage import Usage
from bernstein.core.values import Carried, FailureKind, Input, Purpose, Turn
from bernstein.core.verdicts import GateStatus
from bernstein.plan.model import Task, lowest_trust

_E = TypeVar("_E", bound=ev.Event)
_Reducer = Callable[[State, RunState, _E, float], None]
_REDUCERS: dict[type[ev.Event], _Reducer[Any]] = {}


def apply(state: State, event: ev.Event, at: float) -> None:
    if isinstance(event, ev.RunStarted):
        _start(state, event, at)
    elif isinstance(event, ev.Planned):
        _planned(state, event, at)
    elif state.run and (reducer := _REDUCERS.get(type(event))):
        reducer(state, state.run, event, at)
        if task := getattr(event, "task", None):
            state.run.task_changed(task)


def _on(kind: type[_E]) -> Callable[[_Reducer[_E]], None]:
    return lambda reducer: _REDUCERS.update({kind: reducer})


def _planned(state: State, event: ev.Planned, at: float) -> None:
    if state.run:
        state.run.today.add(event.usage, at)
    if state.run and event.for_live_run:
        state.run.usage += event.usage
    else:
        earlier = state.planning.usage if state.planning and state.planning.goal == event.goal else Usage()
        state.planning = Planning(event.goal, earlier + event.usage, event.path, at)


def _start(state: State, event: ev.RunStarted, at: float) -> None:
    remember_unlanded(state)
    today = state.run.today if state.run else Day()
    today.utc_offset = event.utc_offset
    if state.planning and not state.run:
        today.add(state.planning.usage, state.planning.at)
    state.run = RunState(
        id=event.run,
        plan=event.plan,
        settings=event.settings,
        overrides=event.overrides,
        gates=event.gates,
        target=event.target,
        base=event.base,
        branch=event.target,
        limit=event.settings.max_agents,
        started_at=at,
        fresh=event.fresh,
        stay_open=event.stay_open,
        with_backlog=event.with_backlog,
        plan_approved=not (event.plan.tasks or event.backlog),
        today=today,
        candidates=event.candidates,
    )
    if state.planning and state.planning.path and (event.plan.source or "").endswith(state.planning.path):
        state.run.usage, state.planning = state.planning.usage, None
    nothing = Carried()
    for spec in (*event.plan.tasks, *event.backlog):
        carried = event.carried.get(spec.id, nothing)
        _add(state.run, spec, carried, at, carried.parent)


def _add(run: RunState, spec: Task, carried: Carried, at: float, parent: str | None = None) -> None:
    run.tasks[spec.id] = TaskState(
        spec,
        len(run.tasks),
        carried,
        parent,
        since=at,
        work=carried.work,
        refs=list(carried.refs),
        waived=list(carried.waived),
        commit=carried.landed,
        trust=lowest_trust(spec.trust, carried.trust),
    )
    if parent and spec.id not in (whole := run.tasks[parent]).spec.depends_on:
        whole.spec = whole.spec.model_copy(update={"depends_on": (*whole.spec.depends_on, spec.id)})


@_on(ev.WorkDiscarded)
def _discarded(state: State, run: RunState, event: ev.WorkDiscarded, at: float) -> None:
    state.unlanded.clear()
    for task in run.tasks.values():
        task.refs = []


@_on(ev.RunResumed)
def _resumed(state: State, run: RunState, event: ev.RunResumed, at: float) -> None:
    run.candidates, run.stay_open = event.candidates, event.stay_open
    run.settings, run.overrides, run.gates = event.settings, event.overrides, event.gates
    run.state, run.reason, run.ended_at, run.stopping = "running", None, None, None
    run.branch, run.limit = event.branch, event.settings.max_agents
    run.diverted = run.diverted if run.branch != run.target else None
    run.warnings = []


@_on(ev.StopRequested)
def _stopping(state: State, run: RunState, event: ev.StopRequested, at: float) -> None:
    run.stopping, run.reason = "hard" if event.hard else "drain", event.reason


@_on(ev.RunEnded)
def _ended(state: State, run: RunState, event: ev.RunEnded, at: float) -> None:
    run.state, run.reason, run.ended_at = event.state, event.reason, at


@_on(ev.LimitChanged)
def _limit_changed(state: State, run: RunState, event: ev.LimitChanged, at: float) -> None:
    run.limit = min(event.limit, run.settings.max_agents)


@_on(ev.Noticed)
def _noticed(state: State, run: RunState, event: ev.Noticed, at: float) -> None:
    run.warnings.append(event.message)


@_on(ev.HoldTaken)
def _hold_taken(state: State, run: RunState, event: ev.HoldTaken, at: float) -> None:
    run.holds[event.hold] = Hold(event.reason, at + event.ttl)


@_on(ev.WindingDown)
def _winding_down(state: State, run: RunState, event: ev.WindingDown, at: float) -> None:
    run.stay_open = False


@_on(ev.HoldReleased)
def _hold_released(state: State, run: RunState, event: ev.HoldReleased, at: float) -> None:
    del run.holds[event.hold]


@_on(ev.BudgetReached)
def _budget_reached(state: State, run: RunState, event: ev.BudgetReached, at: float) -> None:
    run.budgets_warned[event.key] = event.percent


@_on(ev.ProviderPaused)
def _paused(state: State, run: RunState, event: ev.ProviderPaused, at: float) -> None:
    provider = run.providers[event.provider]
    provider.paused, provider.until = event.reason, event.until


@_on(ev.ProviderResumed)
def _provider_resumed(state: State, run: RunState, event: ev.ProviderResumed, at: float) -> None:
    provider = run.providers[event.provider]
    if provider.until is None:
        run.providers[event.provider] = Provider()
    provider.paused = provider.until = None


@_on(ev.TaskAdded)
def _added(state: State, run: RunState, event: ev.TaskAdded, at: float) -> None:
    _add(run, event.spec, event.carried, at, event.parent)
    run.tasks[event.spec.id].in_the_plan = event.parent is not None
    landed = (run.tasks[name] for name in event.spec.depends_on)
    run.tasks[event.spec.id].trust = lowest_trust(
        event.spec.trust, event.carried.trust, *(other.trust for other in landed)
    )
    run.graph_changed()


@_on(ev.TaskEdited)
def _edited(state: State, run: RunState, event: ev.TaskEdited, at: float) -> None:
    task, changes = run.tasks[event.task], event.spec.model_dump(include={"role", "priority", "cli", "model"})
    task.spec = task.spec.model_copy(update=changes)
    run.graph_changed()


@_on(ev.RetryRequested)
def _retry_requested(state: State, run: RunState, event: ev.RetryRequested, at: float) -> None:
    task = run.tasks[event.task]
    if task.status is TaskStatus.FAILED:
        task.forgiven = task.attempts


@_on(ev.ApprovalRequested)
def _approval_requested(state: State, run: RunState, event: ev.ApprovalRequested, at: float) -> None:
    run.cards[event.card.digest] = event.card


@_on(ev.Answered)
def _answered(state: State, run: RunState, event: ev.Answered, at: float) -> None:
    if (card := run.cards.get(event.card)) and card.session and card.call:
        run.sessions[card.session].answer_notes[card.call] = event.note


@_on(ev.ToolCallDenied)
def _tool_call_denied(state: State, run: RunState, event: ev.ToolCallDenied, at: float) -> None:
    task = run.tasks[event.task]
    task.was_denied = True
    state.streaks.pop(run.sessions[event.session].role(task.spec), None)


@_on(ev.ApprovalClosed)
def _approval_closed(state: State, run: RunState, event: ev.ApprovalClosed, at: float) -> None:
    card, approved = run.cards.pop(event.card), event.outcome == "approved"
    if card.kind == "plan":
        run.plan_approved = approved
    elif card.session and card.call:
        run.sessions[card.session].answers[card.call] = approved
    elif approved:
        task = run.tasks[card.task]
        task.approved += [card.subject] if card.kind in ("task", "landing") else []
        if card.kind == "findings" and task.failure:
            task.waived += [finding.fingerprint for finding in task.failure.findings]


@_on(ev.Claimed)
def _claimed(state: State, run: RunState, event: ev.Claimed, at: float) -> None:
    task = run.tasks[event.task]
    if event.task in run.claims:
        run.claims[event.task].expires_at = at + event.ttl
    else:
        turn = task.turns.pop(0)
        task.attempts += turn.charged
        run.claims[event.task] = Claim(event.claim, event.worker, at + event.ttl, turn)


@_on(ev.ClaimEnded)
def _claim_ended(state: State, run: RunState, event: ev.ClaimEnded, at: float) -> None:
    task = run.tasks[event.task]
    task.work, task.summary = event.work or task.work, event.summary
    if event.work:
        task.trust = lowest_trust(task.trust, "third-party")
        task.refs += filter(None, [event.work.ref])


@_on(ev.Steered)
def _steered(state: State, run: RunState, event: ev.Steered, at: float) -> None:
    run.tasks[event.task].notes.append(event.message)


@_on(ev.TaskMoved)
def _moved(state: State, run: RunState, event: ev.TaskMoved, at: float) -> None:
    task = run.tasks[event.task]
    task.status, task.reason, task.since, task.landing = event.target, event.reason, at, False
    task.failure = event.failure or task.failure
    if event.target in SETTLED - {TaskStatus.BLOCKED}:
        task.turns = []
    if event.target is TaskStatus.CLOSED and task.trust != "operator":
        for dependent in map(run.tasks.__getitem__, run.board.dependents[task.id]):
            dependent.trust = lowest_trust(dependent.trust, task.trust)
    if event.target is TaskStatus.FAILED:
        remember_setback(run, task, task.failure)
        state.streaks.pop(task.spec.role, None)
    if event.target not in WITH_AGENT:
        run.claims.pop(task.id, None)


@_on(ev.TurnOwed)
def _turn_owed(state: State, run: RunState, event: ev.TurnOwed, at: float) -> None:
    run.tasks[event.task].turns.append(event.turn)
    if event.turn.route is None:  # Otherwise it only goes on with a turn that was cut short.
        remember_setback(run, run.tasks[event.task], event.turn.failure)
    for name in event.turn.conversation.tasks if event.turn.conversation else ():
        run.tasks[name].talk = None


@_on(ev.WorkOffered)
def _work_offered(state: State, run: RunState, event: ev.WorkOffered, at: float) -> None:
    run.tasks[event.task].offers.append(event.work)


@_on(ev.ChangeQueued)
def _queued(state: State, run: RunState, event: ev.ChangeQueued, at: float) -> None:
    task = run.tasks[event.task]
    if event.work in task.offers:
        task.offers.remove(event.work)
        task.reviews_passed, task.turns = 0, []
    run.tickets += 1
    task.work, task.ticket, task.landing = event.work, run.tickets, False


@_on(ev.ReviewPassed)
def _review_passed(state: State, run: RunState, event: ev.ReviewPassed, at: float) -> None:
    run.tasks[event.task].reviews_passed += 1


@_on(ev.SessionOpened)
def _opened(state: State, run: RunState, event: ev.SessionOpened, at: float) -> None:
    task = run.tasks[event.task]
    turn = task.turns.pop(0)
    task.attempts += turn.charged
    task.sessions.append(event.session)
    run.live.append(event.session)
    run.sessions[event.session] = SessionState(
        event.session, task.id, turn, max(task.attempts, 1), event.options, event.timeout, at
    )


@_on(ev.SessionMoved)
def _session_moved(state: State, run: RunState, event: ev.SessionMoved, at: float) -> None:
    session = run.sessions[event.session]
    session.status = event.target
    if event.target is SessionStatus.ENDED:
        session.ended_at = at
        run.live.remove(session.id)


@_on(ev.Routed)
def _routed(state: State, run: RunState, event: ev.Routed, at: float) -> None:
    session = run.sessions[event.session]
    session.route, session.routing = event.route, event.routing
    run.providers.setdefault(event.route.provider, Provider()).breaker.admit(at)


@_on(ev.AgentStarted)
def _agent_started(state: State, run: RunState, event: ev.AgentStarted, at: float) -> None:
    session = run.sessions[event.session]
    session.pid, session.worktree = event.pid, event.worktree
    _take_inputs(run.tasks[event.task], event.inputs)


@_on(ev.InputsAdded)
def _inputs_added(state: State, run: RunState, event: ev.InputsAdded, at: float) -> None:
    _take_inputs(run.tasks[event.task], event.inputs)


def _take_inputs(task: TaskState, inputs: tuple[Input, ...]) -> None:
    task.trust = lowest_trust(task.trust, *(it.trust for it in inputs))
    task.lessons_given += [
        it.name for it in inputs if it.kind == "lesson" and it.name not in task.lessons_given
    ]


_on(ev.FactPublished)(remember_fact)


@_on(ev.Compacted)
def _compacted(state: State, run: RunState, event: ev.Compacted, at: float) -> None:
    run.sessions[event.session].compacted = event.tier, event.summary
    run.tasks[event.task].usage += event.usage
    run.usage += event.usage
    run.today.add(event.usage, at)


@_on(ev.UsageReported)
def _usage_reported(state: State, run: RunState, event: ev.UsageReported, at: float) -> None:
    run.sessions[event.session].usage = event.usage


@_on(ev.AttemptJudged)
def _judged(state: State, run: RunState, event: ev.AttemptJudged, at: float) -> None:
    run.sessions[event.session].judged = True
    if not event.solved:
        run.tasks[event.task].tried.append(event.arm)
    if event.learned_in:
        state.experience.learn(event.learned_in, event.arm, event.solved, event.cost_usd)


@_on(ev.AgentEnded)
def _agent_ended(state: State, run: RunState, event: ev.AgentEnded, at: float) -> None:
    task, session = run.tasks[event.task], run.sessions[event.session]
    session.usage, session.model, session.conversation = event.usage, event.model, event.conversation
    task.usage += event.usage
    run.usage += event.usage
    run.today.add(event.usage, at)
    task.refs += [work.ref for work in (event.work, event.unresolved) if work and work.ref]
    if session.turn.purpose is not Purpose.REVIEW:
        task.work, task.summary = event.work or task.work, event.summary
        task.reviews_passed = 0 if event.work else task.reviews_passed
    assert session.route
    if run.settings.tasks_per_agent > 1 and session.turn.purpose is Purpose.WORK and task.spec.attempts == 1:
        talk = session.conversation_so_far()
        task.talk = (
            Turn(conversation=replace(talk, tasks=(*talk.tasks, task.id)), route=session.route)
            if talk
            else None
        )
    if event.trouble is TroubleKind.UNKNOWN_MODEL:
        run.unknown_models.append(str(session.route))
    provider = run.providers[session.route.provider]
    if event.trouble in (TroubleKind.LIMIT, TroubleKind.OVERLOAD):
        provider.troubled_since = provider.troubled_since or at
        if (event.reset_at or at) <= at:
            provider.breaker.record_failure(at, event.jitter)
    elif not event.trouble and not event.interrupted:
        provider.troubled_since = None
        provider.breaker.record_success()
        remember_attempt(state, task.spec, session, event)


@_on(ev.Verified)
def _verified(state: State, run: RunState, event: ev.Verified, at: float) -> None:
    task = run.tasks[event.task]
    task.landing, task.files = True, event.files
    passed = (GateStatus.PASSED, GateStatus.FLAKY, GateStatus.TOLERATED)
    task.checked_by = tuple(it.gate for it in event.gates if it.required and it.status in passed)


@_on(ev.Rejected)
def _rejected(state: State, run: RunState, event: ev.Rejected, at: float) -> None:
    if event.failure.kind is FailureKind.CONFLICT:
        run.tasks[event.task].conflicts.append(event.failure)


@_on(ev.Landed)
def _landed(state: State, run: RunState, event: ev.Landed, at: float) -> None:
    task = run.tasks[event.task]
    task.commit, task.offers = event.commit, []
    remember_lesson(state, run, task, at)
    remember_landing(state, run, task, event.commit)


@_on(ev.TargetMoved)
def _target_moved(state: State, run: RunState, event: ev.TargetMoved, at: float) -> None:
    for task in run.tasks.values():
        task.landing = False


@_on(ev.LandingDiverted)
def _diverted(state: State, run: RunState, event: ev.LandingDiverted, at: float) -> None:
    run.branch, run.diverted = event.branch, event.reason
