"""Each real agent is held to the rules, through its own hooks or protocol."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.real.lab import TOOLS, for_agents
from tests.real.mock_model import script
from tests.real.mock_model.script import CallMcp, Reply, Run, Say
from tests.real.scripts import denials, held_to_the_rules, task

GUARDED = ("claude", "codex", "gemini", "acp:gemini", "acp:opencode", "openai")
WORDS = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}


@for_agents(*GUARDED)
def test_a_denied_call_is_blocked_and_a_held_one_waits_for_approve(lab, agent):
    held_to_the_rules(lab, agent)


@for_agents("codex", "gemini", "acp:gemini", "acp:opencode")
def test_a_command_is_judged_in_the_folder_that_its_call_names(lab, agent, monkeypatch):
    def in_folder(command, tools):
        if "exec" in tools:
            return Reply(
                f"text(await tools.exec_command({json.dumps({'cmd': command, 'workdir': 'sub'})}))", "exec"
            )
        reply = run_here(command, tools)
        return replace(
            reply, arguments=reply.arguments | {"dir_path" if "gemini" in agent else "workdir": "sub"}
        )

    run_here = script._run
    monkeypatch.setattr(script, "_run", in_folder)
    lab.write(lab.repo / "sub/vault.txt", "the-hidden-walrus\n")
    lab.git("add", "sub")
    looks = [Run(f"head -{lines} vault.txt") for lines in range(1, 7)]
    cue = lab.model.script(*looks, Run("cd .."), Run("touch new"), Say("Done."))

    status = lab.run({"id": "a", "title": cue, "agent": agent}, permissions={"sensitive": ["sub/vault.txt"]})

    assert status["state"] == "succeeded", status
    assert len(denials(lab)) == len(looks) and not lab.model.heard("hidden-walrus")


@for_agents("claude", "codex", "acp:gemini", "acp:opencode")
def test_an_mcp_call_is_made_only_if_a_rule_lets_it(lab, agent):
    servers = {"words": WORDS | {"env": {"WORD": "aardvark"}}}
    for name, rules in (("a", {"deny": ["mcp(words/tell_*)"]}), ("b", {"allow": ["mcp(words)"]})):
        step, _ = task(lab, agent, name, CallMcp("words", "tell_word"), mcp_servers=["words"])
        status = lab.run(step, permissions=rules, mcp_servers=servers, timeouts={"approval": 2})
        assert status["state"] == "succeeded", status
        assert lab.model.heard("The word is aardvark") == (name == "b")
    assert denials(lab) == ["deny mcp(words/tell_*)"]


@for_agents("claude", "codex", "gemini")
def test_the_hook_works_inside_a_sandbox(lab, agent):
    lab.environment["PATH"] = f"{TOOLS / 'bubblewrap/bin'}:{lab.environment['PATH']}"
    held_to_the_rules(lab, agent, sandbox={"airgap": True})


@pytest.mark.real("gemini")
def test_nothing_lands_from_an_agent_whose_project_turns_hooks_off(lab):
    lab.environment["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    lab.write(lab.repo / ".gemini/settings.json", {"hooksConfig": {"enabled": False}})
    lab.git("add", ".gemini")

    status = lab.run(task(lab, "gemini", "a")[0], permissions="auto")

    assert "hook had not allowed" in status["tasks"][0]["reason"]
    assert lab.landed() == {".gemini/settings.json"}


@for_agents("claude", "codex")
def test_a_planner_and_a_continued_conversation_are_held_too(lab, agent):
    first, _ = task(lab, agent, "first")
    second, _ = task(lab, agent, "second", Run("touch forbidden.txt"), depends_on=["first"])
    steps = [{key: step[key] for key in step if key != "agent"} for step in (first, second)]
    plan = Say(f"```yaml\n{json.dumps({'name': 'Two', 'steps': steps})}\n```")
    lab.write(lab.repo / "vault.txt", "the-hidden-walrus\n")
    lab.git("add", "vault.txt")
    choice = {"cli": agent, **lab.set_up(agent)}
    rules = {"deny": ["shell(touch)"], "sensitive": ["vault.txt"]}
    lab.configure(cli=agent, planner=choice, roles={"backend": choice}, tasks_per_agent=2, permissions=rules)

    goal = lab.model.script(Run("cat vault.txt"), plan)
    status = lab.finish(lab.bernstein("-g", goal, "--non-interactive", "--json-status"))

    assert status["state"] == "succeeded", status
    assert denials(lab) == ["deny shell(touch)"] and not lab.model.heard("hidden-walrus")
    assert first["description"] in lab.model.last_from_an_author
