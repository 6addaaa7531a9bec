"""Failed, could not run, flaky and already red."""

import sys

from tests.e2e.landing.support import WATCHFUL, adds, gated, hold, release, statuses, verdicts


def test_a_gate_that_cannot_run_burns_no_retry_and_resumes_once_mended(scratch):
    scratch.init(gate="no-such-test-runner")
    scratch.task("a", adds("a"))
    done = scratch.run(expect=3)
    assert done.task("a")["status"] == "blocked"
    assert "could not run" in done.task("a")["reason"]
    assert "no-such-test-runner" in done.task("a")["reason"]
    assert "bernstein resume" in done.err

    scratch.set_gate("true")
    assert scratch.resume().task("a")["attempts"] == 1
    assert len(scratch.starts("a")) == 1


def test_a_change_that_keeps_the_gate_from_running_goes_back_to_its_agent(scratch):
    scratch.init({"helper": "true\n"}, gate="bash helper")
    scratch.task("a", f"if ((START == 1)); then rm helper; else echo true >helper; {adds('a')}; fi")
    assert scratch.run().task("a")["attempts"] == 2


def test_a_gate_that_fails_just_once_is_rerun_alone_and_recorded(scratch):
    steady = {"name": "steady", "command": '[ ! -e a.txt ] || echo ran >>"$HERE/steady"'}
    once = '[[ $tree == - ]] || ! mkdir "$HERE/first-call"'
    scratch.init(gate=WATCHFUL + once, quality_gates={"pipeline": [steady]})
    scratch.task("a", adds("a"))
    done = scratch.run()
    assert gated(scratch) == ["a"] * 6
    assert scratch.sh("cat ../steady") == "ran"
    assert verdicts(scratch, "a")["tests"]["status"] == "flaky"
    assert "flaky" in done.err
    assert done.task("a")["attempts"] == 1


def test_a_gate_that_passes_only_on_its_own_leftovers_is_not_flaky(scratch):
    scratch.init(gate='[[ ! -e a.txt ]] || ! mkdir made || ! mkdir "$TMPDIR/made"', max_retries=0)
    scratch.task("a", adds("a"))
    assert statuses(scratch.run(expect=3)) == {"a": "failed"}


def test_on_a_red_target_changes_are_parked_until_one_turns_it_green(scratch):
    scratch.init({"red": ""}, gate="[[ ! -e red ]]", max_retries=0)
    hold(scratch, "a")
    hold(scratch, "b")
    hold(scratch, "mend", "rm red")
    run = scratch.start()
    release(scratch, "a", "b", until="blocked")
    release(scratch, "mend")
    done = run.finish()
    assert scratch.landed()[0] == "mend"
    assert [task["attempts"] for task in done.report["tasks"]] == [1, 1, 1]


def test_a_target_that_stays_red_ends_the_run_and_says_how_to_go_on(scratch):
    scratch.init({"red": ""}, gate="[[ ! -e red ]]")
    scratch.task("a", adds("a"))
    done = scratch.run(expect=3)
    assert "already fails on the target" in done.task("a")["reason"]
    assert "bernstein resume" in done.err
    assert "tolerate_existing_failures" in done.err

    scratch.sh("git rm -q red; git commit -qm mended")
    scratch.resume()
    assert (scratch.landed(), len(scratch.starts("a"))) == (["a"], 1)


def test_with_old_failures_tolerated_only_new_ones_block(scratch):
    suite = """import os, unittest
class Suite(unittest.TestCase):
    def test_old(self): self.fail()
    def test_new(self): self.assertFalse(os.path.exists("b.txt"))
"""
    gates = {
        "tests": True,
        "test_command": f"{sys.executable} -m unittest",
        "tolerate_existing_failures": True,
    }
    scratch.init({"test_suite.py": suite}, quality_gates=gates, max_retries=0)
    scratch.task("a", adds("a"))
    scratch.task("b", adds("b"), after="a")
    done = scratch.run(expect=3)
    assert statuses(done) == {"a": "closed", "b": "failed"}
    assert verdicts(scratch, "a")["tests"]["status"] == "tolerated"
    assert "test_new" in done.task("b")["reason"]
    assert "test_old" not in done.task("b")["reason"]


def test_a_gate_that_is_optional_if_red_counts_once_the_target_passes_it(scratch):
    gate = {"name": "type_check", "command": "! ls red*", "optional_if_red": True}
    scratch.init({"red": ""}, quality_gates={"pipeline": [gate]}, max_retries=0)
    scratch.task("a", adds("a"))
    scratch.task("b", "rm red", after="a")
    scratch.task("c", "touch red-again", after="b")
    done = scratch.run(expect=3)
    assert statuses(done) == {"a": "closed", "b": "closed", "c": "failed"}
    assert "type_check (optional, already red)" in done.err


def test_failures_without_test_names_are_never_tolerated(scratch):
    scratch.init(gate="false", quality_gates={"tolerate_existing_failures": True})
    scratch.task("a", adds("a"))
    assert statuses(scratch.run(expect=3)) == {"a": "blocked"}


def test_a_project_with_no_commits_lands_its_first_task_after_a_red_attempt(scratch):
    scratch.init(gate="grep good a.txt")
    scratch.sh("git update-ref -d HEAD; git rm -qf README.md; git rm -q --cached bernstein.yaml")
    scratch.task("a", f"{adds('a')}; ((START > 1)) || {adds('a', 'bad')}")
    done = scratch.run()
    assert done.task("a")["attempts"] == 2
    assert scratch.files() == {"a.txt"}
    assert scratch.sh("git status --porcelain") == "?? bernstein.yaml"
    assert "had no commits" in done.err
