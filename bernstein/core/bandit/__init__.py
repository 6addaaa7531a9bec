"""Chooses the model for an attempt from what earlier attempts solved and cost. `docs/reference/cost.md` has the method."""

from bernstein.core.bandit.policy import by_tier, choose
from bernstein.core.bandit.posterior import Arm, ArmChoice, Estimate, Posterior, Situation

__all__ = ["Arm", "ArmChoice", "Estimate", "Posterior", "Situation", "by_tier", "choose"]
