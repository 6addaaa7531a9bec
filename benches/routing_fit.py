"""Chooses the constants of `bernstein/core/bandit/fitted.py`. Run it with `python -m benches.routing_fit`.

It needs a C compiler and some minutes of one core. With `--report` it skips the search, and scores the
constants in use on the test tables.

The search is simultaneous perturbation (SPSA): each step moves every constant up or down at random, replays
a few training tables with that move and with its opposite, on the same draws, and leans toward the better.
"""

import ctypes
import random
import subprocess
import sys
import tempfile
from array import array
from math import exp, isclose
from pathlib import Path
from statistics import fmean, stdev

from benches import routing_goal as goal
from bernstein.core.bandit import fitted
from bernstein.core.bandit.arithmetic import normal, uniform
from bernstein.extras.measure.evaluation.routing import (
    Router,
    best_cascade,
    cascade,
    models_of,
    replay,
    shuffled,
)

START = {
    "EASE": 1,
    "EASE_VARIANCE": 1,
    "SPREAD": 2,
    "SPREAD_VARIANCE": 1,
    "PRICE": 0.5,
    "PRICE_VARIANCE": 0.1,
    "ARM_VARIANCE": 1,
    "FEATURE_VARIANCE": 0.1,
    "PAIR_VARIANCE": 0.1,
    "CHEAPEST_SHARE": 0.01,
    "RETRY_FACTOR": 1,
    "COST_POOLING": 10,
    "MOST_SURPRISE": 5,
    "FREE_ATTEMPTS": 0.5,
    "EXPLORATION": 1,
    "CAUTION": 0,
    "OVERHEAD": 0.01,
    "ALLOWANCE": 0.25,
    "LEAST_WORTH": 1,
    "MOST_WORTH": 10,
}
# A unit of movement adds this much. Every other constant is multiplied by e ** 0.5.
UNITS = {"EASE": 0.5, "SPREAD": 0.5, "PRICE": 0.15, "RETRY_FACTOR": 0.15, "CAUTION": 0.3, "ALLOWANCE": 0.03}
STEPS, BATCH, PROBE, RATE = 5000, 8, 0.6, 0.4
PULL = 0.0004
"""Toward the start at each step, so that a constant that makes no difference does not wander."""
_MODELS, _STARTS, _LONGEST = 12, 4000, 2000

Constants = dict[str, float]


class Table:
    """Packed for the fast path."""

    def __init__(self, seed: int) -> None:
        cases = goal.table(seed)
        singles = [cascade(cases, [model]) for model in models_of(cases)]
        self.seed, self.models, self.tasks = seed, len(singles), len(cases)
        self.best, self.dearest = max(it.solved for it in singles), max(it.cost_usd for it in singles)
        self.hindsight = best_cascade(cases).cost_usd / self.dearest
        self.feasible = self.hindsight <= goal.CEILING
        self.kinds = array("i", [int(case.kind) for case in cases])
        self.solves = array("b", [it.solved for case in cases for it in case.outcomes.values()])
        self.costs = array("d", [it.cost for case in cases for it in case.outcomes.values()])
        places = {id(case): place for place, case in enumerate(cases)}
        self.orders = [array("i", [places[id(it)] for it in shuffled(cases, n)]) for n in range(goal.ORDERS)]


class FastPath:
    def __init__(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            flags = ["-O3", "-march=native", "-ffp-contract=off", "-fno-math-errno", "-shared", "-fPIC"]
            source = Path(__file__).with_suffix(".c")
            subprocess.run(["cc", *flags, source, "-o", f"{folder}/replay.so", "-lm"], check=True)
            self._replay = ctypes.CDLL(f"{folder}/replay.so").replay
        # What `Router(0)` draws, choice by choice. Replays begin at different places in it.
        seeds, self._draws = random.Random(0), array("d")
        names = [f"{use}m{number}" for use in ("skill ", "") for number in range(_MODELS)]
        for _ in range(_STARTS + _LONGEST):
            seed = int(seeds.random() * 2**32)
            self._draws.extend([*(normal(seed, name) for name in names), uniform(seed)])

    def replay(self, constants: Constants, table: Table, order: int, start: int) -> tuple[int, float]:
        values, spent = array("d", [constants[name] for name in START]), array("d", [0])
        rows = map(_pointer, (table.orders[order], table.kinds, table.solves, table.costs))
        draws = _pointer(self._draws, start * (2 * _MODELS + 1))
        return self._replay(
            _pointer(values), table.models, table.tasks, *rows, draws, _pointer(spent)
        ), spent[0]

    def orders(self, constants: Constants, table: Table) -> tuple[list[float], list[float]]:
        """The gain and the share of each order."""
        starts = random.Random(table.seed).sample(range(_STARTS), goal.ORDERS)
        results = [self.replay(constants, table, order, start) for order, start in enumerate(starts)]
        return [solved - table.best for solved, _ in results], [cost / table.dearest for _, cost in results]

    def loss(self, constants: Constants, table: Table) -> float:
        gains, shares = self.orders(constants, table)
        return goal.loss(fmean(gains) / table.tasks, fmean(shares), table.feasible)


def _pointer(values: array, skip: int = 0) -> ctypes.c_void_p:
    return ctypes.c_void_p(values.buffer_info()[0] + skip * values.itemsize)


def check(fast: FastPath, constants: Constants) -> None:
    for seed in goal.TRAINING[:12]:
        real = replay(shuffled(goal.table(seed), 0), Router(0))
        solved, cost = fast.replay(constants, Table(seed), 0, 0)
        if solved != real.solved or not isclose(cost, real.cost_usd):
            sys.exit(f"routing_fit.c no longer follows the router: they differ on table {seed}.")


def constants_at(position: list[float]) -> Constants:
    return {
        name: start + UNITS[name] * moved if name in UNITS else start * exp(moved / 2)
        for (name, start), moved in zip(START.items(), position, strict=True)
    }


def search(fast: FastPath, tables: list[Table]) -> Constants:
    """The mean of the second half of the path, to two figures."""
    draws, path = random.Random(0), [[0.0] * len(START)]
    for step in range(STEPS):
        move, batch = [draws.choice((-1, 1)) for _ in START], draws.sample(tables, BATCH)
        here = list(zip(path[-1], move, strict=True))
        ends = (constants_at([at + by * way for at, way in here]) for by in (PROBE, -PROBE))
        ahead, behind = (fmean(fast.loss(end, table) for table in batch) for end in ends)
        lean = RATE * (1 - 0.75 * step / STEPS) * (behind - ahead)
        path.append([at * (1 - PULL) + lean * way for at, way in here])
    found = constants_at([fmean(it) for it in zip(*path[STEPS // 2 :], strict=True)])
    return {name: float(f"{value:.2g}") for name, value in found.items()}


def report(fast: FastPath, constants: Constants, tables: list[Table]) -> None:
    print(f"Loss {fmean(fast.loss(constants, table) for table in tables):.3f}")
    print("Hindsight's cost  Tables  Goal holds  Matches best  Solves  Cost  Deviation between orders")
    for low, high in ((0, 0.3), (0, 0.1), (0.1, 0.2), (0.2, 0.3), (0.3, 1)):
        results = [fast.orders(constants, it) for it in tables if low < it.hindsight <= high]
        gains, shares = ([fmean(it) for it in column] for column in zip(*results, strict=True))
        deviations = [fmean(map(stdev, column)) for column in zip(*results, strict=True)]
        print(
            f"{low:8.0%} to {high:4.0%}{len(results):8}{fmean(map(goal.holds, gains, shares)):12.0%}"
            f"{fmean(it >= 0 for it in gains):14.0%}{fmean(gains):+8.1f}{fmean(shares):6.0%}"
            f"  {deviations[0]:.1f} solves, {deviations[1]:.1%}",
            flush=True,
        )


def main() -> None:
    fast, constants = FastPath(), {name: getattr(fitted, name) for name in START}
    check(fast, constants)
    if "--report" not in sys.argv:
        constants = search(fast, [Table(seed) for seed in goal.TRAINING])
        print(*(f"{name} = {value}" for name, value in constants.items()), sep="\n")
    report(fast, constants, [Table(seed) for seed in goal.TEST])


if __name__ == "__main__":
    main()
