"""Chooses the model for an attempt from what earlier attempts solved and cost. `docs/cost.md` has the method."""

from bernstein.core.bandit.choosing import choose
from bernstein.core.bandit.experience import Experience
from bernstein.core.bandit.tiers import by_tier
from bernstein.core.bandit.values import Arm, Choice, Estimate, Situation

__all__ = ["Arm", "Choice", "Estimate", "Experience", "Situation", "by_tier", "choose"]
