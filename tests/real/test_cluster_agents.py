"""Real agents on a worker, with a scripted model. The coordinator has neither the agent nor its key."""

import json
import time

import pytest

from tests.real.cluster_rig import ADDRESS, GIT_REMOTE, rigged
from tests.real.lab import BERNSTEIN, for_agents
from tests.real.mock_model.script import Run, Say
from tests.real.scripts import held_to_the_rules, task

pytestmark = pytest.mark.real("temporal")
CLUSTER = {"address": ADDRESS, "git_remote": GIT_REMOTE}


@pytest.fixture
def hire(lab, scratch):
    """The worker shares our network, where the model is, and takes over the environment."""
    with rigged(scratch) as rig:

        def start(agent):
            choice, log = {"cli": agent, **lab.set_up(agent)}, lab.home / "worker.log"
            worker = rig.spawn(
                [BERNSTEIN, "worker", "--remote", ADDRESS, "--git-remote", GIT_REMOTE], log, lab.environment
            )
            scratch.until(lambda: "is ready" in log.read_text() or worker.poll() is not None)
            lab.environment = scratch.env
            return choice

        yield start


@for_agents("codex", "openai")
def test_a_real_agent_works_on_a_worker(lab, hire, agent):
    step, files = task(lab, agent, "a")
    lab.configure(roles={"backend": hire(agent)}, cluster=CLUSTER)
    lab.write(
        lab.root / "plan.yaml", {"name": "One", "steps": [{key: step[key] for key in step if key != "agent"}]}
    )
    status = lab.finish(lab.bernstein("run", str(lab.root / "plan.yaml"), "--json-status"))
    assert status["state"] == "succeeded", status
    assert lab.landed() == files
    assert lab.ledger()[0]["output_tokens"] > 0


@for_agents("claude", "codex", "openai")
def test_a_real_agent_on_a_worker_is_held_to_the_rules(lab, hire, agent, monkeypatch):
    choice = hire(agent)
    monkeypatch.setattr(lab, "set_up", lambda _: choice)  # Or the coordinator would get the key.
    held_to_the_rules(lab, agent, cluster=CLUSTER)


@pytest.mark.real("claude")
def test_real_claude_plans_is_steered_and_keeps_its_conversation_on_a_worker(lab, hire):
    wait = Run('cd "$BERNSTEIN_SIGNAL_DIR"; touch READY; until [ -e COMMAND ]; do sleep 0.1; done; cd -')
    first, _ = task(lab, "claude", "first", Run("echo $((6 * 7))-walrus"), wait)
    second, _ = task(lab, "claude", "second", depends_on=["first"])
    steps = [{key: step[key] for key in step if key != "agent"} for step in (first, second)]
    goal = lab.model.script(Say(f"```yaml\n{json.dumps({'name': 'Two', 'steps': steps})}\n```"))
    choice = hire("claude")
    lab.configure(planner=choice, roles={"backend": choice}, tasks_per_agent=2, cluster=CLUSTER)

    running = lab.bernstein("-g", goal, "--non-interactive", "--json-status")
    while not list(lab.repo.glob(".sdd/runtime/signals/*/READY")) and running.poll() is None:
        time.sleep(0.05)
    lab.command("steer", "first", "Use tabs, please.")

    assert lab.finish(running)["state"] == "succeeded"
    last = lab.model.last_from_an_author
    assert "42-walrus" in last and "Use tabs, please." in last and second["description"] in last
