import json

import anyio
import pytest

from bernstein import Orchestrator
from tests.scratch import QUIET

PLAN = r"```yaml\nsteps:\n- {id: a, title: First}\n- {id: b, title: Second, depends_on: [a]}\n```"
GOAL = ("-g", "Add a, b and c", *QUIET)


def verdict(decision, reason, tasks=""):
    block = rf"```yaml\nsteps: {tasks}\n```\n" if tasks else ""
    return rf"""finish '{block}{{\"verdict\": \"{decision}\", \"reason\": \"{reason}\"}}'"""


MET = verdict("pass", "All there.")
WANTS_C = f"if test -e c; then {MET}; else {verdict('fail', 'There is no c.', '[{id: c, title: Third}]')}; fi"


def with_checker(scratch, checker, **settings):
    scratch.init(**settings)
    scratch.script("plan", f"finish '{PLAN}'")
    scratch.script("goal", checker, role="reviewer")
    for name in "abc":
        scratch.script(name, f"echo from-{name} >{name}")


def test_what_the_plan_left_out_is_added_and_checked_again(scratch):
    with_checker(scratch, f"COST=1; touch scribble; {WANTS_C}")
    scratch.script(
        "b", "echo from-b >b; echo mine >$HERE/repo/mine; cd $HERE/repo; git add mine; git commit -qm mine"
    )

    done = scratch.cli(*GOAL)

    (goal,) = done.report["goals"]
    assert scratch.landed() == goal["tasks"] == ["a", "b", "c"] and "scribble" not in scratch.files()
    assert (goal["status"], goal["missing"], goal["checks"], goal["cost_usd"]) == ("met", None, 2, 2)
    prompt = scratch.prompt("goal", 2)
    assert (
        all(it in prompt for it in ("Add a, b and c", "+from-a", "+from-b", "+from-c"))
        and "+mine" not in prompt
    )
    assert (
        done.report["cost_usd"] == json.loads(scratch.cli("cost", "--json").out)["total"]["cost_usd"] == 2.04
    )
    scratch.cli("replay")

    assert scratch.cli(*GOAL).report["goals"][0]["status"] == "met" and len(scratch.starts("goal")) == 2
    scratch.cli("undo", "c")
    scratch.cli(*GOAL)
    assert "c" in scratch.files() and len(scratch.starts("goal")) == 3


def test_a_goal_that_stays_unmet_fails_after_its_checks_and_says_what_is_missing(scratch):
    with_checker(scratch, verdict("fail", "There is no c."), max_goal_checks=2)
    scratch.script("finish-goal", "touch not-c")

    done = scratch.cli(*GOAL, expect=3)

    assert scratch.landed() == ["a", "b", "finish-goal"] and "There is no c." in scratch.prompt("finish-goal")
    assert (done.report["goals"][0]["status"], done.report["goals"][0]["missing"]) == (
        "unmet",
        "There is no c.",
    )
    assert "The goal is not met. Missing: There is no c." in done.err
    scratch.resume(expect=3)
    assert len(scratch.starts("goal")) == 2

    scratch.script("goal", WANTS_C, role="reviewer")
    scratch.cli(*GOAL)
    assert scratch.landed() == ["a", "b", "finish-goal", "c"] and "not-c" in scratch.prompt("goal", 4)


def test_a_goal_that_the_budget_leaves_unchecked_fails_until_it_is_resumed(scratch):
    with_checker(scratch, MET, budget="$1")
    scratch.script("b", "COST=1; touch b")
    report = scratch.cli(*GOAL, expect=3).report
    assert report["reason"] == "the goal was not checked, as the budget of $1.00 is spent"
    assert "--budget" in report["next"][0] and not scratch.starts("goal")
    assert scratch.resume("--budget", "5").report["goals"][0]["status"] == "met"


def test_no_verdict_is_no_success_and_a_usage_limit_is_waited_out(scratch):
    with_checker(scratch, "((START == 1)) && limit 1; finish 'Looks fine to me.'")
    report = scratch.cli(*GOAL, expect=3).report
    assert "no readable verdict" in report["reason"] and len(scratch.starts("goal")) == 3
    scratch.script("goal", MET, role="reviewer")
    scratch.resume()


@pytest.mark.parametrize("finishes_meanwhile", [True, False])
def test_a_check_is_not_paid_for_twice_after_a_kill(scratch, finishes_meanwhile):
    with_checker(scratch, f"touch $HERE/checking; wait_for go; COST=1; {WANTS_C}")
    running = scratch.launch(*GOAL)
    scratch.until_exists("checking")
    running.kill()
    if finishes_meanwhile:
        scratch.go()
        scratch.until(lambda: not scratch.processes())
    resumed = scratch.launch("resume", *QUIET)
    scratch.until(lambda: scratch.records("run.resumed"))
    scratch.go()
    assert resumed.finish().report["cost_usd"] == 2.04 and len(scratch.starts("goal")) == 2


@pytest.mark.parametrize("killed", [True, False])
def test_a_stop_ends_the_check_and_a_resume_asks_again(scratch, killed):
    with_checker(scratch, f"((START == 1)) && touch $HERE/checking && sleep 60; {MET}")
    running = scratch.launch(*GOAL)
    scratch.until_exists("checking")
    if killed:
        running.kill()
    scratch.cli("stop", "--hard")
    assert killed or running.finish(130)
    assert not scratch.processes()
    assert scratch.resume().report["goals"][0]["checks"] == 1


def test_a_diff_that_is_too_long_says_what_it_leaves_out(scratch):
    with_checker(scratch, MET)
    scratch.script("a", "seq 100000 >a")
    scratch.cli(*GOAL)
    assert all(it in scratch.prompt("goal") for it in ("too long to show whole", "- a (", "+from-b"))


def test_an_agent_that_cannot_give_a_verdict_works_as_before(scratch):
    command = 'case $BERNSTEIN_TASK_ID in plan) echo "steps: [{id: a, title: A}]";; *) touch a;; esac'
    scratch.init(cli="generic", generic={"command": command})
    done = scratch.cli(*GOAL)
    assert done.report["goals"][0]["status"] == "skipped" and "was not checked as a whole" in done.err


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_goals_that_join_a_live_run_are_checked_and_a_strangers_adds_no_command(scratch):
    scratch.init(max_goal_checks=2)
    scratch.script("plan", f"finish '{PLAN}'")
    for name in ("a", "b", "c", "a-2", "b-2", "c-2"):
        scratch.script(name, f"touch {name}")
    wanting = verdict(
        "fail", "Not yet.", "[{id: c, title: Third, completion_signals: [{test_passes: test -e c}]}]"
    )
    # Goals get their ids at random, so one script serves them all.
    fake = scratch.here / "bin/claude"
    fake.write_text(
        fake.read_text().replace("key=$(", "BERNSTEIN_TASK_ID=${BERNSTEIN_TASK_ID/#goal-*/goal}\nkey=$(")
    )
    scratch.script("goal", f"if ((START == 4)); then {MET}; else {wanting}; fi", role="reviewer")

    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        run = await orchestrator.open()
        sent = await orchestrator.goals.send("Three files", trust="third-party")
        while not (progress := await orchestrator.history.progress(f"{run.id}/{sent.id}")).is_over:
            await anyio.sleep(0.05)
        assert (progress.state, progress.reason) == ("failed", "the goal is not met: Not yet.")
        assert [task.id for task in progress.tasks] == ["a", "b", "c"]

        assert await orchestrator.add_plan(await orchestrator.plan("Three more")) == ["a-2", "b-2"]
        while (await orchestrator.status()).goals[1].status != "met":
            await anyio.sleep(0.05)

    added = {it["data"]["spec"]["id"]: it["data"]["spec"] for it in scratch.records("task.added")}
    assert (added["c"]["trust"], "signals" in added["c"], "signals" in added["c-2"]) == (
        "third-party",
        False,
        True,
    )


def planned(scratch, *commands, **settings):
    signals = ", ".join(f"{{test_passes: {it}}}" for it in commands)
    scratch.init({"tests/test_old.py": ""}, **settings)
    scratch.script("plan", f"finish 'steps: [{{id: a, title: First, completion_signals: [{signals}]}}]'")
    scratch.script("a", "touch a")


def test_a_planners_command_proves_its_task_and_one_that_runs_the_authors_tests_is_dropped(scratch):
    planned(scratch, "test -e a", "python3 -m pytest tests/test_new.py", "npm test")
    assert scratch.cli(*GOAL).task("a")["proof"] == ["signal"]
    assert "fails now and passes only once" in scratch.prompt("plan") and "npm test" not in scratch.prompt(
        "a"
    )


def test_a_planners_wrong_command_is_for_the_reviewer_to_set_aside(scratch):
    planned(scratch, "test -e misspelt")
    accepts = r"""finish '{\"verdict\": \"pass\", \"accepts\": [\"'$(grep -oE '\b[0-9a-f]{16}\b' $PROMPT | head -1)'\"]}'"""
    scratch.script("a", f"if ((START == 2)); then {MET}; else {accepts}; fi", role="reviewer")
    task = scratch.cli(*GOAL).task("a")
    assert (task["attempts"], task["proof"]) == (2, ["review"]), "a bare pass does not set it aside"


def test_with_no_reviewer_a_planners_wrong_command_is_for_the_user_to_set_aside(scratch):
    planned(scratch, "test -e misspelt", review={"mode": "off"})
    assert scratch.cli(*GOAL, expect=3).task("a")["failure"] == "signal_unmet"
    scratch.cli("approve", "a")
    assert scratch.resume().task("a")["proof"] == [] and scratch.landed() == ["a"]
