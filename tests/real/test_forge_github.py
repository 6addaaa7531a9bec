"""What can be run of GitHub without GitHub: `gh`'s login, and the Actions recipe."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.delivery.conftest import cli, forge  # noqa: F401
from tests.delivery.journey import connect

# ruff: noqa: F811

ROOT = Path(__file__).parents[2]
TOOLS, RECIPE = ROOT / ".tools", ROOT / "examples/github-actions.yml"


@pytest.fixture(autouse=True)
def sealed():
    if not os.environ.get("SEALED"):
        pytest.skip("real programs run only through tests/real/run.sh, which keeps them off the network")


@pytest.mark.real("gh")
def test_ghs_login_is_used_when_there_is_no_variable(scratch, forge, cli):
    connect(scratch, forge)
    hosts = {
        forge.url.removeprefix("http://"): {"user": "bot", "oauth_token": scratch.env.pop("GITHUB_TOKEN")}
    }
    scratch.env["PATH"] += f":{TOOLS}/gh/bin"
    assert "gh auth login" in cli("autofix", "--once", expect=1).err

    (scratch.here / "home/.config/gh").mkdir(parents=True, exist_ok=True)
    (scratch.here / "home/.config/gh/config.yml").write_text('version: "1"\n')
    (scratch.here / "home/.config/gh/hosts.yml").write_text(yaml.safe_dump(hosts))

    assert "No pull request" in cli("autofix", "--once").out


@pytest.mark.real("actionlint")
def test_the_recipe_passes_actionlint_and_its_steps_give_a_summary_and_the_exit_code(scratch, forge):
    subprocess.run([TOOLS / "actionlint/bin/actionlint", "-shellcheck=", "-pyflakes=", RECIPE], check=True)
    steps = {it.get("name"): it for it in yaml.safe_load(RECIPE.read_text())["jobs"]["bernstein"]["steps"]}
    connect(scratch, forge)
    number, url = forge.open_issue("Greet people", "Say hello.")
    (scratch.here / "bin/bernstein").symlink_to(Path(sys.executable).with_name("bernstein"))
    summary = scratch.here / "summary.md"

    def job(pull=""):
        own = {
            "ISSUE": url,
            "PULL": pull,
            "RUNNER_TEMP": scratch.env["TMPDIR"],
            "GITHUB_STEP_SUMMARY": str(summary),
        }
        codes = []
        for step in (steps["Do the stage that is due"], steps["Write the job summary"]):
            flags = ["-eo", "pipefail"] if step.get("shell") == "bash" else ["-e"]
            done = subprocess.run(
                ["bash", *flags, "-c", step["run"]], cwd=scratch.repo, env=scratch.env | own
            )
            codes.append(done.returncode)
        return codes

    assert job() == [0, 0] and "    Posted the plan" in summary.read_text()
    forge.say(number, "maintainer", "/bernstein approve")
    assert job() == [0, 0] and "| landed as" in summary.read_text()
    forge.set_status(forge.tip(forge.pulls()[0].head), "failure")
    scratch.script("round", "echo BROKEN >hello.txt")
    assert job("2") == [3, 0] and "nothing was pushed" in summary.read_text()
