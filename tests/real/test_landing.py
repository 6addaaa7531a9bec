"""Real agents landing real changes through `bernstein run`."""

import time

import pytest

from tests.real.lab import for_agents
from tests.real.mock_model.script import Run
from tests.real.scripts import FROM_THE_CATALOG, MAIN, OTHERS, RUNNERS, change

AT_THE_START = {"README.md", "bernstein.yaml"}


def task(lab, agent, name, *first_steps, **fields):
    """A plan's step, and the files that it makes."""
    steps, files = change(agent, name)
    cue = lab.model.script(*first_steps, *steps)
    return {"id": name, "title": f"Add {name}", "description": cue, "agent": agent, **fields}, files


def landed(lab) -> set[str]:
    return set(lab.git("ls-tree", "-r", "--name-only", "main").splitlines()) - AT_THE_START


@for_agents(*MAIN, *OTHERS, *FROM_THE_CATALOG, *RUNNERS)
def test_a_change_lands_and_no_litter_with_it(lab, agent):
    step, files = task(lab, agent, "greeting")
    gates = {"test_command": " && ".join(f"grep -qx hello {name}" for name in files)}

    status = lab.run(step, quality_gates=gates)

    assert status["state"] == "succeeded", status
    assert landed(lab) == files
    assert "Bernstein-Task: greeting" in lab.git("log", "-1")
    assert lab.git("status", "--short") == ""
    refs = lab.git("for-each-ref", "--format=%(refname)").split()
    assert [ref for ref in refs if "bernstein" not in ref] == ["refs/heads/main"]


@pytest.mark.real("claude", "codex", "gemini")
def test_one_plan_runs_across_three_clis(lab):
    first, by_claude = task(lab, "claude", "first")
    second, by_codex = task(lab, "codex", "second")
    third, by_gemini = task(
        lab, "gemini", "third", Run("cat first-* second-* > seen.txt"), depends_on=["first", "second"]
    )

    status = lab.run(first, second, third)

    assert status["state"] == "succeeded", status
    assert landed(lab) == by_claude | by_codex | by_gemini | {"seen.txt"}
    assert lab.git("show", "main:seen.txt") == "hello\n" * 4
    assert status["tasks"][0]["cost_usd"] > 0


@for_agents("claude", "acp:gemini")
def test_an_agent_outlives_the_orchestrator_and_is_not_started_again(lab, agent):
    waiting, go_on = lab.root / "waiting", lab.root / "go-on"
    pause = Run(f"echo once >> {waiting}; until [ -e {go_on} ]; do sleep 0.1; done")
    step, files = task(lab, agent, "greeting", pause)
    with lab.start(step) as orchestrator:
        while not waiting.exists() and orchestrator.poll() is None:
            time.sleep(0.05)
        orchestrator.kill()
    go_on.touch()

    status = lab.finish(lab.bernstein("resume", "--json-status"))

    assert status["state"] == "succeeded", status
    assert landed(lab) == files
    assert waiting.read_text() == "once\n"
