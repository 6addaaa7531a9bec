"""What each event does to the state. Nothing is decided here."""

from collections.abc import Callable
from typing import Any, TypeVar

from bernstein.core import events as ev
from bernstein.core.history import remember_attempt, remember_landing, remember_unlanded
from bernstein.core.model import Hold, Planning, Provider, RunState, SessionState, State, TaskState
from bernstein.core.states import SETTLED, SessionStatus, TaskStatus
from bernstein.core.trouble import TroubleKind
from bernstein.core.usage import Usage
from bernstein.core.values import Carried, FailureKind, Purpose
from bernstein.plan.model import Task

_E = TypeVar("_E", bound=ev.Event)
_Reducer = Callable[[State, RunState, _E, float], None]
_REDUCERS: dict[type[ev.Event], _Reducer[Any]] = {}


def apply(state: State, event: ev.Event, at: float) -> None:
    if isinstance(event, ev.RunStarted):
        _start(state, event, at)
    elif isinstance(event, ev.Planned):
        earlier = state.planning.usage if state.planning and state.planning.goal == event.goal else Usage()
        state.planning = Planning(event.goal, earlier + event.usage, event.path)
    elif state.run and (reducer := _REDUCERS.get(type(event))):
        reducer(state, state.run, event, at)
        if task := getattr(event, "task", None):
            state.run.task_changed(task)


def _on(kind: type[_E]) -> Callable[[_Reducer[_E]], None]:
    return lambda reducer: _REDUCERS.update({kind: reducer})


def _start(state: State, event: ev.RunStarted, at: float) -> None:
    remember_unlanded(state)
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
    )
    if state.planning and state.planning.path and (event.plan.source or "").endswith(state.planning.path):
        state.run.usage, state.planning = state.planning.usage, None
    nothing = Carried()
    for spec in (*event.plan.tasks, *event.backlog):
        _add(state.run, spec, event.carried.get(spec.id, nothing), at)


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
    )


@_on(ev.WorkDiscarded)
def _discarded(state: State, run: RunState, event: ev.WorkDiscarded, at: float) -> None:
    state.unlanded.clear()
    for task in run.tasks.values():
        task.refs = []


@_on(ev.RunResumed)
def _resumed(state: State, run: RunState, event: ev.RunResumed, at: float) -> None:
    if event.settings.budget != run.settings.budget:
        run.budget_warned = 0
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


@_on(ev.HoldReleased)
def _hold_released(state: State, run: RunState, event: ev.HoldReleased, at: float) -> None:
    del run.holds[event.hold]


@_on(ev.BudgetReached)
def _budget_reached(state: State, run: RunState, event: ev.BudgetReached, at: float) -> None:
    run.budget_warned = event.percent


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
    if event.parent:
        parent = run.tasks[event.parent]
        parent.spec = parent.spec.model_copy(update={"depends_on": (*parent.spec.depends_on, event.spec.id)})
    run.graph_changed()


@_on(ev.RetryRequested)
def _retry_requested(state: State, run: RunState, event: ev.RetryRequested, at: float) -> None:
    task = run.tasks[event.task]
    if task.status is TaskStatus.FAILED:
        task.forgiven = task.attempts


@_on(ev.Answered)
def _answered(state: State, run: RunState, event: ev.Answered, at: float) -> None:
    task = run.tasks[event.task]
    if event.approved and task.failure:
        task.waived += [finding.fingerprint for finding in task.failure.findings]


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


@_on(ev.TurnOwed)
def _turn_owed(state: State, run: RunState, event: ev.TurnOwed, at: float) -> None:
    run.tasks[event.task].turns.append(event.turn)


@_on(ev.WorkOffered)
def _work_offered(state: State, run: RunState, event: ev.WorkOffered, at: float) -> None:
    run.tasks[event.task].offers.append(event.work)


@_on(ev.ChangeQueued)
def _queued(state: State, run: RunState, event: ev.ChangeQueued, at: float) -> None:
    task = run.tasks[event.task]
    if event.work in task.offers:
        task.offers.remove(event.work)
        task.reviews_passed = 0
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
    run.sessions[event.session].route = event.route
    run.providers.setdefault(event.route.provider, Provider()).breaker.admit(at)


@_on(ev.AgentStarted)
def _agent_started(state: State, run: RunState, event: ev.AgentStarted, at: float) -> None:
    session = run.sessions[event.session]
    session.pid, session.worktree = event.pid, event.worktree


@_on(ev.AgentEnded)
def _agent_ended(state: State, run: RunState, event: ev.AgentEnded, at: float) -> None:
    task, session = run.tasks[event.task], run.sessions[event.session]
    session.usage, session.model, session.conversation = event.usage, event.model, event.conversation
    task.usage += event.usage
    run.usage += event.usage
    task.refs += [work.ref for work in (event.work, event.unresolved) if work and work.ref]
    if session.turn.purpose is not Purpose.REVIEW:
        task.work, task.summary = event.work or task.work, event.summary
    assert session.route
    provider = run.providers[session.route.provider]
    if event.trouble in (TroubleKind.LIMIT, TroubleKind.OVERLOAD):
        provider.troubled_since = provider.troubled_since or at
        if (event.reset_at or at) <= at:
            provider.breaker.record_failure(at, event.jitter)
    elif not event.trouble and not event.interrupted:
        provider.troubled_since = None
        provider.breaker.record_success()
        remember_attempt(state, task.spec, session.turn, event)


@_on(ev.Verified)
def _verified(state: State, run: RunState, event: ev.Verified, at: float) -> None:
    task = run.tasks[event.task]
    task.landing, task.files = True, event.files


@_on(ev.Rejected)
def _rejected(state: State, run: RunState, event: ev.Rejected, at: float) -> None:
    if event.failure.kind is FailureKind.CONFLICT:
        run.tasks[event.task].conflicts.append(event.failure)


@_on(ev.Landed)
def _landed(state: State, run: RunState, event: ev.Landed, at: float) -> None:
    task = run.tasks[event.task]
    task.commit, task.offers = event.commit, []
    remember_landing(state, run, task, event.commit)


@_on(ev.TargetMoved)
def _target_moved(state: State, run: RunState, event: ev.TargetMoved, at: float) -> None:
    for task in run.tasks.values():
        task.landing = False


@_on(ev.LandingDiverted)
def _diverted(state: State, run: RunState, event: ev.LandingDiverted, at: float) -> None:
    run.branch, run.diverted = event.branch, event.reason
