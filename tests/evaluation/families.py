"""Made-up outcomes, in which the right way to route is known."""

import math
import random

from bernstein.extras.measure.evaluation.outcomes import Outcome, RecordedTask
from bernstein.extras.measure.evaluation.routing import cascade, models_of

# Each model's price and skill.
LADDER = [(0.03, 1.0), (0.04, 0.8), (0.05, -1.0), (0.1, 0.9), (0.3, 1.2), (0.5, 1.8), (0.7, 1.9), (1.0, 2.0)]
NEAR_TIES = [(0.03 * 1.6**n, 1.0) for n in range(8)]
USELESS_CHEAP = [(0.01, -9), (0.02, -8), (0.02, -9), (0.03, -8), (0.04, -9), (0.5, 1), (1, 2)]
STEEP = [(0.03 * 1.65**n, 0.55 * n) for n in range(8)]
SPECIALISTS = [*[(0.03, -2)] * 6, (0.6, 2), (1, 2)]


def cases(models, *, seed=0, tasks=250, spread=3.0, speciality=0.0):
    """`spread` is how much tasks differ in difficulty. `speciality` is a model's gain in one class of three."""
    draws, found = random.Random(seed), []
    for _ in range(tasks):
        kind, difficulty, outcomes = draws.randrange(3), draws.gauss(0, 1), {}
        for number, (price, skill) in enumerate(models):
            odds = math.exp(skill + speciality * (number % 3 == kind) - spread * difficulty)
            cost = price * math.exp(0.25 * difficulty + draws.gauss(0, 0.5))
            outcomes[f"m{number}"] = Outcome(draws.random() < odds / (1 + odds), cost)
        found.append(RecordedTask(str(kind), outcomes))
    return found


def against_singles(table, result):
    """Solves beyond the best single model's, and the share of the dearest one's cost."""
    singles = [cascade(table, [model]) for model in models_of(table)]
    return result.solved - max(it.solved for it in singles), result.cost_usd / max(
        it.cost_usd for it in singles
    )
