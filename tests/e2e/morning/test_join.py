"""`run --join`."""

import json
import shlex
import signal

import pytest

from tests.scratch import QUIET


@pytest.fixture
def live(scratch):
    """A run that lasts until `go`."""
    lists = {
        "TODO.md": "- [ ] T001 [P] Slow\n",
        "more/TODO.md": "# BIRDS\n\n- [ ] T001 [P] Quick\n- [ ] T002 [P] Next\n",
    }
    scratch.init(lists, gate="! test -e bad", max_retries=0)
    scratch.script("T001", "wait_for go; touch slow")
    running = scratch.launch("run", "TODO.md", *QUIET)
    scratch.until(lambda: scratch.starts("T001"))
    return running


def plan(scratch, *steps, **settings):
    path = scratch.here / "second plan.yaml"
    path.write_text(json.dumps({"name": "second", "steps": steps, **settings}))
    return str(path)


def test_a_joined_list_gets_its_own_marks_though_its_ids_are_taken(scratch, live):
    scratch.script("T001-2", "touch quick")
    scratch.script("T002", "touch next")
    offer = scratch.cli("run", "more/TODO.md", "--json", expect=1).err.partition("to it: bernstein ")[2]
    report = scratch.cli(*shlex.split(offer)).report
    assert (report["state"], [it["id"] for it in report["tasks"]]) == ("succeeded", ["T001-2", "T002"])
    assert "BIRDS" in scratch.prompt("T002")
    assert scratch.sh("cat more/TODO.md").count("[x]") == 2 and "[x]" not in scratch.sh("cat TODO.md")
    scratch.go()
    assert live.finish().report["warnings"] == [] and "[x]" in scratch.sh("cat TODO.md")


def test_a_joined_plan_ends_as_a_run_of_its_own_would_and_nothing_is_done_twice(scratch, live):
    scratch.script("T001-2", "touch good")
    scratch.script("shaky", "((START > 1)) && rm bad && touch fine || touch bad")
    steps = {"id": "T001", "title": "Good"}, {"id": "shaky", "title": "Shaky"}
    second = plan(scratch, *steps, model="claude-opus-4-6", constraints=["No SEMICOLONS."])
    assert "adding T001, shaky" in scratch.cli("run", second, "--join", "--dry-run").out
    out = scratch.cli("run", second, "--join", expect=3).out
    assert "This part of run " in out
    assert "failed: 1 of 2 tasks landed" in out and "bernstein dead-letter retry shaky" in out
    assert (
        "SEMICOLONS" in scratch.prompt("shaky") and "claude-opus-4-6" in scratch.starts("shaky")[0].arguments
    )

    scratch.cli("run", second, "--join")
    scratch.go()
    live.finish()
    assert all(it["skipped"] for it in scratch.cli("run", second, "--join", *QUIET).report["tasks"])
    assert scratch.landed() == ["T001-2", "shaky", "T001"]


def test_what_the_live_run_cannot_honour_is_refused(scratch, live):
    def refusal(*flags, **settings):
        steps = {"id": "x", "title": "X"}, {"id": "y", "title": "Y"}
        return scratch.cli("run", plan(scratch, *steps, **settings), "--join", *flags, expect=2).err

    assert "budget is unlimited, not $5.00" in refusal(budget="$5")
    said = refusal("--sandbox", "docker", "--max-agents", "1", "--target", "other")
    assert all(it in said for it in ("--sandbox", "agents at once, not 1", "pass --target main"))
    scratch.sh('sed -i \'s/"lint": false/"lint_command": "false"/\' bernstein.yaml')
    assert "`quality_gates` was changed" in refusal()
    assert not scratch.records("task.added")


def test_a_joined_list_is_still_marked_after_a_crash(scratch, live):
    scratch.script("T001-2", "wait_for go; touch quick")
    scratch.script("T002", "touch next")
    scratch.cli("run", "more/TODO.md", "--join", "--detach")
    scratch.until(lambda: scratch.starts("T001-2"))
    live.kill()
    scratch.go()
    scratch.resume()
    assert scratch.sh("cat TODO.md more/TODO.md").count("[x]") == 3
    scratch.cli("replay")


def test_ctrl_c_ends_the_waiting_and_not_the_work(scratch, live):
    scratch.script("x", "wait_for go; touch x")
    joined = scratch.launch("run", plan(scratch, {"id": "x", "title": "X"}), "--join")
    scratch.until(lambda: "x: starting" in joined._log.with_suffix(".out").read_text())
    joined.process.send_signal(signal.SIGINT)
    assert "goes on" in joined.finish(130).out
    scratch.go()
    live.finish()
    assert sorted(scratch.landed()) == ["T001", "x"]
