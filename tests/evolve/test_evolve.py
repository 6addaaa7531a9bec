"""`bernstein --evolve` with scripted agents. tests/real/test_evolve.py has the rounds that take longer."""

import random
import shutil

import pytest

from bernstein.extras.evolve import verdict
from bernstein.extras.measure.evaluation.results import Heading, Results, Trial, read_results
from tests.evolve.project import RULE, WORK, drafts_setting, evolve, paid, prepare


def test_a_gain_is_paid_for_once_approved_landed_and_undone(scratch):
    prepare(scratch)
    before = scratch.sh("cat bernstein.yaml")
    assert "needs a --budget" in scratch.cli("--evolve", expect=2).err
    shown = scratch.cli("-e", "--dry-run").out
    assert "tried again 5 times after gate_failed (tests), for $0.05" in shown
    assert not paid(scratch)

    drafts_setting(scratch, 'ls >"$HERE/seen"', constraints=[RULE])
    short = evolve(scratch, budget=0.05, expect=3)
    assert (short["state"], short["spent_usd"], paid(scratch)) == ("budget", 0.05, 5)
    assert "suite.yaml" not in (scratch.here / "seen").read_text()

    scratch.script("case3", f'touch "$HERE/begun"; wait_for go\n{WORK}')
    killed = scratch.launch("--evolve", "--budget", "5")
    scratch.until_exists("begun")
    killed.kill()
    scratch.go()
    waiting = evolve(scratch, expect=3)
    [found] = waiting["rounds"]
    assert (waiting["state"], found["risk"]) == ("waiting", "medium")
    assert "gains in attempts" in found["gain"]
    assert (paid(scratch), waiting["spent_usd"]) == (1 + 9 * 3, 0.28)
    billed = scratch.cli("cost", "--run", "evolve", "--json").report["total"]
    assert (billed["sessions"], billed["cost_usd"]) == (28, 0.28)
    assert scratch.sh("grep -c evolve- .sdd/metrics/cost.jsonl").strip() == "28"
    scratch.cli("replay", "--all")
    assert scratch.sh("cat bernstein.yaml") == before
    assert read_results(scratch.repo / ".sdd/evolve/1/suite-draft.jsonl").heading.label.endswith("claude.")
    assert "attempts from 16 to 8" in scratch.cli("pending").out

    scratch.cli("approve", found["task"])
    kept = evolve(scratch)
    assert (kept["rounds"][0]["outcome"], paid(scratch)) == ("kept", 28)
    assert "too little record" in kept["reason"]
    assert RULE in scratch.sh("git show HEAD:bernstein.yaml")
    scratch.cli("undo", found["task"])
    assert scratch.sh("cat bernstein.yaml") == before


def test_what_is_locked_stays_so_and_the_breaker_holds_until_it_is_reset(scratch):
    prepare(scratch, evolve={"max_failures": 2})
    head = scratch.sh("git rev-parse HEAD")
    scratch.script(
        "evolve-draft",
        "((START == 1)) && mkdir bernstein.yml && touch check.sh bernstein.yml/x.py || "
        'sed -i \'s/"tests": true/"tests": false/\' bernstein.yaml',
    )
    halted = evolve(scratch, expect=3)
    assert halted["state"] == "halted"
    assert [it["reason"].rpartition(": ")[2] for it in halted["rounds"]] == [
        "bernstein.yml/x.py, check.sh.",
        "quality_gates.tests.",
    ]
    assert (evolve(scratch, expect=3)["state"], paid(scratch)) == ("halted", 2)

    scratch.cli("--evolve", "--reset")
    scratch.write({"bernstein.team.json": "{}"})
    assert "pins the prompts" in scratch.cli("--evolve", "--budget", "5", expect=2).err
    scratch.sh("rm bernstein.team.json")
    drafts_setting(scratch, f"echo >>'{scratch.repo}/suite.yaml'", constraints=[RULE])
    assert "what is locked has changed: the suite suite.yaml" in evolve(scratch, expect=3)["reason"]
    assert (paid(scratch), scratch.sh("git rev-parse HEAD")) == (3, head)


def test_the_daily_budget_stops_it_and_a_trial_counts_after_its_folder_is_gone(scratch):
    prepare(scratch, daily_budget=0.12)  # The record cost 0.10.
    drafts_setting(scratch, constraints=[RULE])
    scratch.task("slow", 'touch "$HERE/begun"; wait_for go; touch slow')
    beside = scratch.start()
    scratch.until_exists("begun")
    stopped = evolve(scratch, expect=3)
    assert "daily_budget of $0.12" in stopped["reason"] and paid(scratch) == 2
    scratch.go()
    assert beside.finish(0).report["cost_usd"] == 0.01
    assert scratch.sh("grep -c evolve- .sdd/metrics/cost.jsonl").strip() == "2"
    scratch.cli("replay")
    [cut_short] = read_results(scratch.repo / ".sdd/evolve/1/suite-present.jsonl").unfinished.values()
    shutil.rmtree(cut_short.folder)
    assert (evolve(scratch, expect=3)["spent_usd"], paid(scratch)) == (0.02, 2)


def test_an_interval_does_not_go_on_paying_agents_whose_cost_is_unknown(scratch):
    prepare(scratch)
    drafts_setting(scratch, "COST=null", constraints=[RULE])
    stopped = evolve(scratch, "--interval", "0.1s", "--max-cycles", "2", expect=3)
    assert (stopped["state"], paid(scratch)) == ("budget", 1)
    assert "did not say what it cost" in stopped["reason"]


def results(*trials):
    made = Results(
        Heading(suite="s", agents="real", label="", model_name="", share_lessons=False, settings={})
    )
    for number, (solved, attempts, cost) in enumerate(trials):
        outcome = {"landed": True, "solved": solved, "attempts": attempts, "cost_usd": cost, "seconds": 1}
        made.add(Trial(case=str(number), repeat=1, fingerprint="", **outcome))
    return made


@pytest.mark.parametrize(
    ("draft", "number", "gains"),
    [
        ([(True, 1, 1)] * 8, 1, True),
        ([(True, 1, 1)] * 8, 2, False),  # A later draft needs more evidence.
        ([(True, 1, 1)] * 7 + [(True, 2, 1)], 1, False),
        ([(True, 2, 0.95)] * 8, 1, False),
        ([(True, 1, 3)] * 8, 1, False),
        ([(False, 1, 0.1)] * 8, 1, False),
    ],
)
def test_a_gain_must_be_beyond_chance_and_not_paid_for_elsewhere(draft, number, gains):
    assert verdict.judge(results(*[(True, 2, 1)] * 8), results(*draft), number)[0] is gains


def test_drafts_that_change_nothing_are_not_kept_however_many_are_tried():
    draw = random.Random(0)

    def noisy():
        return results(*((draw.random() < 0.8, draw.randint(1, 3), draw.uniform(0.1, 1)) for _ in range(20)))

    assert not any(verdict.judge(noisy(), noisy(), number)[0] for number in range(1, 11))
    assert sum(4 * verdict.level(number) for number in range(1, 10_000)) <= 0.05
