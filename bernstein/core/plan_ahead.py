"""A task may start on its dependencies' work while that is gated and reviewed.

It gets one session. If all that it started on lands as it was, that was its first attempt, and its work joins the merge
queue. Otherwise the start is given up and costs no attempt: the task waits again, and its next agent goes on from
whatever this one wrote.
"""

from collections.abc import Iterator
from statistics import median

from bernstein.core import approvals, attempts
from bernstein.core import events as ev
from bernstein.core.decision import Decision, on
from bernstein.core.history import expected_cost
from bernstein.core.state import AheadStart, RunState, State
from bernstein.core.statuses import SETTLED, WITH_AGENT, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Purpose, Work
from bernstein.plan.model import UNTRUSTED, lowest_trust
from bernstein.text import listed

MOST_AHEAD = 2
"""In a row. Their gates run one after another, so a third would only wait."""
MOST_UNLANDED = 8
ENOUGH_LANDINGS = 5
LEAST_CHANCE = 0.75
LEAST_WAIT = 10
SHARE_AT_RISK = 0.1


def unlanded_base(run: RunState, task: TaskState) -> dict[str, Work]:
    """What its agent starts on, besides the target."""
    on = run.ahead[task.id].on if task.id in run.ahead else {}
    return {name: work for name, work in on.items() if run.tasks[name].status is not TaskStatus.CLOSED}


def candidates(state: State, run: RunState) -> Iterator[tuple[TaskState, dict[str, Work]]]:
    """The tasks that could start ahead now, with the work that each would start on."""
    is_auto = run.settings.plan_ahead == "auto"
    if not run.settings.plan_ahead or run.target_failure or (is_auto and not _pays(state, run)):
        return
    index = run.task_index
    offered = [name for name in (*index.under_way, *run.ahead) if _is_on_its_way(run, run.tasks[name])]
    names = {name for it in offered for name in index.dependents(it) if index.unmet(name) <= len(offered)}
    for task in sorted(map(run.tasks.__getitem__, names), key=lambda it: (it.spec.priority, it.index)):
        if task.status is not TaskStatus.PLANNED or task.id in run.ahead or not _is_plain(run, task):
            continue
        on = _base_for(run, task)
        is_new = on and not {it.commit for it in on.values()} <= set(task.last_started_on)
        if on and is_new and not (is_auto and _chance(state) ** len(on) < LEAST_CHANCE):
            yield task, on


def _chance(state: State) -> float:
    """That a piece of work lands as it was first offered."""
    return sum(it is not None for it in state.waits_to_land) / len(state.waits_to_land)


def _pays(state: State, run: RunState) -> bool:
    waits = [it for it in state.waits_to_land if it is not None]
    if len(waits) < ENOUGH_LANDINGS or median(waits) < LEAST_WAIT:
        return False
    each, settings = expected_cost(state), run.settings
    live = (run.sessions[run.tasks[name].sessions[-1]].usage.cost_usd or 0 for name in run.ahead)
    at_risk = run.ahead_tally.wasted_usd + sum(max(each, it) for it in live)
    if budgets := [
        it for it in (settings.budget, settings.hard_budget, settings.daily_budget) if it is not None
    ]:
        return at_risk + each <= SHARE_AT_RISK * min(budgets)
    return at_risk <= SHARE_AT_RISK * (run.usage.cost_usd or 0)


def _is_plain(run: RunState, task: TaskState) -> bool:
    """Its next step would be one author's first attempt."""
    spec, prior = task.spec, task.prior_work
    special = spec.attempts > 1 or spec.only_checks or attempts.tests_first(run, task)
    begun = task.by_hand or prior.finished or task.finished_work or task.attempts or run.subtasks(task)
    return not (special or begun or run.unmet_outside(task) or approvals.why_start_waits(run, task))


def _base_for(run: RunState, task: TaskState) -> dict[str, Work] | None:
    on: dict[str, Work] = {}
    for other in map(run.tasks.__getitem__, task.spec.depends_on):
        if other.status is TaskStatus.CLOSED:
            continue
        if not (other.work and _is_on_its_way(run, other)):
            return None
        on |= unlanded_base(run, other) | {other.id: other.work}
    is_shallow = sum(name in run.ahead for name in on) < MOST_AHEAD and len(on) <= MOST_UNLANDED
    return on if is_shallow else None


def _is_on_its_way(run: RunState, task: TaskState) -> bool:
    """No agent is to run on work that waits for the user, or that a stranger's text went into."""
    is_open_to_all = task.status is not TaskStatus.PENDING_APPROVAL and task.trust not in UNTRUSTED
    return is_open_to_all and _offer_of(run, task) is not None


def _offer_of(run: RunState, task: TaskState) -> Work | None:
    """Its work, while nothing but gates, reviews, approvals and its own dependencies keep that from landing."""
    if task.id in run.ahead:
        is_offered = run.ahead[task.id].finished and task.status is TaskStatus.PLANNED
    elif task.status in WITH_AGENT:
        sessions = run.live_sessions(task.id)
        is_offered = bool(sessions) and all(it.request.purpose is Purpose.REVIEW for it in sessions)
    else:
        is_offered = task.status in (TaskStatus.DONE, TaskStatus.PENDING_APPROVAL) or task.awaits_review
        is_offered = is_offered and task.queue_number > 0
    return task.work if is_offered and not task.needs_no_change else None


def start(decision: Decision, task: TaskState, on: dict[str, Work]) -> None:
    decision.emit(ev.StartedAhead(task.id, on))
    decision.request_session(task, attempts.first_attempt(decision.run, task))


@on(ev.StartedAhead)
def _started(state: State, run: RunState, event: ev.StartedAhead, at: float) -> None:
    task = run.tasks[event.task]
    run.ahead[task.id] = AheadStart(dict(event.on))
    run.ahead_tally.started += 1
    task.last_started_on = [it.commit for it in event.on.values()]
    task.trust = lowest_trust(task.trust, *(run.tasks[name].trust for name in event.on))


def session_ended(decision: Decision, task: TaskState, event: ev.AgentEnded) -> None:
    """Nothing is held against it yet, since what it was built on may be at fault."""
    is_whole = event.work and not (event.failure or event.trouble or event.interrupted or event.subtasks)
    if is_whole and task.status in WITH_AGENT:
        decision.emit(ev.FinishedAhead(task.id))
        waited_for = listed(list(unlanded_base(decision.run, task)))
        decision.move(task, TaskStatus.PLANNED, f"its work is finished, and waits for {waited_for} to land")
    else:
        why = event.failure.message if event.failure else "its agent did not finish"
        _give_up(decision, task, _why_outdated(decision.run, task) or why)


@on(ev.FinishedAhead)
def _finished(state: State, run: RunState, event: ev.FinishedAhead, at: float) -> None:
    run.ahead[event.task].finished = True


def settle(decision: Decision) -> None:
    run = decision.run
    for task in [run.tasks[name] for name in run.ahead]:
        sessions, why = run.live_sessions(task.id), _why_outdated(run, task)
        is_finished = run.ahead[task.id].finished and task.status is TaskStatus.PLANNED
        if why and sessions:
            decision.stop_sessions(sessions)
            sessions = run.live_sessions(task.id)
        if not sessions and (why or not is_finished):
            _give_up(decision, task, why or "it was interrupted")
        elif not (why or unlanded_base(run, task)):
            decision.emit(ev.AheadSettled(task.id, kept=True))
            if is_finished and task.work:
                decision.emit(ev.WorkOffered(task.id, task.work))
                decision.queue(task, task.work)


def _why_outdated(run: RunState, task: TaskState) -> str | None:
    for name, work in run.ahead[task.id].on.items():
        other = run.tasks[name]
        if (other.work if other.status is TaskStatus.CLOSED else _offer_of(run, other)) != work:
            return f"the work of {name} did not land as it was"
    return None


def _give_up(decision: Decision, task: TaskState, reason: str) -> None:
    decision.emit(ev.AheadSettled(task.id, kept=False, reason=reason))
    if task.status not in SETTLED:
        decision.move(task, TaskStatus.PLANNED)
        attempts.begin(decision, task)


@on(ev.AheadSettled)
def _settled(state: State, run: RunState, event: ev.AheadSettled, at: float) -> None:
    task, tally = run.tasks[event.task], run.ahead_tally
    del run.ahead[task.id]
    if event.kept:
        tally.kept, task.last_started_on = tally.kept + 1, []
        return
    tally.given_up += 1
    tally.wasted_usd = round(tally.wasted_usd + (run.sessions[task.sessions[-1]].usage.cost_usd or 0), 9)
    task.attempts, task.pending_sessions, task.handover, task.signals_tried = 0, [], None, None
    task.work = None if task.needs_no_change else task.work
