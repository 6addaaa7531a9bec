import json
from itertools import permutations

import pytest
from click.testing import CliRunner

from bernstein.cli import bernstein
from bernstein.extras.measure.evaluation.outcomes import Outcome, RecordedTask
from bernstein.extras.measure.evaluation.routing import (
    ATTEMPTS,
    BanditPolicy,
    EpsilonGreedy,
    best_cascade,
    cascade,
    models_of,
    replay,
    with_misses,
)
from tests.evaluation import families
from tests.evaluation.leaderboards import leaderboard


@pytest.mark.parametrize(
    ("models", "shape"),
    [
        (families.LADDER, {}),
        (families.NEAR_TIES, {}),
        (families.SPECIALISTS, {"speciality": 5}),
        (families.LADDER, {"spread": 0}),
    ],
    ids=["ladder", "near ties", "specialists", "independent failures"],
)
def test_it_matches_the_best_model_for_under_a_third_of_the_price(models, shape):
    table = families.cases(models, **shape)
    gain, share = families.against_singles(table, replay(table, BanditPolicy(0)))
    assert gain >= 0 and share <= 0.3


def test_where_cheap_models_are_useless_it_pays_for_results():
    table = families.cases(families.USELESS_CHEAP)
    gain, share = families.against_singles(table, replay(table, BanditPolicy(0)))
    assert gain >= -5 and share < 1.1


def test_with_two_cheap_models_hopeless_tasks_do_not_go_to_the_dear_ones():
    table = families.cases([(0.03, 1.3), (0.05, 1.3), (0.6, 1), (0.8, 1.2), (1, 1.4)], spread=5)
    gain, share = families.against_singles(table, replay(table, BanditPolicy(0)))
    assert gain >= 0 and share <= 0.3


def test_a_repeat_ends_the_task_and_its_price_is_shown_apart():
    class Stubborn(EpsilonGreedy):
        def pick(self, situation, models):
            return models[min(len(situation.tried), 1)]

    table = [RecordedTask("", {f"m{n}": Outcome(n > 1, 10.0**n) for n in range(4)})]
    result = replay(table, Stubborn(0))
    assert (result.solved, result.cost_usd, result.repeats_usd) == (0, 11, 20)
    assert result.tries == {"m0": 1, "m1": 1, "m2": 0, "m3": 0}


def test_leaderboards_are_seeded_and_span_their_ranges():
    tables = [leaderboard(seed) for seed in range(20)]
    assert tables[0] == leaderboard(0) != tables[1]
    assert all(150 <= len(it) <= 500 and 4 <= len(models_of(it)) <= 12 for it in tables)
    shares = [families.against_singles(it, best_cascade(it))[1] for it in tables]
    assert min(shares) < 0.1 and max(shares) > 0.5


def test_the_currency_makes_no_difference():
    table = families.cases(families.LADDER, tasks=40)
    dearer = [
        RecordedTask(
            case.kind, {model: Outcome(it.solved, it.cost * 1024) for model, it in case.outcomes.items()}
        )
        for case in table
    ]
    assert replay(table, BanditPolicy(3)).tries == replay(dearer, BanditPolicy(3)).tries


@pytest.mark.parametrize("policy", [BanditPolicy, EpsilonGreedy])
def test_every_try_is_paid_for_and_no_model_is_tried_twice(policy):
    hopeless = [
        RecordedTask("", {f"m{n}": Outcome(False, 1.0) for n in range(models)}) for models in (6, 2, 1)
    ]
    result = replay(hopeless, policy(0))
    assert (result.solved, result.cost_usd) == (0, ATTEMPTS + 2 + 1)


@pytest.mark.parametrize("policy", [BanditPolicy, EpsilonGreedy])
def test_outcomes_that_were_not_chosen_are_not_seen(policy):
    table, looked = families.cases(families.LADDER, tasks=20), []

    class Watched(dict):
        def __getitem__(self, model):
            looked.append(model)
            return super().__getitem__(model)

    result = replay([RecordedTask(case.kind, Watched(case.outcomes)) for case in table], policy(0))
    assert len(looked) == sum(result.tries.values())


@pytest.mark.parametrize("seed", range(3))
def test_the_best_cascade_is_what_trying_every_one_finds(seed):
    table = families.cases(families.LADDER[2:7], seed=seed, tasks=30)
    every = [cascade(table, it) for n in range(ATTEMPTS) for it in permutations(models_of(table), n + 1)]
    goal = max(it.solved for it in every if len(it.tries) == 1)
    assert best_cascade(table).cost_usd == min(it.cost_usd for it in every if it.solved >= goal)


def test_a_wrong_answer_that_is_missed_lands_and_ends_its_task():
    table = families.cases(families.LADDER, tasks=60)
    assert with_misses(table, 0, 0) == table
    blind = replay(with_misses(table, 1, 0), BanditPolicy(0))
    assert sum(blind.tries.values()) == blind.solved + blind.wrong == 60 and blind.wrong
    hopeless = with_misses([RecordedTask("", {"m": Outcome(False, 1.0)})] * 1000, 0.25, 0)
    assert 200 < cascade(hopeless, ["m"]).wrong == replay(hopeless, BanditPolicy(0)).wrong < 300


def test_a_model_that_is_named_the_strongest_has_the_last_attempt():
    table = [RecordedTask("", {f"m{n}": Outcome(n == 5, 10.0**n) for n in range(6)})] * 20
    assert replay(table, BanditPolicy(0), "m5").solved == 20


def test_the_command(tmp_path):
    table, file = families.cases(families.LADDER[:3], tasks=20), tmp_path / "outcomes.csv"
    rows = (
        f"t{n},{case.kind},{model},{it.solved:d},{it.cost!r}"
        for n, case in enumerate(table)
        for model, it in case.outcomes.items()
    )
    file.write_text("\n".join(["task,class,model,solved,cost_usd", *rows]))

    def run(*flags):
        return CliRunner().invoke(bernstein, ["eval", "routing", str(file), *flags])

    report, expected = (
        json.loads(run("--seed", "4", "--orders", "2", "--json").stdout),
        replay(table, BanditPolicy(4)),
    )
    assert (report["tasks"], report["solved"], report["cost_usd"]) == (20, expected.solved, expected.cost_usd)
    assert report["baselines"]["models"]["m1"]["solved"] == sum(case.outcomes["m1"].solved for case in table)
    assert len(report["orders"]) == 2
    text = run("--orders", "2").stdout
    assert all(
        it in text for it in ("epsilon-greedy", "in hindsight", "only m2", "2 other orders", "never err")
    )

    blind = json.loads(run("--miss-rate", "1", "--json").stdout)
    assert report["wrong"] == 0 and blind["wrong"] == 20 - blind["solved"] > 0
    assert {run("--miss-rate", it).exit_code for it in ("25", "-1", "nan")} == {2}

    hopeless = (f"t{n},m{model},0,{100**model}" for n in range(30) for model in range(3))
    file.write_text("\n".join(["task,model,solved,cost_usd", *hopeless]))
    assert "try again" in run().stdout and json.loads(run("--json").stdout)["repeats_usd"] > 0

    file.write_text("task,model,solved,cost_usd\nt,free,1,0")
    assert run().exit_code == 0
    file.unlink()
    assert run().exit_code == 2 and "cannot be read" in run().stderr
