"""The `ssh` backend, against OpenSSH's own server."""

import json
import os
import zipfile

import psutil
import pytest

from bernstein.sandboxes.contract import Command, Policy, SandboxSpec
from bernstein.sandboxes.remote import RemoteBackend
from bernstein.sandboxes.ssh import Ssh
from bernstein.testing.sandbox_conformance import check_backend
from tests.real import sshd
from tests.real.lab import TOOLS, for_agents
from tests.real.scripts import held_to_the_rules
from tests.sandboxes import stories

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(not os.path.exists(sshd.SSHD), reason="it needs the system's openssh-server"),
]
SSH = {"backend": "ssh", "options": {"host": "box"}}


@pytest.fixture
def host(scratch, monkeypatch):
    """The agent is installed there, and not here."""
    with sshd.serving(scratch.here / "host") as host:
        (scratch.here / "bin/claude").unlink()
        stories.install_agent(host.home / "bin")
        scratch.env["PATH"] = f"{host.client}:{scratch.env['PATH']}"
        monkeypatch.setenv("PATH", scratch.env["PATH"])
        yield host


def test_the_backend_conforms_and_the_host_keeps_the_deadline(scratch, host):
    backend, policy = RemoteBackend("ssh", Ssh), Policy(options={"host": "box"})
    check_backend(backend, policy)
    assert not host.left()

    sandbox = backend.create(SandboxSpec("bernstein-late", scratch.here, 2, policy))
    process = sandbox.run("main", Command(["sh", "-c", "setsid sleep 600 & sleep 600"], sandbox.root))
    assert process.wait(60) == 143
    scratch.until(lambda: "sleep" not in [it.name() for it in scratch.processes()])


def test_a_plan_runs_there_with_its_packages_and_only_named_secrets(scratch, host):
    needs = {"requirements.txt": "./dep-1-py3-none-any.whl\n", ".gitignore": ".venv\n"}
    with zipfile.ZipFile(scratch.repo / "dep-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dep.py", "def main(): import sys; print(sys.prefix)")
        wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        wheel.writestr(
            "dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("dep-1.dist-info/entry_points.txt", "[console_scripts]\ndep = dep:main\n")
        wheel.writestr("dep-1.dist-info/RECORD", "")
    (host.home / "bin/python3").symlink_to(os.path.realpath(psutil.Process().exe()))
    there = 'test "$SSH_CONNECTION" && test "$(dep)" = "$PWD/.venv" && test -z "$STRIPE_SK$HTTPS_PROXY"'
    scripts = {
        "a": f"""
            {there} || exit 1; git diff --quiet HEAD && git log --format=%s >a.txt; mv old new
            ! grep -qs "made-up-key-for-test[s]" /proc/[0-9]*/cmdline || exit 1
            ! grep -rqs "made-up-key-for-test[s]" ../../commands ../../*.given || exit 1
        """,
        "b": f"{there} && cat a.txt new/file >b.txt && test ! -e old",
    }
    scratch.env |= {"STRIPE_SK": "unnamed", "HTTPS_PROXY": "http://me:word@127.0.0.1:1", "NAMED_TOKEN": "yes"}
    gate = f'{there} && test "$NAMED_TOKEN$ANTHROPIC_API_KEY" = yes'
    stories.set_up(scratch, SSH, scripts, gate, needs | {"old/file": "moved\n"}, pass_env=["NAMED_TOKEN"])
    scratch.steps[1]["depends_on"] = ["a"]

    assert "claude is in the sandbox" in scratch.cli("doctor").out
    scratch.run()

    assert scratch.sh("cat b.txt") == "start\nmoved" and not host.left()
    assert list(host.sandboxes.glob("bases/*/*"))
    scratch.cli("cleanup")
    assert not list(host.sandboxes.glob("bases/*"))


def test_an_agent_outlives_its_orchestrator_and_its_connection(scratch, host):
    def drop():
        host.stop()
        host.start()

    stories.an_agent_outlives_its_orchestrator(scratch, SSH, drop, pass_env=["COLOUR"])
    assert not host.left()


def test_an_agent_outlives_its_bridges(scratch, host):
    stories.an_agent_outlives_its_bridges(scratch, SSH)
    assert not host.left()


def test_a_hard_stop_reaches_the_agent(scratch, host):
    stories.a_hard_stop_reaches_the_agent(scratch, SSH)
    assert not host.left()


def test_a_held_call_waits_through_a_crash(scratch, host):
    stories.move_home(scratch)
    stories.a_held_call_waits_through_a_crash(scratch, SSH)


@for_agents("claude")
def test_a_real_agent_is_held_to_the_rules(lab, host, agent):
    (host.home / "bin/claude").unlink()
    for name in (agent, "node"):
        (host.home / "bin" / name).symlink_to(TOOLS / name / "bin" / name)
    lab.set_up(agent)
    lab.environment["PATH"] = f"{host.client}:{lab.environment['PATH']}"
    held_to_the_rules(lab, agent, sandbox=SSH, pass_env=[])


def test_an_outage_costs_no_attempt(scratch, host):
    stories.an_outage_costs_no_attempt(scratch, SSH, host.stop, host.start)
    assert not host.left()


def test_cleanup_finds_a_stray_by_its_label(scratch, host):
    stories.cleanup_finds_a_stray(scratch, SSH, host.left)


def test_nothing_runs_on_a_host_that_is_not_right(scratch, host):
    stories.set_up(scratch, SSH, {"a": "touch a"})

    def refusal(**options):
        settings = json.loads((scratch.repo / "bernstein.yaml").read_text())
        scratch.write({"bernstein.yaml": json.dumps(settings | {"sandbox": SSH | {"options": options}})})
        done = scratch.run(expect=None)
        assert done.code and not scratch.records("agent.started") and not host.left()
        return " ".join(done.err.split())

    assert "Set sandbox.options.host" in refusal()
    assert "sandbox.options.port has no effect" in refusal(host="box", port="22")
    host.known_hosts.write_text("")
    assert "The host key of box is not known" in refusal(host="box")
    assert not host.known_hosts.read_text()
    host.trust("user")
    assert "The host key of box has changed" in refusal(host="box")
    host.trust("host")
    for name in ("sh", "mkdir"):
        (host.home / "bin" / name).symlink_to(f"/bin/{name}")
    (host.home / ".profile").write_text('PATH="$HOME/bin"')
    assert "tar, touch" in refusal(host="box")
    (host.folder / "user.pub").write_text("")
    assert "box refused the login" in refusal(host="box")
    host.stop()
    assert "box cannot be reached" in refusal(host="box")
