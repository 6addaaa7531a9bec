"""Following tasks up, and finding them in earlier runs."""

import shlex

from tests.scratch import QUIET


def test_a_follow_up_knows_the_earlier_task_and_keeps_its_terms(scratch):
    scratch.init(timeouts={"approval": 0.1})
    body = "echo WALRUS > herd; seq 100000 > huge; finish 'TUSKS are not counted.'"
    scratch.task("a", body, description="Count the HERD.", trust="public", approval_required=True)
    scratch.run("--model", "claude-opus-4-6", expect=3)
    scratch.cli("approve", "a")
    scratch.resume()
    assert scratch.run().task("a")["skipped"] and "TUSKS" in scratch.cli("logs", "a").out

    offer = scratch.cli("steer", "a", "Count CALVES; $(too)", expect=1).err.partition("more: bernstein ")[2]
    scratch.script("a-follow-up", "echo 2 >> herd")
    (task,) = scratch.cli(*shlex.split(offer), *QUIET, expect=3).report["tasks"]
    assert (task["id"], task["status"]) == ("a-follow-up", "pending_approval")
    assert scratch.records("task.added")[-1]["data"]["spec"]["trust"] == "public"
    assert "claude-opus-4-6" in scratch.starts("a-follow-up")[0].arguments
    for prompt in (scratch.prompt("a-follow-up"), scratch.prompt("a-follow-up.review")):
        assert all(it in prompt for it in ("HERD", "CALVES; $(too)", "+WALRUS", "TUSKS", "huge (1000"))
        assert len(prompt) < 20_000


def test_a_follow_up_waits_for_a_task_under_way_and_is_refused_for_lost_work(scratch):
    scratch.init()
    scratch.task("a", "wait_for go; echo LATE > a; finish 'Said at the END.'")
    scratch.script("more", "touch more")
    running = scratch.start()
    scratch.until(lambda: scratch.starts("a"))
    scratch.cli("task", "follow-up", "a", "More.", "--id", "more", "--detach")
    assert "already" in scratch.cli("task", "follow-up", "a", "More.", "--id", "more", expect=2).err
    assert "empty" in scratch.cli("task", "follow-up", "a", " ", expect=2).err
    scratch.go()
    running.finish()
    assert scratch.landed() == ["a", "more"]
    assert "+LATE" in scratch.prompt("more") and "END" in scratch.prompt("more")

    scratch.cli("undo", "more")
    assert "undone" in scratch.cli("task", "follow-up", "more", "Again.", expect=1).err


def test_a_follow_up_leaves_the_nights_questions_answerable(scratch):
    scratch.init()
    scratch.task("a", "touch a")
    scratch.task("q", "grep -q TABS $PROMPT && touch q || finish 'BERNSTEIN:QUESTION Tabs?'")
    scratch.task("after", "touch after", after=["q"])
    night = scratch.run(expect=3).report["run_id"]
    scratch.script("a-follow-up", "touch more")
    assert scratch.cli("task", "follow-up", "a", "More.", *QUIET).report["run_id"] == night
    scratch.cli("steer", "q", "TABS")
    scratch.resume()
    assert scratch.landed() == ["a", "a-follow-up", "q", "after"]


def test_an_earlier_runs_task_is_handed_back_with_the_users_edits(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", "((START > 1)) && cp mine theirs || { touch draft; exit 1; }")
    scratch.run(expect=3)
    scratch.steps.clear()
    scratch.task("other", "touch other")
    scratch.run()
    scratch.sh("echo edit > mine", cwd=scratch.cli("task", "checkout", "a").out.strip())
    assert "bernstein task resume a" in scratch.cli("steer", "a", "Hello", expect=1).err
    scratch.cli("task", "resume", "a")
    scratch.until(lambda: "a" in scratch.landed())
    assert {"draft", "mine", "theirs"} <= scratch.files()


def test_commands_find_the_tasks_of_an_earlier_run(scratch):
    scratch.init()
    scratch.task("base", "touch BASEFILE; finish 'Laid the BASE.'")
    asks = "touch draft; grep -q TABS $PROMPT && touch q || finish 'BERNSTEIN:QUESTION Tabs?'"
    scratch.task("q", asks, after=["base"])
    scratch.task("after", "touch after", after=["q"])
    first = scratch.run(expect=3).report["run_id"]
    scratch.script("other", "touch other")
    scratch.cli("add-task", "Other", "--depends-on", "base")
    scratch.cli("run")
    assert "BASEFILE" in scratch.prompt("other") and "Laid the BASE." in scratch.prompt("other")

    assert scratch.cli("recap", "--json").report["left_earlier"] == {first: ["q"]}
    assert [it["task"] for it in scratch.cli("recap", "q", "--json").report["needs_you"]] == ["q"]
    assert first in scratch.cli("trace", "base").out
    assert "Attempt 1" in scratch.cli("routing", "explain", "base").out
    assert "bernstein undo base" in scratch.cli("cancel", "base", expect=1).err
    assert "bernstein task resume q" in scratch.cli("approve", "q", expect=1).err
    assert "Did you mean 'base'" in scratch.cli("steer", "bas", "Hi", expect=2).err
    rest = scratch.cli("task", "resume", "after", expect=1).err.split("`")[1]

    scratch.cli("steer", "q", "TABS")
    scratch.until(lambda: scratch.cli("status", "--json").report["state"] == "succeeded")
    assert "Laid the BASE." in scratch.prompt("q", 2)
    assert scratch.cli("recap", first, "--json").report["needs_you"] == []
    scratch.cli("stop")
    scratch.cli(*shlex.split(rest)[1:])
    assert scratch.landed() == ["base", "other", "q", "after"]
    assert "Files: draft, q" in scratch.prompt("after")
