"""Made-up leaderboards, drawn from wide ranges of how coding models behave. No recorded result went into them."""

import random
from math import exp, log
from statistics import NormalDist

from bernstein.extras.measure.evaluation.outcomes import Outcome, RecordedTask


def leaderboard(seed: int) -> list[RecordedTask]:
    draws = random.Random(f"leaderboard {seed}")
    between, noise = draws.uniform, lambda deviation: draws.gauss(0, deviation)
    models, tasks, classes = _models(draws), draws.randint(150, 500), range(draws.randint(1, 12))

    skew, class_deviation, speciality = between(0.5, 1.8), between(0, 0.4), between(0, 0.2)
    hardness = [noise(class_deviation) for _ in classes]
    knack = [[noise(speciality) for _ in classes] for _ in models]
    kinds = draws.choices(classes, [(kind + 1) ** -skew for kind in classes], k=tasks)
    difficulties = [hardness[kind] + noise(1) for kind in kinds]

    # Luck against a difficulty of deviation 1: two models' margins on a task correlate by 0.67 to 0.92.
    luck, best_rate = between(0.3, 0.7), between(0.5, 0.85)
    level = NormalDist.from_samples(difficulties).mean + NormalDist(0, (1 + luck**2) ** 0.5).inv_cdf(
        best_rate
    )
    # Tasks that nobody solves are mostly the hard ones, but a broken check can spoil any.
    wall, broken = sorted(difficulties)[int(tasks * (1 - between(0.02, 0.12)))], between(0, 0.03)

    by_difficulty, by_failure = between(0.1, 0.4), between(1, 1.7)
    task_scatter, own_scatter = between(0.2, 0.5), between(0.25, 0.6)
    cases = []
    for kind, difficulty in zip(kinds, difficulties, strict=True):
        hopeless = difficulty >= wall or draws.random() < broken
        size, outcomes = by_difficulty * difficulty + noise(task_scatter), {}
        for number, (price, skill) in enumerate(models):
            solved = level + skill + knack[number][kind] + noise(luck) > difficulty and not hopeless
            cost = price * exp(size + noise(own_scatter)) * (1 if solved else by_failure)
            outcomes[f"m{number}"] = Outcome(solved, cost)
        cases.append(RecordedTask(str(kind), outcomes))
    return cases


def _models(draws: random.Random) -> list[tuple[float, float]]:
    """Each model's price, and its skill below the best one's in deviations of difficulty."""
    between, count = draws.uniform, draws.randint(4, 12)
    # Places between the lowest price and the highest, on a logarithmic scale.
    if draws.random() < 1 / 3:
        cheap = draws.randint(2, 3)
        places = [between(0, 0.3) if number < cheap - 1 else between(0.65, 1) for number in range(count - 2)]
    else:
        places = [draws.random() for _ in range(count - 2)]
    span, slope, scatter = between(log(10), log(200)), between(0.1, 1.0), between(0.08, 0.3)
    models = []
    for place in (0, *places, 1):
        weakness = between(0.4, 1.4) if place < 0.5 and draws.random() < 0.2 else 0
        models.append((exp(span * (place - 1)), slope * place + draws.gauss(0, scatter) - weakness))
    draws.shuffle(models)
    top = max(skill for _, skill in models)
    return [(price, skill - top) for price, skill in models]
