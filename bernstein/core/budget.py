"""The run's budget: warn at 80%, and at 100% finish what is in flight and start nothing."""

from bernstein.core import events as ev
from bernstein.core.decision import Decision
from bernstein.core.history import expected_cost
from bernstein.core.model import RunState, State

THRESHOLDS = (100, 80)


def is_spent(run: RunState) -> bool:
    return run.settings.budget is not None and (run.usage.cost_usd or 0) >= run.settings.budget


def allows_another(state: State, run: RunState) -> bool:
    """Each live agent holds back what it is expected to cost. One may always run while money remains."""
    if run.settings.budget is None:
        return True
    reserved = (len(run.live) + 1) * expected_cost(state) if run.live else 0
    return not is_spent(run) and (run.usage.cost_usd or 0) + reserved <= run.settings.budget


def account(decision: Decision, cli: str, ended: ev.AgentEnded) -> None:
    run = decision.run
    if run.settings.budget is None:
        return
    if ended.usage.cost_usd is None and ended.work:
        decision.warn(f"{cli} reported no cost, so the budget cannot count what it spends.")
    spent = run.usage.cost_usd or 0
    percent = next((percent for percent in THRESHOLDS if spent * 100 >= run.settings.budget * percent), 0)
    if percent > run.budget_warned:
        decision.emit(ev.BudgetReached(percent, spent, run.settings.budget))
