"""Plans for a task's remaining attempts, and what a solved task is worth.

Costs here are shares of one attempt by the dearest arm.
"""

from collections.abc import Mapping, Sequence
from math import fsum, sqrt
from operator import mul
from typing import NamedTuple

from bernstein.core.bandit.arithmetic import dot

HORIZON = 4
SHORTLIST = 8
LEAST_WORTH = 1.0
MOST_WORTH = 30.0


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


def plans(difficulty: Sequence[float], options: Sequence[Option], attempts: int, retry: float) -> list[Plan]:
    """Each set of arms that uses up the attempts or reaches the top tier.

    A set's chance does not depend on its order. Its cost is least with the most chance per dollar first, and
    tiers are climbed in their order. `retry` is how much dearer a later attempt is than the first.
    """
    chances = {it.arm: 1 - dot(difficulty, it.misses) for it in options}
    order = sorted(_shortlist(options, chances), key=lambda it: (it.rung or 0, -chances[it.arm] / it.cost))
    tiered, found = order[0].rung is not None, []

    def extend(steps: tuple[Option, ...], start: int, cost: float, left: Sequence[float], room: int) -> None:
        paying = fsum(left) * retry if steps else 1
        for index in range(start, len(order) if tiered else len(order) - room + 1):
            option = order[index]
            longer, dearer = (*steps, option), cost + paying * option.cost
            if room == 1 or option is order[-1]:
                found.append(Plan(dearer, 1 - dot(left, option.misses), longer))
            else:
                extend(longer, index + 1, dearer, list(map(mul, left, option.misses)), room - 1)

    extend((), 0, 0, difficulty, min(max(attempts, 1), HORIZON, len(order)))
    return found


def follow(difficulty: Sequence[float], steps: Sequence[Option], retry: float) -> Plan:
    left, cost = difficulty, 0.0
    for number, option in enumerate(steps):
        cost += fsum(left) * option.cost * (retry if number else 1)
        left = list(map(mul, left, option.misses))
    return Plan(cost, 1 - fsum(left), tuple(steps))


def best(found: Sequence[Plan], worth: float) -> Plan:
    return max(found, key=lambda plan: worth * plan.chance - plan.cost)


def worth_of_a_solve(found: Sequence[Plan], aim: float, draw: float) -> float:
    """A worth at which the best of these plans just has the chance that is aimed at.

    The aim usually lies between two plans, and the draw then takes each in the proportion that meets it.
    """
    plan, paid = best(found, LEAST_WORTH), None
    while True:
        surer = [it for it in found if it.chance > plan.chance + 1e-9]
        prices = [(it.cost - plan.cost) / (it.chance - plan.chance) for it in surer]
        price = min([*prices, MOST_WORTH])
        if (
            price == MOST_WORTH
            or draw * ((step := surer[prices.index(price)]).chance - plan.chance) >= aim - plan.chance
        ):
            # Well clear of the ties on either side, where sampling would decide.
            return LEAST_WORTH if paid is None else sqrt(paid * price)
        plan, paid = step, max(price, LEAST_WORTH)


def _shortlist(options: Sequence[Option], chances: Mapping[str, float]) -> Sequence[Option]:
    """The top tier, the likeliest arms, and those that give the most for their cost."""
    if len(options) <= SHORTLIST:
        return options
    likeliest = sorted(options, key=lambda it: -chances[it.arm])
    thriftiest = sorted(options, key=lambda it: -chances[it.arm] / it.cost)
    top = max(likeliest, key=lambda it: it.rung or 0)
    return list({it.arm: it for it in (top, *likeliest[:3], *thriftiest)}.values())[:SHORTLIST]
