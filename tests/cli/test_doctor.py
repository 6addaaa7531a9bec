import shutil
from types import SimpleNamespace

import pytest


def findings(cli, expect, **variables):
    """The messages of those that are not `ok`, by check and level."""
    report = cli("doctor", "--json", expect=expect, **variables).report
    assert report["ok"] == (expect == 0)
    found = {}
    for finding in report["findings"]:
        assert (finding["level"] == "ok") == (not finding["fix"]), finding
        if finding["level"] != "ok":
            key = finding["check"], finding["level"]
            found[key] = f"{found.get(key, '')}{finding['message']} {finding['fix']}\n"
    return found


def test_a_healthy_project_is_left_untouched(scratch, cli):
    scratch.init(gate="true")

    assert findings(cli, 0) == {}
    out = cli("doctor").out
    assert "claude gets ANTHROPIC_API_KEY from the environment" in out and "made-up-key" not in out
    assert "\x1b" in out and "\x1b" not in cli("doctor", NO_COLOR="1").out
    assert scratch.sh("git status --porcelain --ignored") == ""


def test_every_problem_comes_at_once_with_a_fix(scratch, cli):
    gates = {"tests": True, "test_command": "no-such-runner -q"}
    scratch.init(quality_gates=gates, roles={"qa": "codex", "docs": "gemini"}, colour=2)
    scratch.sh("git checkout -q --detach")
    (scratch.here / "home/.gitconfig").write_text("[user]\nuseConfigOnly = true\n")

    found = findings(cli, 1, ANTHROPIC_API_KEY=None)

    assert "git config user.name" in found["git", "error"] and "git switch -c" in found["git", "error"]
    assert "colour" in found["settings", "warning"]
    assert "@openai/codex" in found["agents", "error"] and "@google/gemini-cli" in found["agents", "error"]
    assert "claude auth login" in found["logins", "warning"]
    assert "no-such-runner" in found["gates", "error"]


def test_it_works_without_a_repository_git_or_an_agent(scratch, cli):
    assert "git init" in findings(cli, 1)["git", "error"]

    found = findings(cli, 1, PATH=str(scratch.here / "tmp"))

    assert "Install git" in found["git", "error"] and "No coding agent" in found["agents", "error"]


@pytest.mark.parametrize(
    ("files", "check", "words"),
    [
        ({"bernstein.yaml": "max_agents: many\n"}, "settings", "bernstein.yaml:1"),
        ({"bernstein.yaml": "notify: {webhook: nowhere}\n"}, "settings", "http://"),
        ({".sdd/audit.log": "edited\n", ".sdd/audit.key": "00" * 32}, "runs", "audit"),
    ],
)
def test_what_would_stop_a_run_is_an_error(scratch, cli, files, check, words):
    scratch.init(gate="true")
    scratch.write(files)

    assert words in findings(cli, 1)[check, "error"]


def test_a_saved_login_counts_and_a_key_that_is_withheld_is_named(scratch, cli):
    scratch.init(gate="true")
    scratch.sh(
        """mkdir ~/.claude && echo '{"claudeAiOauth": {"accessToken": "x"}}' >~/.claude/.credentials.json"""
    )

    assert findings(cli, 0, ANTHROPIC_API_KEY=None) == {}
    assert "To bill ANTHROPIC_API_KEY, add it to pass_env" in scratch.cli("doctor", "--json").out


@pytest.mark.parametrize(("free", "level", "code"), [(10**6, "error", 1), (5 * 10**8, "warning", 0)])
def test_a_disk_that_is_nearly_full(scratch, cli, monkeypatch, free, level, code):
    scratch.init(gate="true")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**11, free=free))

    assert "bernstein cleanup" in findings(cli, code)["disk", level]
