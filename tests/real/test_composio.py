"""`cli: composio` with the real Claude Code and tmux. `ao` itself is played by stand_in_ao.py."""

import os
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.real.mock_model.script import Run, Say, Write
from tests.real.setups import KEY

pytestmark = pytest.mark.real("claude", "tmux")


def start(lab, *steps):
    """The script's cue is in CLAUDE.md, since the task's text is only in a file."""
    ao = lab.root / "bin/ao"
    lab.write(ao, f'#!/bin/sh\nexec {sys.executable} -I {Path(__file__).with_name("stand_in_ao.py")} "$@"\n')
    ao.chmod(0o755)
    lab.environment["PATH"] += f":{ao.parent}"
    lab.environment |= {"ANTHROPIC_BASE_URL": lab.set_up("claude")["base_url"], "WITHHELD": "yes"}
    approved = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY[-20:]]}}
    lab.write(lab.home / ".claude.json", approved)
    lab.write(lab.repo / "CLAUDE.md", lab.model.script(*steps))
    lab.write(lab.repo / ".gitignore", "packages/\n")
    lab.git("add", "-A")
    lab.configure(
        cli="composio",
        model="sonnet",
        review={"mode": "off"},
        worktree_setup={"setup_command": "mkdir -p packages; echo installed >packages/one"},
        pass_env=["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"],
    )
    lab.write(lab.root / "plan.yaml", {"steps": [{"id": "a", "title": "Feed the walrus"}]})
    return lab.bernstein("run", str(lab.root / "plan.yaml"), "--json-status")


def left_running():
    ours = {os.getpid(), *(it.pid for it in psutil.Process().parents())}
    found = psutil.process_iter(["cmdline"])
    lines = (" ".join(it.info["cmdline"] or ()) for it in found if it.pid not in ours)
    return [it for it in lines if any(word in it for word in ("stand_in_ao", "/ao", "--session-id"))]


def test_a_sessions_work_lands_whether_it_was_committed_or_not(lab):
    look = 'grep -ho "Feed the walrus" ../../../../task/task.md | head -1; git remote; echo "[$WITHHELD]"'
    steps = Run(f"({look}; cat packages/one) >seen.txt; git rm -q README.md; git commit -qm Remove")
    status = lab.finish(start(lab, steps, Write("new.txt", "hello"), Say("All done.")))
    assert status["state"] == "succeeded", status["tasks"]
    assert lab.landed() == {".gitignore", "CLAUDE.md", "seen.txt", "new.txt"}
    assert lab.git("show", "main:seen.txt") == "Feed the walrus\n[]\ninstalled\n"
    assert not (lab.repo / "README.md").exists() and not left_running()


def test_an_error_of_the_provider_ends_the_session(lab):
    lab.model.fail_with = 400
    [task] = lab.finish(start(lab))["tasks"]
    assert "composio: Prompt is too long" in task["reason"] and not left_running()


def test_a_killed_runner_leaves_no_process_and_loses_no_work(lab):
    running = start(lab, Run("echo half >half.txt; sleep 600"))
    while not list(lab.home.rglob("half.txt")):
        assert running.poll() is None, lab.finish(running)["tasks"]
        time.sleep(0.5)
    [runner] = [
        it for it in psutil.process_iter() if it.cmdline()[3:4] == ["bernstein.adapters.runners.composio"]
    ]
    runner.kill()
    assert lab.finish(running)["state"] == "failed" and not left_running()
    saved = lab.git("for-each-ref", "--format=%(refname)", "refs/bernstein/work").split()[0]
    assert lab.git("show", f"{saved}:half.txt") == "half\n"
