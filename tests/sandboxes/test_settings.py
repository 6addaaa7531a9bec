"""How sandboxes are asked for, and what is refused before one is started."""

import select
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from bernstein.config.load import load_config
from bernstein.config.merge import effective
from bernstein.config.model import Overrides, Settings
from bernstein.errors import InputError
from bernstein.sandboxes.bridge_config import SandboxBridgeConfig
from bernstein.sandboxes.checks import check_sandboxes
from bernstein.sandboxes.contract import Mount
from bernstein.sandboxes.shared_mounts import SharedMounts
from tests.sandboxes.test_archive import plant


@pytest.fixture
def read(tmp_path):
    def read(text, **flags):
        (tmp_path / "bernstein.yaml").write_text(text)
        return effective(load_config(tmp_path), {}, Overrides(**flags)).settings

    return read


@pytest.mark.parametrize(
    ("text", "flags", "meaning"),
    [
        ("{enabled: true, image: x, network_mode: bridge}", {}, "docker docker docker open"),
        ("{enabled: true, airgap: false, roles: {}}", {}, "docker docker docker open"),
        ("{allow_hosts: [a.test]}", {"profile": "airgap"}, "bubblewrap bubblewrap bubblewrap allowlist"),
        ("{runtime: podman, network_mode: none}", {}, "podman podman podman none"),
        ("{backend: bubblewrap, network: [a.test]}", {}, "bubblewrap bubblewrap bubblewrap allowlist"),
        ("{roles: {QA: podman}}", {}, "worktree podman podman open"),
        ("{roles: {qa: podman}}", {"sandbox": "bubblewrap"}, "bubblewrap bubblewrap bubblewrap open"),
        ("{gates: podman, network: open}", {"profile": "airgap"}, "bubblewrap bubblewrap podman allowlist"),
        ("{backend: docker, network: none}", {"allow_network": ["a.test"]}, "docker docker docker allowlist"),
    ],
)
def test_what_the_settings_mean(read, text, flags, meaning):
    it = read(f"sandbox: {text}", **flags).sandbox
    assert [
        it.for_role("docs"),
        it.for_role("qa"),
        it.for_gates(),
        it.network_for(gate=True),
    ] == meaning.split()


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["trio"])
@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("sandbox: abacus", "no sandbox backend 'abacus'"),
        ("sandbox: {backend: worktree, network: none}", "cannot limit the network"),
        ("sandbox: {roles: {qa: bubblewrap}, allow_hosts: a.test}", "worktree backend cannot limit"),
        ("sandbox: {backend: bubblewrap, memory_mb: 100}", "memory_mb has no effect with bubblewrap"),
        ("sandbox: {backend: bubblewrap, network: open, allow_hosts: a.test}", "allow_hosts has no effect"),
        ("sandbox: {backend: bubblewrap, allow_hosts: 'a b'}", "is not a host"),
        ("sandbox: {backend: bubblewrap, writable: .}", "would open"),
        ("sandbox: {backend: bubblewrap, read_only: nowhere}", "does not exist"),
        ("sandbox: {airgap: true, allow_hosts: '*.example.test'}", "only local endpoints"),
        ("sandbox: {airgap: true, allow_hosts: 0.0.0.0/0}", "only local endpoints"),
        ("sandbox: {airgap: true}\nroles: {qa: {base_url: 'https://1.2.3.4'}}", "only local endpoints"),
    ],
)
async def test_what_could_not_be_kept_to_is_refused(read, tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        await check_sandboxes(read(text), tmp_path, tmp_path / ".git", {})


def test_under_the_air_gap_the_orchestrator_connects_to_nothing_that_is_not_listed(scratch):
    scratch.init()
    scratch.task("a", "touch a")
    plain = (scratch.repo / "bernstein.yaml").read_text()
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"https://127.0.0.1:{server.getsockname()[1]}"
        grant = {"vault_path": "kv/a", "tasks": ["a"], "variables": {"A": "a"}}
        for what, section in {
            "the webhook": {"notify": {"webhook": url}},
            "the endpoint": {"endpoints": [{"url": url}]},
            "Vault": {"secrets": {"vault": {"address": url}, "grants": {"a": grant}}},
            "the store for evidence": {"audit": {"evidence": "s3://bucket", "s3_endpoint": url}},
        }.items():
            scratch.write({"bernstein.yaml": yaml.safe_dump(yaml.safe_load(plain) | section)})
            assert f"does not allow {what} at" in scratch.run("--profile", "airgap", expect=2).err
        assert not select.select([server], [], [], 0)[0]


def test_a_sandbox_that_cannot_start_starts_no_agent(scratch):
    (scratch.here / "bin/bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n")
    (scratch.here / "bin/bwrap").chmod(0o755)
    scratch.init()
    scratch.task("a", "touch a")
    assert "bubblewrap sandbox cannot start" in scratch.run("--sandbox", "bubblewrap", expect=1).err
    assert not scratch.starts("a") and not scratch.records()


def test_a_misspelt_role_is_refused(scratch):
    scratch.init(sandbox={"roles": {"bakend": "worktree", "docs": "worktree"}})
    scratch.task("a", "touch a")
    done = scratch.run(expect=2)
    said = " ".join((done.out + done.err).split())
    assert "Did you mean 'backend'?" in said and "'docs'" not in said


def test_tools_are_shown_without_what_lies_around_them(tmp_path):
    local = {"bin": {"tool": "../share/pipx/tool/bin/tool"}, "lib": {}, "share": {"keyrings": {}}}
    local["share"]["pipx"] = {"tool": {"pyvenv.cfg": b"", "bin": {"tool": b""}}}
    repo = {".venv": {"pyvenv.cfg": b"", "bin": {}}, "bin": {}, "lib": {}, ".sdd": {"bin": {}}}
    home, cargo = tmp_path / "home", {"bin": {}, "registry": {}, "credentials.toml": b""}
    plant(home, {".local": local, ".cargo": cargo, ".pyenv": {"shims": {}}, "repo": repo})
    (home / ".local/bin/tool").chmod(0o755)
    folders = (".local/bin", ".cargo/bin", ".pyenv/shims", "repo/bin", "repo/.sdd/bin", "repo", "")
    environment = {"HOME": str(home), "PATH": ":".join(str(home / it) for it in folders)}

    mounts = SharedMounts(Settings(), home / "repo", home / "repo/.git", environment).mounts(programs=True)

    assert {str(Path(it.path).relative_to(home)) for it in mounts if it.path.startswith(str(tmp_path))} == {
        *(".local/bin", ".local/lib", ".local/share/pipx/tool", ".cargo/bin", ".cargo/registry", ".pyenv"),
        *("repo/.venv", "repo/bin"),
    }
    assert not any(mount.writable for mount in mounts)


def test_a_bridge_config_of_version_1_is_still_read():
    config = SandboxBridgeConfig.decode(
        b'{"version":1,"backend":"podman","spec":{"name":"bernstein-1","state":"/s","lifetime":60,"labels":{},'
        b'"policy":{"network":"none"},"mounts":[{"path":"/w","writable":true,"source":null}],"hidden":[]},'
        b'"argv":["true"],"stdin":null,"merge_output":false,"places":{"work":"/w"},"git":null}'
    )
    assert (config.spec.name, config.spec.mounts, config.spec.policy.network) == (
        "bernstein-1",
        [Mount("/w", True)],
        "none",
    )


def test_plain_worktrees_load_nothing_of_sandboxes():
    script = "import sys, bernstein.api.orchestrator; sys.exit('bernstein.sandboxes' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
