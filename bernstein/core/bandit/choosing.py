"""The choice: the first step of the cheapest plan that should do as well as the strongest arm alone."""

from collections.abc import Sequence

from bernstein.core.bandit.arithmetic import dot, normal, uniform
from bernstein.core.bandit.experience import SHARES, Experience, difficulty_after
from bernstein.core.bandit.outlook import Outlook
from bernstein.core.bandit.plans import HORIZON, Option, Plan, best, follow, plans, worth_of_a_solve
from bernstein.core.bandit.tiers import by_tier
from bernstein.core.bandit.values import Arm, Choice, Estimate, Situation

WARM_UP = 5
"""Outcomes at a complexity before the tiers give way."""
CAUTION = 1.0
"""The strongest arm is seldom seen, so it is taken to be this many standard deviations better than it seems."""
ALLOWANCE = 0.27
"""That caution is paid for only while recent tasks have cost less than this share of the dearest arm."""
_PAYBACK_TASKS = 30


def choose(experience: Experience, situation: Situation, arms: Sequence[Arm], seed: int) -> Choice:
    """The order of the arms does not matter."""
    if not arms:
        raise ValueError("There is no arm to choose.")
    outlook = Outlook(experience, situation, arms)
    plan, worth = _plan(experience, situation, outlook, seed)
    estimates = _estimates(experience, situation, outlook, plan, worth)
    scores = {it.arm: it.score for it in estimates}
    unknown = [
        it.arm
        for it in outlook.prospects
        if not it.seen and it.dollars is None and it.arm not in situation.tried
    ]
    if outlook.tiered and (plan is None or _is_warming_up(experience, situation)):
        arm, reason = by_tier(situation, arms)
    elif plan is None:
        arm, reason = (
            max(outlook.prospects, key=lambda it: it.skill).arm,
            "it is the strongest, so it tries again",
        )
    elif unknown and not outlook.tiered:
        arm, reason = max(unknown, key=lambda name: normal(seed, name)), "nothing is known of it yet"
    else:
        arm, reason = (
            plan.steps[0].arm,
            _describe(plan, exploring=scores[plan.steps[0].arm] < max(scores.values())),
        )
    return Choice(arm, estimates, round(max(scores.values()) - scores[arm], 4), reason)


def _plan(
    experience: Experience, situation: Situation, outlook: Outlook, seed: int
) -> tuple[Plan | None, float]:
    """None if no arm is left to escalate to. With it comes the worth of a solve, set for the task as a whole."""
    options, retry = outlook.sampled(seed), _retry_factor(experience)
    whole = plans(SHARES, options, len(situation.tried) + situation.attempts_left, retry)
    needed, wanted = (
        1 - dot(SHARES, experience.misses(max(it.skill + caution * it.doubt for it in outlook.prospects)))
        for caution in (0, CAUTION)
    )
    unspent = ALLOWANCE * experience.tasks - experience.spent / outlook.dearest
    worth = worth_of_a_solve(whole, needed, wanted, ALLOWANCE + unspent / _PAYBACK_TASKS, uniform(seed))
    if not situation.tried:
        return best(whole, worth), worth
    worth /= retry  # From here on every attempt is a retry, and costs that much more.
    if not (open_ := _above(options, situation.tried)):
        return None, worth
    difficulty = _difficulty(experience, situation, outlook, options)
    return best(plans(difficulty, open_, situation.attempts_left, 1), worth), worth


def _estimates(
    experience: Experience, situation: Situation, outlook: Outlook, plan: Plan | None, worth: float
) -> tuple[Estimate, ...]:
    """Without the sampling. An arm is scored by going first, with the plan's other steps behind it."""
    options = {it.arm: it for it in outlook.expected()}
    difficulty = _difficulty(experience, situation, outlook, list(options.values()))
    steps = [options[it.arm] for it in plan.steps] if plan else []
    factor = experience.cost_factor(situation.features, retry=bool(situation.tried))
    retry = 1 if situation.tried else _retry_factor(experience)
    open_ = {it.arm for it in _above(list(options.values()), situation.tried)} or options.keys()
    estimates = []
    for it in outlook.prospects:
        first = options[it.arm]
        rest = [
            step for step in steps if step is not first and (it.rung is None or (step.rung or 0) > it.rung)
        ]
        room = max(min(situation.attempts_left, HORIZON) - 1, 0)
        tried = follow(difficulty, [first, *rest[max(len(rest) - room, 0) :]], retry)
        score = tried.chance - tried.cost / worth if it.arm in open_ else -1
        chance, cost = 1 - dot(difficulty, first.misses), it.dollars and round(it.dollars * factor, 6)
        estimates.append(Estimate(it.arm, round(chance, 4), cost, it.seen, round(max(score, -1.0), 4)))
    return tuple(estimates)


def _difficulty(
    experience: Experience, situation: Situation, outlook: Outlook, options: Sequence[Option]
) -> list[float]:
    misses = {it.arm: it.misses for it in options}
    return difficulty_after(
        misses.get(arm) or experience.misses(outlook.skills[arm]) for arm in situation.tried
    )


def _above(options: Sequence[Option], tried: Sequence[str]) -> list[Option]:
    """The arms that have not failed, nor are of a lower tier than one that has."""
    reached = max((it.rung for it in options if it.arm in tried and it.rung is not None), default=-1)
    return [it for it in options if it.arm not in tried and (it.rung or 0) > reached]


def _retry_factor(experience: Experience) -> float:
    return experience.cost_factor((), retry=True) / experience.cost_factor((), retry=False)


def _is_warming_up(experience: Experience, situation: Situation) -> bool:
    terms = (f"feature {it}" for it in situation.features if it.startswith("complexity:"))
    return experience.belief(next(terms, "ease")).seen < WARM_UP


def _describe(plan: Plan, *, exploring: bool) -> str:
    order = ", then ".join(it.arm for it in plan.steps)
    if exploring:
        return f"it may be better than it has seemed so far; the plan is {order}"
    return f"the best plan for its cost is {order}"
