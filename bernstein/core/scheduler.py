"""Which task gets the next agent. `TaskIndex` gives the order; this says who may start."""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from bernstein.core import approvals, attempts, budget, plan_ahead, reviews
from bernstein.core import events as ev
from bernstein.core.decision import Decision, on
from bernstein.core.history import timeout_for
from bernstein.core.paths import overlap
from bernstein.core.providers import is_available
from bernstein.core.routing import fallbacks, named_reviewers, options_for, same_model, too_weak
from bernstein.core.state import RunState, SessionState, State
from bernstein.core.statuses import SETTLED, WITH_AGENT, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Purpose, Route, SessionRequest, Work, slug

# Beyond this many changes waiting to land, new agents would only build on a stale target.
LONGEST_QUEUE = 64
MOST_TRIES_TO_MEND = 3
_MENDS = r"(?i)\b(fix(es)?|mends?|repairs?)\b"


class NextSession(NamedTuple):
    task: TaskState
    options: tuple[Route, ...]
    ahead_on: dict[str, Work] | None = None
    """The unlanded work that it would start on."""


def dispatch(decision: Decision) -> None:
    run = decision.run
    while not run.shares_agents and (chosen := next_session(decision.state, run, decision.now)):
        open_session(decision, *chosen)


def next_session(state: State, run: RunState, now: float) -> NextSession | None:
    """The task that may have an agent now."""
    if run.state != "running" or run.stopping == "hard" or approvals.plan_waits(run):
        return None
    # A planner only reads, and its sender is waiting, so it takes no task's place.
    if len(run.live) + bool(run.goal_check) >= run.limit or _is_backed_up(run):
        return None
    if run.stopping or not budget.allows_another(state, run, now):
        return _next(state, run, now, to_review(run, now))
    return _next(state, run, now, run.task_index.ready(now)) or _next_ahead(state, run, now)


def open_session(
    decision: Decision, task: TaskState, options: tuple[Route, ...], ahead_on: dict[str, Work] | None
) -> None:
    if ahead_on:
        plan_ahead.start(decision, task, ahead_on)
    if task.status is TaskStatus.OPEN:
        decision.move(task, TaskStatus.CLAIMED)
    timeout = timeout_for(decision.state, decision.run.settings.timeouts, task.spec)
    decision.emit(ev.SessionOpened(task.id, f"{slug(task.id)}.{len(task.sessions) + 1}", options, timeout))


@on(ev.SessionOpened)
def _opened(state: State, run: RunState, event: ev.SessionOpened, at: float) -> None:
    task = run.tasks[event.task]
    request = task.pending_sessions.pop(0)
    task.attempts += request.charged
    run.tries_to_mend += bool(run.target_failure and not task.sessions)
    task.sessions.append(event.session)
    run.live.append(event.session)
    run.sessions[event.session] = SessionState(
        event.session, task.id, request, max(task.attempts, 1), event.options, event.timeout, at
    )


@on(ev.LimitChanged)
def _limit_changed(state: State, run: RunState, event: ev.LimitChanged, at: float) -> None:
    run.limit = min(event.limit, run.settings.max_agents)


def to_review(run: RunState, now: float) -> Iterable[TaskState]:
    """Finished work is in flight, so it is reviewed even once the run starts nothing new."""
    if budget.is_at_hard_cap(run):
        return ()
    return (task for task in run.task_index.ready_and_begun(now) if task.next_purpose is Purpose.REVIEW)


def routes(run: RunState, task: TaskState) -> list[Route]:
    """Every route that the task's next session could take."""
    return [route for group in _by_preference(run, task, task.pending_sessions[0]) for route in group]


def must_wait_for_other_tasks(run: RunState, task: TaskState) -> bool:
    return any(_clash(task, other) for other in _tasks_to_keep_clear_of(run, task))


def waits_for_the_target(run: RunState, task: TaskState) -> bool:
    """Nothing can land on a target that fails its gates, so only a task that may mend it is worth starting."""
    if run.target_failure is None or task.sessions or task.queue_number:
        return False
    if run.outside_needs(task):  # What it waited for may be what broke the target.
        return False
    return run.tries_to_mend >= MOST_TRIES_TO_MEND or not re.search(_MENDS, task.spec.title)


def _by_preference(run: RunState, task: TaskState, request: SessionRequest) -> list[list[Route]]:
    """The router chooses within the first group that has a route available."""
    if request.purpose is Purpose.REVIEW and (reviewers := reviews.reviewers_by_preference(run, task)):
        return [[route] for route in reviewers]
    reviewers = named_reviewers(run.settings, task.spec)
    ladder = options_for(run, task.spec, request.purpose)
    options = ladder[len(too_weak(run, task, request.purpose, ladder)) :]
    spare = [
        [route]
        for route in fallbacks(run.settings)
        if not any(same_model(route.model, reviewer.model) for reviewer in reviewers)
    ]
    return [[route for route in options if route == request.route], options, *spare] if options else []


def _is_backed_up(run: RunState) -> bool:
    # In plan order, the queue may be waiting for the very task that is next to start.
    waiting = run.task_index.counts[TaskStatus.DONE]
    return waiting >= max(LONGEST_QUEUE, run.limit) and not run.settings.merge_queue.deterministic


def _next(state: State, run: RunState, now: float, ready: Iterable[TaskState]) -> NextSession | None:
    for task in ready:
        if waits_for_the_target(run, task):
            continue
        if must_wait_for_other_tasks(run, task):
            if task.spec.alone and not run.settings.merge_queue.deterministic:
                # Starting others would keep it waiting for ever, but a review is what it may be waiting for.
                reviews_only = [it for it in to_review(run, now) if not must_wait_for_other_tasks(run, it)]
                return _next(state, run, now, reviews_only)
            continue
        if options := _options(state, run, now, task, task.pending_sessions[0]):
            return NextSession(task, options)
    return None


def _next_ahead(state: State, run: RunState, now: float) -> NextSession | None:
    """A task starts ahead only on an agent that no other task could use."""
    for task, base in plan_ahead.candidates(state, run):
        others = (
            *_tasks_to_keep_clear_of(run, task),
            *(it for it in run.task_index.ready(now) if it.spec.alone),
        )
        is_clear = not any(it.id not in base and _clash(task, it) for it in others)
        if is_clear and (options := _options(state, run, now, task, attempts.first_attempt(run, task))):
            return NextSession(task, options, base)
    return None


def _options(
    state: State, run: RunState, now: float, task: TaskState, request: SessionRequest
) -> tuple[Route, ...]:
    for group in _by_preference(run, task, request) if budget.task_may_spend(state, run, task) else ():
        if options := tuple(route for route in group if is_available(run, route, now)):
            return options
    return ()


def _tasks_to_keep_clear_of(run: RunState, task: TaskState) -> Iterable[TaskState]:
    """The tasks whose files this one must keep clear of. A task owns its files until it has landed."""
    if task.status in WITH_AGENT:
        return ()
    owners: Iterable[TaskState] = run.task_index.under_way.values()
    if run.ahead:  # One that has started ahead owns its files too, but not against what it waits for.
        owners = (*owners, *map(run.tasks.__getitem__, run.ahead))
        owners = [it for it in owners if it.id not in run.ahead or task.id not in run.ahead[it.id].on]
    if not (task.awaits_review or run.settings.merge_queue.deterministic):
        return owners
    working = [other for other in owners if other.status in WITH_AGENT]
    if not run.settings.merge_queue.deterministic:
        return working
    earlier = (run.tasks[name] for name in takewhile(lambda name: name != task.id, run.task_index.order))
    return [*working, *(other for other in earlier if other.status not in SETTLED)]


def _clash(task: TaskState, other: TaskState) -> bool:
    if task.spec.alone or other.spec.alone:
        return True
    mine = _owned(task)
    return bool(mine) and any(overlap(path, theirs) for theirs in _owned(other) for path in mine)


def _owned(task: TaskState) -> tuple[str, ...]:
    # Resolvers take turns on a contested file, or each would undo the others' work.
    return task.spec.files + (task.conflicts[-1].files if task.conflicts else ())
