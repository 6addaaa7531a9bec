import json
import sys

import pytest

from bernstein.adapters.registry import Registry
from bernstein.config.model import Overrides, Settings
from bernstein.core.values import Route
from bernstein.errors import InputError
from bernstein.plan.model import Task
from bernstein.runtime.preflight.agents import AvailableAgents

KEYS = dict.fromkeys(
    ("ANTHROPIC_API_KEY", "CODEX_API_KEY", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY"), "made-up"
)
CLAUDE = {".claude/.credentials.json": {"claudeAiOauth": {"accessToken": "made-up"}}}
CODEX = {".codex/auth.json": {"tokens": {"access_token": "made-up"}}}
CONNECTED = {".config/bernstein/keychain.json": {"version": 1, "variables": ["ANTHROPIC_API_KEY"]}}


def available(home, files=None, variables=None, installed=None, on_workers=(), **settings):
    for name, content in (files or {}).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content if isinstance(content, str) else json.dumps(content))
    given = {name: value.format(home=home) for name, value in (variables or {}).items()}
    environment = {"HOME": str(home), "PATH": str(home), **KEYS, **given}
    return AvailableAgents(
        Settings(**settings),
        Overrides(),
        environment,
        lambda it: it if it in (installed or [it]) else None,
        on_workers,
    )


def profile(cli):
    return Registry(Settings()).get(cli).profile


@pytest.mark.parametrize(
    ("route", "files", "variables", "given"),
    [
        ({"cli": "claude"}, {}, {}, {"ANTHROPIC_API_KEY"}),
        ({"cli": "claude"}, CLAUDE, {}, set()),
        ({"cli": "claude"}, {}, {"CLAUDE_CODE_OAUTH_TOKEN": "made-up"}, set()),
        ({"cli": "claude"}, {"x/.credentials.json": {"claudeAiOauth": {"a": 1}}}, {"CLAUDE_CONFIG_DIR": "{home}/x"}, set()),
        ({"cli": "claude"}, {".claude/.credentials.json": {"mcpOAuth": {"a": 1}}}, {}, {"ANTHROPIC_API_KEY"}),
        ({"cli": "claude"}, CLAUDE | CONNECTED, {}, {"ANTHROPIC_API_KEY"}),
        ({"cli": "claude", "api_key_env": "OPENAI_API_KEY"}, CLAUDE, {}, {"ANTHROPIC_API_KEY"}),
        ({"cli": "claude", "base_url": "http://127.0.0.1:1"}, CLAUDE, {}, {"ANTHROPIC_API_KEY"}),
        ({"cli": "claude"}, CLAUDE, {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}, {"ANTHROPIC_API_KEY"}),
        ({"cli": "claude"}, {}, {"CLAUDE_CODE_USE_BEDROCK": "0"}, {"ANTHROPIC_API_KEY"}),
        (
            {"cli": "claude"}, {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}}, {},
            {"ANTHROPIC_API_KEY", "AWS_SECRET_ACCESS_KEY"},
        ),
        ({"cli": "codex"}, CODEX, {}, set()),
        ({"cli": "codex"}, CODEX | {".codex/config.toml": "[["}, {}, set()),
        ({"cli": "codex"}, {".codex/auth.json": {"OPENAI_API_KEY": "k"}}, {}, {"CODEX_API_KEY", "OPENAI_API_KEY"}),
        (
            {"cli": "aider", "model": "bedrock/claude"}, {}, {},
            {"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY"},
        ),
    ],
)  # fmt: skip
def test_which_keys_an_agent_gets(tmp_path, route, files, variables, given):
    credentials = available(tmp_path, files, variables).credentials
    assert credentials.for_agent(profile(route["cli"]), Route(**route)).keys() & KEYS == given


def test_a_role_may_name_the_key_for_itself(tmp_path):
    credentials = available(tmp_path, CLAUDE, roles={"qa": {"pass_env": ["ANTHROPIC_*"]}}).credentials
    assert not credentials.withheld(profile("claude"), Route(cli="claude"), "qa")
    assert credentials.withheld(profile("claude"), Route(cli="claude"), "docs") == ["ANTHROPIC_API_KEY"]


@pytest.mark.parametrize(
    ("variables", "service", "state", "found"),
    [
        ({}, "Claude Code-credentials", {"oauthAccount": {}}, True),
        ({}, "Claude Code-credentials", {}, False),
        ({}, "Something else", {"oauthAccount": {}}, False),
        ({"CLAUDE_CONFIG_DIR": "/tmp/claude-alt"}, "Claude Code-credentials", {"oauthAccount": {}}, False),
    ],
)
def test_a_login_in_the_macos_keychain_is_found_and_never_read(
    tmp_path, monkeypatch, variables, service, state, found
):
    security = f'#!/bin/sh\n[ "$*" = "find-generic-password -s {service}" ] || exit 44\n'
    credentials = available(tmp_path, {"security": security, ".claude.json": state}, variables).credentials
    (tmp_path / "security").chmod(0o755)
    claude, route = profile("claude"), Route(cli="claude")
    monkeypatch.setattr(sys, "platform", "darwin")
    assert credentials.shares_a_login(claude, route) == bool(credentials.withheld(claude, route)) == found


@pytest.mark.parametrize(
    ("variables", "chosen"), [({}, "antigravity"), ({"GOOGLE_CLOUD_PROJECT": "p"}, "gemini")]
)
def test_auto_passes_over_gemini_when_google_would_refuse_its_login(tmp_path, variables, chosen):
    personal = {".gemini/settings.json": {"security": {"auth": {"selectedType": "oauth-personal"}}}}
    agents = available(tmp_path, personal, variables, installed=["gemini", "agy"])
    agents.settle([])
    assert agents.settings.cli == chosen


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"cli": "claude", "hard_budget": 1}, None),
        ({"cli": "codex", "hard_budget": 1}, None),
        ({"cli": "gemini", "budget": 1, "routing": {"mode": "off"}}, None),
        ({"cli": "opencode", "budget": 1}, None),
        ({"cli": "copilot", "daily_budget": 1, "model": "gpt-5"}, None),
        ({"cli": "copilot", "daily_budget": 1}, "Name one with `model:`"),
        ({"cli": "codex", "task_budget": 1, "model": "mine"}, "prices: {mine: "),
        ({"cli": "claude", "agent_budget": 1, "model": "mine"}, "prices: {mine: "),
        (
            {
                "budget": 1,
                "fallback": [{"cli": "opencode", "model": "gpt-5", "base_url": "http://127.0.0.1:1"}],
            },
            "prices: {gpt-5: ",
        ),
        ({"cli": "gemini", "hard_budget": 1}, "only when it ends"),
        ({"cli": "codex", "hard_budget": 1, "on_workers": ["codex"]}, "only when it ends"),
        ({"cli": "claude", "budget": 1, "fallback": [{"cli": "amp"}]}, "amp does not say what it uses"),
        ({"cli": "amp", "budget": 1, "prices": {"amp": {"input": 1, "output": 1}}}, "amp does not say"),
    ],
)
def test_a_budget_is_accepted_only_if_it_can_be_counted(tmp_path, settings, advice):
    try:
        available(tmp_path, **settings).settle([Task(id="a", title="a")])
    except InputError as error:
        assert advice and advice in str(error)
    else:
        assert advice is None
