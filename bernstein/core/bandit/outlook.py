"""What experience and the priors say of each arm on one task."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, sqrt

from bernstein.core.bandit.arithmetic import exp, normal
from bernstein.core.bandit.experience import PRIORS, Experience
from bernstein.core.bandit.fitted import EXPLORATION, FREE_ATTEMPTS, OVERHEAD
from bernstein.core.bandit.plans import Option
from bernstein.core.bandit.values import Arm, Situation

# From the weakest tier to the strongest, before any evidence: in log-odds, and in the logarithm of cost.
_SKILL_SPAN, _COST_SPAN = 2.0, 2.0


@dataclass(frozen=True)
class Prospect:
    arm: str
    rung: int | None
    skill: float
    doubt: float
    """The skill's standard deviation."""
    seen: int
    dollars: float | None
    """For an ordinary attempt, if there is evidence or a prior."""
    share: float
    """Of the dearest arm's cost. It is a guess where `dollars` is unknown."""


class Outlook:
    def __init__(self, experience: Experience, situation: Situation, arms: Sequence[Arm]) -> None:
        self._experience = experience
        self.tiered = all(arm.tier is not None for arm in arms)
        arms = sorted(arms, key=lambda arm: (arm.tier or 0, arm.name))
        heights = [rung / max(len(arms) - 1, 1) - 0.5 if self.tiered else 0 for rung in range(len(arms))]
        self.skills = experience.skills([*(arm.name for arm in arms), *situation.tried], situation.features)
        dollars, priced = zip(*(_dollars(experience, arm) for arm in arms), strict=True)
        costs = [
            cost * n / (n + FREE_ATTEMPTS) if n else cost
            for cost, n in zip(_with_guesses(dollars, heights), priced, strict=True)
        ]
        dearest = max(costs) or 1
        dearness, price = experience.dearness(), experience.belief("price").mean
        self.prospects = []
        for rung, arm in enumerate(arms):
            own = experience.belief(f"arm {arm.name}")
            if self.tiered:
                # A tier says more than a price, and fades like any prior as the arm is seen.
                by_tier = _SKILL_SPAN * heights[rung] - price * dearness.get(arm.name, 0)
                self.skills[arm.name] += by_tier * own.variance / PRIORS["arm"][1]
            self.prospects.append(
                Prospect(
                    arm.name,
                    rung if self.tiered else None,
                    self.skills[arm.name],
                    sqrt(own.variance),
                    own.seen,
                    dollars[rung],
                    costs[rung] / dearest,
                )
            )

    def expected(self) -> list[Option]:
        return [self._option(it, 0) for it in self.prospects]

    def sampled(self, seed: int) -> list[Option]:
        """Thompson sampling, tempered."""
        return [self._option(it, EXPLORATION * normal(seed, f"skill {it.arm}")) for it in self.prospects]

    def _option(self, prospect: Prospect, deviations: float) -> Option:
        misses = self._experience.misses(prospect.skill + deviations * prospect.doubt)
        return Option(prospect.arm, misses, prospect.share + OVERHEAD, prospect.rung)


def _dollars(experience: Experience, arm: Arm) -> tuple[float | None, int]:
    """A prior counts as one attempt."""
    if (known := experience.costs.get(arm.name)) is None:
        return arm.prior_cost, 0
    if arm.prior_cost is None:
        return known.mean, known.seen
    return (known.mean * known.seen + arm.prior_cost) / (known.seen + 1), known.seen


def _with_guesses(dollars: Sequence[float | None], heights: Sequence[float]) -> list[float]:
    """An unknown cost is not zero. It is taken to be like the known ones, allowing for the tiers."""
    usual = [exp(_COST_SPAN * height) for height in heights]
    scales = [cost / it for cost, it in zip(dollars, usual, strict=True) if cost]
    scale = fsum(scales) / len(scales) if scales else 1
    return [scale * it if cost is None else cost for cost, it in zip(dollars, usual, strict=True)]
