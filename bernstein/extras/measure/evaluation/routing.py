"""Replays the router over recorded outcomes, beside the policies that it has to beat.

A policy sees an outcome only after choosing that model, and pays for every try. Where the router would
have a model try again, the task ends unsolved, since a record holds one try.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import fsum, inf
from typing import Protocol

from bernstein.config.model import Settings
from bernstein.core.bandit import Arm, Posterior, Situation, choose
from bernstein.extras.measure.evaluation.outcomes import Outcome, RecordedTask

ATTEMPTS = 1 + Settings().max_retries
EPSILON = 0.1


@dataclass(frozen=True)
class PolicyResult:
    """What one policy solved and spent over all the tasks."""

    solved: int
    cost_usd: float
    tries: dict[str, int]
    """By model."""
    repeats_usd: float = 0.0
    """What the repeats that the router asked for would have added, had they all failed at the same cost."""
    wrong: int = 0
    """Answers that landed although they did not solve their task."""


class RoutingPolicy(Protocol):
    def pick(self, situation: Situation, models: Sequence[str]) -> str: ...

    def learn(self, situation: Situation, model: str, solved: bool, cost: float) -> None: ...


class BanditPolicy:
    """The one that runs use, with no knowledge: it gets no tiers and no prices."""

    def __init__(self, seed: int) -> None:
        self._posterior, self._random = Posterior(), random.Random(seed)

    def pick(self, situation: Situation, models: Sequence[str]) -> str:
        seed = int(self._random.random() * 2**32)
        return choose(self._posterior, situation, [Arm(model) for model in models], seed).arm

    def learn(self, situation: Situation, model: str, solved: bool, cost: float) -> None:
        self._posterior.learn(situation, model, solved, cost)


class EpsilonGreedy:
    """Takes the most solves per dollar so far, and one time in ten any model."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._solved: dict[str, int] = defaultdict(int)
        self._spent: dict[str, float] = defaultdict(float)

    def pick(self, situation: Situation, models: Sequence[str]) -> str:
        fresh = [model for model in models if model not in situation.tried]
        if self._random.random() < EPSILON:
            return fresh[int(self._random.random() * len(fresh))]
        return max(fresh, key=lambda it: (self._solved[it] + 1) / self._spent[it] if self._spent[it] else inf)

    def learn(self, situation: Situation, model: str, solved: bool, cost: float) -> None:
        self._solved[model] += solved
        self._spent[model] += cost


def with_misses(cases: Sequence[RecordedTask], rate: float, seed: int) -> list[RecordedTask]:
    """As checks see them that pass each wrong answer with this chance. Every policy meets the same misses."""
    draws = random.Random(f"misses {seed}")

    def checked(outcome: Outcome) -> Outcome:
        return replace(outcome, missed=draws.random() < rate and not outcome.solved)

    return [
        RecordedTask(it.kind, {name: checked(it.outcomes[name]) for name in sorted(it.outcomes)})
        for it in cases
    ]


def replay(
    cases: Sequence[RecordedTask], policy: RoutingPolicy, strongest: str | None = None
) -> PolicyResult:
    """A record does not say which model is the strongest. If one is named, it has each task's last attempt."""
    costs: list[float] = []
    wrong = 0
    solved, repeats, tries = 0, [], dict.fromkeys(models_of(cases), 0)
    for case in cases:
        features, models = (f"class:{case.kind}",) if case.kind else (), sorted(case.outcomes)
        paid: dict[str, float] = {}
        for left in range(min(ATTEMPTS, len(models)), 0, -1):
            situation = Situation(features, tuple(paid), left)
            model = policy.pick(situation, models)
            is_last = left == 1 or model in paid
            if is_last and strongest and strongest in models and strongest not in paid:
                repeats.append(paid.get(model, 0) * (left - 1))
                model = strongest
            elif model in paid:
                repeats.append(paid[model] * left)
                break
            outcome = case.outcomes[model]
            policy.learn(situation, model, outcome.lands, outcome.cost)
            paid[model] = outcome.cost
            tries[model] += 1
            solved, wrong = solved + outcome.solved, wrong + outcome.missed
            if outcome.lands or is_last:
                break
        costs += paid.values()
    return PolicyResult(solved, round(fsum(costs), 9), tries, round(fsum(repeats), 9), wrong)


def shuffled(cases: Sequence[RecordedTask], seed: int) -> list[RecordedTask]:
    draws = random.Random(f"order {seed}")  # Of its methods, only `random` is the same in every Python.
    return sorted(cases, key=lambda _: draws.random())


def models_of(cases: Sequence[RecordedTask]) -> list[str]:
    return sorted({model for case in cases for model in case.outcomes})


def cascade(cases: Sequence[RecordedTask], models: Sequence[str]) -> PolicyResult:
    """The same models in the same order for every task, until an answer lands."""
    left, cost, tries, wrong = list(cases), 0.0, {}, 0
    for model in models:
        tries[model] = sum(model in case.outcomes for case in left)
        wrong += sum(case.outcomes[model].missed for case in left if model in case.outcomes)
        cost, left = cost + _cost(left, model), _unsolved(left, model)
    return PolicyResult(len(cases) - len(left) - wrong, round(cost, 9), tries, wrong=wrong)


def best_cascade(cases: Sequence[RecordedTask]) -> PolicyResult:
    """With hindsight: the cheapest that solves as many as the best single model."""
    singles = {model: cascade(cases, [model]) for model in models_of(cases)}
    models = sorted(singles, key=lambda model: singles[model].cost_usd)
    best = max(models, key=lambda model: singles[model].solved)
    goal, order, lowest = singles[best].solved, [best], singles[best].cost_usd
    cheapest: dict[frozenset[str], float] = {}

    def extend(path: list[str], cost: float, left: list[RecordedTask]) -> None:
        nonlocal order, lowest
        for model in (it for it in models if it not in path):
            used, more = frozenset([*path, model]), cost + _cost(left, model)
            if more >= min(lowest, cheapest.get(used, inf)):
                continue
            cheapest[used], rest = more, _unsolved(left, model)
            if len(cases) - len(rest) >= goal:
                order, lowest = [*path, model], more
            elif len(used) < ATTEMPTS:
                extend([*path, model], more, rest)

    extend([], 0.0, list(cases))
    return cascade(cases, order)


def _cost(cases: Sequence[RecordedTask], model: str) -> float:
    return fsum([case.outcomes[model].cost for case in cases if model in case.outcomes])


def _unsolved(cases: Sequence[RecordedTask], model: str) -> list[RecordedTask]:
    return [case for case in cases if model not in case.outcomes or not case.outcomes[model].lands]
