"""The choice of an arm: the first step of a cheap cascade that should do as well as the strongest arm alone.

A cascade is an order of arms for a task's remaining attempts. Its costs are shares of one attempt by the dearest arm.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from operator import mul
from typing import NamedTuple

from bernstein.core.bandit.posterior import (
    ALLOWANCE,
    CAUTION,
    EXPLORATION,
    FREE_ATTEMPTS,
    LEAST_WORTH,
    MOST_WORTH,
    OVERHEAD,
    PRIORS,
    SHARES,
    Arm,
    ArmChoice,
    Estimate,
    Posterior,
    Situation,
    difficulty_after,
    dot,
    exp,
    normal,
    uniform,
)

WARM_UP = 5
"""Outcomes at a complexity before the tiers give way."""

# From the weakest tier to the strongest, before any evidence: in log-odds, and in the logarithm of cost.
_SKILL_SPAN, _COST_SPAN = 2.0, 2.0
HORIZON = 4
SHORTLIST = 8
FEWEST_ARMS = 2
"""A task's first failure always brings in another arm, whatever that costs."""


class CascadeStep(NamedTuple):
    arm: str
    misses: Sequence[float]
    """The chance of failure at each difficulty."""
    cost: float
    rung: int | None
    """Its place among the tiers. A cascade never goes down them."""


class Cascade(NamedTuple):
    """Arms in the order in which they would be tried."""

    cost: float
    chance: float
    steps: tuple[CascadeStep, ...]


@dataclass(frozen=True)
class Forecast:
    arm: str
    rung: int | None
    skill: float
    deviation: float
    """The skill's standard deviation."""
    seen: int
    dollars: float | None
    """For an ordinary attempt, if there is evidence or a prior."""
    share: float
    """Of the dearest arm's cost. It is a guess where `dollars` is unknown."""


class Forecasts:
    """What the posterior and the priors say of each arm on one task."""

    def __init__(self, posterior: Posterior, situation: Situation, arms: Sequence[Arm]) -> None:
        self._posterior = posterior
        self.tiered = all(arm.tier is not None for arm in arms)
        arms = sorted(arms, key=lambda arm: (arm.tier or 0, arm.name))
        heights = [rung / max(len(arms) - 1, 1) - 0.5 if self.tiered else 0 for rung in range(len(arms))]
        self.skills = posterior.skills([*(arm.name for arm in arms), *situation.tried], situation.features)
        dollars, priced = zip(*(_dollars(posterior, arm) for arm in arms), strict=True)
        costs = [
            cost * n / (n + FREE_ATTEMPTS) if n else cost
            for cost, n in zip(_with_guesses(dollars, heights), priced, strict=True)
        ]
        dearest = max(costs) or 1
        log_costs, price = posterior.log_costs(), posterior.belief("price").mean
        self.by_arm = []
        for rung, arm in enumerate(arms):
            own = posterior.belief(f"arm {arm.name}")
            if self.tiered:
                # A tier says more than a price, and fades like any prior as the arm is seen.
                by_tier = _SKILL_SPAN * heights[rung] - price * log_costs.get(arm.name, 0)
                self.skills[arm.name] += by_tier * own.variance / PRIORS["arm"][1]
            self.by_arm.append(
                Forecast(
                    arm.name,
                    rung if self.tiered else None,
                    self.skills[arm.name],
                    sqrt(own.variance),
                    own.seen,
                    dollars[rung],
                    costs[rung] / dearest,
                )
            )

    def expected(self) -> list[CascadeStep]:
        return [self._option(it, 0) for it in self.by_arm]

    def sampled(self, seed: int) -> list[CascadeStep]:
        """Thompson sampling, tempered."""
        return [self._option(it, EXPLORATION * normal(seed, f"skill {it.arm}")) for it in self.by_arm]

    def _option(self, forecast: Forecast, deviations: float) -> CascadeStep:
        misses = self._posterior.misses(forecast.skill + deviations * forecast.deviation)
        return CascadeStep(forecast.arm, misses, forecast.share + OVERHEAD, forecast.rung)


def _dollars(posterior: Posterior, arm: Arm) -> tuple[float | None, int]:
    """A prior counts as one attempt."""
    if (known := posterior.costs.get(arm.name)) is None:
        return arm.prior_cost, 0
    if arm.prior_cost is None:
        return known.mean, known.seen
    return (known.mean * known.seen + arm.prior_cost) / (known.seen + 1), known.seen


def _with_guesses(dollars: Sequence[float | None], heights: Sequence[float]) -> list[float]:
    """An unknown cost is not zero. It is taken to be like the known ones, allowing for the tiers."""
    usual = [exp(_COST_SPAN * height) for height in heights]
    scales = [cost / it for cost, it in zip(dollars, usual, strict=True) if cost]
    scale = fsum(scales) / len(scales) if scales else 1
    return [scale * it if cost is None else cost for cost, it in zip(dollars, usual, strict=True)]


def choose(posterior: Posterior, situation: Situation, arms: Sequence[Arm], seed: int) -> ArmChoice:
    """The order of the arms does not matter."""
    if not arms:
        raise ValueError("There is no arm to choose.")
    forecasts, retry = Forecasts(posterior, situation, arms), posterior.cost_factor((), retry=True)
    expected = forecasts.expected()
    whole = cascades(SHARES, expected, len(situation.tried) + situation.attempts_left, retry)
    strongest = max(it.skill + CAUTION * it.deviation for it in forecasts.by_arm)
    worth = worth_of_a_solve(whole, 1 - dot(SHARES, posterior.misses(strongest)), uniform(seed))
    if situation.tried:  # From here on every attempt is a retry, and costs that much more.
        worth, retry = worth / retry, 1

    sampled = forecasts.sampled(seed)
    failed, cascade = [it for it in sampled if it.arm in situation.tried], None
    if remaining := _above(sampled, situation.tried):
        difficulty = _difficulty(posterior, situation, forecasts, sampled)
        cascade = best(cascades(difficulty, remaining, situation.attempts_left, retry, failed), worth)
    estimates = _estimates(posterior, situation, forecasts, expected, cascade, worth, retry)
    scores = {it.arm: it.score for it in estimates}

    if forecasts.tiered and (cascade is None or _is_warming_up(posterior, situation)):
        arm, reason = by_tier(situation, arms)
    elif cascade is None:
        arm = max(forecasts.by_arm, key=lambda it: it.skill).arm
        reason = "it is the strongest, so it tries again"
    elif unplaced := _unplaced(forecasts, situation):
        arm, reason = max(unplaced, key=lambda name: normal(seed, name)), "nothing is known of it yet"
    elif not cascade.steps:
        arm = repeated(failed).arm
        reason = "no untried model is likely enough to succeed for its price, so this one tries again"
    else:
        arm, order = cascade.steps[0].arm, ", then ".join(it.arm for it in cascade.steps)
        reason = f"the best plan for its cost is {order}"
        if scores[arm] < max(scores.values()):
            reason = f"it may be better than it has seemed so far; the plan is {order}"
    return ArmChoice(arm, estimates, round(max(scores.values()) - scores[arm], 4), reason)


def by_tier(situation: Situation, arms: Sequence[Arm]) -> tuple[str, str]:
    """The choice that needs no outcomes, with its reason: the tier that suits the task, then the next one up."""
    ladder = [arm.name for arm in sorted(arms, key=lambda arm: (arm.tier or 0, arm.name))]
    top = len(ladder) - 1
    if failed := [rung for rung, name in enumerate(ladder) if name in situation.tried]:
        if max(failed) == top:
            return ladder[top], "it is the strongest, so it tries again"
        return ladder[max(failed) + 1], f"{ladder[max(failed)]} failed, so the next tier tries"
    traits = dict(feature.partition(":")[::2] for feature in situation.features)
    complexity = traits.get("complexity", "medium")
    rungs = {"low": top // 2 if traits.get("scope", "small") != "small" else 0, "medium": (top + 1) // 2}
    return ladder[rungs.get(complexity, top)], f"its tier suits a task of {complexity} complexity"


def _unplaced(forecasts: Forecasts, situation: Situation) -> list[str]:
    """With no tier and no price, one try is the only way to place an arm."""
    unplaced = (it for it in forecasts.by_arm if it.rung is None and it.dollars is None and not it.seen)
    return [it.arm for it in unplaced if it.arm not in situation.tried]


def _estimates(
    posterior: Posterior,
    situation: Situation,
    forecasts: Forecasts,
    expected: Sequence[CascadeStep],
    cascade: Cascade | None,
    worth: float,
    retry: float,
) -> tuple[Estimate, ...]:
    """Without the sampling. An arm is scored by going first, with the cascade's last steps behind it."""
    options = {it.arm: it for it in expected}
    difficulty = _difficulty(posterior, situation, forecasts, expected)
    steps = [options[it.arm] for it in cascade.steps] if cascade else []
    factor = posterior.cost_factor(situation.features, retry=bool(situation.tried))
    remaining = {it.arm for it in _above(expected, situation.tried)} or options.keys()
    failed = [it for it in expected if it.arm in situation.tried]
    again = repeated(failed) if cascade and not cascade.steps else None
    room = max(min(situation.attempts_left, HORIZON) - 1, 0)
    estimates = []
    for it in forecasts.by_arm:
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
    posterior: Posterior, situation: Situation, forecasts: Forecasts, options: Sequence[CascadeStep]
) -> list[float]:
    misses = {it.arm: it.misses for it in options}
    return difficulty_after(
        misses.get(arm) or posterior.misses(forecasts.skills[arm]) for arm in situation.tried
    )


def _above(options: Sequence[CascadeStep], tried: Sequence[str]) -> list[CascadeStep]:
    """The arms that have not failed, nor are of a lower tier than one that has."""
    reached = max((it.rung for it in options if it.arm in tried and it.rung is not None), default=-1)
    return [it for it in options if it.arm not in tried and (it.rung or 0) > reached]


def _is_warming_up(posterior: Posterior, situation: Situation) -> bool:
    terms = (f"feature {it}" for it in situation.features if it.startswith("complexity:"))
    return posterior.belief(next(terms, "ease")).seen < WARM_UP


def cascades(
    difficulty: Sequence[float],
    options: Sequence[CascadeStep],
    attempts: int,
    retry: float,
    failed: Sequence[CascadeStep] = (),
) -> list[Cascade]:
    """Each set of arms that the attempts have room for.

    A set's chance does not depend on its order. Its cost is least with the most chance per dollar first, and
    tiers are climbed in their order. `retry` is how much dearer a later attempt is than the first.

    A cascade that stops short of an untried arm still has its attempts to make. It pays for them as repeats, and
    counts on nothing from them, so it wins only where that arm is both far dearer and unlikely to succeed.
    """
    chances = {it.arm: 1 - dot(difficulty, it.misses) for it in options}
    order = sorted(_shortlist(options, chances), key=lambda it: (it.rung or 0, -chances[it.arm] / it.cost))
    tiered, found = order[0].rung is not None, []
    most = min(max(attempts, 1), HORIZON, len(order))

    def extend(steps: tuple[CascadeStep, ...], start: int, cost: float, left: Sequence[float]) -> None:
        unsolved = fsum(left)
        paying = unsolved * retry if steps else 1
        if len(failed) + len(steps) >= FEWEST_ARMS:
            repeats = paying * repeated((*failed, *steps)).cost * (max(attempts, 1) - len(steps))
            found.append(Cascade(cost + repeats, 1 - unsolved, steps))
        for index in range(start, len(order)):
            option = order[index]
            longer, dearer = (*steps, option), cost + paying * option.cost
            if len(longer) == most or (tiered and option is order[-1]):
                found.append(Cascade(dearer, 1 - dot(left, option.misses), longer))
            else:
                extend(longer, index + 1, dearer, list(map(mul, left, option.misses)))

    extend((), 0, 0, difficulty)
    return found


def repeated(failed: Sequence[CascadeStep]) -> CascadeStep:
    """Who tries again when no untried arm is worth its price: the highest tier so far, or else the cheapest."""
    return min(failed, key=lambda it: (-(it.rung or 0), it.cost))


def follow(difficulty: Sequence[float], steps: Sequence[CascadeStep], retry: float) -> Cascade:
    left, cost = difficulty, 0.0
    for number, option in enumerate(steps):
        cost += fsum(left) * option.cost * (retry if number else 1)
        left = list(map(mul, left, option.misses))
    return Cascade(cost, 1 - fsum(left), tuple(steps))


def best(found: Sequence[Cascade], worth: float) -> Cascade:
    return max(found, key=lambda cascade: worth * cascade.chance - cascade.cost)


def worth_of_a_solve(found: Sequence[Cascade], aim: float, draw: float) -> float:
    """The least worth at which the best of these cascades has the chance that is aimed at, and uses the allowance.

    That point usually lies between two cascades, and the draw then takes each in the proportion that meets it.
    """
    cascade, paid = best(found, LEAST_WORTH), None
    while True:
        surer = [it for it in found if it.chance > cascade.chance + 1e-9]
        prices = [(it.cost - cascade.cost) / (it.chance - cascade.chance) for it in surer]
        price = min([*prices, MOST_WORTH])
        if price == MOST_WORTH or _is_enough(cascade, step := surer[prices.index(price)], aim, draw):
            # Well clear of the ties on either side, where sampling would decide.
            return LEAST_WORTH if paid is None else sqrt(paid * price)
        cascade, paid = step, max(price, LEAST_WORTH)


def _is_enough(cascade: Cascade, surer: Cascade, aim: float, draw: float) -> bool:
    chance = cascade.chance + draw * (surer.chance - cascade.chance)
    return chance >= aim and cascade.cost + draw * (surer.cost - cascade.cost) >= ALLOWANCE


def _shortlist(options: Sequence[CascadeStep], chances: Mapping[str, float]) -> Sequence[CascadeStep]:
    """The top tier, the likeliest arms, and those that give the most for their cost."""
    if len(options) <= SHORTLIST:
        return options
    likeliest = sorted(options, key=lambda it: -chances[it.arm])
    thriftiest = sorted(options, key=lambda it: -chances[it.arm] / it.cost)
    top = max(likeliest, key=lambda it: it.rung or 0)
    return list({it.arm: it for it in (top, *likeliest[:3], *thriftiest)}.values())[:SHORTLIST]
