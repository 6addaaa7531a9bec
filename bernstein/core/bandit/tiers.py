"""The choice that needs no experience: the tier that suits the task, then the next one up."""

from collections.abc import Sequence

from bernstein.core.bandit.values import Arm, Situation


def by_tier(situation: Situation, arms: Sequence[Arm]) -> tuple[str, str]:
    """An arm, and the reason for it."""
    ladder = [arm.name for arm in sorted(arms, key=lambda arm: (arm.tier or 0, arm.name))]
    top = len(ladder) - 1
    if failed := [rung for rung, name in enumerate(ladder) if name in situation.tried]:
        if max(failed) == top:
            return ladder[top], "it is the strongest, so it tries again"
        return ladder[max(failed) + 1], f"{ladder[max(failed)]} failed, so the next tier tries"
    traits = dict(feature.partition(":")[::2] for feature in situation.features)
    complexity = traits.get("complexity", "medium")
    rungs = {"low": top // 2 if traits.get("scope", "small") != "small" else 0, "medium": (top + 1) // 2}
    return ladder[rungs.get(complexity, top)], f"its tier suits a task of {complexity} complexity"
