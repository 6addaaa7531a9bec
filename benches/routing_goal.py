"""What the router's constants are fitted to, and on which tables.

The goal: averaged over a few orders, solve as many as the best single model for at most 30% of the dearest
one's cost, and nearer 20% if that can be done. It is owed on a table where some fixed cascade meets it in
hindsight. Elsewhere matching the best model comes first and saving second.
"""

from math import tanh

from bernstein.extras.measure.evaluation.outcomes import Case
from bernstein.extras.measure.evaluation.routing import best_cascade
from tests.evaluation import families
from tests.evaluation.leaderboards import leaderboard

CEILING, IDEAL = 0.3, 0.2
ORDERS = 3
_UNOWED = 1 / 3
"""The weight of a table on which the goal is out of reach. Nearly half are, and they must not outvote it."""
TRAINING, TEST = range(1000), range(100_000, 101_000)
HARD = [(families.STEEP, 0), (families.USELESS_CHEAP, 0), (families.SPECIALISTS, 5)]


def table(seed: int) -> list[Case]:
    """One in ten is of a hard family."""
    if seed % 10:
        return leaderboard(seed)
    models, speciality = HARD[seed // 10 % len(HARD)]
    return families.cases(models, seed=seed, speciality=speciality)


def is_feasible(cases: list[Case]) -> bool:
    return families.against_singles(cases, best_cascade(cases))[1] <= CEILING


def holds(gain: float, share: float) -> bool:
    return gain >= 0 and share <= CEILING


def loss(gain: float, share: float, feasible: bool) -> float:
    """`gain` is solves beyond the best model's, for each task. `share` is of the dearest model's cost.

    A miss of either kind costs 1, with a soft edge so that a search can feel it. Beyond that, a point of
    solves weighs as much as five of cost.
    """
    matched, shortfall = _step(gain / 0.005), 10 * max(-gain, 0)
    if not feasible:
        return _UNOWED * (1 - matched + shortfall + share)
    thrifty = _step((CEILING - share) / 0.025)
    return 1 - matched * thrifty + shortfall + max(share - IDEAL, 0) + max(share - CEILING, 0)


def _step(x: float) -> float:
    return (1 + tanh(x)) / 2
