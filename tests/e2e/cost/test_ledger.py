import csv
import io
import json
import time

import pytest
from click.testing import CliRunner

from bernstein.cli import bernstein
from bernstein.journal import costs
from bernstein.journal.disk import Folder
from tests.scratch import QUIET

PLAN = r"```yaml\nname: Two\nsteps:\n- {id: a, title: First}\n- {id: b, title: Second, depends_on: [a]}\n```"
PASS = r"""COST=0.25; finish '{\"verdict\": \"pass\", \"reason\": \"fine\"}'"""
SAMPLE = {
    "version": 1, "seq": 9, "at": 1767268800.0, "run": "r1", "task": "a", "session": "a.1", "role": "backend",
    "purpose": "work", "attempt": 1, "cli": "claude", "model": "small", "effort": None, "plan": None,
    "input_tokens": 100_000, "output_tokens": 10_000, "cache_read_tokens": 0, "cache_write_tokens": 0, "cost_usd": 0.1,
}  # fmt: skip


@pytest.fixture
def cost(scratch, monkeypatch):
    monkeypatch.chdir(scratch.repo)

    def run(*flags, expect=0):
        done = CliRunner().invoke(bernstein, ["cost", *flags], env=scratch.env, catch_exceptions=False)
        assert done.exit_code == expect, done.output
        return json.loads(done.stdout) if flags[:1] == ("--json",) else done.output

    return run


def dollars(report, by):
    return {row["name"]: row["cost_usd"] for row in report["by"][by]}


def given(scratch, *changes):
    prices = {"large": {"input": 10, "output": 100}, "small": {"input": 1, "output": 1}}
    scratch.init(prices=prices, routing={"candidates": [{"model": "small"}, {"model": "large"}]})
    lines = (json.dumps(SAMPLE | {"seq": seq} | it, separators=(",", ":")) for seq, it in enumerate(changes))
    scratch.write({".sdd/metrics/cost.jsonl": "\n".join(lines) + "\n"})


def test_every_paid_session_is_counted_once_whatever_happens_to_the_file(scratch, cost, monkeypatch):
    scratch.init(gate="! grep -q bad a", model="sonnet", review={"reviewers": [{"model": "opus"}]})
    assert "Nothing has been spent" in cost()
    scratch.script("plan", f"COST=0.5; finish '{PLAN}'")
    scratch.script("a", "COST=1; ((START == 1)) && echo bad >a || echo good >a")
    scratch.script("b", "COST=2; touch b")
    for task in ("a", "b", "goal"):
        scratch.script(task, PASS, role="reviewer")

    done = scratch.cli("-g", "Add two files", *QUIET).report

    report, file = cost("--json"), scratch.repo / ".sdd/metrics/cost.jsonl"
    assert dollars(report, "run") == {done["run_id"]: done["cost_usd"]} == {done["run_id"]: 5.25}
    assert dollars(report, "task") == {"a": 2.25, "b": 2.25, "(planning)": 0.5, "(goal checks)": 0.25}
    assert dollars(report, "role") == {"backend": 4, "manager": 0.5, "reviewer": 0.75}
    assert cost("--json", "--run", "latest", "--since", "1h") == report

    whole = file.read_bytes()
    first, second, *_ = whole.splitlines(keepends=True)
    for damaged in (b"", whole + whole, b"not json\n" + whole, first + second[:40]):
        file.write_bytes(damaged)
        assert cost("--json") == report and file.read_bytes() == damaged

    scratch.task("c", "touch c; wait_for go")
    scratch.script("c", PASS, role="reviewer")
    running = scratch.start()
    scratch.until(lambda: scratch.starts("c"))
    tail = scratch.launch("cost", "--tail", "--json")
    scratch.until(
        lambda: any(log.read_bytes().count(b'"purpose"') == 7 for log in scratch.here.glob("logs/*.out"))
    )
    scratch.go()
    running.finish()
    assert file.read_bytes().startswith(whole) and file.read_bytes().count(b"\n") == 9
    assert [json.loads(line)["task"] for line in tail.finish().out.splitlines()] == ["", *"aaabb", "", *"cc"]

    disk, whole = Folder(scratch.repo / ".sdd"), file.read_bytes()
    for window in (64, 2000, disk.size("audit.log") - 1):  # However little of the history is read.
        monkeypatch.setattr(costs, "RECENT_BYTES", window)
        for kept in (len(whole), len(whole) - 9, len(whole) // 2, 0):
            file.write_bytes(whole[:kept])
            costs.complete(disk)
            assert file.read_bytes() == whole


def test_a_summarizer_is_charged_and_a_ledger_deleted_mid_run_comes_back(scratch, cost):
    knowledge = {"carry_tokens": 500, "summarizer": {"model": "haiku"}}
    scratch.init(gate="test -e whole -o ! -e 1 || { seq 1000; false; }", knowledge=knowledge, max_retries=2)
    last = 'touch whole; rm "$HERE/repo/.sdd/metrics/cost.jsonl"'
    scratch.task("a", f"COST=1; touch $START; if ((BERNSTEIN_ATTEMPT == 3)); then {last}; fi")
    scratch.script("a", "COST=0.5; finish 'It failed twice.'", role="summarizer")

    done = scratch.run().report

    lines = (scratch.repo / ".sdd/metrics/cost.jsonl").read_text().splitlines()
    assert [json.loads(line)["purpose"] for line in lines] == ["work", "work", "summary", "work", "review"]
    assert (
        dollars(cost("--json"), "role") == {"backend": 3, "summarizer": 0.5, "reviewer": 0}
        and done["cost_usd"] == 3.5
    )


def test_unknown_is_never_zero(scratch, cost):
    given(scratch, {}, {"task": "b", "model": "mystery", "cost_usd": None})

    report, text = cost("--json"), cost()

    assert dollars(report, "model") == {"claude/small": 0.1, "claude/mystery": None}
    assert (report["total"]["cost_usd"], report["total"]["unpriced"]) == (0.1, 1)
    assert "Total: $0.10 + unknown in 2 sessions" in text and "$0.00" not in text
    assert [row["cost_usd"] for row in csv.DictReader(io.StringIO(cost("--csv")))] == ["0.1", ""]


def test_the_saving_counts_failed_attempts_against_the_router(scratch, cost):
    given(
        scratch,
        {},  # Solved by the small model. The large one would have charged $2.
        {"task": "b"},
        {"task": "b", "attempt": 2, "model": "large", "cost_usd": 3.0},
        {"task": "b", "purpose": "review", "role": "reviewer", "cost_usd": 7.0},
        {"task": "c", "input_tokens": 0, "output_tokens": 0},
    )
    assert (
        "Estimate: $1.80 less than always using large ($3.20 against $5.00 for 2 tasks). 1 task could not"
    ) in cost()
    assert cost("--json", "--against", "small")["saving"]["saved_usd"] == pytest.approx(0.31 - 3.2)
    assert "No price is known for 'nothing'" in cost("--against", "nothing", expect=2)


def test_filters_and_overview(scratch, cost):
    now = time.time()
    given(scratch, *({"task": f"t{n}"} for n in range(12)), {"run": "r2", "at": now, "cost_usd": 4.0})
    for flags in (("--since", "today"), ("--since", "2026-01-05"), ("--run", "r2")):
        assert cost("--json", *flags)["total"]["cost_usd"] == 4
    assert list(dollars(cost("--json"), "day").values()) == [1.2, 4]
    assert "and 5 more" in cost() and "t11" in cost("--by", "task")
    assert len(cost("--tail").splitlines()) == 10
    assert "More than one run" in cost("--run", "r", expect=2)
    assert "a date such as" in cost("--since", "5", expect=2)
    assert "not both" in cost("--csv", "--json", expect=2)


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(scratch, cost):
    given(scratch, {"task": "=1+1", "model": "a;@b", "role": "\t-2\x1b[2J"})
    [row] = csv.DictReader(io.StringIO(cost("--csv")))
    assert (row["task"], row["model"], row["role"]) == ("'=1+1", "a;'@b", "'-2")
    assert "task,'=1+1,1,100000" in cost("--csv", "--by", "task") and "\x1b" not in cost() + cost("--tail")


def test_a_newer_ledger_is_refused(scratch, cost):
    given(scratch, {"version": 2})
    assert "newer Bernstein" in cost(expect=1)
