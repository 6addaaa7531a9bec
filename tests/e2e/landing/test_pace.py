"""Starting ahead, failing fast, and changes that share no gate, through the real command."""

from tests.e2e.landing.support import NO_BAD_FILE, WATCHFUL, adds, hold, release, verdicts

WAIT_FOR = WATCHFUL.strip().splitlines()[-1]


def test_a_dependent_starts_on_unlanded_work_and_is_carried_over_when_that_changes(scratch):
    gate = WATCHFUL + '[[ $tree == - ]] || wait_for "saw-$(cat a.txt)"\n' + NO_BAD_FILE
    scratch.init(gate=gate, review="off", plan_ahead=True)
    scratch.task("a", f"{adds('a')}; ((START > 1)) || {adds('a', 'bad')}")
    on_a_branch = "git switch -qc feature main"
    scratch.task("b", on_a_branch + '; cat a.txt >>b.log; touch "$HERE/saw-$(cat a.txt)"', after="a")
    done = scratch.run()

    assert scratch.landed() == ["a", "b"]
    assert scratch.sh("git show main:b.log").split() == ["bad", "good"]
    assert scratch.sh("git show --format= --name-only main").split() == ["b.log"]
    assert (done.task("a")["attempts"], done.task("b")["attempts"]) == (2, 1)
    assert "whatever no longer fits" in scratch.prompt("b", 2) and "Files: a.txt" in scratch.prompt("b")
    assert done.report["plan_ahead"] | {"wasted_usd": 0} == {
        "started": 2,
        "kept": 1,
        "given_up": 1,
        "wasted_usd": 0,
    }
    assert "1 of 2 early starts given up" in scratch.cli("status").out
    scratch.cli("replay")


def test_a_later_run_is_told_that_work_was_begun_ahead(scratch):
    scratch.init(gate=f"{WATCHFUL}wait_for go\n{NO_BAD_FILE}", review="off", plan_ahead=True, max_retries=0)
    scratch.task("a", f"{adds('a')}; ((START > 1)) || {adds('a', 'bad')}")
    scratch.task("b", "cp a.txt b.log", after="a")
    run = scratch.start()
    scratch.until(lambda: scratch.records("task.finished_ahead"))
    scratch.go()
    run.finish(3)
    scratch.sh(
        """sed -i.old 's/"plan_ahead": true/"plan_ahead": false/' bernstein.yaml && git commit -qam off"""
    )
    scratch.run()
    assert "whatever no longer fits" in scratch.prompt("b", 2)


def test_the_first_failure_ends_the_other_gates_and_the_next_change_does_not_wait_for_its_rerun(scratch):
    second_run_waits = '[[ ! -e a.txt || -e b.txt ]] || mkdir "$HERE/once" || wait_for confirm'
    pipeline = [{"name": "slow", "command": f"bash {scratch.here}/slow.sh"}]
    (scratch.here / "slow.sh").write_text(f"{WAIT_FOR}\n[[ ! -e a.txt ]] || wait_for never\n")
    gate = f"{WATCHFUL}wait_for go\n{second_run_waits}\n{NO_BAD_FILE}"
    scratch.init(gate=gate, review="off", max_retries=0, quality_gates={"pipeline": pipeline})
    hold(scratch, "a", adds("a", "bad"))
    hold(scratch, "b")
    run = scratch.start()
    release(scratch, "a", "b")
    scratch.go()
    scratch.until(lambda: scratch.landed() == ["b"])
    assert not scratch.records("change.rejected")
    scratch.go("confirm")
    assert run.finish(3).task("a")["status"] == "failed"
    assert "slow" not in verdicts(scratch, "a", "change.rejected")


def test_a_change_overtakes_one_that_shares_no_gate_with_it_and_restarts_nothing(scratch):
    (scratch.here / "part.sh").write_text(
        f'{WAIT_FOR}\nls $1 | xargs >>"$HERE/runs-$1"\n[[ ! -e $1/slow ]] || wait_for go\n'
    )
    gates = [{"name": it, "command": f"bash {scratch.here}/part.sh {it}", "inputs": [it]} for it in "pq"]
    scratch.init({"p/code": "", "q/code": ""}, review="off", quality_gates={"pipeline": gates})
    hold(scratch, "a", "touch p/slow")
    hold(scratch, "b", "touch q/quick")
    run = scratch.start()
    release(scratch, "a", "b")
    scratch.until(lambda: scratch.landed() == ["b"])
    scratch.go()
    run.finish()
    assert sorted((scratch.here / "runs-p").read_text().splitlines()) == ["code", "code slow"]
    assert sorted((scratch.here / "runs-q").read_text().splitlines()) == ["code", "code quick"]
