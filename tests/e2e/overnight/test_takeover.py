"""Taking a task over, handing it back, and marking it as done."""

import json
from pathlib import Path

import pytest

GATE = "! grep -qs bad code || { echo ZEBRA; exit 1; }"


@pytest.fixture
def stuck(scratch):
    scratch.init({"code": "old\n", ".gitignore": "*.env\n"}, gate=GATE, max_retries=0)
    scratch.task("a", "echo draft > draft; echo bad > code")
    scratch.task("b", "cp code seen", after=["a"])
    scratch.run(expect=3)
    return scratch


def checkout(scratch, name="a", *flags):
    (line,) = scratch.cli("task", "checkout", name, *flags).out.splitlines()
    return Path(line)


def another_run(scratch):
    steps, scratch.steps = scratch.steps, []
    scratch.task("other", "touch other")
    scratch.run()
    scratch.steps = steps


def receipt_of(scratch, name):
    path = scratch.cli("status", "--json").report["receipt"]
    scratch.cli("verify", path)
    text = json.loads((scratch.repo / path).read_text())
    return next(it for it in text.get("content", text)["tasks"] if it["id"] == name)


def test_refused_work_comes_back_as_it_was_and_lands_once_it_is_mended(stuck):
    folder = checkout(stuck)
    assert not folder.is_relative_to(stuck.repo) and (folder / "draft").exists()
    stuck.sh("git checkout -qb mine && git commit -qam 'Mend the code' && echo more > extra", cwd=folder)
    before = stuck.sh("git status --short; git log --oneline", cwd=folder)

    refused = stuck.cli("task", "submit", "a", expect=3)
    assert "ZEBRA" in refused.out and str(folder) in refused.out
    stuck.cli("cleanup", "--drop-unlanded")
    stuck.run(expect=3)
    assert (
        checkout(stuck) == folder and stuck.sh("git status --short; git log --oneline", cwd=folder) == before
    )

    (folder / "code").write_text("good\n")
    (folder / "local.env").write_text("mine\n")
    submitted = stuck.cli("task", "submit", "a", "--json-status", cwd=folder)
    done = submitted.task("a")
    assert (done["by"], done["attempts"], done["proof"]) == ("Dev", 0, [])
    assert stuck.landed() == ["a", "b"] and len(stuck.starts("a")) == 1
    assert {"draft", "extra"} < stuck.files() and "local.env" not in stuck.files()
    message = stuck.sh("git log -1 --format=%B HEAD^")
    assert message.startswith("Mend the code") and "Bernstein-Submitted-By: Dev" in message
    assert receipt_of(stuck, "a")["by"] == "Dev"

    (folder / "later").write_text("after it landed\n")
    assert stuck.cli("cleanup", "--json").report["yours"] == [str(folder)]
    (folder / "later").unlink()
    assert "git ignores local.env" in submitted.err
    assert stuck.cli("cleanup", "--json").report["yours"] == [str(folder)], "local.env is only there"
    stuck.sh("rm local.env; mkdir build; touch build/made.env", cwd=folder)
    stuck.cli("cleanup")
    assert not stuck.workspaces()


def test_an_edited_copy_of_a_local_file_keeps_the_folder_and_a_deleted_folder_is_not_listed(scratch):
    scratch.init({".gitignore": ".env\n"}, gate=GATE, max_retries=0, worktree_setup={"copy_files": [".env"]})
    scratch.write({".env": "A=1\n"})
    scratch.task("a", "echo bad > code")
    scratch.run(expect=3)
    scratch.sh(f"rm -rf {checkout(scratch)}")
    assert not scratch.cli("cleanup", "--json").report["yours"]
    folder = checkout(scratch)
    scratch.sh("echo good > code; echo B=2 >> .env", cwd=folder)
    scratch.cli("task", "submit", "a")
    assert scratch.cli("cleanup", "--json").report["yours"] == [str(folder)]


def test_edits_that_came_after_the_submit_are_named_until_they_are_on_the_target(stuck):
    folder = checkout(stuck)
    (folder / "code").write_text("good\n")
    stuck.set_gate(f"echo late > {folder}/late")  # The person goes on typing.
    assert "a has edits that did not land" in stuck.cli("task", "submit", "a").out
    assert "cherry-pick" in stuck.cli("task", "submit", "a", expect=1).err

    need = stuck.cli("recap", "--json").report["needs_you"][0]
    stuck.sh(need["actions"][0]["command"], cwd=folder)
    assert stuck.sh("git status --short") == "A  late"
    stuck.sh("git commit -qm Late")
    assert "did not land" not in stuck.cli("recap").out.partition("TASK")[0]


def test_a_second_submit_that_comes_too_late_does_not_let_the_folder_go(stuck):
    folder = checkout(stuck)
    (folder / "code").write_text("good\n")
    stuck.set_gate(
        "grep -q good code || exit 0; touch $HERE/gating; until [[ -e $HERE/go ]]; do sleep 0.05; done"
    )
    first = stuck.launch("task", "submit", "a")
    stuck.until_exists("gating")
    # A git filter holds the second submit while it reads the folder.
    wait = f"touch {stuck.here}/reading; until [ -e {stuck.here}/read ]; do sleep 0.05; done; cat"
    stuck.sh(f"git config filter.slow.clean '{wait}'; echo 'late filter=slow' > .git/info/attributes")
    (folder / "late").write_text("late\n")
    second = stuck.launch("task", "submit", "a")
    stuck.until_exists("reading")
    stuck.go()
    stuck.until(lambda: stuck.reached("b", "closed"))
    stuck.go("read")
    first.finish()
    assert "has landed" in second.finish(1).err
    assert stuck.cli("cleanup", "--json").report["yours"] == [str(folder)]


def test_marking_a_task_as_done_names_the_edits_that_are_only_in_its_folder(stuck):
    (checkout(stuck) / "code").write_text("good\n")
    assert "a has edits that did not land" in stuck.cli("task", "done", "a").out


def test_work_that_the_users_files_kept_off_the_target_is_no_success(stuck):
    folder = checkout(stuck)
    (folder / "code").write_text("good\n")
    stuck.write({"draft": "in the way\n"})
    out = stuck.cli("task", "submit", "a", expect=3, cwd=folder).out
    stuck.sh("rm draft")
    stuck.sh(out.splitlines()[-1], cwd=folder)
    assert stuck.landed() == ["a", "b"]


def test_a_receipt_is_verified_from_the_folder_by_the_path_that_was_printed(stuck):
    stuck.cli("verify", stuck.cli("status", "--json").report["receipt"], cwd=checkout(stuck))


def test_a_card_that_no_longer_stands_is_not_said_to_be_awaited(scratch):
    scratch.init(timeouts={"approval": 0.1})
    scratch.task("a", "touch a", approval_required=True)
    assert "awaited for a" in scratch.run(expect=3).report["reason"]
    checkout(scratch)
    assert "answer" not in scratch.cli("status").out


def test_a_live_agent_is_ended_and_the_live_run_reviews_and_takes_the_work(scratch):
    scratch.init(gate=GATE, review={"mode": "always"})
    scratch.task(
        "a",
        "touch half $HERE/began; sleep 60",
        completion_signals=[{"type": "test_passes", "command": "test -e whole"}],
    )
    running = scratch.start()
    scratch.until_exists("began")
    hold = scratch.cli("hold").out.strip()

    folder = checkout(scratch)
    assert (folder / "half").exists() and scratch.records("agent.ended")
    (folder / "whole").touch()
    verdict = r"""{\"verdict\": \"'$v'\", \"reason\": \"Too short.\"}"""
    scratch.script("a", f"[[ -s whole ]] && v=pass || v=fail; finish '{verdict}'", role="reviewer")
    assert "Too short." in scratch.cli("task", "submit", "a", expect=3).out and not scratch.landed()
    (folder / "whole").write_text("All of it.\n")
    assert "a landed" in scratch.cli("task", "submit", "a", "--message", "Finish it").out
    scratch.cli("hold", "--release", hold)

    assert running.finish().task("a")["proof"] == ["signal", "review"]
    assert [it.role for it in scratch.starts("a")] == ["backend", "reviewer", "reviewer"]
    assert scratch.sh("git log -1 --format=%s") == "Finish it"


def test_edits_in_a_suspended_agents_folder_outlive_everything_and_reach_the_next_agent(scratch):
    scratch.init(max_agents=1)
    scratch.task(
        "a", "if ((START == 1)); then pwd > $HERE/at; touch half $HERE/began; sleep 60; fi; cp mine seen"
    )
    scratch.task("b", "touch b")
    running = scratch.start()
    scratch.until_exists("began")
    folder = Path((scratch.here / "at").read_text().strip())
    scratch.cli("task", "suspend", "a")
    scratch.until(lambda: scratch.records("agent.ended"))
    (folder / "mine").write_text("by hand\n")
    running.finish(3)
    scratch.cli("cleanup")

    scratch.cli("task", "resume", "a")
    scratch.resume()
    assert scratch.sh("cat seen") == "by hand" and "by hand" in scratch.prompt("a", 2)
    assert sorted(scratch.landed()) == ["a", "b"]


def test_a_cancelled_task_keeps_its_edits_and_can_still_be_submitted(stuck):
    folder = checkout(stuck)
    (folder / "code").write_text("good\n")
    stuck.cli("cancel", "a")
    stuck.cli("cleanup")
    stuck.cli("task", "submit", "a")
    assert stuck.landed() == ["a", "b"]


def test_a_retry_goes_on_from_the_edits_and_leaves_the_folder_alone(stuck):
    folder = checkout(stuck)
    (folder / "mine").touch()
    stuck.script("a", "cp mine $HERE/saw; echo bad > code; touch again")
    stuck.cli("dead-letter", "retry", "a", expect=3)
    assert (stuck.here / "saw").exists() and not (folder / "again").exists()

    newer = checkout(stuck)
    assert (folder / "mine").exists() and (newer / "mine").exists() and (newer / "again").exists()


def test_a_conflict_goes_back_to_the_person_who_merges_the_target(stuck):
    folder = checkout(stuck)
    (folder / "code").write_text("mine\n")
    stuck.sh("echo theirs > code && git commit -qam Theirs")
    tip = stuck.sh("git rev-parse HEAD")
    assert f"git merge {tip}" in stuck.cli("task", "submit", "a", expect=3).out

    stuck.sh(f"git commit -qam Mine; git merge {tip}; echo both > code", cwd=folder)
    assert "merge is unfinished" in stuck.cli("task", "submit", "a", expect=1).err
    stuck.sh("git commit -qam Merge", cwd=folder)
    stuck.cli("task", "submit", "a")
    assert stuck.sh("cat code") == "both" and len(stuck.starts("a")) == 1


def test_a_finding_is_the_persons_to_waive(stuck):
    stuck.write({"tests/test_it.py": "def test_it():\n    assert 1 + 1 == 2\n"})
    stuck.sh("git add -A && git commit -qm Test")
    stuck.sh("echo good > code; rm tests/test_it.py", cwd=checkout(stuck))
    assert "bernstein approve" in stuck.cli("task", "submit", "a", expect=3).out
    stuck.cli("approve", "a")
    stuck.resume()
    assert stuck.landed() == ["a", "b"] and len(stuck.starts("a")) == 1


def test_done_frees_dependents_and_claims_nothing(stuck):
    stuck.sh("echo good > code && git commit -qam 'By hand'")
    stuck.cli("task", "done", "a", "-m", "It is in WALRUS now.")
    finished = stuck.cli("resume", "--non-interactive")
    assert "1 of 2 tasks landed" in finished.out and "not verified" in finished.out
    assert stuck.sh("cat seen") == "good" and "WALRUS" in stuck.prompt("b")
    told = receipt_of(stuck, "a")
    assert (told["done_elsewhere"], told["by"], told["proof"], told["commit"]) == (True, "Dev", [], None)
    assert stuck.sh("git for-each-ref refs/bernstein/work"), "the agent's work never landed, so it is kept"

    assert stuck.run().task("a")["skipped"] and len(stuck.starts("a")) == 1
    assert "already marked" in stuck.cli("task", "done", "a", expect=1).err
    stuck.run("--fresh", expect=3)
    assert len(stuck.starts("a")) == 2


@pytest.mark.parametrize("how", ["submit", "done"])
def test_a_task_of_an_earlier_run(stuck, how):
    another_run(stuck)
    folder = checkout(stuck)
    assert (folder / "other").exists() and (folder / "draft").exists()
    (folder / "code").write_text("good\n")
    stuck.cli("task", how, "a")
    assert not any("a" in it for it in stuck.cli("recap", "--json").report["left_earlier"].values())
    stuck.run()
    assert stuck.landed() == ["other", *["a"] * (how == "submit"), "b"] and len(stuck.starts("a")) == 1
    assert folder.exists() == (how == "done")


@pytest.mark.parametrize("words", ["dead-letter retry", "task resume"])
def test_an_earlier_runs_task_is_handed_back_with_its_edits(stuck, words):
    another_run(stuck)
    (checkout(stuck) / "code").write_text("good\n")
    stuck.script("a", "touch again")
    stuck.cli(*words.split(), "a")
    stuck.until(lambda: len(stuck.records("run.ended")) == 3)
    assert stuck.sh("cat code") == "good" and "again" in stuck.files()


def test_it_all_survives_kills(scratch):
    scratch.init(
        gate="[[ ! -e mine ]] || { touch $HERE/gating; until [[ -e $HERE/go ]]; do sleep 0.05; done; }"
    )
    scratch.task("a", "touch half $HERE/began; sleep 60")
    running = scratch.start()
    scratch.until_exists("began")
    running.kill()

    folder = checkout(scratch)
    assert (folder / "half").exists() and not scratch.processes()
    (folder / "mine").touch()
    submitting = scratch.launch("task", "submit", "a")
    scratch.until_exists("gating")
    submitting.kill()
    scratch.go()
    scratch.run()
    assert scratch.landed() == ["a"] and "mine" in scratch.files() and len(scratch.starts("a")) == 1


def test_a_checkout_that_was_killed_while_it_installed_is_made_again(stuck):
    settings = json.loads((stuck.repo / "bernstein.yaml").read_text())
    install = f"touch {stuck.here}/installing; until [ -e {stuck.here}/go ]; do sleep 0.05; done; touch packages.env"
    stuck.write({"bernstein.yaml": json.dumps(settings | {"worktree_setup": {"setup_command": install}})})
    first = stuck.launch("task", "checkout", "a")
    stuck.until_exists("installing")
    first.kill()
    stuck.go()
    assert (checkout(stuck) / "packages.env").exists()


def test_the_editor_and_the_agent_open_in_the_folder(stuck):
    assert "EDITOR" in stuck.cli("task", "checkout", "a", "--edit", expect=2).err
    stuck.env["EDITOR"] = "sh -c 'touch \"$0/edited\"'"
    folder = checkout(stuck, "a", "--edit")
    assert (folder / "edited").exists()

    (stuck.here / "bin/claude").write_text('#!/bin/sh\necho "$@" > opened\n')
    checkout(stuck, "a", "--agent")
    conversation = stuck.records("agent.ended")[0]["data"]["conversation"]
    assert (folder / "opened").read_text() == f"--resume {conversation}\n"


def test_what_cannot_be_done_says_why(stuck):
    assert "waits for a" in stuck.cli("task", "checkout", "b", expect=1).err
    assert "`bernstein task checkout a`" in stuck.cli("task", "submit", "a", expect=1).err
    stuck.cli("task", "done", "nothing", expect=2)
    folder = checkout(stuck)
    stuck.sh("git init -q inner && touch inner/file", cwd=folder)
    assert "inner is a repository" in stuck.cli("task", "submit", "a", expect=1).err
    assert (folder / "inner/.git").is_dir()
    stuck.sh("rm -rf inner && git stash -q", cwd=folder)
    assert "only in the stash" in stuck.cli("task", "submit", "a", expect=1).err
    stuck.sh("git stash drop -q", cwd=folder)
    assert "no change" in stuck.cli("task", "submit", "a", expect=1).err


def test_an_agent_cannot_do_any_of_it(scratch):
    scratch.init()
    tries = 'for it in checkout submit done; do "$BERNSTEIN_COMMAND" task $it a; echo $? >> $HERE/codes; done'
    scratch.task("a", f"touch a; cd $HERE/repo; ({tries}) &> $HERE/said")
    scratch.run()
    assert (scratch.here / "codes").read_text().split() == ["1"] * 3
    assert (scratch.here / "said").read_text().count("agent") >= 3
    assert not scratch.records("task.taken_over") + scratch.records("task.marked_done")
