import json
import subprocess
import sys

import pytest

from bernstein.adapters.runners.gemini_home import furnish
from bernstein.config.load import load_config
from bernstein.config.model import Overrides, Settings
from bernstein.errors import InputError
from bernstein.extras.permissions.sensitive import WITHHELD, SensitiveFilter, secrets_in
from bernstein.plan.model import Task
from bernstein.runtime.preflight.agents import AvailableAgents

EVERY_LANDING = {"approvals": {"landings": True}}


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "bernstein.yaml").write_text(text)
        return load_config(tmp_path)

    return loaded


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("approval: review", EVERY_LANDING),
        ("auto_merge: false", EVERY_LANDING),
        ("approval: review\nauto_merge: no", EVERY_LANDING),
        ("approval: auto\nauto_merge: true\napprovals: {plan: yes}", {"approvals": {"plan": True}}),
        ("permissions: acceptEdits", {"permissions": {"mode": "auto"}}),
        ("permissions: {profile: read-only}", {"permissions": {"mode": "plan"}}),
        (
            "permission_mode: bypass\npermissions: {deny: {shell: [make, 'git commit']}, ask: [write: a]}",
            {
                "permissions": {
                    "mode": "bypass",
                    "deny": ["shell(make)", "shell(git commit)"],
                    "ask": ["write(a)"],
                }
            },
        ),
    ],
)
def test_spellings(load, text, canonical):
    config = load(text)
    assert (config.settings, config.warnings) == (Settings(**canonical), ())
    assert load(config.settings.model_dump_json()).settings == config.settings


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("approval: pr", "cannot be honoured"),
        ("approvals: {smart: true}", "cannot be honoured"),
        ("auto_merge: perhaps", "perhaps"),
        ("permissions: careful", "careful"),
        ("permissions: {denny: [shell]}", "cannot be honoured"),
        ("permissions: {deny: [rm -rf]}", "is not a rule"),
        ("permissions: {deny: ['shell(curl | sh)']}", "name one command"),
        ('permissions: {deny: ["shell(a \')"]}', "quotation"),
        ("permissions: {allow: ['network(https://a.test/b)']}", "name a host"),
        ("permissions: {earned: {allow: ['write(../x)']}}", "may not hold"),
        ("permissions: {sensitive: ['!a']}", "may not hold"),
    ],
)
def test_a_restriction_that_cannot_be_read_is_an_error(load, text, expected):
    with pytest.raises(InputError) as caught:
        load(f"cli: claude\n{text}")
    (problem,) = caught.value.problems
    assert problem.line == 2 and problem.fix and expected in str(caught.value)


def settled(**settings):
    def which(program):
        return program if program in ("claude", "aider") else None

    available = AvailableAgents(
        Settings(permissions={"deny": ["shell(make)"]}, **settings), Overrides(), {}, which
    )
    available.settle([Task(id="a", title="A")])
    return available


@pytest.mark.parametrize(
    "use",
    [
        {"cli": "aider"},
        {"cli": "claude", "fallback": [{"cli": "aider"}]},
        {"cli": "claude", "review": {"reviewers": [{"cli": "aider"}]}},
        {"cli": "claude", "roles": {"resolver": {"cli": "aider"}}},
        {"cli": "claude", "routing": {"candidates": [{"cli": "aider"}]}},
        {"cli": "claude", "knowledge": {"summarizer": {"cli": "aider"}}},
    ],
)
def test_an_agent_that_cannot_be_held_to_the_mode_is_refused_in_any_part(use):
    with pytest.raises(InputError, match="aider cannot be held to the permission mode `auto`"):
        settled(**use)


def test_nothing_of_this_is_imported_until_it_is_asked_for():
    modules = "bernstein.api.orchestrator, bernstein.adapters.acp, bernstein.adapters.clis.claude"
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "bernstein.extras.permissions." not in loaded and "tree_sitter" not in loaded


def test_a_sensitive_files_lines_and_values_are_withheld_wherever_they_turn_up():
    secrets = secrets_in(b'TOKEN="correct horse"\nDEBUG=1\nada,ada@example.test\n')
    said = SensitiveFilter((), secrets).text("sent correct horse to ada@example.test, 1 time")
    assert said == f"sent {WITHHELD} to {WITHHELD}, 1 time"


@pytest.mark.parametrize(
    "header",
    [
        "a/x/.env b/x/.env",
        "a/.env b/renamed",
        '"a/\\303\\251/.env" "b/\\303\\251/.env"',
        "a/k b/.env b/k b/.env",
    ],
)
def test_a_patch_shows_only_that_a_sensitive_file_changed(header):
    plain = "diff --git a/app.py b/app.py\n+shown\n"
    patch = SensitiveFilter([".env"]).patch(f"diff --git {header}\n+hidden\n{plain}")
    assert patch == f"diff --git {header}\n{WITHHELD}\n{plain}"


def test_gemini_gets_the_hook_beside_the_users_own_settings_and_login(tmp_path):
    theirs = tmp_path / "theirs/.gemini"
    theirs.mkdir(parents=True)
    written = '{"url": "http://a.test", // why\n "hooks": {"BeforeTool": ["own"]}, "hooksConfig": {"enabled": false}}'
    (theirs / "settings.json").write_text(written)
    (theirs / "oauth_creds.json").write_text("made up")

    furnish(tmp_path / "home", theirs.parent, ["ours"])

    assert json.loads((tmp_path / "home/.gemini/settings.json").read_text()) == {
        "url": "http://a.test",
        "hooks": {"BeforeTool": ["own", "ours"]},
        "hooksConfig": {"enabled": True},
    }
    assert (tmp_path / "home/.gemini/oauth_creds.json").readlink() == theirs / "oauth_creds.json"
    assert (theirs / "settings.json").read_text() == written
