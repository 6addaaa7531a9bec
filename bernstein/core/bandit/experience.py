"""What the router has learned: how able each arm is, and what it costs.

A task has a hidden difficulty, and an arm solves it with the chance `logistic(skill - spread * difficulty)`.
A failure therefore makes the task look harder for every arm, and an arm that only ever gets others' leftovers
is not taken for a weak one. Skill is a sum of terms with normal priors: one that all arms share, one for the
arm's price, one for the arm, one for each feature, and one for each feature on that arm. Each outcome updates
them by one step of an extended Kalman filter.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import fsum, isfinite, prod

from bernstein.core.bandit import fitted
from bernstein.core.bandit.arithmetic import dot, exp, log
from bernstein.core.bandit.values import Situation

# A standard normal difficulty, on a grid.
_STEP = 0.7
DIFFICULTIES = tuple(_STEP * level for level in range(-3, 4))
SHARES = (0.038, 0.106, 0.216, 0.28, 0.216, 0.106, 0.038)

# Mean and variance, in log-odds.
PRIORS = {
    "ease": (fitted.EASE, fitted.EASE_VARIANCE),
    "spread": (fitted.SPREAD, fitted.SPREAD_VARIANCE),
    "price": (fitted.PRICE, fitted.PRICE_VARIANCE),
    "arm": (0.0, fitted.ARM_VARIANCE),
    "feature": (0.0, fitted.FEATURE_VARIANCE),
    "pair": (0.0, fitted.PAIR_VARIANCE),
}
MEMORY = 2000
"""Outcomes after which half of the certainty is gone, since the model behind a name may change."""
COST_MEMORY = 200
MAX_ENTRIES = 1000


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
class Experience:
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
        dearness, price = self.dearness(), self._mean("price")
        shared = fsum(map(self._mean, _shared_terms(features)))
        return {
            arm: shared + price * dearness.get(arm, 0) + fsum(map(self._mean, _own_terms(arm, features)))
            for arm in arms
        }

    def dearness(self) -> dict[str, float]:
        """The logarithm of each arm's cost, against the average arm's."""
        top = max((cost.mean for cost in self.costs.values()), default=0) or 1
        logs = {arm: log(max(cost.mean / top, fitted.CHEAPEST_SHARE)) for arm, cost in self.costs.items()}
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
        return self.factors.get(key) or Average(fitted.RETRY_FACTOR if key == "retry" else 1)

    def _mean(self, term: str) -> float:
        return held.mean if (held := self.beliefs.get(term)) else PRIORS[term.partition(" ")[0]][0]

    def _learn_skill(self, situation: Situation, arm: str, solved: bool) -> None:
        features, dearness = situation.features, self.dearness()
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
        by_price = {name: dearness.get(name, 0) for name in skills}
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
            surprise = 1 + (min(ordinary / usual.mean, fitted.MOST_SURPRISE) - 1) / max(1, len(keys) / 2)
            for key in keys:
                factor = self._factor(key)
                self._average(self.factors, key, factor.mean * surprise, factor, fitted.COST_POOLING)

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
