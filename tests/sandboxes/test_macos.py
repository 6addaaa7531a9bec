"""What differs where containers run in a virtual machine."""

import socket

import pytest

from bernstein.config.model import Settings
from bernstein.process.jobs import JobOwner, Jobs, JobSpec
from bernstein.sandboxes import agent_state, bridge_config, dispatch, proxy
from bernstein.sandboxes.contract import Policy, SandboxError
from tests.macos import Darwin


@pytest.fixture(autouse=True)
def on_a_mac(monkeypatch):
    for module in (agent_state, dispatch, proxy):
        monkeypatch.setattr(module, "sys", Darwin())


def test_the_proxy_listens_in_a_folder_with_a_long_path(tmp_path, monkeypatch):
    (folder := tmp_path / ("x" * 120)).mkdir()
    proxy.Proxy(Policy(), folder / "proxy", print)

    monkeypatch.chdir(folder)
    with socket.socket(socket.AF_UNIX) as client:
        client.connect("proxy")
        client.sendall(b"Hello\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 400")


def test_a_container_is_given_nothing_from_the_temp_folder(tmp_path):
    home, temp = tmp_path / "home", str(tmp_path / "temp")
    sandboxes = dispatch.Sandboxes(
        Settings(), home / "app", home / "app/.git", Jobs(home), {"HOME": str(home)}
    )
    job = sandboxes.bridged(
        "docker", "a", JobSpec(["true"], home / "work", {"TMPDIR": temp}, 9), JobOwner("gate"), None
    )

    mounts = bridge_config.SandboxBridgeConfig.decode(job.files[bridge_config.FILE].encode()).spec.mounts
    assert temp in [it.path for it in mounts]
    assert all((it.source or it.path).startswith(str(home)) for it in mounts)


def test_a_login_that_is_only_in_the_keychain_is_explained(tmp_path):
    with pytest.raises(SandboxError, match="claude setup-token"):
        agent_state.mounts("claude", {"HOME": str(tmp_path)})
    assert agent_state.mounts("claude", {"HOME": str(tmp_path), "CLAUDE_CODE_OAUTH_TOKEN": "made-up"})
