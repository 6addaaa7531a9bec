"""The router on made-up outcomes, and the time that a choice takes. Run it with `python -m benches.routing`."""

import time
from statistics import fmean, median

from bernstein.core.bandit import Arm, Experience, Situation, choose
from bernstein.evaluation.routing import EpsilonGreedy, Router, replay
from tests.evaluation import families

SEEDS = 5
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
        for policy in (Router, EpsilonGreedy):
            results = (
                families.against_singles(it, replay(it, policy(seed))) for seed, it in enumerate(tables)
            )
            gain, share = map(fmean, zip(*results, strict=True))
            line += f"  {policy.__name__} {gain:+6.1f} at {share:4.0%}"
        print(line, flush=True)


def speed() -> None:
    experience, arms, seconds = Experience(), [Arm(f"m{n}") for n in range(8)], []
    situation = Situation(("role:backend", "complexity:medium", "scope:small", "files:src"), attempts_left=4)
    for seed in range(500):
        start = time.thread_time()
        arm = choose(experience, situation, arms, seed).arm
        seconds.append(time.thread_time() - start)
        experience.learn(situation, arm, seed % 3 > 0, int(arm[1]) + 1)
    print(f"A choice among eight arms: {median(seconds) * 1000:.2f} ms of processor time")


if __name__ == "__main__":
    speed()
    quality()
