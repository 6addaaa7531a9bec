"""Merge queue policies on a virtual clock: `python -m benches.queues`.

Each gate run takes about one unit of time, a fixed number run at once, and a change is bad at random. Every policy
runs a failure again before it blames a change. Ours is the production class; the others are written out here.
"""

import heapq
import math
import sys
from itertools import count
from random import Random
from statistics import fmean

from bernstein.core.landing import PendingChange
from bernstein.core.speculative_queue import CandidateCommit, SpeculativeQueue
from bernstein.plan.model import Task

CHANGES, SEEDS = 48, 100
FIRST_SEED = 100
"""The queue's constants were chosen on earlier ones."""
RATES = (0, 0.05, 0.1, 0.2, 0.3, 0.4)
SLOTS = (1, 4, 8)
BATCH = 16
_TASK = Task(id="change", title="A change")


class Runs:
    """Gate runs in flight, each under a key."""

    def __init__(self, seed):
        self.now, self.started, self.live = 0.0, 0, {}
        self._random, self._ends, self._order = Random(f"runs {seed}"), [], count()

    def start(self, key):
        self.started += 1
        self.live[key] = number = next(self._order)
        heapq.heappush(self._ends, (self.now + self._random.uniform(0.95, 1.05), number, key))

    def next_to_end(self):
        while True:
            at, number, key = heapq.heappop(self._ends)
            if self.live.get(key) == number:
                self.now = at
                del self.live[key]
                return key


def ours(bad, slots, runs, batch=1):
    queue = SpeculativeQueue("", window=slots, batch=batch)
    changes = [PendingChange(number, _TASK, None) for number in range(len(bad))]
    failed_once = set()
    while changes:
        queue.set_changes(changes)
        while building := queue.arrange():
            for entry in building:
                commit = f"{entry.onto} {entry.number}"
                entry.built = CandidateCommit(commit, commit)
        runs.live = {
            it: n for it, n in runs.live.items() if it.gating and it in (*queue.entries, *queue.apart)
        }
        starting = queue.to_gate()
        for entry in starting:
            failed_once.discard(entry)
            if entry.full:
                runs.start(entry)
            else:
                queue.judged(entry, True, None)
        assert len(runs.live) <= slots
        if leaving := queue.to_land():
            for entry in leaving:
                queue.landed(entry, entry.built.commit)
        elif entry := queue.to_hand_back():
            queue.leave(entry)
            leaving = [entry]
        elif not starting:
            entry = runs.next_to_end()
            is_red = any(bad[int(it)] for it in entry.built.commit.split())
            if is_red and entry not in failed_once:
                failed_once.add(entry)
                queue.suspected(entry)
                if entry.gating:
                    runs.start(entry)
            else:
                queue.judged(entry, not is_red, None, own_fault=False)
        changes = [it for it in changes if all(it is not entry.change for entry in leaving)]


def ours_in_batches(bad, slots, runs):
    ours(bad, slots, runs, BATCH)


def serial(bad, slots, runs):
    for _ in range(len(bad) + sum(bad)):
        runs.start(None)
        runs.next_to_end()


def zuul(bad, slots, runs):
    """Each change on those ahead of it. At the first failure, those behind are rebuilt without it."""
    waiting, landed, failures, passed = list(range(len(bad))), (), {}, set()
    while waiting:
        line, wanted = landed, []
        for change in waiting:
            tree = (*line, change)
            wanted += [tree] if tree not in passed and failures.get(tree, 0) < 2 else []
            line = line if tree in failures else tree
            if len(wanted) == slots:
                break
        runs.live = {tree: number for tree, number in runs.live.items() if tree in wanted}
        for tree in wanted:
            if tree not in runs.live:
                runs.start(tree)
        tree = runs.next_to_end()
        if any(bad[it] for it in tree):
            failures[tree] = failures.get(tree, 0) + 1
        else:
            passed.add(tree)
        while waiting and ((front := (*landed, waiting[0])) in passed or failures.get(front) == 2):
            landed, waiting = front if front in passed else landed, waiting[1:]


def bors(bad, slots, runs):
    """One batch at a time. One that fails is halved, and both halves go back to the front."""
    batches = [bad[at : at + BATCH] for at in range(0, len(bad), BATCH)]
    while batches:
        batch = batches.pop(0)
        serial([batch == [True]], slots, runs)
        if any(batch) and (half := len(batch) // 2):
            batches[:0] = [batch[:half], batch[half:]]


def hindsight(bad, slots, runs):
    """It knows which are bad, so no run is wasted and no slot is idle."""
    runs.started = len(bad) + sum(bad)
    runs.now = max(math.ceil(runs.started / slots), 1 + any(bad))


POLICIES = (serial, zuul, ours, hindsight, bors, ours_in_batches)


def measure(policy, rate, slots, seeds=SEEDS):
    """The mean time until the queue is empty, and the mean number of gate runs that were started."""
    every = [Runs(seed) for seed in range(FIRST_SEED, FIRST_SEED + seeds)]
    for seed, runs in enumerate(every, FIRST_SEED):
        random = Random(seed)
        policy([random.random() < rate for _ in range(CHANGES)], slots, runs)
    return fmean(it.now for it in every), fmean(it.started for it in every)


def main(seeds=SEEDS):
    print("| At once | Bad |", " | ".join(it.__name__.replace("_", " ") for it in POLICIES), "|")
    print("|---" * (2 + len(POLICIES)) + "|")
    for slots in SLOTS:
        for rate in RATES:
            cells = ("{:.1f} ({:.0f})".format(*measure(it, rate, slots, seeds)) for it in POLICIES)
            print(f"| {slots} | {rate:.0%} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
