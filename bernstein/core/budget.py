"""Budgets for a run, a day and a task: warn at 80%, and at 100% finish what is in flight and start nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean, pstdev

from bernstein.config.model import Settings
from bernstein.core import events as ev
from bernstein.core.decision import Decision, on
from bernstein.core.history import expected_cost
from bernstein.core.state import DailySpend, PlanningCost, RunState, SessionState, State
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Failure, FailureKind, Purpose, Route
from bernstein.plan.model import Plan

LIVE_BUDGETS = ("hard_budget", "agent_budget")
"""These stop an agent while it works."""
BUDGETS = ("budget", "daily_budget", "task_budget", *LIVE_BUDGETS)
THRESHOLDS = (100, 80)
UNUSUAL_Z_SCORE = 3
ENOUGH_TO_COMPARE = 10


@dataclass(frozen=True)
class Budget:
    setting: str
    limit: float
    spent: float
    """By sessions that have ended."""


def has_budget(settings: Settings) -> bool:
    return any(getattr(settings, name) is not None for name in BUDGETS)


def exhausted_budget(run: RunState, now: float) -> Budget | None:
    return next((budget for budget in _budgets(run, now) if budget.spent >= budget.limit), None)


def daily_spend(state: State, utc_offset: int) -> DailySpend:
    """Before a repository's first run, only planners and trials have spent anything."""
    if state.run:
        return state.run.today
    today = DailySpend(utc_offset)
    paid = [*((it.usage, it.at) for it in state.planning), *state.first_trials]
    for usage, at in sorted(paid, key=lambda it: it[1]):
        today.add(usage, at)
    return today


def planning_for(state: State, goals: Iterable[str]) -> list[PlanningCost]:
    wanted = {tuple(it.split()) for it in goals}  # A plan's file may space its goal differently.
    return [it for it in state.planning if tuple(it.goal.split()) in wanted]


def planning_of(state: State, plan: Plan) -> list[PlanningCost]:
    """What a run of this plan takes over. One that joins several goals' plans has each goal as a stage's note."""
    own = [it for it in state.planning[-1:] if it.path and (plan.source or "").endswith(it.path)]
    return own or planning_for(state, plan.notes.values())


def allows_another(state: State, run: RunState, now: float) -> bool:
    """Each live agent holds back what it is expected to cost. One may always run while money remains."""
    budgets = list(_budgets(run, now))
    if not budgets:
        return True
    held = reserved_by_agents(state, run) + run.spent_outside.reserved
    reserved = expected_cost(state) + held if held else 0
    return all(budget.spent < budget.limit and budget.spent + reserved <= budget.limit for budget in budgets)


def reserved_by_agents(state: State, run: RunState) -> float:
    each = expected_cost(state)
    return sum(max(each, _so_far(run.sessions[name])) for name in run.live) + each * bool(run.goal_check)


def spent_by_agents(run: RunState) -> float:
    """So far, by those that are at work."""
    return sum(_so_far(run.sessions[name]) for name in run.live)


def task_may_spend(state: State, run: RunState, task: TaskState) -> bool:
    """A review of finished work is part of what is in flight."""
    limit = run.settings.task_budget
    if limit is None or task.next_purpose is Purpose.REVIEW:
        return True
    spent, live = task.usage.cost_usd or 0, len(run.live_sessions(task.id))
    return spent < limit and (not live or spent + (live + 1) * expected_cost(state) <= limit)


def close_tournaments(decision: Decision) -> None:
    """With no money for the other entries, those that have finished go through the gates."""
    run = decision.run
    no_money = exhausted_budget(run, decision.now) is not None
    if not no_money and run.settings.task_budget is None:
        return
    for task in run.task_index.ready_and_begun(decision.now):
        entries_wait = task.finished_work and task.next_purpose is Purpose.WORK
        if not entries_wait or task.status is not TaskStatus.OPEN:
            continue
        if no_money or not task_may_spend(decision.state, run, task):
            decision.queue_best_entry(task)


def block_spent_tasks(decision: Decision) -> None:
    run, limit = decision.run, decision.run.settings.task_budget
    for task in run.task_index.ready_and_begun(decision.now) if limit is not None else ():
        if task.status is TaskStatus.OPEN and not task_may_spend(decision.state, run, task):
            message = f"it has spent its task_budget of ${limit:.2f}"
            decision.move(task, TaskStatus.BLOCKED, failure=Failure(FailureKind.BUDGET, message))


def is_at_hard_cap(run: RunState) -> bool:
    if run.settings.hard_budget is None:
        return False
    so_far = spent_by_agents(run) + run.spent_outside.ended + run.spent_outside.live
    return (run.usage.cost_usd or 0) + so_far >= run.settings.hard_budget


def enforce_hard_cap(decision: Decision) -> None:
    run = decision.run
    if run.live and is_at_hard_cap(run):
        decision.warn(
            f"The hard_budget of ${run.settings.hard_budget:.2f} is spent, so its agents are stopped."
        )
        decision.stop_sessions([run.sessions[name] for name in run.live])


def warn_of_spending(decision: Decision, session: SessionState, ended: ev.AgentEnded) -> None:
    run, task = decision.run, decision.run.tasks[session.task]
    assert session.route
    budgets = [(budget, "") for budget in _budgets(run, decision.now)]
    if run.settings.task_budget is not None:
        budgets.append((Budget("task_budget", run.settings.task_budget, task.usage.cost_usd or 0), task.id))
    if has_budget(run.settings) and _went_uncounted(ended):
        _pause_uncounted(decision, session.route, ended)
    for budget, whose in budgets:
        percent = next((it for it in THRESHOLDS if budget.spent * 100 >= budget.limit * it), 0)
        reached = ev.BudgetReached(percent, budget.spent, budget.limit, budget.setting, whose)
        if percent > run.budgets_warned.get(reached.key, 0):
            decision.emit(reached)


@on(ev.BudgetReached)
def _budget_reached(state: State, run: RunState, event: ev.BudgetReached, at: float) -> None:
    run.budgets_warned[event.key] = event.percent


def _went_uncounted(ended: ev.AgentEnded) -> bool:
    """One that failed at once, or was turned away, has probably spent nothing."""
    worked = ended.failure is None or (ended.failure.kind is FailureKind.TIMEOUT and ended.work is not None)
    spent = ended.usage.tokens > 0 or (worked and not ended.trouble and not ended.interrupted)
    return spent and ended.usage.cost_usd is None


def _pause_uncounted(decision: Decision, route: Route, ended: ev.AgentEnded) -> None:
    """For what the check before a run cannot foresee, such as an agent that picks its own model."""
    known = decision.run.providers.get(route.model_at_provider)
    if known and known.paused and known.until is None:
        return
    if ended.usage.tokens:
        cause = f"it has no price. Give {ended.model or route.model or route.cli} one under `prices`"
    else:
        cause = "it did not say what it used. Choose another agent, or remove the budget"
    decision.emit(
        ev.ProviderPaused(route.model_at_provider, f"no budget can count {route}, as {cause}", None)
    )


def unusual_spend(state: State, session: SessionState, cost: float | None) -> str | None:
    """Call it before the session joins the history that it is compared with."""
    is_review = session.request.purpose is Purpose.REVIEW
    earlier = [] if is_review else state.costs_by_route.get(str(session.route), [])
    if cost is None or len(earlier) < ENOUGH_TO_COMPARE or not (mean := fmean(earlier)):
        return None
    # Attempts that all cost about the same must not make the least difference look alarming.
    score = (cost - mean) / max(pstdev(earlier), mean / 4)
    if score < UNUSUAL_Z_SCORE:
        return None
    return f"{session.task} cost ${cost:.2f}, where {session.route} usually costs ${mean:.2f} (z-score {score:.1f})."


def _budgets(run: RunState, now: float) -> Iterator[Budget]:
    settings, spent = run.settings, (run.usage.cost_usd or 0) + run.spent_outside.ended
    for name, limit, amount in (
        ("budget", settings.budget, spent),
        ("hard_budget", settings.hard_budget, spent),
        ("daily_budget", settings.daily_budget, run.today.spent_at(now)),
    ):
        if limit is not None:
            yield Budget(name, limit, amount)


def _so_far(session: SessionState) -> float:
    return session.usage.cost_usd or 0
