import hashlib
import os
import subprocess
import sys
from collections import Counter

import pytest

from bernstein.testing.simulation import Hazard, Scenario, check, simulate

SEEDS, GROUP = 200, 25


@pytest.mark.parametrize("first", range(0, SEEDS, GROUP))
def test_every_promise_is_kept(first):
    met, endings = Counter(), set()
    for seed in range(first, first + GROUP):
        outcome = simulate(Scenario.of(seed))
        assert not check(outcome), f"python -m benches.simulate --show {seed}"
        met += outcome.met
        endings.add(outcome.final.state)
    # Runs that met nothing, or got nowhere, would keep every promise too.
    assert len(met) >= 0.75 * len(Hazard)
    assert endings == {"succeeded", "failed"}


@pytest.mark.parametrize("seed", [411, 580])
def test_a_hanging_gate_is_ended_though_rounding_leaves_some_of_its_time(seed):
    assert not check(simulate(Scenario.of(seed)))


def test_a_merge_queue_that_starts_during_a_hard_stop_builds_nothing():
    assert not check(simulate(Scenario.of(2466)))


def test_a_check_of_the_goal_may_be_the_first_to_find_a_provider_logged_out():
    assert not check(simulate(Scenario.of(2846)))


def test_taking_a_task_over_from_an_outside_worker_costs_no_attempt():
    assert not check(simulate(Scenario.of(9350)))


def test_a_seed_gives_the_same_journal_in_another_process():
    script = """
import hashlib
from bernstein.testing.simulation import Scenario, simulate
for seed in reversed(range(6)):
    print(hashlib.sha256(simulate(Scenario.of(seed)).journal).hexdigest())
"""
    environment = os.environ | {"PYTHONHASHSEED": "1", "TZ": "Asia/Tokyo"}
    there = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()
    here = [hashlib.sha256(simulate(Scenario.of(seed)).journal).hexdigest() for seed in range(6)]
    assert here == there[::-1]
    assert len(set(here)) == len(here)
