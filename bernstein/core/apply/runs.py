"""The run as a whole."""

from bernstein.core import events as ev
from bernstein.core.apply.goals import add_plans_goal
from bernstein.core.apply.reducers import on
from bernstein.core.apply.tasks import add_task
from bernstein.core.history import (
    past_goal,
    remember_goal,
    remember_unlanded,
)
from bernstein.core.state import Day, Hold, PastGoal, Planning, Provider, RunState, State
from bernstein.core.usage import Usage
from bernstein.core.values import PriorWork


def planned(state: State, event: ev.Planned, at: float) -> None:
    if state.run:
        state.run.today.add(event.usage, at)
    if state.run and event.for_live_run:
        state.run.usage += event.usage
    else:
        earlier = state.planning.usage if state.planning and state.planning.goal == event.goal else Usage()
        state.planning = Planning(event.goal, earlier + event.usage, event.path, at)


def started(state: State, event: ev.RunStarted, at: float) -> None:
    past = PastGoal() if event.fresh else past_goal(state, event.plan)
    remember_goal(state)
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
        last_event_at=at,
        fresh=event.fresh,
        stay_open=event.stay_open,
        with_backlog=event.with_backlog,
        left_out=event.left_out,
        plan_approved=not (event.plan.tasks or event.backlog),
        today=today,
        candidates=event.candidates,
        review_agents=event.review_agents,
    )
    if state.planning and state.planning.path and (event.plan.source or "").endswith(state.planning.path):
        state.run.usage, state.planning = state.planning.usage, None
    nothing = PriorWork()
    for spec in (*event.plan.tasks, *event.backlog):
        carried = event.carried.get(spec.id, nothing)
        add_task(state.run, spec, carried, at, carried.parent)
    if event.plan.check_goal:
        add_plans_goal(state.run, past)


@on(ev.WorkDiscarded)
def _discarded(state: State, run: RunState, event: ev.WorkDiscarded, at: float) -> None:
    state.unlanded.clear()
    for task in run.tasks.values():
        task.refs = []


@on(ev.RunResumed)
def _resumed(state: State, run: RunState, event: ev.RunResumed, at: float) -> None:
    run.idle_seconds += at - (run.ended_at or run.last_event_at)
    run.candidates, run.stay_open, run.left_out = event.candidates, event.stay_open, event.left_out
    run.review_agents = event.review_agents
    run.settings, run.overrides, run.gates = event.settings, event.overrides, event.gates
    run.state, run.reason, run.ended_at, run.stopping = "running", None, None, None
    run.branch, run.limit = event.branch, event.settings.max_agents
    run.diverted = run.diverted if run.branch != run.target else None
    run.warnings, run.target_failure, run.answered_since_end = [], None, False
    # An earlier release kept its goals' need for a plan outside the journal.
    run.unplanned = [goal.id for goal in run.goals.values() if goal.planning == "planning"]
    for provider in run.providers.values():
        provider.waited = 0.0
    for digest, deadline in run.card_deadlines.items():
        if deadline <= at and run.cards[digest].kind != "tool":
            run.card_deadlines[digest] = at + event.settings.timeouts.approval


@on(ev.FilesLeftOut)
def _files_left_out(state: State, run: RunState, event: ev.FilesLeftOut, at: float) -> None:
    run.left_out = event.files


@on(ev.ClockJumped)
def _clock_jumped(state: State, run: RunState, event: ev.ClockJumped, at: float) -> None:
    """A provider's own reset time is by the wall clock, so it stays."""

    def moved(time: float | None) -> float | None:
        return time and time + event.seconds

    run.card_deadlines = {digest: time + event.seconds for digest, time in run.card_deadlines.items()}
    for claim in run.claims.values():
        claim.expires_at += event.seconds
    for hold in run.holds.values():
        hold.expires_at += event.seconds
    for provider in run.providers.values():
        breaker = provider.breaker
        if provider.until and event.seconds > 0:
            slept_through = max(min(provider.until, at) - (at - event.seconds), 0)
            provider.waited = max(provider.waited - slept_through, 0)
        if event.seconds < 0:  # A back-off should not grow.
            provider.until = moved(provider.until) if provider.until == breaker.retry_at else provider.until
            breaker.open_until, breaker.probe_until = moved(breaker.open_until), moved(breaker.probe_until)


@on(ev.StopRequested)
def _stopping(state: State, run: RunState, event: ev.StopRequested, at: float) -> None:
    run.stopping, run.reason = "hard" if event.hard else "drain", event.reason


@on(ev.RunEnded)
def _ended(state: State, run: RunState, event: ev.RunEnded, at: float) -> None:
    run.state, run.reason, run.ended_at = event.state, event.reason, at


@on(ev.LimitChanged)
def _limit_changed(state: State, run: RunState, event: ev.LimitChanged, at: float) -> None:
    run.limit = min(event.limit, run.settings.max_agents)


@on(ev.Noticed)
def _noticed(state: State, run: RunState, event: ev.Noticed, at: float) -> None:
    run.warnings.append(event.message)


@on(ev.HoldTaken)
def _hold_taken(state: State, run: RunState, event: ev.HoldTaken, at: float) -> None:
    run.holds[event.hold] = Hold(event.reason, at + event.ttl)


@on(ev.WindingDown)
def _winding_down(state: State, run: RunState, event: ev.WindingDown, at: float) -> None:
    run.stay_open = False


@on(ev.HoldReleased)
def _hold_released(state: State, run: RunState, event: ev.HoldReleased, at: float) -> None:
    del run.holds[event.hold]


@on(ev.BudgetReached)
def _budget_reached(state: State, run: RunState, event: ev.BudgetReached, at: float) -> None:
    run.budgets_warned[event.key] = event.percent


@on(ev.ProviderPaused)
def _paused(state: State, run: RunState, event: ev.ProviderPaused, at: float) -> None:
    provider = run.providers.setdefault(event.provider, Provider())
    provider.waited = provider.waited_by(event.until or at, at)
    provider.paused, provider.until = event.reason, event.until


@on(ev.ProviderResumed)
def _provider_resumed(state: State, run: RunState, event: ev.ProviderResumed, at: float) -> None:
    provider = run.providers[event.provider]
    if provider.until is None:
        run.providers[event.provider] = Provider()
    provider.paused = provider.until = None
