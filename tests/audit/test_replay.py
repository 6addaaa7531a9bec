"""That every simulated run replays identically is one of the simulator's checkers."""

from dataclasses import replace

from bernstein.core import attempts
from bernstein.core import events as ev
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import PriorWork
from bernstein.extras.audit.fork import fork_of
from bernstein.journal.replay import replay
from tests.audit.support import command, runs
from tests.core.driver import Driver, task


def steps_of(driver):
    return [
        [ev.Record(n, at, run, event) for n, event in enumerate(events, 1)] for at, run, events in driver.log
    ]


def test_a_step_that_the_core_would_not_take_is_named():
    driver = Driver(task("a"), task("b", "a"))
    driver.order()
    steps = steps_of(driver)
    landed = next(n for n, step in enumerate(steps) if isinstance(step[0].event, ev.Landed))

    def with_step(step):
        return replay([*steps[:landed], step, *steps[landed + 1 :]]).divergence

    first, *rest = steps[landed]
    assert with_step([first, *rest]) is None
    assert with_step([first, *rest[:-1]]).recorded == "nothing more"
    assert with_step([first, *rest, rest[-1]]).replayed == "nothing more"
    assert "does not begin with an input" in with_step(rest).replayed
    refused = with_step([replace(first, event=ev.Landed("b", "commit")), *rest])
    assert refused.step == landed + 1 and "not waiting to land" in refused.replayed


def test_replay_calls_no_agent_and_shows_where_another_core_would_differ(project, monkeypatch):
    first, second = runs(project)
    assert command(project, "replay", "--json").report["run"] == second
    whole = command(project, "replay", "--all", "--json").report
    assert whole["identical"] and whole["records"] == len(project.records())
    assert not list((project.here / "starts").iterdir())

    monkeypatch.setattr(
        attempts, "fail", lambda decision, task, *_: decision.move(task, TaskStatus.CANCELLED)
    )
    said = command(project, "replay", first, expect=1).out
    assert "change.rejected" in said and '"target":"cancelled"' in said
    command(project, "replay", second)


def test_a_fork_goes_on_from_a_step_and_leaves_the_old_branch_alone(project):
    first, tip = runs(project)[0], project.sh("git rev-parse main")
    steps = command(project, "replay", first, "--steps", "--json").report
    step = next(it["step"] for it in steps if (it["input"], it["task"]) == ("change.landed", "outside"))
    then = command(project, "replay", first, "--from-step", step, "--json").report
    assert project.landed(then["commit"])[-1] == "outside"
    assert {it["id"]: it["status"] for it in then["tasks"]}["after"] != "closed"
    assert f"steps 1 to {len(steps)}" in command(project, "replay", first, "--from-step", 999, expect=2).err
    assert "go with --fork" in command(project, "replay", "--non-interactive", expect=2).err
    forking = ["replay", first, "--from-step", str(step), "--fork", "--json"]
    assert "exists" in command(project, *forking, "--branch", "main", expect=2).err

    project.script("after", "echo another way > after.txt")
    fork = project.cli(*forking, "--model", "opus", expect=3)
    branch = fork.report["branch"]
    assert (
        project.sh(f"git show {branch}:after.txt") == "another way"
        and "opus" in project.starts("after")[0].arguments
    )
    assert (
        project.sh(f"git merge-base main {branch}") == then["commit"]
        and project.sh("git rev-parse main") == tip
    )
    assert fork.task("outside")["skipped"] and not project.starts("outside")
    command(project, "replay", "--all")
    assert command(project, "audit", "taint", "after.txt", "--rev", branch).out.startswith(
        "after.txt: public\n"
    )


def test_a_fork_takes_saved_work_without_its_refs_and_leaves_out_what_was_cancelled():
    driver = Driver(
        task("landed"), task("queued"), task("dropped"), task("child", "dropped"), task("new", "queued")
    )
    driver.land("landed")
    driver.end("queued")
    driver.tell(ev.CancelRequested("dropped", "not wanted"))
    plan, carried = fork_of(driver.state)
    assert [it.id for it in plan.tasks] == ["landed", "queued", "new"]
    assert (carried["landed"].landed, carried["landed"].work, carried["new"]) == (
        "commit-landed",
        None,
        PriorWork(),
    )
    assert carried["queued"] == PriorWork(work=driver.run.tasks["queued"].work, finished=True)
