"""The choice: the first step of a cheap plan that should do as well as the strongest arm alone."""

from collections.abc import Sequence

from bernstein.core.bandit.arithmetic import dot, normal, uniform
from bernstein.core.bandit.experience import SHARES, Experience, difficulty_after
from bernstein.core.bandit.fitted import CAUTION
from bernstein.core.bandit.outlook import Outlook
from bernstein.core.bandit.plans import HORIZON, Option, Plan, best, follow, plans, repeated, worth_of_a_solve
from bernstein.core.bandit.tiers import by_tier
from bernstein.core.bandit.values import Arm, Choice, Estimate, Situation

WARM_UP = 5
"""Outcomes at a complexity before the tiers give way."""


def choose(experience: Experience, situation: Situation, arms: Sequence[Arm], seed: int) -> Choice:
    """The order of the arms does not matter."""
    if not arms:
        raise ValueError("There is no arm to choose.")
    outlook, retry = Outlook(experience, situation, arms), experience.cost_factor((), retry=True)
    expected = outlook.expected()
    whole = plans(SHARES, expected, len(situation.tried) + situation.attempts_left, retry)
    strongest = max(it.skill + CAUTION * it.doubt for it in outlook.prospects)
    worth = worth_of_a_solve(whole, 1 - dot(SHARES, experience.misses(strongest)), uniform(seed))
    if situation.tried:  # From here on every attempt is a retry, and costs that much more.
        worth, retry = worth / retry, 1

    sampled = outlook.sampled(seed)
    failed, plan = [it for it in sampled if it.arm in situation.tried], None
    if remaining := _above(sampled, situation.tried):
        difficulty = _difficulty(experience, situation, outlook, sampled)
        plan = best(plans(difficulty, remaining, situation.attempts_left, retry, failed), worth)
    estimates = _estimates(experience, situation, outlook, expected, plan, worth, retry)
    scores = {it.arm: it.score for it in estimates}

    if outlook.tiered and (plan is None or _is_warming_up(experience, situation)):
        arm, reason = by_tier(situation, arms)
    elif plan is None:
        arm = max(outlook.prospects, key=lambda it: it.skill).arm
        reason = "it is the strongest, so it tries again"
    elif strangers := _strangers(outlook, situation):
        arm, reason = max(strangers, key=lambda name: normal(seed, name)), "nothing is known of it yet"
    elif not plan.steps:
        arm = repeated(failed).arm
        reason = "no untried model is likely enough to succeed for its price, so this one tries again"
    else:
        arm, order = plan.steps[0].arm, ", then ".join(it.arm for it in plan.steps)
        reason = f"the best plan for its cost is {order}"
        if scores[arm] < max(scores.values()):
            reason = f"it may be better than it has seemed so far; the plan is {order}"
    return Choice(arm, estimates, round(max(scores.values()) - scores[arm], 4), reason)


def _strangers(outlook: Outlook, situation: Situation) -> list[str]:
    """With no tier and no price, one try is the only way to place an arm."""
    unplaced = (it for it in outlook.prospects if it.rung is None and it.dollars is None and not it.seen)
    return [it.arm for it in unplaced if it.arm not in situation.tried]


def _estimates(
    experience: Experience,
    situation: Situation,
    outlook: Outlook,
    expected: Sequence[Option],
    plan: Plan | None,
    worth: float,
    retry: float,
) -> tuple[Estimate, ...]:
    """Without the sampling. An arm is scored by going first, with the plan's last steps behind it."""
    options = {it.arm: it for it in expected}
    difficulty = _difficulty(experience, situation, outlook, expected)
    steps = [options[it.arm] for it in plan.steps] if plan else []
    factor = experience.cost_factor(situation.features, retry=bool(situation.tried))
    remaining = {it.arm for it in _above(expected, situation.tried)} or options.keys()
    failed = [it for it in expected if it.arm in situation.tried]
    again = repeated(failed) if plan and not plan.steps else None
    room = max(min(situation.attempts_left, HORIZON) - 1, 0)
    estimates = []
    for it in outlook.prospects:
        first = options[it.arm]
        rest = [
            step for step in steps if step is not first and (it.rung is None or (step.rung or 0) > it.rung)
        ]
        led = follow(difficulty, [first, *rest[max(len(rest) - room, 0) :]], retry)
        score = max(led.chance - led.cost / worth, -1.0) if it.arm in remaining else -1.0
        if first is again:
            score = max(-first.cost * max(situation.attempts_left, 1) / worth, -1.0)
        chance, cost = 1 - dot(difficulty, first.misses), it.dollars and round(it.dollars * factor, 6)
        estimates.append(Estimate(it.arm, round(chance, 4), cost, it.seen, round(score, 4)))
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


def _is_warming_up(experience: Experience, situation: Situation) -> bool:
    terms = (f"feature {it}" for it in situation.features if it.startswith("complexity:"))
    return experience.belief(next(terms, "ease")).seen < WARM_UP
