import json
import os
import pty
import subprocess
import sys


def test_status_logs_diff_recap_and_audit_after_a_run(scratch):
    scratch.init(gate="[[ ! -e bad ]] || { echo ZEBRA; exit 1; }", max_retries=0)
    scratch.task("good", "tool 'make it so'; echo $ANTHROPIC_API_KEY >&2; echo hello > good")
    scratch.task("bad", "echo oops > bad", title="A | <b>pipe</b>")
    out = scratch.cli("run", scratch.plan(), expect=3).out
    assert "good: landed as" in out and "Not landed:" in out and "dead-letter retry bad" in out

    assert scratch.cli("status", "--json").report["state"] == "failed"
    assert "bad: FAILED" in scratch.cli("logs").out
    transcript = scratch.cli("logs", "good").out
    assert "make it so" in transcript and scratch.env["ANTHROPIC_API_KEY"] not in transcript
    assert "ZEBRA" in scratch.cli("logs", "bad").out
    assert "+hello" in scratch.cli("diff", "good").out and "+oops" in scratch.cli("diff", "bad").out
    assert "Did you mean 'good'" in scratch.cli("diff", "god", expect=2).err
    assert r"| bad | A \| \<b\>pipe\</b\> | failed | 1 |" in scratch.cli("recap", "--markdown").out
    assert "holds" in scratch.cli("audit", "verify").out
    assert scratch.sh(f"grep -rl {scratch.env['ANTHROPIC_API_KEY']} .sdd || true") == ""


def test_scripts_get_json_and_an_earlier_run_can_still_be_read(scratch):
    scratch.init()
    scratch.task("old", "tool 'make it so'; touch old")
    first = scratch.cli("run", scratch.plan(), "--json").report["run_id"]

    events = scratch.cli("logs", "--json").report
    assert [json.loads(line) for line in scratch.cli("logs", "-f", "--json").out.splitlines()] == events
    assert (events[-1]["type"], events[-1]["task"]) == ("change.landed", "old")
    assert events[-1]["text"].startswith("old: landed as")
    transcript = scratch.cli("logs", "old", "--json").report[0]
    assert transcript["name"] == "old.1.transcript.log" and "make it so" in transcript["text"]
    assert json.loads(scratch.cli("logs", "old", "-f", "--json").out.splitlines()[0]) == transcript

    scratch.script("new", "wait_for go; touch new")
    assert scratch.cli("add-task", "New", "--json").report == {"id": "new", "added_to": "backlog"}
    running = scratch.start()
    scratch.until(lambda: scratch.starts("new"))
    assert scratch.cli("undo", "old", "--json").task("undo-old")
    assert scratch.cli("stop", "--hard", "--json").report["state"] == "stopped"
    running.finish(130)

    earlier = scratch.cli("recap", first, "--json").report
    assert (earlier["run_id"], earlier["state"], earlier["next"]) == (first, "succeeded", [])
    assert scratch.cli("logs", "--run", first, "--json").report == events
    assert scratch.cli("logs", "old", "--run", first, "--json").report[0] == transcript
    assert "There is no run" in scratch.cli("recap", "nonesuch", expect=2).err


def test_an_edited_journal_stops_runs_until_a_new_chain_is_begun(scratch):
    scratch.init()
    scratch.task("a", "echo $START > a")
    scratch.run()
    scratch.sh("sed -i '1s/Do a/Do b/' .sdd/audit.log")
    assert "audit.log:1:" in scratch.cli("audit", "verify", expect=1).err
    scratch.run(expect=1)

    scratch.cli("audit", "restart", "--reason", "edited by accident")
    scratch.run()
    assert scratch.records()[0]["data"]["reason"] == "edited by accident"
    assert "Do b" in (scratch.repo / ".sdd" / scratch.records()[0]["data"]["kept_as"]).read_text()


def test_a_terminal_gets_the_live_view(scratch):
    scratch.init()
    scratch.task("first", "tool 'pytest -x [bold]'; wait_for go; touch a")
    scratch.task("second", "touch b", after=["first"])
    ours, theirs = pty.openpty()
    environment = scratch.env | {"TERM": "xterm", "COLUMNS": "120", "LINES": "30"}
    command = [sys.executable, "-m", "bernstein", "run", scratch.plan()]
    with subprocess.Popen(
        command, cwd=scratch.repo, env=environment, stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        os.close(theirs)
        screen = b""
        while b"pytest -x [bold]" not in screen or b"2 of 2 tasks landed" not in screen:
            screen += os.read(ours, 1 << 16)
            if b"pytest -x [bold]" in screen:
                scratch.go()
    os.close(ours)
    assert process.returncode == 0
    assert all(
        word in screen.decode()
        for word in ("working", "waiting", "claude/sonnet", "Merge queue", "0/2 landed")
    )


def test_a_reader_that_goes_away_does_not_end_the_run(scratch):
    scratch.init()
    scratch.task("a", "wait_for closed; touch a")
    scratch.sh(
        f"{sys.executable} -m bernstein run '{scratch.plan()}' | (head -1; exec <&-; touch $HERE/closed)"
    )
    assert scratch.landed() == ["a"]
