import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from tests.journal.crashing import crash_at


def killed_while_working(scratch, *names):
    running = scratch.start()
    scratch.until_exists(*names)
    running.kill()


def test_live_agents_are_adopted_and_finished_ones_collected(scratch):
    scratch.init(gate="true")
    scratch.task("landed", "touch landed")
    scratch.task("live", "touch $HERE/live; wait_for later; touch live", after=["landed"])
    scratch.task("finished", "touch $HERE/finished; wait_for go; COST=2; touch finished", after=["landed"])
    killed_while_working(scratch, "live", "finished")
    assert scratch.cli("status", "--json").report["state"] == "stopped"
    assert len(scratch.cli("ps", "--json").report["agents"]) == 2
    scratch.go()
    scratch.until(lambda: (scratch.repo / ".sdd/runtime/jobs/finished.1/exit").exists())

    second = scratch.start()
    scratch.until(lambda: "finished" in scratch.landed())
    second.kill()
    third = scratch.launch("resume", "--json-status")
    scratch.go("later")
    done = third.finish()

    assert scratch.landed() == ["landed", "finished", "live"] and done.report["cost_usd"] == 2.02
    assert [len(scratch.starts(name)) for name in scratch.landed()] == [1, 1, 1] and not scratch.processes()
    assert len((scratch.repo / ".sdd/metrics/cost.jsonl").read_text().splitlines()) == 6


def test_after_a_reboot_the_work_so_far_is_kept_and_no_attempt_is_charged(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", "if ((START == 1)); then touch half $HERE/half; sleep 60; fi; touch rest")
    killed_while_working(scratch, "half")
    scratch.kill_everything()
    shutil.rmtree(scratch.here / "tmp")
    (scratch.here / "tmp").mkdir()
    with (scratch.repo / ".sdd/audit.log").open("a") as log:
        log.write('{"v":1,"seq":')

    assert scratch.resume().task("a")["attempts"] == 1

    assert {
        "half",
        "rest",
    } <= scratch.files() and f"--resume talk-{scratch.starts('a')[0].pid}" in scratch.starts("a")[
        1
    ].arguments.replace("=", " ")
    scratch.cli("audit", "verify")


def test_a_deleted_worktree_costs_no_attempt(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", "touch $HERE/began; wait_for go; touch a")
    killed_while_working(scratch, "began")
    shutil.rmtree(scratch.here / "home/.local/state")
    scratch.go()
    assert scratch.resume().task("a")["attempts"] == 1 and scratch.landed() == ["a"]


def test_a_copy_resumes_by_itself_and_leaves_the_original_alone(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", "if ((START == 1)); then touch half $HERE/half; wait_for go; fi; touch by_$START")
    killed_while_working(scratch, "half")
    copy = scratch.here / "a copy"
    shutil.copytree(scratch.repo, copy, symlinks=True)

    scratch.cli("resume", cwd=copy)

    assert (copy / "half").exists() and (copy / "by_2").exists() and scratch.landed() == []
    scratch.go()
    scratch.resume()
    assert {"half", "by_1"} <= scratch.files() and len(scratch.starts("a")) == 2


def test_a_landing_that_was_never_recorded_is_not_repeated(scratch):
    scratch.init()
    scratch.task("a", "echo line >> a")
    scratch.run()
    crash_at(scratch.repo, '"type":"change.landed"')

    assert scratch.run().task("a")["commit"] == scratch.sh("git rev-parse HEAD")
    assert scratch.landed() == ["a"] and len(scratch.starts("a")) == 1


def test_a_gate_left_running_by_a_crash_is_ended(scratch):
    scratch.init(gate="[[ -e $HERE/gating ]] || { touch $HERE/gating; sleep 60; }")
    scratch.task("a", "touch a")
    killed_while_working(scratch, "gating")
    scratch.resume()
    assert not scratch.processes() and len(scratch.starts("a")) == 1


def test_another_plan_ends_the_old_agents_and_keeps_their_work(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", "if ((START == 1)); then touch half $HERE/half; sleep 60; fi; touch rest")
    killed_while_working(scratch, "half")
    scratch.task("b", "touch b")
    scratch.run()
    assert {"half", "rest", "b"} <= scratch.files() and not scratch.processes()


def test_a_pid_that_now_belongs_to_someone_else_is_never_signalled(scratch):
    scratch.init()
    scratch.task("a", "touch $HERE/began; sleep 60")
    killed_while_working(scratch, "began")
    scratch.kill_everything()
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as decoy:
        record = scratch.repo / ".sdd/runtime/jobs/a.1/job.json"
        record.write_text(json.dumps(json.loads(record.read_text()) | {"pid": decoy.pid}))
        (scratch.repo / ".sdd/runtime/run.lock").write_text(str(decoy.pid))
        scratch.cli("stop", "--hard")
        survived = decoy.poll() is None
        decoy.kill()
    assert survived


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_work_ends_agents_and_can_be_resumed(scratch, number):
    scratch.init(max_retries=0)
    scratch.task("a", "if ((START == 1)); then touch half $HERE/half; sleep 60; fi; touch rest")
    running = scratch.start()
    scratch.until_exists("half")
    os.killpg(running.process.pid, number)
    stopped = running.finish(130)
    assert "half" in scratch.files(stopped.task("a")["ref"]) and not scratch.processes()

    done = scratch.run()
    assert done.report["run_id"] == stopped.report["run_id"] and {"half", "rest"} <= scratch.files()


def test_a_second_ctrl_c_does_not_wait_for_a_stubborn_agent(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", "if ((START == 1)); then trap '' TERM; touch half $HERE/half; sleep 60; fi; touch rest")
    running = scratch.start()
    scratch.until_exists("half")
    running.process.send_signal(signal.SIGINT)
    scratch.until(lambda: scratch.records("run.stopping"))
    running.process.send_signal(signal.SIGINT)
    running.finish(130)
    scratch.until(lambda: not scratch.processes())

    scratch.resume()
    assert {"half", "rest"} <= scratch.files()


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs prlimit")
def test_a_journal_that_cannot_grow_stops_the_run_with_nothing_lost(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", "touch $HERE/a; wait_for go; touch a")
    scratch.task("b", "if ((START == 1)); then touch half $HERE/b; sleep 60; fi; touch rest")
    running = scratch.start()
    scratch.until_exists("a", "b")
    scratch.until(lambda: len(scratch.records("agent.started")) == 2)
    room = (scratch.repo / ".sdd/audit.log").stat().st_size + 50
    psutil.Process(running.process.pid).rlimit(psutil.RLIMIT_FSIZE, (room, room))
    scratch.go()

    assert "The disk is full" in running.finish(1).err
    scratch.until(lambda: not scratch.processes())

    scratch.resume()
    assert {"a", "half", "rest"} <= scratch.files() and len(scratch.starts("a")) == 1


def test_deleting_the_folder_under_a_run_stops_it_and_leaves_a_clean_start(scratch):
    scratch.init()
    scratch.task("a", "touch $HERE/working a; wait_for go")
    running = scratch.start()
    scratch.until(lambda: scratch.reached("a", "in_progress") and (scratch.here / "working").exists())
    scratch.sh("mv .sdd ../gone")
    scratch.go()
    assert "git clean" in running.finish(1).err
    assert not scratch.sh("git status --porcelain") and not scratch.processes()
    scratch.run()
