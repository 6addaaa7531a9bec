"""What surrounds a real agent in a run: goals, the user's messages, tools, keys and trouble."""

import json
import sys
import time
from pathlib import Path

import pytest

from tests.real.lab import for_agents
from tests.real.mock_model.script import CallMcp, Run, Say
from tests.real.scripts import Pause, change, task


@for_agents("claude", "openai", "ollama")
def test_a_goal_goes_from_text_to_landed_commits(lab, agent):
    first, by_first = task(lab, agent, "first")
    second, by_second = task(lab, agent, "second", Run("cat first-* > seen.txt"), depends_on=["first"])
    steps = [{key: step[key] for key in step if key != "agent"} for step in (first, second)]
    plan = json.dumps({"name": "Greetings", "steps": steps})
    goal = lab.model.script(Run("touch scribble"), Say(f"Here is the plan.\n```yaml\n{plan}\n```"))
    choice = {"cli": agent, **lab.set_up(agent)}
    lab.configure(cli=agent, planner=choice, roles={"backend": choice})

    status = lab.finish(lab.bernstein("-g", goal, "--non-interactive", "--json-status"))

    assert status["state"] == "succeeded", status
    assert lab.git("log", "-2", "--format=%s").splitlines() == ["Add second", "Add first"]
    assert lab.landed() == by_first | by_second | {"seen.txt"}
    assert lab.git("show", "main:seen.txt") == "hello\n" * 2
    assert [entry["role"] for entry in lab.ledger()] == ["manager", *["backend", "reviewer"] * 2, "reviewer"]
    assert [goal["status"] for goal in status["goals"]] == ["met"]
    assert sum(entry["output_tokens"] for entry in lab.ledger()) == lab.model.charged.output_tokens


@for_agents("claude")
def test_an_agent_is_steered_while_it_works_and_calls_its_tasks_mcp_server(lab, agent):
    program = str(Path(__file__).with_name("mcp_server.py"))
    server = {"command": sys.executable, "args": [program], "env": {"WORD": "${USERS_WORD}"}}
    lab.environment["USERS_WORD"] = "marzipan"
    pause = Pause(lab.root)
    step, files = task(lab, agent, "a", pause.step, CallMcp("words", "tell_word"), mcp_servers=["words"])
    orchestrator = lab.start(step, mcp_servers={"words": server})
    pause.wait(orchestrator)

    lab.command("steer", "a", "Use tabs, please.")
    while not list(lab.repo.glob(".sdd/runtime/signals/*/COMMAND")):
        time.sleep(0.05)
    pause.end()

    assert lab.finish(orchestrator)["state"] == "succeeded"
    assert lab.model.heard("while you were working:\\nUse tabs, please.")
    assert lab.model.heard("The word is marzipan.")
    assert lab.landed() == files


@for_agents("claude", "codex")
def test_a_suspended_task_goes_on_with_its_work_and_its_conversation(lab, agent):
    lab.model.hangs_on = "42-walrus"
    step, _ = task(lab, agent, "a", Run("echo $((6 * 7))-walrus | tee half.txt"))
    orchestrator = lab.start(step)
    while not lab.model.heard("42-walrus") and orchestrator.poll() is None:
        time.sleep(0.05)
    lab.command("task", "suspend", "a")
    assert lab.finish(orchestrator)["tasks"][0]["status"] == "blocked"

    steps, files = change(agent)
    lab.model.hangs_on = None
    lab.model.requests.clear()
    lab.command("steer", "a", lab.model.script(*steps))
    lab.command("task", "resume", "a")
    status = lab.finish(lab.bernstein("resume", "--json-status"))

    assert (status["state"], status["tasks"][0]["attempts"]) == ("succeeded", 1), status
    assert lab.landed() == files | {"half.txt"}
    assert lab.model.heard("42-walrus")


@for_agents("claude")
def test_related_tasks_share_a_conversation_and_land_alone(lab, agent):
    first, _ = task(lab, agent, "first", Run("echo $((6 * 7))-walrus"))
    second, _ = task(lab, agent, "second", depends_on=["first"])

    status = lab.run(first, second, tasks_per_agent=2)

    assert status["state"] == "succeeded", status
    assert lab.git("log", "-2", "--format=%s").splitlines() == ["Add second", "Add first"]
    last = lab.model.last_from_an_author
    assert "42-walrus" in last and second["description"] in last
    assert sum(entry["output_tokens"] for entry in lab.ledger()) == lab.model.charged.output_tokens


@pytest.mark.real("claude", "codex")
def test_a_question_and_a_refusal_wait_for_the_user(lab):
    replies = {"claude": "QUESTION Which database?", "codex": "REFUSED It would delete the backups."}
    steps = [
        {"id": agent, "title": lab.model.script(Say(f"Hm.\nBERNSTEIN:{reply}")), "agent": agent}
        for agent, reply in replies.items()
    ]

    asks, refuses = lab.run(*steps, max_retries=3)["tasks"]

    assert (asks["status"], asks["reason"]) == ("blocked", "the agent asks: Which database?")
    assert (refuses["status"], refuses["reason"]) == (
        "blocked",
        "the agent refused: It would delete the backups.",
    )
    assert len(lab.ledger()) == 2


@pytest.mark.real("aider")
def test_exit_0_after_a_rejected_key_lands_nothing_and_costs_no_attempt(lab):
    lab.model.fail_with = 401
    status = lab.run(task(lab, "aider", "a")[0], max_retries=3)
    assert status["state"] != "succeeded"
    assert "not logged in" in json.dumps(status)
    assert (lab.landed(), len(lab.ledger())) == (set(), 1)
