def test_a_plan_that_names_its_branch_runs_on_no_other_unless_told_to(scratch):
    scratch.init()
    scratch.script("a", "touch a")
    plan = scratch.here / "plan.yaml"
    plan.write_text("repos: [{path: ., branch: release}]\nsteps: [{id: a, title: A}]\n")
    for flags in ((), ("--dry-run",)):
        assert "is for the branch release" in scratch.cli("run", str(plan), *flags, expect=2).err
    assert not scratch.starts("a")

    scratch.cli("run", str(plan), "--target", "trial")
    scratch.sh("git switch -qc release")
    assert "branch" not in scratch.cli("run", str(plan)).err
    assert [scratch.landed(it) for it in ("main", "trial", "release")] == [[], ["a"], ["a"]]
