import pytest


def test_stop_lets_agents_finish_and_starts_no_more(scratch):
    scratch.init(max_agents=1)
    scratch.task("a", "touch $HERE/began; wait_for go; touch a")
    scratch.task("b", "touch b")
    running = scratch.start()
    scratch.until_exists("began")
    assert "Another run is live" in scratch.run(expect=1).err

    stopping = scratch.launch("stop")
    scratch.until(lambda: scratch.records("run.stopping"))
    scratch.go()

    assert "bernstein resume" in stopping.finish().out and running.finish(130).report["state"] == "stopped"
    assert scratch.landed() == ["a"] and not scratch.starts("b")


def test_a_detached_run_can_be_inspected_watched_and_stopped(scratch):
    scratch.init()
    scratch.task("a", "touch half $HERE/began; sleep 60")
    assert scratch.run("--detach").report["state"] == "running"
    scratch.until_exists("began")
    assert "Another run is live" in scratch.run("--detach", expect=1).err
    watching = scratch.launch("live")

    tree = scratch.cli("ps").out
    assert all(
        name in tree
        for name in ("journal", "coordinator", "workspaces", "router", "merge-queue", "a.1", "pid")
    )

    scratch.cli("stop", "--hard")
    assert "with its work saved" in watching.finish().out
    scratch.until(lambda: not scratch.processes())


def test_cancel_ends_the_agent_keeps_its_work_and_blocks_dependents(scratch):
    scratch.init()
    scratch.task("a", "touch half $HERE/began; sleep 60")
    scratch.task("b", "touch b", after=["a"])
    running = scratch.start()
    scratch.until_exists("began")
    scratch.cli("cancel", "a", "-r", "not needed")
    done = running.finish(3)
    assert (done.task("a")["status"], done.task("a")["reason"]) == ("cancelled", "not needed")
    assert done.task("b")["status"] == "blocked" and "half" in scratch.files(done.task("a")["ref"])


def test_a_dead_letter_is_listed_shown_kept_by_cleanup_and_retried(scratch):
    scratch.init(gate="[[ ! -e bad ]] || { echo ZEBRA; exit 1; }", max_retries=0)
    scratch.task("a", "if ((START == 1)); then touch bad kept; else rm bad; fi")
    scratch.task("b", "touch b", after=["a"])
    scratch.run(expect=3)

    (letter,) = scratch.cli("dead-letter", "list", "--json").report
    assert letter["failure"] == "gate_failed" and "ZEBRA" in scratch.cli("dead-letter", "show", "a").out
    assert scratch.cli("cleanup", "--json").report["kept"] == [letter["ref"]]

    scratch.cli("dead-letter", "retry", "a")
    assert scratch.landed() == ["a", "b"] and "kept" in scratch.files() and "ZEBRA" in scratch.prompt("a", 2)
    assert not list((scratch.repo / ".sdd/backlog/dead-letter").iterdir())


def test_a_dead_letter_outlives_later_runs_and_cleanup_drops_work_only_when_asked(scratch):
    scratch.init(max_retries=0)
    scratch.task("old", "touch half; [[ -e $HERE/mended ]] || exit 1")
    scratch.task("hopeless", "touch x; exit 1")
    scratch.run(expect=3)
    scratch.steps.clear()
    scratch.task("new", "touch new")
    scratch.run()

    scratch.go("mended")
    scratch.cli("dead-letter", "retry", "old")
    assert scratch.landed() == ["new", "old"] and "hopeless" in scratch.sh("git for-each-ref refs/bernstein")

    assert len(scratch.cli("cleanup", "--drop-unlanded", "--json").report["dropped"]) == 1
    assert scratch.sh("git for-each-ref refs/bernstein") == ""


def test_a_hold_keeps_a_quiet_run_open_for_added_tasks(scratch):
    scratch.init()
    scratch.task("a", "touch $HERE/began; wait_for go; touch a")
    scratch.script("added", "cp a added")
    scratch.script("dropped", "cp added dropped")
    running = scratch.start()
    scratch.until_exists("began")
    hold = scratch.cli("hold", "more is coming", "--ttl", "5m").out.strip()
    scratch.go()
    scratch.until(lambda: scratch.landed() == ["a"])

    scratch.write(
        {
            ".sdd/backlog/open/dropped.yaml": "title: Dropped\ndepends_on: added\n",
            ".sdd/backlog/open/bad.yaml": "[]",
        }
    )
    scratch.cli("add-task", "Added", "--depends-on", "a")
    assert "no task 'nope'" in scratch.cli("add-task", "Other", "--depends-on", "nope", expect=2).err
    scratch.until(lambda: len(scratch.landed()) == 3)
    scratch.cli("hold", "--renew", hold, "--ttl", "0.1")

    assert any("bad.yaml" in warning for warning in running.finish(expect=3).report["warnings"])
    assert (scratch.repo / ".sdd/backlog/closed/dropped.yaml").exists()


def test_tasks_added_between_runs_are_run_from_the_backlog(scratch):
    scratch.init()
    scratch.script("write-docs", "touch docs")
    scratch.cli("add-task", "Write docs", "--role", "docs")
    scratch.cli("run")
    assert scratch.landed() == ["write-docs"] and scratch.starts("write-docs")[0].role == "docs"
    scratch.cli("run", expect=2)


def test_a_backlog_task_may_follow_one_that_has_landed_and_a_mistyped_dependency_is_named(scratch):
    scratch.init()
    for name in ("first", "second"):
        scratch.script(name, f"touch {name}")
    scratch.cli("add-task", "First")
    scratch.cli("run")
    scratch.cli("add-task", "Second", "--depends-on", "first")
    scratch.cli("add-task", "Third", "--depends-on", "secnod")
    for flags in ((), ("--dry-run",)):
        assert "third.yaml waits for 'secnod'" in scratch.cli("run", *flags, expect=2).err
    assert scratch.landed() == ["first"]
    scratch.sh("rm .sdd/backlog/open/third.yaml")
    scratch.cli("run")
    assert scratch.landed() == ["first", "second"]


def leave_a_task_that_needs_a_side_branch(scratch):
    scratch.init()
    scratch.script("first", "touch first")
    scratch.script("second", "cp first second; touch $HERE/go")
    scratch.cli("add-task", "First")
    scratch.cli("run", "--target", "side")
    scratch.cli("add-task", "Second", "--depends-on", "first")


@pytest.mark.parametrize("merge", ["--no-ff", "--squash"])
def test_a_backlog_task_waits_until_the_work_that_it_needs_is_on_its_branch(scratch, merge):
    leave_a_task_that_needs_a_side_branch(scratch)
    assert "second.yaml waits for 'first'" in scratch.cli("run", expect=2).err
    assert not scratch.starts("second")

    scratch.sh(f"git merge {merge} --no-commit side && git commit -m 'Take the first'")
    scratch.cli("run")
    assert (scratch.repo / "second").exists()


def test_a_live_run_takes_a_waiting_task_once_the_user_merges_what_it_needs(scratch):
    leave_a_task_that_needs_a_side_branch(scratch)
    scratch.task("other", "wait_for go; touch other")
    running = scratch.start()
    scratch.until(lambda: "waits for 'first'" in str(scratch.records("run.warning")))
    assert not scratch.starts("second")

    scratch.sh("git merge --ff-only side")
    running.finish()
    assert sorted(scratch.landed()) == ["first", "other", "second"]


def test_steering_reaches_the_agent_and_a_suspended_task_goes_on_with_its_work(scratch):
    scratch.init(max_retries=0)
    listen = "touch $HERE/began; until [[ -e $BERNSTEIN_SIGNAL_DIR/COMMAND ]]; do sleep 0.05; done"
    scratch.task(
        "a",
        f"if ((START == 1)); then {listen}; cp $BERNSTEIN_SIGNAL_DIR/COMMAND heard; touch $HERE/heard; sleep 60; fi",
    )
    running = scratch.start()
    scratch.until_exists("began")
    scratch.cli("steer", "a", "Use tabs")
    scratch.until_exists("heard")
    scratch.cli("task", "suspend", "a")
    assert "bernstein task resume a" in running.finish(3).err

    scratch.cli("task", "resume", "a")
    assert scratch.resume().task("a")["attempts"] == 1
    assert scratch.sh("cat heard") == "Use tabs" and "Use tabs" in scratch.prompt("a", 2)


def test_a_question_or_a_refusal_waits_for_the_user_and_is_not_retried(scratch):
    scratch.init(max_retries=3)
    scratch.task(
        "asks", r"grep -q Postgres $PROMPT && touch a || finish 'Hm.\nBERNSTEIN:QUESTION Which database?'"
    )
    scratch.task("refuses", r"finish 'BERNSTEIN:REFUSED It would delete the backups.'")
    done = scratch.run(expect=3)
    assert "Which database?" in done.task("asks")["reason"] and "backups" in done.task("refuses")["reason"]

    scratch.cli("steer", "asks", "Postgres")
    scratch.resume(expect=3)
    assert scratch.landed() == ["asks"] and len(scratch.starts("refuses")) == 1


def test_a_new_run_keeps_the_users_answer_and_names_the_added_task_that_it_leaves(scratch):
    scratch.init()
    scratch.task("asks", "grep -q Postgres $PROMPT && touch a || finish 'BERNSTEIN:QUESTION Which database?'")
    scratch.task("waits", 'touch "$HERE/begun"; wait_for go; touch w')
    scratch.script("added", "finish 'BERNSTEIN:QUESTION Why?'")
    run = scratch.start()
    scratch.until_exists("begun")
    scratch.cli("add-task", "More", "--id", "added")
    scratch.go()
    run.finish(3)

    scratch.cli("steer", "asks", "Postgres")
    done = scratch.run()

    assert scratch.landed() == ["waits", "asks"]
    assert "did not finish added" in done.err


def test_a_killed_run_asks_to_be_resumed_whatever_its_cards_and_stop_ends_its_gates(scratch):
    scratch.init(gate='[[ ! -e slow ]] || { touch "$HERE/gating"; sleep 600; }', review="off")
    scratch.task("carded", "touch carded", approval_required=True)
    scratch.task("slow", "wait_for go; touch slow")
    running = scratch.start()
    scratch.until(lambda: scratch.records("approval.requested"))
    scratch.go()
    scratch.until_exists("gating")
    running.kill()
    assert "The run is not finished" in scratch.cli("status").out
    scratch.cli("stop")
    assert not scratch.processes()
