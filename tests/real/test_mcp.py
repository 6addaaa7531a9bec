"""Real agent CLIs as clients of `bernstein mcp`, with a scripted model."""

import json
import subprocess
import time

import pytest

from bernstein.config.model import McpServer
from tests.real.lab import BERNSTEIN
from tests.real.mock_model.script import CallMcp, Run, Say
from tests.real.scripts import ANSWER, change
from tests.real.test_capabilities import able_to


@pytest.mark.real("claude")
def test_claude_code_sends_a_goal_that_lands_after_it_has_left(lab):
    choice = {"cli": "claude", **lab.set_up("claude")}
    lab.configure(cli="claude", planner=choice, roles={"backend": choice})
    left = lab.root / "left"
    goal = lab.model.script(
        Run(f"until test -e '{left}'; do sleep 0.2; done; echo hi >sent.txt"), Say(ANSWER)
    )
    prompt = lab.model.script(CallMcp("bernstein", "bernstein_run", {"goal": goal}), Say(ANSWER))

    lab.drive("claude", prompt, worktree=lab.repo, mcp_servers={"bernstein": _users_server()})

    assert lab.model.heard("goal-") and not lab.landed()
    left.touch()
    while (state := _state(lab)) == "running":
        time.sleep(0.5)
    assert (state, lab.landed()) == ("succeeded", {"sent.txt"})


def _users_server():
    """The lab starts Claude as an agent, and here it stands for the user's own."""
    return McpServer(command="env", args=("-u", "BERNSTEIN_SIGNAL_DIR", BERNSTEIN, "mcp"))


def _state(lab):
    status = subprocess.check_output([BERNSTEIN, "status", "--json"], cwd=lab.repo, env=lab.environment)
    return json.loads(status)["state"]


@able_to("mcp")
def test_an_agent_reaches_its_run_and_gets_no_tool_that_steers_it(lab, agent):
    steps, files = change(agent)
    prompt = lab.model.script(CallMcp("bernstein", "lookup_facts"), *steps)
    step = {"id": "a", "title": prompt, "agent": agent, "mcp_servers": ["bernstein"]}

    report = lab.run(step, mcp_servers={"bernstein": {"command": BERNSTEIN, "args": ["mcp"]}})

    assert not lab.model.heard("bernstein_approve")
    assert lab.model.heard("no such fact") and not lab.model.heard("does not pass")
    assert report["state"] == "succeeded" and lab.landed() == set(files)
