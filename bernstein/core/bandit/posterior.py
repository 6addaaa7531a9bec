"""What the router has learned: how able each arm is, and what it costs.

A task has a hidden difficulty, and an arm solves it with the chance `logistic(skill - spread * difficulty)`.
A failure therefore makes the task look harder for every arm, and an arm that only ever gets others' leftovers
is not taken for a weak one. Skill is a sum of terms with normal priors: one that all arms share, one for the
arm's price, one for the arm, one for each feature, and one for each feature on that arm. Each outcome updates
them by one step of an extended Kalman filter.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import fsum, isfinite, prod, sqrt
from operator import mul

# These twenty constants were fitted once, on 1,000 made-up tables (`tests/evaluation/leaderboards.py`) and on no
# recorded outcome. The search was 5,000 steps of simultaneous perturbation (SPSA) from round values, and its result
# was rounded to two figures. Its loss counted solving fewer tasks than the best single model and costing over 30%
# of the dearest one as equal misses, and added any cost above 20%. A table on which no fixed cascade meets both
# weighed a third. `python -m benches.routing` scores them on tables that the search never saw.

# The priors of the terms of a skill, in log-odds.
EASE = 1.3
EASE_VARIANCE = 0.57
SPREAD = 1.9
SPREAD_VARIANCE = 1.3
PRICE = 0.25
PRICE_VARIANCE = 0.15
ARM_VARIANCE = 2.0
FEATURE_VARIANCE = 0.099
PAIR_VARIANCE = 0.1
CHEAPEST_SHARE = 0.0053
"""Below this share of the dearest arm's cost, a price says no more about skill."""
RETRY_FACTOR = 1.1
"""Before any evidence: a task that has been failed is a harder one, and harder tasks take longer."""
COST_POOLING = 9.5
"""The attempts that a cost factor's prior counts for."""
MOST_SURPRISE = 6.2
"""One runaway attempt must not make all tasks of its kind look dear."""
FREE_ATTEMPTS = 1.0
"""Cascades average this many into each arm's cost, so that one dear attempt neither shuts it out nor sets the scale."""
EXPLORATION = 0.25
"""The share of a posterior draw that is used. A full one wastes money, since retries explore too."""
CAUTION = 0.52
"""The strongest arm is seldom seen, so it is taken to be this many standard deviations better than it seems."""

# In attempts by the dearest arm.
OVERHEAD = 0.023
"""An attempt takes time and a run of the gates, even if its model is free."""
ALLOWANCE = 0.19
"""What a cascade may cost even though a cheaper one seems to match the strongest arm. It buys a margin for error."""
LEAST_WORTH = 2.4
MOST_WORTH = 10.0

# A standard normal difficulty, on a grid.
_STEP = 0.7
DIFFICULTIES = tuple(_STEP * level for level in range(-3, 4))
SHARES = (0.038, 0.106, 0.216, 0.28, 0.216, 0.106, 0.038)

# Mean and variance, in log-odds.
PRIORS = {
    "ease": (EASE, EASE_VARIANCE),
    "spread": (SPREAD, SPREAD_VARIANCE),
    "price": (PRICE, PRICE_VARIANCE),
    "arm": (0.0, ARM_VARIANCE),
    "feature": (0.0, FEATURE_VARIANCE),
    "pair": (0.0, PAIR_VARIANCE),
}
MEMORY = 2000
"""Outcomes after which half of the certainty is gone, since the model behind a name may change."""
COST_MEMORY = 200
MAX_ENTRIES = 1000


@dataclass(frozen=True)
class Situation:
    features: tuple[str, ...]
    """Such as `role:backend` and `complexity:high`."""
    tried: tuple[str, ...] = ()
    """The arms that have failed this task, in order."""
    attempts_left: int = 1
    """Including this one."""


@dataclass(frozen=True)
class Arm:
    name: str
    prior_cost: float | None = None
    """A guess at the dollars for one attempt, until some have been seen."""
    tier: int | None = None
    """0 is the weakest."""


@dataclass(frozen=True)
class Estimate:
    arm: str
    chance: float
    """That this attempt is solved, given the arms that have failed."""
    cost: float | None
    seen: int
    score: float
    """The chance that the task is solved if it starts with this arm, less the cost in units of a solve's worth."""


@dataclass(frozen=True)
class ArmChoice:
    arm: str
    estimates: tuple[Estimate, ...]
    regret: float
    """The score that this choice gives up against the highest, in order to explore or to follow the tiers."""
    reason: str


@dataclass
class Belief:
    mean: float
    variance: float
    seen: int = 0
    last: int = 0
    """The number of the latest outcome that bore on it."""


@dataclass
class Average:
    mean: float
    seen: int = 0
    last: int = 0


@dataclass
class Posterior:
    outcomes: int = 0
    beliefs: dict[str, Belief] = field(default_factory=dict)
    costs: dict[str, Average] = field(default_factory=dict)
    """By arm: dollars for an ordinary attempt."""
    factors: dict[str, Average] = field(default_factory=dict)
    """By feature: how many times an ordinary attempt's cost."""

    def learn(self, situation: Situation, arm: str, solved: bool, cost: float | None) -> None:
        self.outcomes += 1
        if cost is not None and isfinite(cost) and cost >= 0:
            self._learn_cost(situation, arm, cost)
        self._learn_skill(situation, arm, solved)
        for table in (self.beliefs, self.costs, self.factors):
            if len(table) > MAX_ENTRIES:
                for _, key in sorted((entry.last, key) for key, entry in table.items())[: MAX_ENTRIES // 4]:
                    del table[key]

    def belief(self, term: str) -> Belief:
        mean, variance = PRIORS[term.partition(" ")[0]]
        if (held := self.beliefs.get(term)) is None:
            return Belief(mean, variance)
        kept = MEMORY / (MEMORY + self.outcomes - held.last)
        return Belief(held.mean, variance - (variance - held.variance) * kept, held.seen)

    def skills(self, arms: Iterable[str], features: Sequence[str]) -> dict[str, float]:
        log_costs, price = self.log_costs(), self._mean("price")
        shared = fsum(map(self._mean, _shared_terms(features)))
        return {
            arm: shared + price * log_costs.get(arm, 0) + fsum(map(self._mean, _own_terms(arm, features)))
            for arm in arms
        }

    def log_costs(self) -> dict[str, float]:
        """The logarithm of each arm's cost, against the average arm's."""
        top = max((cost.mean for cost in self.costs.values()), default=0) or 1
        logs = {arm: log(max(cost.mean / top, CHEAPEST_SHARE)) for arm, cost in self.costs.items()}
        middle = fsum(logs.values()) / (len(logs) or 1)
        return {arm: it - middle for arm, it in logs.items()}

    def misses(self, skill: float) -> list[float]:
        """The chance of failure at each difficulty."""
        spread = self._mean("spread")
        odds, step, misses = exp(spread * DIFFICULTIES[0] - skill), exp(spread * _STEP), []
        for _ in DIFFICULTIES:
            misses.append(odds / (1 + odds))
            odds *= step
        return misses

    def cost_factor(self, features: Sequence[str], *, retry: bool) -> float:
        return prod(self._factor(key).mean for key in _factor_keys(features, retry))

    def _factor(self, key: str) -> Average:
        return self.factors.get(key) or Average(RETRY_FACTOR if key == "retry" else 1)

    def _mean(self, term: str) -> float:
        return held.mean if (held := self.beliefs.get(term)) else PRIORS[term.partition(" ")[0]][0]

    def _learn_skill(self, situation: Situation, arm: str, solved: bool) -> None:
        features, log_costs = situation.features, self.log_costs()
        skills = self.skills((arm, *situation.tried), features)
        misses = {name: self.misses(skill) for name, skill in skills.items()}
        weights = difficulty_after(misses[name] for name in situation.tried)
        miss = dot(weights, misses[arm])

        def slope(own: float, others: Mapping[str, float]) -> list[float]:
            """How the chance moves as the arm's skill rises by `own` and that of the failed arms by `others`."""
            return [
                own * it * (1 - it)
                + (it - miss) * fsum(others[name] * (1 - misses[name][level]) for name in situation.tried)
                for level, it in enumerate(misses[arm])
            ]

        alone, together = slope(1, dict.fromkeys(skills, 0)), slope(1, dict.fromkeys(skills, 1))
        by_price = {name: log_costs.get(name, 0) for name in skills}
        slopes = {
            **dict.fromkeys(_own_terms(arm, features), dot(weights, alone)),
            **dict.fromkeys(_shared_terms(features), dot(weights, together)),
            "price": dot(weights, slope(by_price[arm], by_price)),
            "spread": -dot(weights, (it * level for it, level in zip(together, DIFFICULTIES, strict=True))),
        }
        beliefs = {term: self.belief(term) for term in slopes}
        noise = (
            miss * (1 - miss) + fsum(beliefs[term].variance * it * it for term, it in slopes.items()) + 1e-9
        )
        for term, old in beliefs.items():
            gain = old.variance * slopes[term] / noise
            mean, variance = old.mean + gain * (solved - (1 - miss)), old.variance * (1 - gain * slopes[term])
            self.beliefs[term] = Belief(
                max(mean, 0) if term == "spread" else mean, variance, old.seen + 1, self.outcomes
            )

    def _learn_cost(self, situation: Situation, arm: str, cost: float) -> None:
        retry = bool(situation.tried)
        ordinary = cost / self.cost_factor(situation.features, retry=retry)
        usual = self._average(self.costs, arm, ordinary, Average(0), 0)
        if usual.seen > 1 and usual.mean:
            keys = _factor_keys(situation.features, retry)
            # The features share the surprise.
            surprise = 1 + (min(ordinary / usual.mean, MOST_SURPRISE) - 1) / max(1, len(keys) / 2)
            for key in keys:
                factor = self._factor(key)
                self._average(self.factors, key, factor.mean * surprise, factor, COST_POOLING)

    def _average(
        self, table: dict[str, Average], key: str, value: float, first: Average, pooling: float
    ) -> Average:
        old = table.get(key, first)
        weight = min(old.seen + 1 + pooling, COST_MEMORY)
        table[key] = Average(old.mean + (value - old.mean) / weight, old.seen + 1, self.outcomes)
        return table[key]


def difficulty_after(failures: Iterable[Sequence[float]]) -> list[float]:
    """How likely each difficulty is, given the misses of the arms that have failed."""
    weights = list(SHARES)
    for misses in failures:
        weights = [weight * miss for weight, miss in zip(weights, misses, strict=True)]
        total = fsum(weights)
        weights = [weight / total for weight in weights]
    return weights


def _factor_keys(features: Sequence[str], retry: bool) -> list[str]:
    return [*(["retry"] if retry else []), *(f"feature {feature}" for feature in features)]


def _shared_terms(features: Sequence[str]) -> list[str]:
    return ["ease", *(f"feature {feature}" for feature in features)]


def _own_terms(arm: str, features: Sequence[str]) -> list[str]:
    return [f"arm {arm}", *(f"pair {arm} {feature}" for feature in features)]


# These give the same bits everywhere. IEEE 754 fixes the result of + - * / and the square root. `math.exp` and
# `math.log` vary with the C library, and `sum` with the Python version, so a choice that used them might not replay.


def exp(x: float) -> float:
    small = max(-30.0, min(x, 30.0)) / 64
    grown = (2 + small) / (2 - small)
    for _ in range(6):
        grown *= grown
    return grown


def log(x: float) -> float:
    for _ in range(6):
        x = sqrt(x)
    return 128 * (x - 1) / (x + 1)


def dot(first: Iterable[float], second: Iterable[float]) -> float:
    return fsum(map(mul, first, second))


def normal(seed: int, name: str) -> float:
    """A draw that is close to standard normal, and is a function of the seed and the name alone."""
    draws = hashlib.blake2b(f"{seed} {name}".encode(errors="replace"), digest_size=12).digest()
    return (sum(draws) - 12 * 127.5) / 256


def uniform(seed: int) -> float:
    return int.from_bytes(hashlib.blake2b(str(seed).encode(), digest_size=4).digest()) / 2**32
