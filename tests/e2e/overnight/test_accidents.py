"""What happens to a laptop and its repository overnight."""

import contextlib
import shutil
import signal
import time

import psutil
import pytest

from tests.e2e.landing.support import KEEP_BOTH_SIDES, hold, release

HELD = 'touch "$HERE/held"; until [ -e "$HERE/go" ]; do sleep 0.02; done'


def signal_everything(scratch, number):
    for process in scratch.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@pytest.mark.parametrize("who", ["agent", "gate"])
def test_time_during_which_nothing_runs_counts_against_no_limit(scratch, who):
    limits = {"timeouts": {"medium": 7, "grace": 0.1}, "quality_gates": {"timeout_s": 7}}
    scratch.init(gate=f"[[ ! -e a ]] || {{ {HELD}; }}" if who == "gate" else None, max_retries=0, **limits)
    scratch.task("a", f"say busy; {HELD}; touch a" if who == "agent" else "touch a")
    run = scratch.start()
    scratch.until_exists("held")
    signal_everything(scratch, signal.SIGSTOP)
    time.sleep(8)
    signal_everything(scratch, signal.SIGCONT)
    time.sleep(1)  # For it to look at the clock.
    scratch.go()
    assert "flaky" not in run.finish().err


def stop_in_the_checkout(scratch, then=HELD):
    """A filter holds git between two files of the user's checkout."""
    scratch.init({".gitattributes": "m filter=slow\n", "a": "old\n", "m": "old\n", "z": "old\n", "mine": ""})
    (scratch.here / "slow").write_text(
        f'if [ "$PWD" = "$HERE/repo" ] && mkdir "$HERE/once"; then {then}; fi; cat\n'
    )
    scratch.sh(f"git config filter.slow.smudge 'sh {scratch.here}/slow'; echo edited >mine; git branch other")
    scratch.task("a", "for f in a m z new; do echo changed >$f; done")


def test_a_landing_cut_by_a_power_failure_is_finished_by_the_next_run(scratch):
    stop_in_the_checkout(scratch)
    scratch.start()
    scratch.until_exists("held")
    signal_everything(scratch, signal.SIGSTOP)
    scratch.kill_everything()
    scratch.sh("truncate -s 3 a; truncate -s 8 a")
    scratch.run()
    assert scratch.sh("cat a m z new mine; git status --porcelain").split() == [
        *["changed"] * 4,
        "edited",
        "M",
        "mine",
    ]
    assert len(scratch.starts("a")) == 1 and not list(scratch.repo.glob(".git/index.*"))


def test_what_the_user_wrote_after_such_a_failure_is_kept(scratch):
    stop_in_the_checkout(scratch)
    scratch.start()
    scratch.until_exists("held")
    signal_everything(scratch, signal.SIGSTOP)
    scratch.kill_everything()
    scratch.write({"a": "the user's\n"})
    assert "in the way (a)" in scratch.run(expect=3).err
    assert scratch.sh("cat a m z").split("\n") == ["the user's", "old", "old"]


@pytest.mark.parametrize("switch", ["switch other", "switch -c other2"])
def test_a_switch_in_the_middle_of_a_landing_moves_no_other_branch(scratch, switch):
    stop_in_the_checkout(scratch, f"env -u GIT_INDEX_FILE git {switch} </dev/null >&2")
    scratch.run()
    assert scratch.sh("git branch --contains main --format='%(refname:short)'") == "main"
    assert scratch.landed("main") == ["a"] and scratch.sh("git status --porcelain") == "M mine"


def test_the_commits_say_what_has_landed_when_the_journal_is_gone(scratch):
    scratch.init({"log": ""})
    scratch.task("kept", "echo entry >>log")
    scratch.task("undone", "touch undone")
    scratch.task("reworded", "echo line >>other")
    scratch.run()
    scratch.cli("undo", "undone", "--non-interactive")
    key = scratch.sh("cat .sdd/audit.key; cp $(ls .sdd/receipts/*.json | head -1) ../receipt.json")
    scratch.sh("git clean -xfdq")
    assert "this repository's own" in scratch.cli("verify", "../receipt.json").out
    scratch.steps[-1]["description"] = "Now with more."
    assert scratch.run().task("kept")["skipped"]
    assert [len(scratch.starts(name)) for name in ("kept", "undone", "reworded")] == [1, 2, 2]
    assert scratch.sh("cat .sdd/audit.key") == key


@pytest.mark.parametrize("lost", ["", "^{tree}", ":d", ":d/file"])
def test_a_missing_object_costs_one_task_its_work_and_no_attempt(scratch, lost):
    scratch.init(gate=f"[[ ! -e d ]] || {{ {HELD}; }}", max_retries=0)
    scratch.task("a", "mkdir -p d; echo text >d/file")
    scratch.task("b", "touch b", after="a")
    run = scratch.start()
    scratch.until_exists("held")
    run.kill()
    name = scratch.sh(f"git rev-parse $(git for-each-ref --format='%(refname)' refs/bernstein/work){lost}")
    (scratch.repo / ".git/objects" / name[:2] / name[2:]).unlink()
    scratch.go()
    assert scratch.run().task("a")["attempts"] == 1
    assert scratch.landed() == ["a", "b"] and len(scratch.starts("a")) == 2
    scratch.sh("git clone -q --no-local . ../clone")


def test_an_interrupted_resolver_goes_on_from_where_it_was(scratch):
    scratch.init({"shared": "", "second": ""})
    hold(scratch, "a", "echo apples | tee shared >second")
    hold(scratch, "b", "echo pears | tee shared >second")
    first_half = f"echo both >second; {HELD}"
    scratch.script("b", f"if ((START == 2)); then {first_half}; else {KEEP_BOTH_SIDES}; fi", role="resolver")
    run = scratch.start()
    release(scratch, "a", until="closed")
    scratch.go("go-b")
    scratch.until_exists("held")
    scratch.cli("stop", "--hard")
    run.finish(None)
    assert scratch.resume().task("b")["attempts"] == 1
    assert scratch.sh("cat second shared").split() == ["both", "apples", "pears"]
    assert "- shared" in scratch.prompt("b", 3) and "- second" not in scratch.prompt("b", 3)


def test_an_agent_in_a_worktree_of_format_version_1_is_adopted(scratch):
    scratch.init({"kept": "old\n"}, gate="true")
    scratch.task("a", f'{HELD}; cd "$HERE/repo/.sdd/worktrees/agent-1"; touch late')
    run = scratch.start()
    scratch.until_exists("held")
    run.kill()
    shutil.rmtree(scratch.here / "home/.local/state")
    scratch.sh("""git worktree add -q --detach .sdd/worktrees/agent-1; cd .sdd/worktrees/agent-1
        git switch -qc own; touch committed; git add -A; git commit -qm wip; rm kept
        mkdir node_modules .bernstein-imports; ln -s /tmp node_modules/lent; touch .bernstein-imports/x""")
    scratch.go()
    scratch.resume()
    assert (
        scratch.files() == {"README.md", "bernstein.yaml", "committed", "late"}
        and len(scratch.starts("a")) == 1
    )
    assert len(scratch.sh("git worktree list").splitlines()) == 1
    assert not (scratch.repo / ".sdd/worktrees").exists()
