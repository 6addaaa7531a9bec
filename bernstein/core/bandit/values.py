"""What the router is asked, and what it answers."""

from dataclasses import dataclass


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
class Choice:
    arm: str
    estimates: tuple[Estimate, ...]
    regret: float
    """The score that this choice gives up against the highest, in order to explore or to follow the tiers."""
    reason: str
