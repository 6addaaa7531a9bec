"""The router on made-up outcomes, and the time that a choice takes. Run it with `python -m benches.routing`."""

import time
from statistics import fmean, median

from bernstein.core.bandit import Arm, Posterior, Situation, choose
from bernstein.extras.measure.evaluation.outcomes import RecordedTask
from bernstein.extras.measure.evaluation.routing import (
    BanditPolicy,
    EpsilonGreedy,
    best_cascade,
    replay,
    shuffled,
)
from tests.evaluation import families
from tests.evaluation.leaderboards import leaderboard

SEEDS, ORDERS = 5, 3
TEST_SEEDS = range(100_000, 100_100)
"""The constants were fitted on other tables."""
CEILING = 0.3
HARD = [(families.STEEP, 0), (families.USELESS_CHEAP, 0), (families.SPECIALISTS, 5)]
FAMILIES = {
    "ladder": (families.LADDER, {}),
    "near ties": (families.NEAR_TIES, {}),
    "specialists": (families.SPECIALISTS, {"speciality": 5}),
    "independent failures": (families.LADDER, {"spread": 0}),
    "three models": (families.LADDER[::3], {}),
    "steep": (families.STEEP, {}),
    "useless cheap models": (families.USELESS_CHEAP, {}),
}


def quality() -> None:
    for name, (models, shape) in FAMILIES.items():
        tables, line = [families.cases(models, seed=seed, **shape) for seed in range(SEEDS)], f"{name:22}"
        for policy in (BanditPolicy, EpsilonGreedy):
            results = (
                families.against_singles(it, replay(it, policy(seed))) for seed, it in enumerate(tables)
            )
            gain, share = map(fmean, zip(*results, strict=True))
            line += f"  {policy.__name__} {gain:+6.1f} at {share:4.0%}"
        print(line, flush=True)


def made_up_table(seed: int) -> list[RecordedTask]:
    """One in ten is of a hard family."""
    if seed % 10:
        return leaderboard(seed)
    models, speciality = HARD[seed // 10 % len(HARD)]
    return families.cases(models, seed=seed, speciality=speciality)


def meets_goal(gain: float, share: float) -> bool:
    """It solves as many as the best single model, for at most 30% of the dearest one's cost."""
    return gain >= 0 and share <= CEILING


def on_test_tables() -> None:
    """Those on which some fixed cascade meets the goal, in hindsight."""
    every = map(made_up_table, TEST_SEEDS)
    tables = [it for it in every if families.against_singles(it, best_cascade(it))[1] <= CEILING]
    for policy in (BanditPolicy, EpsilonGreedy):
        rows = []
        for table in tables:
            results = [replay(shuffled(table, seed), policy(seed)) for seed in range(ORDERS)]
            gain, share = map(
                fmean, zip(*(families.against_singles(table, it) for it in results), strict=True)
            )
            repeats = share * fmean(it.repeats_usd for it in results) / fmean(it.cost_usd for it in results)
            rows.append((meets_goal(gain, share), gain, share, meets_goal(gain, share + repeats), repeats))
        held, gain, share, still, repeats = map(fmean, zip(*rows, strict=True))
        print(
            f"{policy.__name__}: the goal holds on {held:.0%} of {len(tables)} tables, {gain:+.1f} at {share:.0%}. "
            f"With repeats paid for, on {still:.0%}, at {share + repeats:.0%}.",
            flush=True,
        )


def speed() -> None:
    posterior, arms, seconds = Posterior(), [Arm(f"m{n}") for n in range(8)], []
    situation = Situation(("role:backend", "complexity:medium", "scope:small", "files:src"), attempts_left=4)
    for seed in range(500):
        start = time.thread_time()
        arm = choose(posterior, situation, arms, seed).arm
        seconds.append(time.thread_time() - start)
        posterior.learn(situation, arm, seed % 3 > 0, int(arm[1]) + 1)
    print(f"A choice among eight arms: {median(seconds) * 1000:.2f} ms of processor time")


if __name__ == "__main__":
    speed()
    quality()
    on_test_tables()
