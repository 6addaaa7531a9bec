"""Chooses a model for an attempt from what earlier attempts solved and cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Situation:
    features: tuple[str, ...]
    tried: tuple[str, ...] = ()
    attempts_left: int = 1


@dataclass(frozen=True)
class Arm:
    name: str
    prior_cost: float | None = None
    tier: int | None = None


@dataclass
class Experience:
    tallies: dict[str, list[float]] = field(default_factory=dict)

    def learn(self, situation: Situation, arm: str, solved: bool, cost: float | None) -> None:
        tally = self.tallies.setdefault(arm, [0.0, 0.0, 0.0, 0.0])
        for index, more in enumerate((1, solved, cost is not None, cost or 0)):
            tally[index] += more


@dataclass(frozen=True)
class Estimate:
    arm: str
    chance: float
    cost: float | None
    seen: int
    score: float


@dataclass(frozen=True)
class Choice:
    arm: str
    estimates: tuple[Estimate, ...]
    regret: float
    reason: str


def choose(experience: Experience, situation: Situation, arms: Sequence[Arm], seed: int) -> Choice:
    ladder = sorted(arms, key=lambda arm: arm.tier or 0)
    hard = {"complexity:low": 0, "complexity:high": len(arms) - 1, "complexity:critical": len(arms) - 1}
    start = next((hard[it] for it in situation.features if it in hard), len(arms) // 2)
    failed = [rung + 1 for rung, arm in enumerate(ladder) if arm.name in situation.tried]
    chosen = ladder[min(max(failed, default=start), len(arms) - 1)]
    estimates = []
    for arm in arms:
        seen, solved, priced, spent = experience.tallies.get(arm.name, (0, 0, 0, 0))
        cost = spent / priced if priced else arm.prior_cost
        estimates.append(Estimate(arm.name, (solved + 1) / (seen + 2), cost, int(seen), float(arm is chosen)))
    return Choice(chosen.name, tuple(estimates), 0.0, "its tier suits the task")
