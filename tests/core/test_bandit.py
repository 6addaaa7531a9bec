import hashlib
import math
import random
from dataclasses import replace

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from bernstein.core.bandit import Arm, Posterior, Situation, choose
from bernstein.core.bandit.policy import WARM_UP

TIERS = [Arm("small", tier=0), Arm("middle", tier=1), Arm("large", tier=2)]
PRICES = {"small": 0.1, "middle": 0.3, "large": 1.0}
MEDIUM = ("role:backend", "complexity:medium")


def work(posterior, solves, *, tasks, features=lambda number: MEDIUM, arms=TIERS, prices=PRICES, attempts=3):
    """The arms that each task went through."""
    paths = []
    for number in range(tasks):
        path = ()
        for left in range(attempts, 0, -1):
            situation = Situation(features(number), path, left)
            arm = choose(posterior, situation, arms, posterior.outcomes).arm
            path += (arm,)
            solved = solves(arm, situation.features)
            posterior.learn(situation, arm, solved, prices.get(arm))
            if solved:
                break
        paths.append(path)
    return paths


@pytest.mark.parametrize(
    ("complexity", "arm"), [("low", "small"), ("medium", "middle"), ("high", "large"), ("critical", "large")]
)
def test_with_no_experience_the_tier_suits_the_task(complexity, arm):
    situation = Situation((f"complexity:{complexity}",), attempts_left=4)
    assert {choose(Posterior(), situation, TIERS, seed).arm for seed in range(5)} == {arm}


def test_a_failure_escalates_and_the_strongest_tries_again():
    paths = work(Posterior(), lambda *_: False, tasks=8, features=lambda _: ("complexity:low",), attempts=4)
    assert paths[0] == ("small", "middle", "large", "large")
    assert all(list(path) == sorted(path, key=PRICES.get) for path in paths)


def test_without_tiers_the_strongest_seen_tries_again():
    arms, posterior = [Arm(name) for name in PRICES], Posterior()
    work(posterior, lambda arm, _: arm == "middle", tasks=20, arms=arms)
    assert choose(posterior, Situation(MEDIUM, tuple(PRICES)), arms, 0).arm == "middle"


@pytest.mark.parametrize("prices", [PRICES, {}], ids=["priced", "unpriced"])
def test_it_moves_down_to_a_cheap_tier_that_is_good_enough(prices):
    paths = work(Posterior(), lambda *_: True, tasks=25, prices=prices)
    assert set(paths[:WARM_UP]) == {("middle",)} and set(paths[-10:]) == {("small",)}


def test_it_stops_paying_for_tiers_that_never_solve_a_kind_of_task():
    def features(number):
        return ("role:docs" if number % 2 else "role:security", "complexity:medium")

    paths = work(
        Posterior(), lambda arm, it: arm == "large" or "role:docs" in it, tasks=200, features=features
    )
    assert paths[-39::2].count(("small",)) >= 18
    assert paths[-40::2].count(("large",)) >= 12


def test_a_last_attempt_goes_to_the_strongest_where_an_earlier_one_would_not():
    draws, posterior, chances = random.Random(1), Posterior(), {"small": 0.5, "middle": 0.6, "large": 0.9}
    for _ in range(60):
        for arm, chance in chances.items():
            posterior.learn(Situation(MEDIUM), arm, draws.random() < chance, PRICES[arm])
    assert choose(posterior, Situation(MEDIUM, attempts_left=3), TIERS, 0).arm == "small"
    assert choose(posterior, Situation(MEDIUM, attempts_left=1), TIERS, 0).arm == "large"


def test_it_notices_a_model_that_gets_worse():
    posterior = Posterior()
    work(posterior, lambda *_: True, tasks=100)
    paths = work(posterior, lambda arm, _: arm != "small", tasks=250)
    assert paths[-20:].count(("middle",)) >= 15


def test_a_dear_arm_that_began_badly_wins_its_place_back():
    arms, posterior, draws = [Arm("small"), Arm("large")], Posterior(), random.Random(0)
    posterior.learn(Situation(MEDIUM), "large", False, 1.0)
    for _ in range(900):
        posterior.learn(Situation(MEDIUM), "small", draws.random() < 0.7, 0.5)
    paths = work(posterior, lambda arm, _: arm == "large" or draws.random() < 0.7, tasks=60, arms=arms)
    assert posterior.belief("arm large").mean > posterior.belief("arm small").mean
    assert ("small", "large") in paths[-20:] or ("large",) in paths[-20:]


def leftovers_are_hopeless(prices):
    """What is learned where the small model solves two tasks in three, and no model solves the rest."""
    posterior = Posterior()
    for number in range(150):
        for tried in ((),) if number % 3 else ((), ("small",), ("small", "middle")):
            arm = list(prices)[len(tried)]
            posterior.learn(Situation(MEDIUM, tried), arm, number % 3 > 0, prices[arm])
    return posterior


@pytest.mark.parametrize(
    ("arms", "again"),
    [(TIERS, "middle"), ([Arm(name) for name in PRICES], "small")],
    ids=["tiers", "no tiers"],
)
def test_a_far_dearer_arm_is_spared_a_hopeless_task_and_the_attempt_is_still_made(arms, again):
    posterior = leftovers_are_hopeless({"small": 0.02, "middle": 0.05, "large": 1.0})
    choice = choose(posterior, Situation(MEDIUM, ("small", "middle"), 2), arms, 0)
    assert (choice.arm, choice.regret) == (again, 0) and "for its price" in choice.reason


def test_it_escalates_even_a_hopeless_task_where_repeats_would_cost_as_much():
    posterior = leftovers_are_hopeless({"small": 0.2, "middle": 0.6, "large": 1.0})
    assert choose(posterior, Situation(MEDIUM, ("small", "middle"), 2), TIERS, 0).arm == "large"


def test_a_first_failure_escalates_whatever_that_costs():
    posterior = leftovers_are_hopeless({"small": 0.02, "middle": 0.05, "large": 1.0})
    assert choose(posterior, Situation(MEDIUM, ("middle",), 3), TIERS, 0).arm == "large"


def test_failures_make_a_task_look_harder_and_unknown_costs_stay_unknown():
    arms = [replace(TIERS[0], prior_cost=0.2), *TIERS[1:]]
    fresh, failed = (choose(Posterior(), Situation(MEDIUM, it), arms, 0).estimates for it in ((), ("small",)))
    assert failed[2].chance < fresh[2].chance
    assert [it.cost for it in fresh] == [0.2, None, None]


def test_experience_is_bounded_and_keeps_what_is_in_use(monkeypatch):
    monkeypatch.setattr("bernstein.core.bandit.posterior.MAX_ENTRIES", 40)
    posterior = Posterior()
    for number in range(300):
        posterior.learn(
            Situation(("role:qa", f"files:{number}")), f"m{number}" if number % 2 else "usual", True, 1
        )
    assert max(map(len, (posterior.beliefs, posterior.costs, posterior.factors))) <= 40
    assert posterior.beliefs["arm usual"].seen == 150 and posterior.beliefs["feature role:qa"].seen == 300


def test_a_stored_sample_is_read():
    stored = b"""{"outcomes":9,"beliefs":{"arm large":{"mean":0.5,"variance":0.4,"seen":9,"last":9}},
        "costs":{"large":{"mean":1.25,"seen":9,"last":9}},"factors":{"retry":{"mean":2.0,"seen":3,"last":8}}}"""
    posterior = TypeAdapter(Posterior).validate_json(stored)
    large = choose(posterior, Situation(MEDIUM, ("small",)), TIERS, 0).estimates[2]
    assert (large.seen, large.cost) == (9, 2.5)


def test_the_bits_are_the_same_on_every_machine():
    """A deliberate change of the method changes this digest. A change of Python or processor must not."""
    posterior, draws = Posterior(), random.Random(7)
    paths = work(posterior, lambda *_: draws.random() < 0.5, tasks=30, arms=[Arm(name) for name in PRICES])
    state = [(term, it.mean.hex(), it.variance.hex()) for term, it in posterior.beliefs.items()]
    assert hashlib.sha256(orjson.dumps([paths, state])).hexdigest()[:16] == "d4145083dcdee281"


names = st.sampled_from("abcdefghijkl")
situations = st.builds(
    Situation,
    st.lists(st.sampled_from(["role:a", "complexity:high", "files:a b", ""]), max_size=3).map(tuple),
    st.lists(names, max_size=5).map(tuple),
    st.integers(0, 12),
)
costs = st.sampled_from([None, 0.0, 1e-9, 0.3, 1e6])
tiers = st.integers(0, 3)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(situations, names, st.booleans(), costs | st.just(math.nan)), max_size=20),
    situations,
    st.one_of(
        st.lists(st.builds(Arm, names, costs, tier), min_size=1, unique_by=lambda arm: arm.name)
        for tier in (tiers, st.none(), tiers | st.none())
    ),
    st.integers(),
)
def test_any_history_gives_a_sound_choice_that_survives_storage(history, situation, arms, seed):
    posterior = Posterior()
    for outcome in history:
        posterior.learn(*outcome)
    stored = orjson.dumps(posterior, option=orjson.OPT_SORT_KEYS)

    choice = choose(posterior, situation, arms, seed)

    assert orjson.dumps(posterior, option=orjson.OPT_SORT_KEYS) == stored
    assert choose(TypeAdapter(Posterior).validate_json(stored), situation, arms[::-1], seed) == choice
    assert {it.arm for it in choice.estimates} == {arm.name for arm in arms} >= {choice.arm}
    assert all(0 <= it.chance <= 1 and -1 <= it.score <= 1 for it in choice.estimates) and choice.regret >= 0
    failed = {arm.name for arm in arms} & set(situation.tried)
    if any(arm.tier is None for arm in arms) and len(failed) < len(arms) and choice.arm in failed:
        assert len(failed) >= 2 and "for its price" in choice.reason
