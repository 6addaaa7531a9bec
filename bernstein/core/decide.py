"""The one decision point, and how a run begins, resumes, waits and ends.

`decide` hands an input to its rule in `_RULES`, and then lets `_advance_run` start whatever can start.
"""

import shlex
from collections.abc import Callable
from itertools import chain
from typing import Any

from bernstein.core import (
    approvals,
    attempts,
    budget,
    claims,
    goals,
    landing,
    parts,
    plan_ahead,
    providers,
    requests,
    routing,
    scheduler,
    sessions,
    takeover,
)
from bernstein.core import events as ev
from bernstein.core.agent_reports import Usage
from bernstein.core.decision import REDUCERS, Decision, Refused, blocked_by, on
from bernstein.core.history import is_parked, past_goal, remember_goal, remember_unlanded
from bernstein.core.state import Hold, PastGoal, PlanningCost, RunState, State
from bernstein.core.statuses import SessionStatus, TaskStatus
from bernstein.core.values import FailureKind, PriorWork


def decide(state: State, event: ev.InputEvent, now: float) -> list[ev.Event]:
    """Advance the state by one input, and return the input with all that follows from it.

    Raises `Refused`, leaving the state as it was, for an input that is stale or cannot apply.
    """
    decision = Decision(state, now, apply)
    _RULES.get(type(event), Decision.emit)(decision, event)
    if decision.events and not isinstance(event, ev.OUTSIDE_A_RUN) and decision.run.state == "running":
        _advance_run(decision)
    return decision.events


def apply(state: State, event: ev.Event, at: float) -> None:
    """What an event does to the state. Nothing is decided here."""
    if isinstance(event, ev.RunStarted):
        _run_started(state, event, at)
    elif isinstance(event, ev.Planned):
        _plan_made(state, event, at)
    elif state.run and isinstance(event, ev.TrialPaid):
        state.run.today.add(event.usage, at)
    elif isinstance(event, ev.TrialPaid):
        state.first_trials.append((event.usage, at))
    elif state.run and (reducer := REDUCERS.get(type(event))):
        reducer(state, state.run, event, at)
        state.run.last_event_at = at
        if task := getattr(event, "task", None):
            state.run.task_changed(task)


def _advance_run(decision: Decision) -> None:
    """Runs after every input: let time take effect, start what can start, and end a run that is over."""
    run = decision.run
    providers.resume_due(decision)
    plan_ahead.settle(decision)
    approvals.settle(decision)
    claims.expire(decision)
    budget.enforce_hard_cap(decision)
    budget.close_tournaments(decision)
    budget.block_spent_tasks(decision)
    for name in [name for name, hold in run.holds.items() if hold.expires_at <= decision.now]:
        decision.emit(ev.HoldReleased(name))
    goals.settle(decision)
    scheduler.dispatch(decision)
    if (run.stopping or not run.stay_open) and is_idle(decision.state, run, decision.now):
        decision.emit(_ending(run, decision.now))


def is_idle(state: State, run: RunState, now: float) -> bool:
    """Nothing is under way, and nothing will be unless the run is told something new."""
    if run.agents or landing.queued(run) or (run.shares_agents and scheduler.next_session(state, run, now)):
        return False
    return bool(run.stopping) or not _is_waiting(run, now)


def _plan_made(state: State, event: ev.Planned, at: float) -> None:
    if state.run:
        state.run.today.add(event.usage, at)
    if state.run and event.for_live_run:
        state.run.usage += event.usage
    else:
        is_again = state.planning and state.planning[-1].goal == event.goal
        earlier = state.planning.pop().usage if is_again else Usage()
        state.planning.append(PlanningCost(event.goal, earlier + event.usage, event.path, at))


def _start(decision: Decision, event: ev.RunStarted) -> None:
    previous = decision.state.run
    decision.emit(event)
    tasks = list(decision.run.tasks.values())
    for task in tasks:
        if task.spec.done or task.prior_work.is_closed:
            decision.move(task, TaskStatus.CLOSED)
    for task in tasks:
        if task.status is TaskStatus.PLANNED and not decision.run.task_index.unmet(task.id):
            attempts.begin(decision, task)
    if previous and event.stay_open and event.with_backlog:  # It is a server's, and takes whatever waits.
        goals.take_over(decision, previous)
    approvals.ask_for_plan(decision)


def _run_started(state: State, event: ev.RunStarted, at: float) -> None:
    past = PastGoal() if event.fresh else past_goal(state, event.plan)
    remember_goal(state)
    remember_unlanded(state)
    today = budget.daily_spend(state, event.utc_offset)
    today.utc_offset, state.first_trials = event.utc_offset, []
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
        waits_for=event.waits_for,
        shares_agents=event.shares_agents,
    )
    if planned := budget.planning_of(state, event.plan):
        state.run.usage, state.planning = sum((it.usage for it in planned), Usage()), []
    nothing = PriorWork()
    for spec in (*event.plan.tasks, *event.backlog):
        prior = event.carried.get(spec.id, nothing)
        requests.add_task(state, state.run, spec, prior, at, prior.parent)
    if event.plan.check_goal:
        goals.add_plans_goal(state.run, past)


def _resume(decision: Decision, event: ev.RunResumed) -> None:
    run = decision.run
    decision.emit(event)
    if event.only_to_stop:
        _stop(decision, ev.StopRequested(hard=True, reason="another run took its place"))
        return
    for session in map(run.sessions.__getitem__, run.live):
        task = run.tasks[session.task]
        if session.status is SessionStatus.WORKING and task.status is TaskStatus.IN_PROGRESS:
            decision.move(task, TaskStatus.ORPHANED)
    providers.resume_due(decision, user_is_back=True)
    for task in run.task_index.having(TaskStatus.BLOCKED):
        if is_parked(task) or blocked_by(task) in (FailureKind.SETUP, FailureKind.BUDGET):
            requests.unblock(decision, task)
    goals.resume(decision)
    approvals.ask_for_plan(decision)


@on(ev.RunResumed)
def _resumed(state: State, run: RunState, event: ev.RunResumed, at: float) -> None:
    run.idle_seconds += at - (run.ended_at or run.last_event_at)
    run.candidates, run.stay_open, run.left_out = event.candidates, event.stay_open, event.left_out
    run.review_agents, run.shares_agents = event.review_agents, event.shares_agents
    run.spent_outside = ev.SpentOutside(run.spent_outside.ended)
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


def _stop(decision: Decision, event: ev.StopRequested) -> None:
    run = decision.run
    if run.state != "running" or run.stopping == "hard":
        raise Refused(f"Run {run.id} has been stopped already.")
    decision.emit(event)
    if event.hard:
        decision.stop_sessions([run.sessions[name] for name in run.live])


@on(ev.StopRequested)
def _stopping(state: State, run: RunState, event: ev.StopRequested, at: float) -> None:
    run.stopping, run.reason = "hard" if event.hard else "drain", event.reason


@on(ev.HoldTaken)
def _hold_taken(state: State, run: RunState, event: ev.HoldTaken, at: float) -> None:
    run.holds[event.hold] = Hold(event.reason, at + event.ttl)


def _release_hold(decision: Decision, event: ev.HoldReleased) -> None:
    if event.hold not in decision.run.holds:
        raise Refused(f"There is no hold {event.hold!r}. It may have expired.")
    decision.emit(event)


@on(ev.HoldReleased)
def _hold_released(state: State, run: RunState, event: ev.HoldReleased, at: float) -> None:
    del run.holds[event.hold]


@on(ev.WindingDown)
def _winding_down(state: State, run: RunState, event: ev.WindingDown, at: float) -> None:
    run.stay_open = False


@on(ev.FilesLeftOut)
def _files_left_out(state: State, run: RunState, event: ev.FilesLeftOut, at: float) -> None:
    run.left_out = event.files


@on(ev.Noticed)
def _noticed(state: State, run: RunState, event: ev.Noticed, at: float) -> None:
    run.warnings.append(event.message)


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


def next_deadline(run: RunState, now: float) -> float | None:
    """When time alone will next change something."""
    times = [hold.expires_at for hold in run.holds.values()]
    times += [*approvals.deadlines(run, now), *(claim.expires_at for claim in run.claims.values())]
    if run.settings.daily_budget is not None and run.stay_open:
        times += [at for at in [run.today.ends_at] if at > now]
    for provider in run.providers.values():
        times += [at for at in (provider.until, provider.breaker.retry_at) if at and at > now]
    return min(times, default=None)


def _is_waiting(run: RunState, now: float) -> bool:
    if run.holds or run.claims or approvals.deadlines(run, now):
        return True
    if approvals.plan_waits(run):
        return False
    is_spent = budget.exhausted_budget(run, now)
    ready = scheduler.to_review(run, now) if is_spent else run.task_index.ready(now)
    ready = (task for task in ready if not scheduler.waits_for_the_target(run, task))
    routes = chain(
        (route for task in ready for route in scheduler.routes(run, task)),
        (route for goal in goals.due(run) if not is_spent for route in goals.routes(run, goal)),
    )
    return any((providers.available_at(run, route) or now) > now for route in routes)


def merge_command(run: RunState) -> str:
    return f"git merge {shlex.quote(run.branch)}"


def _ending(run: RunState, now: float) -> ev.RunEnded:
    counts = run.task_index.counts
    left = len(run.tasks) - counts[TaskStatus.CLOSED]
    # A part is told to wind down only once its target has been gated beside the other parts' last landings.
    unchecked = run.shares_agents and run.stay_open
    red = run.shares_agents and run.target_failure
    if not (
        left or unchecked or red or run.diverted or run.left_out or run.unplanned or goals.unfinished(run)
    ):
        return ev.RunEnded("succeeded")
    if run.stopping and (left or unchecked or run.unplanned or goals.due(run)):
        return ev.RunEnded("stopped", run.reason)
    causes = []
    if unanswered := [run.cards[digest].task or "the plan" for digest in run.card_deadlines]:
        causes.append(approvals.why_waiting(unanswered))
    if approvals.plan_waits(run):
        causes += [] if unanswered else ["the plan was not approved"]
    elif counts[TaskStatus.OPEN] and (spent := budget.exhausted_budget(run, now)):
        causes.append(f"the {spent.setting} of ${spent.limit:.2f} is spent")
    elif counts[TaskStatus.OPEN] and run.target_failure:
        causes.append(f"no more tasks were started, because {run.target_failure.message}")
    elif counts[TaskStatus.OPEN]:
        causes += [f"{name} is paused: {it.paused}" for name, it in run.providers.items() if it.paused]
        if any(not scheduler.routes(run, task) for task in run.task_index.having(TaskStatus.OPEN)):
            causes.append("some tasks are for outside workers, who claim them from `bernstein serve`")
    if red and not left:
        causes.append(f"{run.branch} does not pass {red.gate} beside the other repositories as they are now")
    if run.diverted:
        causes.append(f"the work is on {run.branch}, not on {run.target}, because {run.diverted}")
    if left and not causes:
        causes.append(f"{left} of {len(run.tasks)} tasks did not land")
    causes += goals.why_unfinished(run, now)
    if run.left_out:
        causes.append(f"{approvals.listing(run.left_out, 5)} in the backlog could not be run")
    return ev.RunEnded("failed", "; ".join(causes))


@on(ev.RunEnded)
def _ended(state: State, run: RunState, event: ev.RunEnded, at: float) -> None:
    run.state, run.reason, run.ended_at = event.state, event.reason, at


# A rule checks its input, emits it, and then emits what follows. Any other input is just recorded.
_RULES: dict[type[ev.InputEvent], Callable[[Decision, Any], None]] = {
    ev.RunStarted: _start,
    ev.RunResumed: _resume,
    ev.StopRequested: _stop,
    ev.HoldReleased: _release_hold,
    ev.Noticed: lambda decision, event: decision.warn(event.message),
    ev.TaskAdded: requests.add,
    ev.BatchAdded: requests.add,
    ev.TaskEdited: requests.edit,
    ev.CancelRequested: requests.cancel,
    ev.SuspendRequested: requests.suspend,
    ev.RetryRequested: requests.retry,
    ev.TakenOver: takeover.take_over,
    ev.Submitted: takeover.submit,
    ev.MarkedDone: takeover.mark_done,
    ev.FactPublished: requests.publish,
    ev.Steered: requests.steer,
    ev.GoalAccepted: goals.accept,
    ev.GoalCancelRequested: goals.cancel,
    ev.PlannerEnded: goals.planned,
    ev.GoalChecked: goals.checked,
    ev.Answered: requests.answer,
    ev.ToolCallHeld: approvals.tool_call_held,
    ev.OutsideTaskMoved: parts.outside_task_moved,
    ev.AgentOffered: parts.agent_offered,
    ev.Claimed: claims.claim,
    ev.ClaimEnded: claims.end,
    ev.SignalsTried: routing.signals_tried,
    ev.Routed: sessions.routed,
    ev.AgentStarted: sessions.started,
    ev.UsageReported: sessions.usage_reported,
    ev.AgentEnded: sessions.ended,
    ev.Verified: landing.verified,
    ev.Rejected: landing.rejected,
    ev.Landed: landing.landed,
    ev.TargetMoved: landing.target_moved,
    ev.TargetFailed: landing.target_failed,
}
