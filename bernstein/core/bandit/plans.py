"""Plans for a task's remaining attempts, and what a solved task is worth.

Costs here are shares of one attempt by the dearest arm.
"""

from collections.abc import Sequence
from math import fsum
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
    """Each set of arms that uses up the attempts or the tiers, in its cheapest order.

    The chance that a set solves the task does not depend on its order, so this is a search over subsets.
    `retry` is how much dearer a later attempt is than the first.
    """
    choices = [(1 << index, it) for index, it in enumerate(_shortlist(difficulty, options))]
    finished = []
    # By the set's bits: its cost, its steps, and the chance that the task is left, by difficulty and in all.
    level: dict[int, tuple[float, tuple[Option, ...], Sequence[float], float]] = {0: (0, (), difficulty, 1)}
    for _ in range(min(max(attempts, 1), HORIZON)):
        longer: dict[int, tuple[float, tuple[Option, ...], Sequence[float], float]] = {}
        for used, (cost, steps, left, unsolved) in level.items():
            rung, paying = (steps[-1].rung, unsolved * retry) if steps else (None, 1)
            onward = [it for it in choices if not used & it[0] and (rung is None or (it[1].rung or 0) > rung)]
            if not onward:
                finished.append(Plan(cost, 1 - unsolved, steps))
            for bit, option in onward:
                more, known = cost + paying * option.cost, longer.get(used | bit)
                if known is None:
                    still = list(map(mul, left, option.misses))
                    longer[used | bit] = more, (*steps, option), still, fsum(still)
                elif more < known[0]:
                    longer[used | bit] = more, (*steps, option), known[2], known[3]
        level = longer
    return finished + [Plan(cost, 1 - unsolved, steps) for cost, steps, _, unsolved in level.values()]


def follow(difficulty: Sequence[float], steps: Sequence[Option], retry: float) -> Plan:
    left, cost = difficulty, 0.0
    for number, option in enumerate(steps):
        cost += fsum(left) * option.cost * (retry if number else 1)
        left = list(map(mul, left, option.misses))
    return Plan(cost, 1 - fsum(left), tuple(steps))


def best(found: Sequence[Plan], worth: float) -> Plan:
    return max(found, key=lambda plan: worth * plan.chance - plan.cost)


def worth_of_a_solve(
    found: Sequence[Plan], needed: float, wanted: float, allowance: float, draw: float
) -> float:
    """The lowest at which a whole task's best plan has the `needed` chance, or the `wanted` one within the allowance.

    The aim usually lies between two plans, and the draw then takes each in the proportion that meets it.
    """
    worth, plan = LEAST_WORTH, best(found, LEAST_WORTH)
    while plan.chance < wanted and (surer := [it for it in found if it.chance > plan.chance + 1e-9]):
        price, step = min(
            ((it.cost - plan.cost) / (it.chance - plan.chance), n) for n, it in enumerate(surer)
        )
        gain, extra = surer[step].chance - plan.chance, max(surer[step].cost - plan.cost, 1e-9)
        affordable = min((wanted - plan.chance) / gain, (allowance - plan.cost) / extra)
        if price > MOST_WORTH or draw >= max((needed - plan.chance) / gain, affordable):
            break
        worth, plan = max(worth, price * 1.02), surer[step]  # Just past the tie.
    return worth


def _shortlist(difficulty: Sequence[float], options: Sequence[Option]) -> Sequence[Option]:
    """The top tier, the likeliest arms, and those that give the most for their cost."""
    if len(options) <= SHORTLIST:
        return options
    chances = {it.arm: 1 - dot(difficulty, it.misses) for it in options}
    likeliest = sorted(options, key=lambda it: -chances[it.arm])
    thriftiest = sorted(options, key=lambda it: -chances[it.arm] / it.cost)
    top = max(likeliest, key=lambda it: it.rung or 0)
    return list({it.arm: it for it in (top, *likeliest[:3], *thriftiest)}.values())[:SHORTLIST]
