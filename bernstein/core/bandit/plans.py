"""Plans for a task's remaining attempts, and what a solved task is worth.

Costs here are shares of one attempt by the dearest arm.
"""

from collections.abc import Mapping, Sequence
from math import fsum, sqrt
from operator import mul
from typing import NamedTuple

from bernstein.core.bandit.arithmetic import dot
from bernstein.core.bandit.fitted import ALLOWANCE, LEAST_WORTH, MOST_WORTH

HORIZON = 4
SHORTLIST = 8
FEWEST_ARMS = 2
"""A task's first failure always brings in another arm, whatever that costs."""


class Option(NamedTuple):
    arm: str
    misses: Sequence[float]
    """The chance of failure at each difficulty."""
    cost: float
    rung: int | None
    """Its place among the tiers. A plan never goes down them."""


class Plan(NamedTuple):
    cost: float
    chance: float
    steps: tuple[Option, ...]


def plans(
    difficulty: Sequence[float],
    options: Sequence[Option],
    attempts: int,
    retry: float,
    failed: Sequence[Option] = (),
) -> list[Plan]:
    """Each set of arms that the attempts have room for.

    A set's chance does not depend on its order. Its cost is least with the most chance per dollar first, and
    tiers are climbed in their order. `retry` is how much dearer a later attempt is than the first.

    A plan that stops short of an untried arm still has its attempts to make. It pays for them as repeats, and
    counts on nothing from them, so it wins only where that arm is both far dearer and unlikely to succeed.
    """
    chances = {it.arm: 1 - dot(difficulty, it.misses) for it in options}
    order = sorted(_shortlist(options, chances), key=lambda it: (it.rung or 0, -chances[it.arm] / it.cost))
    tiered, found = order[0].rung is not None, []
    most = min(max(attempts, 1), HORIZON, len(order))

    def extend(steps: tuple[Option, ...], start: int, cost: float, left: Sequence[float]) -> None:
        unsolved = fsum(left)
        paying = unsolved * retry if steps else 1
        if len(failed) + len(steps) >= FEWEST_ARMS:
            repeats = paying * repeated((*failed, *steps)).cost * (max(attempts, 1) - len(steps))
            found.append(Plan(cost + repeats, 1 - unsolved, steps))
        for index in range(start, len(order)):
            option = order[index]
            longer, dearer = (*steps, option), cost + paying * option.cost
            if len(longer) == most or (tiered and option is order[-1]):
                found.append(Plan(dearer, 1 - dot(left, option.misses), longer))
            else:
                extend(longer, index + 1, dearer, list(map(mul, left, option.misses)))

    extend((), 0, 0, difficulty)
    return found


def repeated(failed: Sequence[Option]) -> Option:
    """Who tries again when no untried arm is worth its price: the highest tier so far, or else the cheapest."""
    return min(failed, key=lambda it: (-(it.rung or 0), it.cost))


def follow(difficulty: Sequence[float], steps: Sequence[Option], retry: float) -> Plan:
    left, cost = difficulty, 0.0
    for number, option in enumerate(steps):
        cost += fsum(left) * option.cost * (retry if number else 1)
        left = list(map(mul, left, option.misses))
    return Plan(cost, 1 - fsum(left), tuple(steps))


def best(found: Sequence[Plan], worth: float) -> Plan:
    return max(found, key=lambda plan: worth * plan.chance - plan.cost)


def worth_of_a_solve(found: Sequence[Plan], aim: float, draw: float) -> float:
    """The least worth at which the best of these plans has the chance that is aimed at, and uses the allowance.

    That point usually lies between two plans, and the draw then takes each in the proportion that meets it.
    """
    plan, paid = best(found, LEAST_WORTH), None
    while True:
        surer = [it for it in found if it.chance > plan.chance + 1e-9]
        prices = [(it.cost - plan.cost) / (it.chance - plan.chance) for it in surer]
        price = min([*prices, MOST_WORTH])
        if price == MOST_WORTH or _is_enough(plan, step := surer[prices.index(price)], aim, draw):
            # Well clear of the ties on either side, where sampling would decide.
            return LEAST_WORTH if paid is None else sqrt(paid * price)
        plan, paid = step, max(price, LEAST_WORTH)


def _is_enough(plan: Plan, surer: Plan, aim: float, draw: float) -> bool:
    chance = plan.chance + draw * (surer.chance - plan.chance)
    return chance >= aim and plan.cost + draw * (surer.cost - plan.cost) >= ALLOWANCE


def _shortlist(options: Sequence[Option], chances: Mapping[str, float]) -> Sequence[Option]:
    """The top tier, the likeliest arms, and those that give the most for their cost."""
    if len(options) <= SHORTLIST:
        return options
    likeliest = sorted(options, key=lambda it: -chances[it.arm])
    thriftiest = sorted(options, key=lambda it: -chances[it.arm] / it.cost)
    top = max(likeliest, key=lambda it: it.rung or 0)
    return list({it.arm: it for it in (top, *likeliest[:3], *thriftiest)}.values())[:SHORTLIST]
