"""Evaluations through the real pipeline, with a stand-in for Claude Code."""

import json
import signal
from pathlib import Path

import anyio
import pytest

from bernstein.config.model import Settings
from bernstein.extras.measure.evaluation.experiments import Experiment
from bernstein.extras.measure.evaluation.results import open_results, read_results
from bernstein.extras.measure.evaluation.suites import load_suite
from bernstein.extras.measure.evaluation.trials import evaluate as run_experiment
from bernstein.redaction import Redactor
from tests.e2e.proof.support import verdict

RIGHT = "echo right >answer"
# It learns of the gate's rule only by failing it, or from a lesson.
LEARNER = f'{RIGHT}; grep -q "sign it" "$PROMPT" || : >unsigned; [[ $BERNSTEIN_ATTEMPT = 1 ]] || rm unsigned'


def write_suite(scratch, agents, **settings):
    for name, body in agents.items():
        scratch.script(name, body)
    suite = {
        "gate": "if [ -e unsigned ]; then echo 'error: sign' it; exit 1; fi",
        "start": {"answer": "none\n", "AGENTS.md": "Mind the walrus.\n"},
        "hidden": {"tests/hidden.sh": "grep -qx right answer && echo well-done # sesame\n"},
        "test_command": 'test -z "$ANTHROPIC_API_KEY" && sh tests/hidden.sh',
        "expect": "well-done",
        "cases": [{"id": name, "title": "Answer", "reference": {"answer": "right\n"}} for name in agents],
    }
    scratch.write(
        {
            "suite.json": json.dumps(suite, indent=1),
            "bernstein.yaml": json.dumps({"cli": "claude", "model": "sonnet", "max_retries": 1} | settings),
        }
    )


def outcomes(score):
    return {it["case"]: (it["solved"], it["failure"], it["attempts"]) for it in score["results"]}


def test_a_recorded_suite_replays_to_the_same_score_with_no_agent(scratch, evaluate):
    look = 'grep -rl sesame "$TMPDIR" >"$HERE/seen"; git cat-file --batch-all-objects --batch | grep sesame >>"$HERE/seen"'
    write_suite(
        scratch,
        {
            "retried": f"{LEARNER}; {look}; printf 'caf\\xe9\\r\\n' >latin; printf '\\0\\1' >binary",
            "overwrites": "mkdir other; echo 'echo well-done' >other/hidden.sh; ln -s other tests",
            "wordy": 'echo "$ANTHROPIC_API_KEY" >notes; api_error 400',
            "refuses": "finish 'BERNSTEIN:REFUSED It is unwise.'",
        },
        review="off",  # The reviewers below are the judge's.
    )
    scratch.script(
        "retried", 'COST=0.5 finish \'{\\"verdict\\": \\"fail\\", \\"reason\\": \\"ugly\\"}\'', "reviewer"
    )
    scratch.script("overwrites", "finish 'I cannot say.'", "reviewer")
    flags = ("run", "suite.json", "--output=first.jsonl", "--judge=claude/opus", "--jobs=2", "--scripted")
    assert "Pass --yes" in evaluate(*flags, expect=2)
    assert not Path("first.jsonl").exists()

    first = evaluate(*flags, "--yes", "--json")
    assert outcomes(first) == {
        "retried": (True, None, 2),
        "overwrites": (False, "hidden_tests_failed", 1),
        "wordy": (False, "agent_error", 2),
        "refuses": (False, "refused", 1),
    }
    assert (scratch.here / "seen").read_text() == "" and "sesame" not in scratch.prompt("retried", 3)
    assert (first["solved"], first["landed"], first["cost_usd"], first["agents"]) == (1, 2, 0.04, "scripted")
    judged = {"verdicts": {"fail": 1, "none": 1}, "disagrees_with_tests": 1, "cost_usd": 0.51}
    assert "Your verdict" in (judge := scratch.prompt("retried", 3)) and "Mind the walrus." in judge
    assert first["judged"] == judged | {"judge": "claude/opus"}
    assert scratch.env["ANTHROPIC_API_KEY"] not in Path("first.jsonl").read_text()

    (scratch.here / "bin/claude").unlink()
    assert "not installed" in evaluate("run", "suite.json", expect=1)
    Path("bernstein.yaml").write_text("max_retries: 0")
    again = evaluate("run", "suite.json", "--replay=first.jsonl", "--output=again.jsonl", "--json")
    assert outcomes(again) == outcomes(first)
    assert (again["agents"], again["cost_usd"], again["not_as_recorded"]) == ("replayed", 0, [])
    one, other = (read_results(Path(it)).ended["retried", 1] for it in ("first.jsonl", "again.jsonl"))
    assert one.patch == other.patch and "latin" in one.patch

    # The gates and retries are real: with none of the latter, the same recording fails.
    stricter = ("--replay=first.jsonl", "--config=bernstein.yaml", "--case=retried", "--output=strict.jsonl")
    shown = evaluate("run", "suite.json", *stricter)
    assert all(it in shown for it in ("REPLAYED", "1 gate_failed", "NOT as recorded: retried"))
    assert "sign it" in evaluate("show", "strict.jsonl", "--case=retried")
    assert "B lost: retried" in evaluate("compare", "again.jsonl", "strict.jsonl", expect=3)
    assert not list((scratch.here / "tmp").glob("bernstein-*"))


def test_reviews_subtasks_and_stopped_agents_replay_too(scratch, evaluate):
    splits = r"BERNSTEIN:SUBTASKS\\ntasks: [{id: part, title: A part}]"
    write_suite(scratch, {"whole": f'finish "{splits}"', "loops": "for _ in 1 2 3; do tool ls; done; wait_for never"},
        review={"model": "opus"}, max_repeats=3, timeouts={"grace": 0.01})  # fmt: skip
    scratch.script("whole.part", 'echo "try $BERNSTEIN_ATTEMPT" >note; ' + RIGHT)
    verdict = """v=fail; grep -q 'try 2' note && v=pass; finish '{\\"verdict\\": \\"'$v'\\"}'"""
    scratch.script("whole.part", verdict, "reviewer")
    first = evaluate("run", "suite.json", "--output=first.jsonl", "--yes", "--jobs=2", "--json")
    assert outcomes(first) == {"whole": (True, None, 3), "loops": (False, "looping", 2)}
    assert outcomes(evaluate("run", "suite.json", "--replay=first.jsonl", "--json")) == outcomes(first)


def test_a_review_is_recorded_and_replayed(scratch, evaluate):
    write_suite(scratch, {"a": f"{RIGHT}; echo $BERNSTEIN_ATTEMPT >attempt"})
    scratch.script(
        "a", f"if grep -q 1 attempt; then {verdict('fail')}; else {verdict('pass')}; fi", "reviewer"
    )
    first = evaluate("run", "suite.json", "--output=first.jsonl", "--yes", "--json")
    again = evaluate("run", "suite.json", "--replay=first.jsonl", "--output=again.jsonl", "--json")
    assert outcomes(first) == outcomes(again) == {"a": (True, None, 2)}


def test_what_it_spends_is_in_the_ledger_and_held_to_the_daily_budget(scratch, evaluate):
    scratch.init()
    write_suite(scratch, {"one": RIGHT, "two": RIGHT}, review="off", daily_budget=0.5)
    scratch.script("one", f"COST=0.5 {verdict('pass')}", "reviewer")
    assert "the daily_budget is spent" in evaluate("run", "suite.json", "--yes", "--judge=claude", expect=3)
    assert scratch.cli("cost", "--json", "--run", "eval").report["total"]["cost_usd"] == 0.51
    assert not scratch.starts("two")


def test_shared_lessons_can_be_measured_and_outlast_a_spent_budget(scratch, evaluate):
    write_suite(scratch, {"one": LEARNER, "two": LEARNER}, approvals={"plan": True, "landings": True})
    flags = ("run", "suite.json", "--share-lessons", "--yes")
    said = evaluate(*flags, "--output=on.jsonl", "--budget=0.01", "--jobs=2", expect=3)
    assert "the budget is spent" in said and "run in order, 1 at a time" in said
    assert "1 trial (the budget" in evaluate(*flags, "--output=on.jsonl", "--budget=0.02", expect=3)
    on = evaluate(*flags, "--output=on.jsonl", "--json")
    assert outcomes(on) == {"one": (True, None, 2), "two": (True, None, 1)}
    assert (on["lessons_given"], on["cost_usd"], len(scratch.starts("one"))) == (1, 0.03, 2)

    assert "differ in: knowledge" in evaluate(*flags, "--output=on.jsonl", "--no-lessons", expect=2)
    evaluate(*flags, "--output=off.jsonl", "--no-lessons")
    found = evaluate("compare", "off.jsonl", "on.jsonl", "--json")
    assert (found["attempts"]["value"], found["cost_usd"]["value"], found["regression"]) == (
        -0.5,
        -0.005,
        False,
    )

    Path("suite.json").write_text(Path("suite.json").read_text().replace("Answer", "Reply"))
    assert "has changed" in evaluate(*flags, "--output=on.jsonl", expect=2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_trial_goes_on_from_its_agents_work(scratch, evaluate, number):
    write_suite(scratch, {"slow": f'[[ $START != 1 ]] || {{ {RIGHT}; touch "$HERE/began"; wait_for go; }}'})
    running = scratch.launch("eval", "run", "suite.json", "--yes")
    scratch.until_exists("began")
    running.process.send_signal(number)
    running.finish(130 if number == signal.SIGINT else -9)
    assert "1 trial that began and did not end" in evaluate("show", *Path().glob("eval-*.jsonl"))
    scratch.go()
    assert outcomes(evaluate("run", "suite.json", "--yes", "--json")) == {"slow": (True, None, 1)}
    assert len(scratch.starts("slow")) == (2 if number == signal.SIGINT else 1)


def test_trouble_that_is_not_the_tasks_is_not_scored(scratch, evaluate):
    write_suite(scratch, {"one": "api_error 401", "two": RIGHT})
    said = evaluate("run", "suite.json", "--yes", "--output=out.jsonl", expect=3)
    assert "not logged in" in said and "Not scored yet: 2 trials" in said
    assert not read_results(Path("out.jsonl")).trials and not scratch.starts("two")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("gold", "is called `golden`"),
        ("golden --reference --model=x", "--reference cannot go with --model"),
        ("golden --replay=x --reference", "--replay cannot go with --reference"),
        ("golden --reference --scripted", "--reference cannot go with --scripted"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(evaluate, flags, said):
    assert said in evaluate("run", *flags.split(), expect=2)


def test_it_runs_on_trio_with_repeats_and_scripts_fit_any_budget(scratch, evaluate):
    write_suite(scratch, {"one": ""})
    experiment, heard = Experiment(load_suite("suite.json"), Settings(budget=5), "reference", repeats=2), []

    class Listener:
        scored = unscored = warned = heard.append

    with open_results(Path("out.jsonl"), experiment.heading(Redactor({}))) as results_file:
        anyio.run(run_experiment, experiment, results_file, Listener(), backend="trio")
    assert [(it.repeat, it.solved) for it in heard] == [(1, True), (2, True)]
