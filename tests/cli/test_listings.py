"""`agents`, `completions` and `plan`."""

import shlex
import sys

import pytest

PLAN = """\
name: "Loud \\e[31m"
steps:
  - {id: a, title: 'Say "hi"', estimated_minutes: 10, files: [src/]}
  - {id: b, title: Second, estimated_minutes: 20, files: ["FILE"]}
  - {id: end, title: Last, estimated_minutes: 10, depends_on: [a, b]}
"""


def test_agents_are_listed_outside_a_repository(scratch, cli):
    listed = {agent["name"]: agent for agent in cli("agents", "--json").report}

    assert (listed["claude"]["installed"], listed["claude"]["verified"]) == (True, "live")
    assert not listed["codex"]["installed"] and not listed["generic"]["installed"]
    assert {agent["verified"] for agent in listed.values()} == {"live", "help", "docs"}
    assert set(cli("agents").out.replace(",", " ").split()) >= set(listed)
    assert "npm install -g @openai/codex" in cli("agents", "--all").out
    scratch.write({"bernstein.yaml": "generic: my-agent --yes\n"})
    assert "generic" in cli("agents").out.partition("Not installed")[0]


def test_bash_completes_a_command(scratch, cli):
    (command := scratch.here / "bin/bernstein").write_text(
        f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m bernstein "$@"\n'
    )
    command.chmod(0o755)
    (scratch.here / "script").write_text(cli("completions", SHELL="/bin/bash").out)

    completed = scratch.sh(
        '. "$HERE/script"; COMP_WORDS=(bernstein plan val) COMP_CWORD=2; '
        '_bernstein_completion bernstein; echo "${COMPREPLY[@]}"'
    )

    assert completed == "validate"


def test_each_shell_gets_its_own_script(cli):
    assert "#compdef bernstein" in cli("completions", "zsh").out
    assert "--command bernstein" in cli("completions", "--shell", "fish").out
    assert "bash, zsh or fish" in cli("completions", expect=2, SHELL="/bin/tcsh").err


@pytest.mark.parametrize(
    ("file", "agents", "speed_up"),
    [
        ("docs/b.md", "2", "1.3×"),
        ("docs/b.md", "1", "1.0×"),
        ("src/b.py", "2", "1.0×"),
        ("**/*.py", "2", "1.0×"),
    ],
)
def test_the_forecast_knows_of_agents_and_owned_files(scratch, cli, file, agents, speed_up):
    scratch.write({"plan.yaml": PLAN.replace("FILE", file)})

    out = cli("plan", "show", "plan.yaml", "--max-agents", agents).out

    assert "Critical path: b → end (30m)" in out and f"speed-up: {speed_up}" in out
    assert "\x1b" not in out


def test_a_plan_is_checked_and_drawn_even_beside_broken_settings(scratch, cli):
    scratch.write({"plan.yaml": PLAN, "bad.yaml": PLAN.replace("[a, b]", "[aa]"), "bernstein.yaml": "["})

    done = cli("plan", "validate", "plan.yaml")

    assert "Critical path" in done.out and "is valid: 3 tasks" in done.out and "bernstein config" in done.err
    assert cli("plan", "validate", "plan.yaml", "--json").task("end")["depends_on"] == ["a", "b"]
    assert "bad.yaml:5" in cli("plan", "validate", "bad.yaml", expect=2).err
    chart = cli("plan", "show", "plan.yaml", "--mermaid").out
    assert 't0["a<br/>Say #34;hi#34;"]' in chart and "t1 --> t2" in chart
    assert "stages" in cli("plan", "schema").report["properties"]


def test_a_tasks_prompt_is_shown_with_its_size_and_nothing_is_started(scratch, cli):
    scratch.init({"plan.yaml": PLAN}, constraints=["Keep it short"])

    done = cli("plan", "show", "plan.yaml", "--prompt", "b")

    report = cli("plan", "show", "plan.yaml", "--prompt", "b", "--json").report
    assert (
        "Second" in done.out
        and "Keep it short" in done.out
        and done.out.strip() == report["text"].replace("\x1b[31m", "").strip()
    )
    assert f"{sum(report['tokens'].values()):,}  in all" in done.err
    assert scratch.starts("b") == [] and scratch.sh("git status --porcelain") == ""
    assert "only one" in cli("plan", "show", "plan.yaml", "--prompt", "b", "--mermaid", expect=2).err
    assert "'end'" in cli("plan", "show", "plan.yaml", "--prompt", "endd", expect=2).err
