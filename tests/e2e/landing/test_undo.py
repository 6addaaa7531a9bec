from tests.e2e.landing.support import WATCHFUL, adds, gated, hold, release, roles
from tests.scratch import QUIET


def test_undo_reverts_a_task_or_a_story_through_the_gates_without_an_agent(scratch):
    scratch.init(gate=WATCHFUL)
    scratch.task("a", adds("a"), story="US1")
    scratch.task("b", "echo more >>a.txt", after="a", story="US1")
    scratch.task("c", f"{adds('c')}; echo 'def test_c(): pass' >test_c.py", after="b")
    scratch.task("d", adds("d"), after="c", story="US2")
    scratch.run()

    scratch.cli("undo", "c", *QUIET)
    assert "ad" in gated(scratch)
    scratch.cli("undo", "--story", "US1", *QUIET)
    assert scratch.landed()[4:] == ["undo-c", "undo-b", "undo-a"]
    assert scratch.files() == {"README.md", "bernstein.yaml", "d.txt"}
    assert not any(scratch.starts(f"undo-{name}") for name in "abc")
    assert "has been undone" in scratch.cli("undo", "c", expect=2).err

    scratch.run()
    assert [len(scratch.starts(name)) for name in "abcd"] == [2, 2, 2, 1]


def test_undo_joins_a_live_run_and_is_judged_like_any_change(scratch):
    scratch.init(gate="[[ -e b.txt || ! -e needs-b ]]", max_retries=0)
    scratch.task("a", adds("a"))
    scratch.task("b", adds("b"))
    scratch.task("c", "touch needs-b", after="b")
    scratch.task("d", "echo one >shared")
    scratch.task("e", "echo two >shared; touch e", after="d")
    scratch.script("undo-d", "rm shared", role="resolver")
    hold(scratch, "last", after="ace")
    run = scratch.start()
    scratch.until_exists("started-last")
    for name, status in (("a", "closed"), ("b", "failed"), ("d", "closed")):
        assert "live run" in scratch.cli("undo", name).out
        scratch.until(lambda name=name, status=status: scratch.reached(f"undo-{name}", status))
    release(scratch, "last")
    done = run.finish(3)
    assert scratch.files() == {"README.md", "bernstein.yaml", "b.txt", "needs-b", "e", "last.txt"}
    assert "tests failed" in done.task("undo-b")["reason"]
    assert roles(scratch, "undo-d") == ["resolver"]


def test_undo_takes_back_subtasks_too_on_the_runs_own_target_and_pays_no_reviewer(scratch):
    scratch.init(model="sonnet")
    scratch.task("big", r"finish 'BERNSTEIN:SUBTASKS\ntasks:\n- {id: x, title: X}\n- {id: y, title: Y}'")
    scratch.script("big.x", adds("x"))
    scratch.script("big.y", adds("y"))
    scratch.task("later", "finish 'BERNSTEIN:QUESTION Which?'")
    scratch.run("--target", "other", expect=3)
    scratch.write({"bernstein.yaml": "cli: claude\nmodel: sonnet\nreview: {reviewers: [{model: opus}]}"})

    done = scratch.cli("undo", "big", *QUIET)

    assert "did not finish later" in done.err
    assert scratch.files("other") == {"README.md", "bernstein.yaml"}
    assert not scratch.starts("undo-big.x")


def test_a_revert_that_never_reached_the_branch_leaves_its_task_landed_there(scratch):
    scratch.init()
    scratch.task("a", adds("a"))
    scratch.run()
    scratch.sh("echo mine >>a.txt")
    scratch.cli("undo", "a", *QUIET, expect=3)
    scratch.sh("git checkout -q a.txt")

    assert scratch.run().task("a")["skipped"]
    scratch.cli("undo", "a", *QUIET)

    assert scratch.landed() == ["a", "undo-a"]
    assert len(scratch.starts("a")) == 1


def test_a_live_run_is_not_given_the_same_revert_twice(scratch):
    # Only the revert is held. It has the files that the target began with, so their pass must not be reused.
    gate = WATCHFUL + "[[ -e a.txt || ! -e $HERE/started-b ]] || wait_for go"
    scratch.init(gate=gate, plan_ahead=False, quality_gates={"cache_enabled": False})
    scratch.task("a", adds("a"))
    hold(scratch, "b", after="a")
    run = scratch.start()
    scratch.until_exists("started-b")
    scratch.cli("undo", "a")
    assert "already undoing" in scratch.cli("undo", "a", expect=2).err
    scratch.go()
    scratch.go("go-b")
    run.finish()
    assert scratch.landed() == ["a", "undo-a", "b"]
