"""How a run begins, resumes, waits and ends."""

import shlex
from itertools import chain

from bernstein.core import approvals, asking, budget, claims, goals, landing, providers, requests, scheduler
from bernstein.core import events as ev
from bernstein.core.cards import listing
from bernstein.core.decision import Decision, Refused, blocked_by
from bernstein.core.history import is_parked
from bernstein.core.state import RunState
from bernstein.core.statuses import SessionStatus, TaskStatus
from bernstein.core.values import FailureKind


def start(decision: Decision, event: ev.RunStarted) -> None:
    previous = decision.state.run
    decision.emit(event)
    tasks = list(decision.run.tasks.values())
    for task in tasks:
        if task.spec.done or task.carried.landed or task.carried.unchanged:
            decision.move(task, TaskStatus.CLOSED)
    for task in tasks:
        if task.status is TaskStatus.PLANNED and not decision.run.task_index.unmet(task.id):
            decision.release(task)
    if previous and event.stay_open and event.with_backlog:  # It is a server's, and takes whatever waits.
        goals.take_over(decision, previous)
    approvals.ask_for_plan(decision)


def resume(decision: Decision, event: ev.RunResumed) -> None:
    run = decision.run
    decision.emit(event)
    if event.only_to_stop:
        stop(decision, ev.StopRequested(hard=True, reason="another run took its place"))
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


def stop(decision: Decision, event: ev.StopRequested) -> None:
    run = decision.run
    if run.state != "running" or run.stopping == "hard":
        raise Refused(f"Run {run.id} has been stopped already.")
    decision.emit(event)
    if event.hard:
        decision.stop_sessions([run.sessions[name] for name in run.live])


def release_hold(decision: Decision, event: ev.HoldReleased) -> None:
    if event.hold not in decision.run.holds:
        raise Refused(f"There is no hold {event.hold!r}. It may have expired.")
    decision.emit(event)


def settle(decision: Decision) -> None:
    """Runs after every fact: let time take effect, start what can start, and end a run that is over."""
    run = decision.run
    providers.resume_due(decision)
    approvals.settle(decision)
    claims.expire(decision)
    budget.enforce_hard_cap(decision)
    budget.close_tournaments(decision)
    budget.block_spent_tasks(decision)
    for name in [name for name, hold in run.holds.items() if hold.expires_at <= decision.now]:
        decision.emit(ev.HoldReleased(name))
    goals.settle(decision)
    if run.stopping != "hard" and not asking.plan_waits(run):
        scheduler.dispatch(decision)
    if not run.agents and not landing.queued(run) and (run.stopping or not _is_waiting(run, decision.now)):
        decision.emit(_ending(run, decision.now))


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
    if run.stay_open or run.holds or run.claims or approvals.deadlines(run, now):
        return True
    if asking.plan_waits(run):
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
    if not (left or run.diverted or run.left_out or run.unplanned or goals.unfinished(run)):
        return ev.RunEnded("succeeded")
    if run.stopping and (left or run.unplanned or goals.due(run)):
        return ev.RunEnded("stopped", run.reason)
    causes = []
    if unanswered := [run.cards[digest].task or "the plan" for digest in run.card_deadlines]:
        causes.append(f"your answer is still awaited for {listing(unanswered, 5)}")
    if asking.plan_waits(run):
        causes += [] if unanswered else ["the plan was not approved"]
    elif counts[TaskStatus.OPEN] and (spent := budget.exhausted_budget(run, now)):
        causes.append(f"the {spent.setting} of ${spent.limit:.2f} is spent")
    elif counts[TaskStatus.OPEN] and run.target_failure:
        causes.append(f"no more tasks were started, because {run.target_failure.message}")
    elif counts[TaskStatus.OPEN]:
        causes += [f"{name} is paused: {it.paused}" for name, it in run.providers.items() if it.paused]
        if any(not scheduler.routes(run, task) for task in run.task_index.having(TaskStatus.OPEN)):
            causes.append("some tasks are for outside workers, who claim them from `bernstein serve`")
    if run.diverted:
        causes.append(f"the work is on {run.branch}, not on {run.target}, because {run.diverted}")
    if left and not causes:
        causes.append(f"{left} of {len(run.tasks)} tasks did not land")
    causes += goals.why_unfinished(run, now)
    if run.left_out:
        causes.append(f"{listing(run.left_out, 5)} in the backlog could not be run")
    return ev.RunEnded("failed", "; ".join(causes))
