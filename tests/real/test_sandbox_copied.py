"""Crashes around a backend that shares no files, with the real `tar`. They are too slow for the default suite."""

import shutil

import pytest

from tests.real.lab import TOOLS, for_agents
from tests.real.scripts import held_to_the_rules
from tests.sandboxes import stories
from tests.sandboxes.test_copied import machine as machine

pytestmark = pytest.mark.real


def test_an_agent_outlives_its_bridges(scratch, machine):
    stories.an_agent_outlives_its_bridges(scratch, "faraway")
    assert not list(machine.glob("bernstein-*"))


def test_a_stop_fetches_the_work_from_a_sandbox_whose_bridge_was_killed(scratch, machine):
    stories.set_up(scratch, "faraway", {"a": 'touch half.txt "$SIGNALS/READY"; wait_for NEVER'})
    running = scratch.start()
    stories.signals_once(scratch, running, "READY")
    running.kill()
    stories.kill_bridges(scratch)

    scratch.cli("stop", "--hard")

    assert scratch.sh("git log --all --format= --name-only -- half.txt") == "half.txt"
    assert not list(machine.glob("bernstein-*"))


def test_a_held_call_waits_through_a_crash(scratch, machine):
    stories.move_home(scratch)
    stories.a_held_call_waits_through_a_crash(scratch, "faraway")


@for_agents("claude", "codex", "gemini")
def test_a_real_agent_is_held_to_the_rules(lab, scratch, machine, agent):
    (machine / "bin/claude").unlink()
    for name in (agent, "node"):
        (machine / "bin" / name).symlink_to(TOOLS / name / "bin" / name)
    lab.set_up(agent)
    shutil.copytree(lab.home, machine / "home")  # Gemini takes its kind of login from its settings.
    lab.environment |= {name: scratch.env[name] for name in ("PYTHONPATH", "FARAWAY")}
    held_to_the_rules(lab, agent, sandbox="faraway", pass_env=[])


def test_an_agent_whose_work_never_came_back_has_not_succeeded(scratch, machine):
    (machine / "bin/tar").write_text('#!/bin/sh\n[ ! -e done.txt ] || exit 2\nexec /bin/tar "$@"\n')
    (machine / "bin/tar").chmod(0o755)
    stories.set_up(scratch, "faraway", {"a": "touch done.txt"}, max_retries=0)

    reason = scratch.run(expect=3).task("a")["reason"]

    assert "sandbox" in reason and not list(machine.glob("bernstein-*"))
