"""Whole rounds of `bernstein --evolve`, with scripted agents. They need no other program, only time."""

import shutil
import signal
from pathlib import Path

import pytest

import bernstein
from tests.evolve.project import RULE, SKILL, WORK, drafts_setting, drafts_skill, evolve, paid, prepare

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]


def test_noise_is_rejected_and_ctrl_c_loses_nothing(scratch):
    prepare(scratch)
    # The draft helps with three cases, and harms one.
    for it in range(8):
        lucky = 'grep -q Hurry "$PROMPT"' if it < 3 else '! grep -q Hurry "$PROMPT"'
        scratch.script(f"case{it}", f"{lucky} && touch stamp\n{WORK}" if it < 4 else WORK)
    drafts_setting(scratch, 'touch "$HERE/begun"; wait_for go', constraints=["Hurry."])
    stopped = scratch.launch("--evolve", "--budget", "5")
    scratch.until_exists("begun")
    stopped.process.send_signal(signal.SIGINT)
    stopped.finish(130)
    assert not scratch.processes()
    scratch.go()
    [found] = evolve(scratch, "--max-cycles", "1")["rounds"]
    assert (found["outcome"], scratch.starts("golden0")) == ("no_gain", [])
    assert "attempts from 15 to 13" in found["reason"]
    assert "it takes 9" in evolve(scratch, expect=3)["reason"]


def test_a_loss_on_the_golden_suite_outweighs_a_gain(scratch):
    prepare(scratch)
    drafts_skill(scratch, f"{RULE} Be careless.")
    [found] = evolve(scratch, "--max-cycles", "1")["rounds"]
    assert (found["outcome"], found["reason"]) == ("golden_loss", "On the golden suite, it loses golden0.")
    assert SKILL not in scratch.files()


def test_a_reviewer_approves_a_skill_and_a_regression_opens_the_breaker(scratch):
    prepare(scratch)
    for it in range(30):
        scratch.task(f"easy{it}", f"touch easy{it}")
    scratch.run()
    drafts_skill(scratch, RULE)
    [found] = evolve(scratch)["rounds"]
    assert (found["outcome"], found["risk"]) == ("kept", "low")
    assert SKILL in scratch.files()
    assert len(scratch.starts(f"{found['task']}.review")) == 1

    for it in range(6):
        scratch.task(f"u{it}", f"touch u{it}.work; ((START == 1)) || touch u{it}.work.stamp")
    scratch.run()
    before = paid(scratch)
    assert f"`bernstein undo {found['task']}` takes it back" in evolve(scratch, expect=3)["reason"]
    assert paid(scratch) == before


def test_no_agent_mends_a_draft_and_its_waiver_holds_for_no_other_work(scratch):
    prepare(scratch)
    drafts_setting(scratch, constraints=[RULE])
    task = evolve(scratch, expect=3)["rounds"][0]["task"]
    scratch.script(task, "touch more")
    scratch.cli("reject", task, "--note", "Do more.")
    [found] = evolve(scratch, "--max-cycles", "1")["rounds"]
    assert (found["outcome"], scratch.starts(task)) == ("not_landed", [])
    assert "this path is protected" in scratch.cli("dead-letter", "retry", task, expect=3).out
    assert RULE not in scratch.sh("git show HEAD:bernstein.yaml")


def test_its_own_code_is_run_only_once_the_user_has_read_it(scratch):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(bernstein.__file__).parent, scratch.repo / "bernstein", ignore=ignore)
    scratch.env["PYTHONPYCACHEPREFIX"] = str(scratch.here / "compiled")
    prepare(scratch)
    file = "bernstein/extras/knowledge/skills.py"
    scratch.script("evolve-draft", f"sed -i 's/:400]/:400] + \" {RULE}\"/' {file}")
    waiting = evolve(scratch, expect=3)
    [found] = waiting["rounds"]
    assert (found["risk"], paid(scratch)) == ("high", 1)
    assert f"--run-code {found['draft'][:12]}" in waiting["reason"]
    assert "gains in attempts" in evolve(scratch, "--run-code", found["draft"], expect=3)["rounds"][0]["gain"]
    scratch.cli("approve", found["task"])
    assert evolve(scratch)["rounds"][0]["outcome"] == "kept"
    assert RULE in scratch.sh(f"git show HEAD:{file}")
    assert len(scratch.starts(f"{found['task']}.review")) == 1
