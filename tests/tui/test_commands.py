"""`fleet`, and what the commands do without their extras."""

import json
import os

import anyio
import pytest
from click.testing import CliRunner

from bernstein import Orchestrator, plugins
from bernstein.cli import bernstein
from bernstein.extras.tui import commands
from bernstein.plan.model import Plan, Task


def finish(scratch, folder, *, stop_when=None):
    async def run():
        async with Orchestrator(folder, environment=scratch.env) as orchestrator:
            started = await orchestrator.start(
                Plan(name="Trial", tasks=(Task(id=folder.name, title="Do it"),))
            )
            async for record in started.events():
                if record.type == stop_when:
                    return

    anyio.run(run)


def test_fleet_puts_first_the_repository_that_needs_attention(scratch):
    scratch.init(max_retries=0, approvals={"landing_paths": ["guarded"]})
    fleet = scratch.here / "fleet"
    for name, script in {
        "a-good": "touch a",
        "b-bad": "exit 1",
        "c-asks": "touch guarded",
        "d-new": "",
    }.items():
        scratch.sh(f"git clone -q . {fleet / name}")
        scratch.script(name, script)
        if script:
            finish(scratch, fleet / name, stop_when="approval.requested" if name == "c-asks" else None)
    (fleet / "e-broken/.git").mkdir(parents=True)

    found = json.loads(
        CliRunner().invoke(bernstein, ["fleet", str(fleet), str(fleet / "a-good"), "--json"]).stdout
    )

    assert [(os.path.basename(it["path"]), it["state"]) for it in found] == [
        ("c-asks", "needs you"),
        ("e-broken", "broken"),
        ("b-bad", "failed"),
        ("a-good", "succeeded"),
        ("d-new", "no run"),
    ]
    assert "1 card: Land" in CliRunner().invoke(bernstein, ["fleet", str(fleet)]).stdout.splitlines()[1]
    assert not (fleet / "d-new/.sdd").exists()
    assert CliRunner().invoke(bernstein, ["fleet", str(fleet / "nowhere")]).exit_code == 2


@pytest.mark.parametrize("command", ["mcp", "acp"])
def test_a_missing_extra_is_named_with_how_to_add_it(command, monkeypatch):
    monkeypatch.setattr(plugins, "find_spec", lambda _: None)
    result = CliRunner().invoke(bernstein, [command])
    assert result.exit_code == 1 and f"`{command}` extra. To add it, run: " in result.stderr


def test_without_textual_the_dashboard_falls_back_to_the_plain_view(scratch, monkeypatch):
    scratch.init()
    scratch.script("repo", "touch a")
    finish(scratch, scratch.repo)
    monkeypatch.chdir(scratch.repo)
    monkeypatch.setattr(plugins, "find_spec", lambda _: None)
    monkeypatch.setattr(commands, "_can_take_keys", lambda: True)
    result = CliRunner().invoke(bernstein, ["dashboard"])
    assert "'textual>=" in result.stderr and "1 of 1 task landed" in result.stdout
