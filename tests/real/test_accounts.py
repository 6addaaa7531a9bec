"""Who is billed, and how much, with the real CLIs."""

import json
import subprocess

import pytest

from bernstein.adapters.clis.accounts import CODEX_DEFAULT
from bernstein.core.agent_reports import AgentErrorKind
from tests.real.mock_model.script import Run, Say, offered_tools
from tests.real.scripts import task


@pytest.mark.real("codex")
def test_codexs_default_model_is_the_one_that_we_assume(lab):
    listing = subprocess.check_output(["codex", "debug", "models", "--bundled"], env=lab.environment)
    assert min(json.loads(listing)["models"], key=lambda it: it["priority"])["slug"] == CODEX_DEFAULT


@pytest.mark.real("codex")
def test_a_cap_stops_codex_midway_at_the_price_of_the_model_that_it_chose(lab):
    step, _ = task(lab, "codex", "a", Run("true"), Run("sleep 600"))
    status = lab.run(step, agent_budget="$1", prices={"codex": {"input": 20_000, "output": 0}})
    assert status["tasks"][0]["failure"] == "runaway"
    [entry] = lab.ledger()
    assert [entry["model"]] == list(lab.model.bills) and entry["cost_usd"] >= 2


@pytest.mark.real("copilot")
def test_copilot_without_a_login_says_so(lab):
    lab.environment |= {"COPILOT_OFFLINE": "false", "COPILOT_PROVIDER_API_KEY": ""}
    assert lab.drive("copilot", "Say hello.", base_url=None, model=None).outcome.kind is AgentErrorKind.LOGIN


@pytest.mark.real("opencode")
def test_opencode_keeps_the_users_inline_settings_and_has_no_subagents_under_a_budget(lab):
    lab.environment["OPENCODE_CONFIG_CONTENT"] = json.dumps({"permission": {"webfetch": "deny"}})
    session = lab.drive("opencode", lab.model.script(Say("Hello.")), budgeted=True, effort="high")
    tools = offered_tools(lab.model.requests[-1])
    assert session.outcome.text == "Hello." and "bash" in tools and not tools.keys() & {"task", "webfetch"}
