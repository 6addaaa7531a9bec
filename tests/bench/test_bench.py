"""`bench`, with real git and real processes."""

import json
import signal
from dataclasses import replace

import pytest

from bernstein.extras.measure.bench.benchmark import Benchmark, Workload, measure
from bernstein.extras.measure.bench.summary import sum_up
from bernstein.extras.measure.bench.tables import caveats
from bernstein.plan.model import Plan, Task
from tests.bench.pages import MARKUP, Page

ODD_ID = "../it's $(odd) <b>"


def fingerprint(scratch):
    return {path: path.lstat().st_mtime_ns for path in scratch.repo.rglob("*")}


def test_a_plan_is_measured_in_clones_and_the_repository_is_not_touched(scratch, invoke):
    scratch.init(gate="exit 1")
    scratch.task(ODD_ID, "", title=MARKUP, estimated_minutes=2, cli="codex", approval_required=True)
    scratch.task("b", "", estimated_minutes=3, completion_signals=[{"type": "path_exists", "path": "never"}])
    scratch.task("c", "", after=[ODD_ID], estimated_minutes=4)
    before, page = fingerprint(scratch), scratch.here / "bench.html"
    flags = ["--agents=2,1", "--repeats=1", "--scale=0.01", "--gate=test -f README.md", "--html", page]
    found = json.loads(invoke("bench", scratch.plan(), *flags, "--json").stdout)

    assert found["scripted"] and found["baseline"] == "one agent"
    one, two = found["rows"]
    assert (one["bound"], two["bound"]) == pytest.approx((0.09, 0.06))
    assert two["speed_up"] == pytest.approx(one["makespan"]["mean"] / two["makespan"]["mean"])
    for row in (one, two):
        assert sum(row["overhead"].values()) == pytest.approx(
            row["makespan"]["mean"] - row["bound"], abs=1e-4
        )
        assert row["overhead"]["gates"] > 0 and 0 < row["efficiency"] < 1
    drawn = Page(page)
    assert drawn.tags.count("svg") == 3 and MARKUP in drawn.text and "Scripted agents" in drawn.text
    assert "any number of agents could give is 1.50x" in drawn.text
    assert fingerprint(scratch) == before and not scratch.starts("b")
    assert not list((scratch.here / "tmp").iterdir())


@pytest.mark.anyio
async def test_injected_trouble_is_overhead_and_leaves_the_bound_alone(scratch):
    plan = Plan(name="rough", tasks=[Task(id=name, title=name) for name in "ab"])
    script = Workload({"a": 0.01, "b": 0.01}, "estimates", 1, failure_rate=0.5, conflict_rate=1, seed=10)
    experiment, trials = Benchmark(plan, [2], 1, script), []
    await measure(experiment, trials.append, scratch.env)

    results = sum_up(experiment, trials)
    failures = {span.failure for span in trials[0].timeline.spans}
    assert {"agent_error", "gate_failed"} <= failures and len(trials[0].timeline.landings) == 2
    assert (results.rows[0].bound, results.rows[0].failures, results.baseline) == (0.01, 2, "total work")
    assert "failure rate of 50% and a conflict rate of 100%" in results.label
    cut_short = sum_up(replace(experiment, repeats=3), trials)
    assert (
        "Cut short after 1 of 3 runs." in caveats(cut_short) and cut_short.document()["planned_trials"] == 3
    )


def test_tasks_that_overlap_on_the_contested_line_conflict_and_a_red_run_is_not_counted(scratch, invoke):
    for name in "ab":
        scratch.task(name, "")
    flags = [scratch.plan(), "--agents=2", "--repeats=1", "--scale=0.001"]
    # Nothing lands until both agents have been given the same commit.
    both = "until [ $(ls -d ../../agent-*/*/.git | wc -l) -ge 2 ]; do sleep 0.02; done"
    found = json.loads(
        invoke("bench", *flags, "--conflict-rate=100%", f"--gate=true; {both}", "--json").stdout
    )
    assert found["rows"][0]["conflicts"] == 1 and found["rows"][0]["overhead"]["rework"] > 0

    out = invoke("bench", *flags, "--gate=false", expect=3).stdout
    assert "Not counted: run 1 with 2 agents" in out and "speed-up" not in out


def test_real_agents_run_only_once_the_user_has_agreed(scratch, invoke):
    scratch.init(
        hooks=[{"on": ["*"], "command": "touch $HOME/told"}],
        worktree_setup={"copy_files": [".env"]},
        daily_budget=0.01,
    )
    scratch.write({".env": "MODE=test\n"})
    scratch.task("a", "cp .env copied && git remote >remotes && test ! -s remotes || exit 1")
    flags = [scratch.plan(), "--real", "--agents=1", "--budget=2"]
    refused = invoke("bench", *flags, expect=2).stderr
    assert "$2.00 in all" in refused and "--yes" in refused and not scratch.starts("a")

    out = invoke("bench", *flags, "--yes").stdout
    assert "Real agents." in out and "Scripted" not in out and "Spent $0.01." in out
    assert (
        len(scratch.starts("a")) == 1 and not scratch.landed() and not (scratch.here / "home/told").exists()
    )

    spent = scratch.cli("cost", "--json", "--run", "bench").report
    assert spent["total"]["cost_usd"] == 0.01
    assert "daily_budget is spent" in scratch.cli("bench", *flags, "--yes", expect=1).err
    assert "daily_budget" in scratch.run(expect=3).report["reason"] and len(scratch.starts("a")) == 1


def test_stopping_the_sample_outside_any_repository_leaves_nothing_behind(scratch):
    running = scratch.launch("bench", "--scale=60", "--agents=2")
    scratch.until(lambda: list((scratch.here / "tmp").glob("*/*/clone/.sdd/runtime/jobs/*/job.json")))
    running.process.send_signal(signal.SIGTERM)
    assert "nothing to report" in running.finish(130).err
    assert not scratch.processes() and not list((scratch.here / "tmp").iterdir())


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--agents=0,2", "from 1 to 1000"),
        ("--agents=1;2", "from 1 to 1000"),
        ("--scale=nan", "must be a number"),
        ("--scale=1e9", "more than a day"),
        ("--failure-rate=1", "from 0 to 0.9"),
        ("--failure-rate=95%", "from 0 to 0.9"),
        ("--conflict-rate=nan", "from 0 to 1"),
        ("--seed=3", "--seed needs --failure-rate"),
        ("--gate=", "--gate is empty"),
        ("--html=missing/page.html", "not a folder"),
        ("--model=x", "--model needs --real"),
        ("--real --seed=0", "--seed cannot go with --real"),
        ("--real", "needs a PLAN"),
        ("missing.yaml", "missing.yaml"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(invoke, flags, said):
    assert said in invoke("bench", *flags.split(), expect=2).stderr
