import pytest


@pytest.fixture
def project(scratch):
    scratch.task("a", "touch a")
    yield scratch
    assert not scratch.starts("a"), "money was spent"


def test_no_repository(project):
    assert "git init" in project.run(expect=1).err


def test_no_commit_identity(project):
    project.init()
    project.sh("git config --global --remove-section user; git config user.useConfigOnly true")
    assert "git config user.name" in project.run(expect=1).err


def test_no_agent(project):
    project.init(cli="auto")
    (project.here / "bin/claude").unlink()
    project.env["PATH"] = str(project.here / "bin")
    (project.here / "bin/git").symlink_to("/usr/bin/git")
    assert "No coding agent is installed" in project.run(expect=1).err
    assert "`claude` is not on PATH" in project.run("--cli", "claude", expect=1).err
    assert "Did you mean `claude`" in project.run("--cli", "cluade", expect=2).err


def test_a_gate_whose_program_is_missing(project):
    project.init(quality_gates={"tests": True, "test_command": "no-such-runner --all"})
    assert "`no-such-runner`, which was not found" in project.run(expect=1).err


def test_a_policy_that_forbids_the_agent(project):
    project.init(model_policy={"denied_providers": ["anthropic"]})
    assert "anthropic is among the denied_providers" in project.run(expect=2).err


def test_a_bad_plan(project):
    project.init()
    project.task("b", "", after=["aa"])
    done = project.run(expect=2)
    assert "plan.yaml:" in done.err and done.out == ""


@pytest.mark.parametrize("flag", ["--dry-run", "--plan-only"])
def test_a_dry_run_leaves_no_trace(project, flag):
    project.init(gate="touch $HERE/gated")
    before = project.sh("git for-each-ref; git worktree list; ls -A")
    assert [task["id"] for task in project.run(flag, "--target", "new").report["tasks"]] == ["a"]
    assert project.sh("git for-each-ref; git worktree list; ls -A") == before
    assert not (project.here / "gated").exists()


def test_nothing_to_run_or_resume(project):
    project.init()
    assert "nothing to run" in project.cli("run", expect=2).err
    assert "no run" in project.cli("resume", expect=1).err
    assert project.sh("git status --porcelain") == ""
