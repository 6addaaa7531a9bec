import os
import pty
import subprocess
import sys

from tests.scratch import QUIET

PLAN = r"Here it is.\n```yaml\nname: Two\nsteps:\n- {id: a, title: First}\n- {id: b, title: Second, depends_on: [a]}\n```"
BROKEN = r"```yaml\nsteps:\n- {id: a, title: First, depends_on: [nope]}\n```"


def with_planner(scratch, planner, **settings):
    scratch.init(**settings)
    scratch.script("plan", planner)
    scratch.script("a", "touch a")
    scratch.script("b", "cp a b")


def test_a_goal_is_planned_checked_asked_again_and_run(scratch):
    with_planner(scratch, f"touch scribble; COST=0.5; ((START == 1)) && finish '{BROKEN}' || finish '{PLAN}'")

    done = scratch.cli("-g", "Add two files", *QUIET)

    assert (
        scratch.landed() == ["a", "b"]
        and "scribble" not in scratch.files()
        and done.report["cost_usd"] == 1.02
    )
    assert "README.md" in scratch.prompt("plan") and "nope" in scratch.prompt("plan", 2)
    assert "Add two files" in scratch.prompt("b") and "Estimated cost" in done.err
    assert len((scratch.repo / ".sdd/metrics/cost.jsonl").read_text().splitlines()) == 7


def test_a_planner_that_never_gives_a_plan_is_an_error(scratch):
    with_planner(scratch, "finish 'I would rather chat.'", goal="Do it")
    assert "no usable plan in 3 tries" in scratch.cli("run", expect=1).err
    scratch.script("plan", "api_error 401")
    assert "not logged in" in scratch.cli("run", expect=1).err and len(scratch.starts("plan")) == 4
    assert len(scratch.sh("git worktree list").splitlines()) == 1


def test_plan_only_stops_at_an_ordinary_plan_and_a_dry_run_pays_for_nothing(scratch):
    with_planner(scratch, f"finish '{PLAN}'")
    scratch.cli("-g", "Add two files", "--dry-run")
    assert not scratch.starts("plan")

    scratch.cli("-g", "Add two files", "--plan-only")
    (saved,) = scratch.repo.glob(".sdd/plans/*.yaml")
    assert (
        not scratch.starts("a")
        and scratch.sh("git for-each-ref refs/bernstein; git status --porcelain") == ""
    )
    assert scratch.cli("run", str(saved), *QUIET).report["cost_usd"] == 0.03


def test_neither_a_crash_while_planning_nor_a_resume_plans_again(scratch):
    with_planner(scratch, f"touch $HERE/planning; wait_for go; finish '{PLAN}'")
    scratch.script("a", "touch $HERE/working; wait_for later; touch a")
    for marker, release in (("planning", "go"), ("working", "later")):
        running = scratch.launch("-g", "Add two files", "--fresh")
        scratch.until_exists(marker)
        running.kill()
        scratch.go(release)
    scratch.cli("-g", "Add two files", "--fresh")
    assert scratch.landed() == ["a", "b"] and len(scratch.starts("plan")) == len(scratch.starts("a")) == 1


def test_a_terminal_offers_run_edit_or_quit(scratch):
    with_planner(scratch, f"finish '{PLAN}'")

    def answering(keys):
        ours, theirs = pty.openpty()
        os.write(ours, keys)
        environment = scratch.env | {"TERM": "xterm", "EDITOR": "sed -i s/Second/Edited/"}
        command = [sys.executable, "-m", "bernstein", "-g", "Add two files"]
        with subprocess.Popen(
            command, cwd=scratch.repo, env=environment, stdin=theirs, stdout=theirs
        ) as process:
            os.close(theirs)
            try:
                while os.read(ours, 1 << 16):
                    pass
            except OSError:
                os.close(ours)
        return process.returncode

    assert answering(b"q\n") == 0 and scratch.landed() == []
    assert answering(b"e\nr\n") == 0 and scratch.sh("git log -1 --format=%s") == "Edited"
    assert len(scratch.starts("plan")) == 1


def test_an_agent_may_split_its_task_to_a_bounded_depth(scratch):
    scratch.init(max_subtask_depth=1)
    split = r"finish 'Too big.\nBERNSTEIN:SUBTASKS\ntasks:\n- {id: x, title: X}\n- {id: y, title: Y, depends_on: [x]}'"
    scratch.task("big", split, completion_signals=[{"type": "path_exists", "path": "y"}])
    scratch.task("after", "cp y after", after=["big"])
    scratch.script("big.x", f"((START == 1)) && {split} || touch x")
    scratch.script("big.y", "cp x y")

    done = scratch.run()

    assert scratch.landed() == ["big.x", "big.y", "big", "after"] and scratch.reached(
        "big", "waiting_for_subtasks"
    )
    assert done.task("big.x")["attempts"] == 2 and "SUBTASKS" not in scratch.prompt("big.x")


def test_running_again_goes_on_with_the_subtasks_that_did_not_land(scratch):
    scratch.init(max_retries=0)
    split = r"finish 'BERNSTEIN:SUBTASKS\ntasks:\n- {id: x, title: X}\n- {id: y, title: Y}'"
    scratch.task("big", split)
    scratch.script("big.x", "touch x")
    scratch.script("big.y", split)
    scratch.script("big.y.x", "touch yx")
    scratch.script("big.y.y", "((START > 1)) && touch yy")
    scratch.run(expect=3)

    scratch.run()

    assert sorted(scratch.landed()) == ["big", "big.x", "big.y", "big.y.x", "big.y.y"]
    assert scratch.landed()[2:] == ["big.y.y", "big.y", "big"]
    assert [len(scratch.starts(name)) for name in sorted(scratch.landed())] == [1, 1, 1, 1, 2]
    scratch.cli("undo", "big")
    assert scratch.files() == {"README.md", "bernstein.yaml"}
