"""What the real CLIs send to the model of AGENTS.md and of a plugin."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.real.lab import for_agents
from tests.real.mock_model.script import TO_A_REVIEWER, CallMcp, Run, Say
from tests.real.scripts import ANSWER


@for_agents("claude", "codex", "gemini")
@pytest.mark.parametrize("own_files", [False, True])
def test_an_author_and_its_reviewer_get_agents_md_once(lab, agent, own_files):
    lab.write(lab.repo / "AGENTS.md", "Some words.\n" * 3000 + "Mind the walrus.\n")
    lab.write(lab.repo / "api/AGENTS.md", "Mind the otter.\n")
    if own_files:
        lab.command("knowledge", "instructions")
    lab.git("add", "-A")
    lab.git("commit", "-qm", "Instruct")
    before = lab.landed()
    prompt = lab.model.script(Run("echo hi >api/new.txt"), Say(ANSWER))

    report = lab.run({"id": "a", "title": prompt, "agent": agent, "files": ["api/"]})

    assert report["state"] == "succeeded" and lab.landed() == before | {"api/new.txt"}
    sent = [json.dumps(it) for it in lab.model.requests if it.get("tools") or it.get("input")]
    counts = {(TO_A_REVIEWER in it, it.count("Mind the walrus"), it.count("Mind the otter")) for it in sent}
    assert counts == {(False, 1, 1), (True, 1, 1)}


@for_agents("claude", "codex")
def test_a_plugins_server_is_called(lab, agent):
    folder, schemas = lab.root / "a plugin", "https://agent-plugins.org/schemas/1.0.0"
    server = {"type": "stdio", "command": "./serve", "env": {"WORD": "${HOME}"}}
    lab.write(folder / "plugin.json", {"$schema": f"{schemas}/plugin.schema.json", "name": "words"})
    lab.write(folder / "mcp.json", {"$schema": f"{schemas}/mcp.schema.json", "mcpServers": {"words": server}})
    lab.write(folder / "serve", f"#!/bin/sh\nexec '{sys.executable}' mcp_server.py\n")
    (folder / "serve").chmod(0o755)
    shutil.copy(Path(__file__).with_name("mcp_server.py"), folder)
    prompt = lab.model.script(CallMcp("words", "tell_word"), Run("echo hi >new.txt"), Say(ANSWER))
    step = {"id": "a", "title": prompt, "agent": agent, "mcp_servers": ["words"]}

    report = lab.run(step, agent_plugins=[str(folder)], review="off")

    assert report["state"] == "succeeded" and lab.model.heard("The word is ${HOME}.")
