"""Our own runners as real processes, against the mock model and a small ACP agent."""

import shlex
import sys
from pathlib import Path

import pytest

from bernstein.adapters.contract import Result, ToolResult
from bernstein.adapters.runners.toolbox import Toolbox
from bernstein.config.model import GenericAgent
from bernstein.core.agent_reports import AgentErrorKind
from tests.real.lab import Lab
from tests.real.mock_model.script import Run, Say
from tests.real.mock_model.server import serving
from tests.real.scripts import ANSWER, change
from tests.real.setups import KEY

ACP_AGENT = GenericAgent(command=shlex.join([sys.executable, str(Path(__file__).with_name("acp_agent.py"))]))


@pytest.fixture
def lab(tmp_path):
    with serving() as model:
        yield Lab(tmp_path, model)


@pytest.mark.parametrize("agent", ["openai", "ollama"])
def test_a_bare_model_works_with_our_tools(lab, agent):
    steps, files = change(agent)
    (lab.worktree / "json.py").write_text("raise SystemExit('the project was imported')")
    session = lab.drive(agent, lab.model.script(*steps))
    assert session.outcome == Result(ANSWER)
    assert {path.name for path in lab.worktree.glob("*.txt")} == files
    assert session.usage == lab.model.charged


def test_the_models_commands_do_not_see_the_key(lab):
    session = lab.drive("openai", lab.model.script(Run("env")))
    assert "HOME=" in session.all(ToolResult)[0].text
    assert not lab.model.heard(KEY)


def test_a_model_without_tools_can_answer_but_not_work(lab):
    lab.model.refuses_tools = True
    prompt = lab.model.script(Say("A plan."))
    assert lab.drive("ollama", prompt, read_only=True).outcome == Result("A plan.")
    assert "can only plan and review" in lab.drive("ollama", prompt).outcome.message


def test_a_long_limit_is_left_to_the_orchestrator(lab):
    lab.model.fail_with, lab.model.retry_after = 429, 3600
    trouble = lab.drive("openai", "Hello.").outcome
    assert (trouble.kind, trouble.retry_after, len(lab.model.requests)) == (AgentErrorKind.LIMIT, 3600, 1)


def test_any_acp_agent_is_allowed_one_call_at_a_time(lab):
    session = lab.drive("acp:generic", "end_turn", generic=ACP_AGENT)
    assert session.outcome == Result("Done.")
    assert (lab.worktree / "choice.txt").read_text() == "allow_once"


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        ("refusal", AgentErrorKind.REFUSED),
        ("logged_out", AgentErrorKind.LOGIN),
        ("crash", AgentErrorKind.OTHER),
    ],
)
def test_an_acp_turn_that_ends_badly_is_no_result(lab, ending, kind):
    assert lab.drive("acp:generic", ending, generic=ACP_AGENT).outcome.kind == kind


def test_an_acp_agent_of_another_protocol_version_gets_no_prompt(lab):
    session = lab.drive("acp:generic", "end_turn", generic=GenericAgent(command=f"{ACP_AGENT.command} 2"))
    assert "version 2 of ACP" in session.outcome.message and not (lab.worktree / "choice.txt").exists()


def test_file_tools_stay_in_the_worktree_and_explain_mistakes(lab, monkeypatch):
    monkeypatch.chdir(lab.worktree)
    (lab.worktree / "link").symlink_to(lab.repo)
    call = Toolbox(read_only=False).call

    for path in ("../out.txt", "link/out.txt", ".git"):
        assert "not one of the repository's" in call("write_file", f'{{"path": "{path}", "content": ""}}')
    assert "occurs 0 times" in call("edit_file", '{"path": "README.md", "old": "x", "new": "y"}')
    assert call("read_file", "not JSON").startswith("Error:")
    call("edit_file", '{"path": "README.md", "old": "A", "new": "Our"}')
    assert call("search", '{"pattern": "Our"}') == "README.md:1:Our project.\n"
    assert "no tool named shell" in Toolbox(read_only=True).call("shell", '{"command": "touch x"}')
