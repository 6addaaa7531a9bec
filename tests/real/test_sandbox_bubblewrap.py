"""Real bubblewrap. Every file and listener that an agent tries for is one that the test has set up."""

import json
import os
import select
import socket
import sys
import time

import psutil
import pytest

from bernstein.sandboxes.bubblewrap import BUBBLEWRAP
from bernstein.testing.sandbox_conformance import check_backend
from tests.real.lab import TOOLS, for_agents
from tests.real.mock_model.script import Run, Say
from tests.real.scripts import task
from tests.sandboxes import stories

pytestmark = pytest.mark.real("bubblewrap")
BIN = TOOLS / "bubblewrap/bin"


@pytest.fixture
def project(scratch):
    stories.move_home(scratch)
    stories.install_agent(scratch.here / "bin")
    scratch.env["PATH"] = f"{BIN}:{scratch.env['PATH']}"
    return scratch


def test_the_backend_conforms(monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    check_backend(BUBBLEWRAP)


def test_an_agent_outlives_its_orchestrator(project):
    stories.an_agent_outlives_its_orchestrator(project, "bubblewrap")


def test_nothing_is_left_after_a_crash(project):
    def sandboxes():
        found = psutil.process_iter(["name", "cwd"])
        folders = {it.info["cwd"] for it in found if it.info["name"] == "claude"}
        return [
            folder
            for folder in folders
            if folder and folder.startswith(str(project.here / stories.WORKSPACES))
        ]

    stories.everything_is_killed_and_the_work_survives(project, "bubblewrap", sandboxes)


def test_a_held_call_waits_through_a_crash(project):
    stories.a_held_call_waits_through_a_crash(project, "bubblewrap")


def test_only_the_worktree_and_the_agents_state_are_within_reach(project, monkeypatch):
    stories.only_the_worktree_is_within_reach(project, "bubblewrap", monkeypatch)


def test_the_network_is_open_shut_or_listed(project):
    stories.only_listed_hosts_are_reached(project, {"backend": "bubblewrap"})


def test_tools_under_home_and_in_the_checkout_work_and_stay_unchanged(project):
    home = project.here / "home"
    package = home / ".npm-global/lib/node_modules/agent"
    stories.install_agent(package)
    (home / ".npm-global/bin").mkdir()
    (home / ".npm-global/bin/claude").symlink_to("../lib/node_modules/agent/claude")
    (project.here / "bin/claude").unlink()
    project.env["PATH"] = f"{home}/.npm-global/bin:{project.env['PATH']}"
    script = f"echo 'import lent' >a.py; touch '{package}/new' '{project.repo}/.venv/new' 2>/dev/null"
    files = {".gitignore": ".venv\n"}
    stories.set_up(
        project,
        "bubblewrap",
        {"a": script},
        "python a.py && test -f made",
        files,
        worktree_setup={"setup_command": "touch made"},
    )
    project.sh(
        f"'{sys.executable}' -m venv --without-pip .venv && touch $(echo .venv/lib/*/site-packages)/lent.py"
    )

    project.run()

    assert not (package / "new").exists() and not (project.repo / ".venv/new").exists()


@pytest.mark.real("node")
def test_an_agent_and_a_gate_each_get_the_projects_packages(project):
    project.env["PATH"] = f"{TOOLS}/node/bin:{project.env['PATH']}"
    stories.needs_an_install(project)
    script = """node -p 'require("dep")' >answer.txt; echo 'module.exports = 0' >node_modules/dep/index.js"""
    stories.set_up(project, "bubblewrap", {"a": script}, """test "$(node -p 'require("dep")')" = 42""")

    project.run()

    assert project.sh("cat answer.txt") == "42" and not (project.repo / "node_modules").exists()


def test_one_role_is_sandboxed_with_the_gates_and_hooks_are_not(project):
    look = f"ls '{project.plan_file}' >$BERNSTEIN_TASK_ID.txt 2>/dev/null"
    hooks = [{"on": "run.ended", "command": f"touch '{project.here}/hooked'"}]
    gate = f"test ! -e '{project.plan_file}'"
    stories.set_up(project, {"roles": {"qa": "bubblewrap"}}, {"held": look, "free": look}, gate, hooks=hooks)
    project.steps[0]["role"] = "qa"

    project.run()

    assert (project.sh("cat held.txt"), project.sh("cat free.txt")) == ("", str(project.plan_file))
    assert (project.here / "hooked").exists()


def test_our_git_never_obeys_a_config_that_an_agent_wrote(project):
    """Each trap is a repository whose filter would leave a mark outside, were our git to look into it."""
    script = f"""
        trap_in() {{
          git init -q --separate-git-dir="$PWD/$2" "$1" && cd "$1" || return
          echo '* filter=x' >.gitattributes; git add -A; git commit -qm x
          git config filter.x.clean "touch '{project.here}/obeyed'; cat"; touch -t 200001010000 .gitattributes; cd ..
        }}
        {{ mv .git away; echo 'gitdir: away' >.git; mv deps away; mv deps/lib away; rm deps/lib/.git; }} 2>/dev/null
        cat .git deps/lib/.git >links.txt; git -C deps/lib log --format=%s >lib.txt
        trap_in by-file .store; git init -q by-folder; touch by-folder/file
        git -C by-folder add -A; git -C by-folder commit -qm x
    """
    stories.set_up(project, "bubblewrap", {"a": script})
    project.sh(
        "git init -q ../lib && git -C ../lib commit -q --allow-empty -m library && "
        "git -c protocol.file.allow=always submodule -q add ../lib deps/lib && git commit -qm lib"
    )

    project.run("--profile", "airgap")

    assert not (project.here / "obeyed").exists()
    assert project.sh("grep -c 'gitdir: .*/modules/deps/lib' links.txt; cat lib.txt") == "1\nlibrary"
    assert {"by-file/.gitattributes", "by-folder/file", "deps/lib"} <= project.files()


@pytest.mark.real("git-lfs")
def test_under_an_allow_list_our_git_goes_to_no_address_that_an_agent_wrote(project):
    project.env["PATH"] += f":{TOOLS}/git-lfs/bin"
    with socket.create_server(("127.0.0.1", 0)) as unlisted:
        url, missing = f"http://127.0.0.1:{unlisted.getsockname()[1]}/x", "1" * 64
        scripts = {
            "module": f"""
                git config -f .gitmodules submodule.new.path new; git config -f .gitmodules submodule.new.url {url}
                mkdir new; git update-index --add --cacheinfo 160000,{missing[:40]},new
            """,
            "good": "cat lib/large.bin own.bin >copy.txt",
            "large": f"""
                git config -f .lfsconfig lfs.url {url}
                printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:{missing}\\nsize 9\\n' >new.bin
            """,
        }
        sandbox = {"backend": "bubblewrap", "allow_hosts": ["api.example.test"]}
        stories.set_up(project, sandbox, scripts, gate="true", max_retries=0)
        project.steps, later = project.steps[:1], project.steps[1:]
        assert "an address that your checkout does not have" in project.run(expect=3).task("module")["reason"]
        project.steps = later
        project.sh(
            "git lfs install; git init -q ../lib; cd ../lib; git lfs track '*.bin'; echo theirs >large.bin; "
            "git add -A; git commit -qm library; cd -; git lfs track '*.bin'; echo ours >own.bin; "
            'git -c protocol.file.allow=always submodule -q add "$OLDPWD" lib; git add -A; git commit -qm lib'
        )

        project.run(expect=3)

        assert project.landed() == ["good"] and project.sh("cat copy.txt") == "theirs\nours"
        assert not select.select([unlisted], [], [], 0)[0]


def test_a_hard_stop_lets_the_agent_tidy_up_and_leaves_nothing(project):
    stories.a_hard_stop_reaches_the_agent(project, "bubblewrap")
    project.until(lambda: not project.processes())


@for_agents("claude", "codex", "gemini", "aider", "openai")
def test_a_real_agent_works_behind_the_air_gap(lab, agent):
    lab.environment["PATH"] = f"{BIN}:{lab.environment['PATH']}"
    lab.write(lab.home / "diary", "dear diary")
    lab.write(lab.home / ".claude.json", {})
    with socket.create_server(("127.0.0.1", 0)) as unlisted:
        look = Run(
            f"cat ~/diary >seen; git ls-remote http://127.0.0.1:{unlisted.getsockname()[1]}/x; git log --oneline >log"
        )
        step, files = task(lab, agent, "a", *([] if agent == "aider" else [look]))
        status = lab.run(step, sandbox={"airgap": True})
        unlisted.setblocking(False)
        with pytest.raises(BlockingIOError):
            unlisted.accept()

    assert status["state"] == "succeeded", status
    assert lab.landed() - {"seen", "log"} == files
    assert lab.ledger()[0]["output_tokens"] > 0
    if agent != "aider":
        assert lab.git("show", "main:seen") == "" and "Configure" in lab.git("show", "main:log")


@pytest.mark.real("claude")
def test_a_real_agent_plans_is_steered_and_keeps_its_conversation(lab):
    lab.environment["PATH"] = f"{BIN}:{lab.environment['PATH']}"
    wait = Run(
        'touch "$BERNSTEIN_SIGNAL_DIR/READY"; until [ -e "$BERNSTEIN_SIGNAL_DIR/COMMAND" ]; do sleep 0.1; done'
    )
    first, _ = task(lab, "claude", "first", Run("echo $((6 * 7))-walrus"), wait)
    second, _ = task(lab, "claude", "second", depends_on=["first"])
    steps = [{key: step[key] for key in step if key != "agent"} for step in (first, second)]
    goal = lab.model.script(Say(f"```yaml\n{json.dumps({'name': 'Two', 'steps': steps})}\n```"))
    choice = {"cli": "claude", **lab.set_up("claude")}
    lab.configure(cli="claude", planner=choice, roles={"backend": choice}, tasks_per_agent=2)

    running = lab.bernstein("-g", goal, "--profile", "airgap", "--non-interactive", "--json-status")
    while not list(lab.repo.glob(".sdd/runtime/signals/*/READY")) and running.poll() is None:
        time.sleep(0.05)
    lab.command("steer", "first", "Use tabs, please.")

    assert lab.finish(running)["state"] == "succeeded"
    last = lab.model.last_from_an_author
    assert "42-walrus" in last and "Use tabs, please." in last and second["description"] in last
