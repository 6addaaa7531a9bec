"""Whatever an adapter says that it can do, it does with the real agent."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from bernstein.adapters.contract import Result
from bernstein.adapters.registry import Registry
from bernstein.config.model import GenericAgent, McpServer, Settings
from bernstein.core.agent_reports import AgentErrorKind
from tests.real.lab import for_agents
from tests.real.mock_model.script import CallMcp, Run, Say
from tests.real.recording import record
from tests.real.scripts import ANSWER, MAIN, OTHERS, RUNNERS, change


def able_to(capability: str):
    profiles = {name: Registry(Settings()).get(name).profile for name in (*MAIN, *OTHERS, *RUNNERS)}
    return for_agents(*(name for name in profiles if getattr(profiles[name].capabilities, capability)))


@able_to("read_only")
def test_read_only_answers_and_changes_nothing(lab, agent):
    steps, _ = change(agent)
    session = lab.drive(agent, lab.model.script(*steps), read_only=True)
    assert isinstance(session.outcome, Result)
    assert session.outcome.text.startswith(ANSWER)
    assert not list(lab.worktree.glob("*.txt"))


@able_to("resume")
def test_a_conversation_goes_on_in_another_worktree_and_is_charged_once(lab, agent):
    first = lab.drive(agent, lab.model.script(Say("Remember the walrus.")))
    elsewhere = lab.root / "elsewhere"
    lab.git("worktree", "add", "-q", "--detach", str(elsewhere))
    steps, files = change(agent)
    lab.model.requests.clear()

    prompt = lab.model.script(*steps)
    second = lab.drive(
        agent, prompt, conversation=first.conversation, earlier=first.usage, worktree=elsewhere
    )

    assert lab.model.heard("Remember the walrus.")
    assert {path.name for path in elsewhere.glob("*.txt")} == files
    assert not list(lab.worktree.glob("*.txt"))
    assert replace(first.usage + second.usage, cost_usd=None) == lab.model.charged
    if first.usage.cost_usd:  # one request, then three
        assert round(second.usage.cost_usd / first.usage.cost_usd, 3) == 3


@able_to("resume")
def test_a_conversation_that_is_gone_is_told_apart(lab, agent):
    session = lab.drive(agent, "Go on.", conversation="11111111-1111-4111-8111-111111111111")
    assert session.outcome.kind == AgentErrorKind.CONVERSATION_LOST
    record(session, agent, "conversation_lost")


@able_to("steering")
def test_a_message_reaches_the_agent_while_it_works(lab, agent):
    user_speaks = Run(f"echo 'Use tabs, please.' > '{lab.signals}/COMMAND'")
    session = lab.drive(agent, lab.model.script(user_speaks, Say(ANSWER)))
    assert isinstance(session.outcome, Result)
    assert lab.model.heard("while you were working:\\nUse tabs, please.")
    assert not list(lab.signals.iterdir())


@able_to("mcp")
def test_an_mcp_server_is_called_with_its_variables(lab, agent):
    program = str(Path(__file__).with_name("mcp_server.py"))
    server = McpServer(command=sys.executable, args=(program,), env={"WORD": "${USERS_WORD}"})
    lab.environment["USERS_WORD"] = "marzipan"
    prompt = lab.model.script(CallMcp("words", "tell_word"), Say(ANSWER))

    session = lab.drive(agent, prompt, mcp_servers={"words": server})

    assert isinstance(session.outcome, Result)
    assert lab.model.heard("The word is marzipan.")
    assert lab.git("-C", str(lab.worktree), "status", "--short") == ""


@able_to("agents_md")
def test_the_agent_reads_agents_md_itself(lab, agent):
    lab.write(lab.worktree / "AGENTS.md", "Always mention the walrus.\n")
    lab.drive(agent, "Say hello.")
    assert lab.model.heard("mention the walrus")


@for_agents("claude", "codex", "copilot", "cline", "openai")
def test_effort_reaches_the_model(lab, agent):
    lab.drive(agent, "Say hello.", effort="low")
    assert 'effort": "low"' in json.dumps(lab.model.requests[-1])


@pytest.mark.real("qwen")
def test_any_command_that_speaks_acp_can_work(lab):
    choice = lab.set_up("qwen")
    lab.environment["OPENAI_BASE_URL"] = choice["base_url"]
    qwen = GenericAgent(command='qwen --acp --approval-mode default --auth-type openai -m "$BERNSTEIN_MODEL"')
    steps, files = change("qwen")

    session = lab.drive("acp:generic", lab.model.script(*steps), generic=qwen, model=choice["model"])

    assert session.outcome == Result(ANSWER)
    assert {path.name for path in lab.worktree.glob("*.txt")} == files
