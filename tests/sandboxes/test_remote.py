"""The driver for machines elsewhere and its copying, on a "machine" that is a folder and this one's `sh`."""

import subprocess
from pathlib import Path

import pytest

from bernstein.extras.hosted_sandboxes import VENDORS
from bernstein.extras.hosted_sandboxes.e2b import E2B
from bernstein.sandboxes import archive
from bernstein.sandboxes.bridge_config import SandboxBridgeConfig
from bernstein.sandboxes.contract import Policy, SandboxError, SandboxSpec
from bernstein.sandboxes.copying import Copier
from bernstein.sandboxes.provider import Provider
from bernstein.sandboxes.registry import backend_named
from bernstein.sandboxes.remote import RemoteBackend


class Here(Provider):
    title, lasting, most_bytes = "Here", True, 50_000

    def __init__(self, policy):
        self.folder = policy.options["folder"]

    def create(self, name, label, seconds):
        return name

    def find(self, label):
        return ()

    def run(self, machine, script):
        return subprocess.check_output(["sh", "-c", script], text=True)

    def write(self, machine, path, data):
        Path(path).write_bytes(data)
        with Path(self.folder, "sent").open("ab") as sent:
            sent.write(data)

    def read(self, machine, path):
        return Path(path).read_bytes()

    def destroy(self, machine):
        pass


def contents(folder):
    found = archive.read(folder, lambda _, data: data.replace(bytes(folder), b"WORK"))
    return {path: (it.type, it.mode & 0o100, it.data) for path, it in found.items()}


def test_each_side_gets_just_what_the_other_changed(scratch, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(scratch.here / "cache"))
    machine, here = scratch.here / "machine", scratch.repo
    policy = Policy(options={"folder": str(machine)})

    def job(name):
        spec = SandboxSpec(f"ours-{name}", scratch.here / "tmp", 600, policy)
        places = {"work": str(here), "signals": str(scratch.here / "signals")}
        config = SandboxBridgeConfig("here", spec, [], None, False, places, str(here / ".git"))
        copier = Copier(RemoteBackend("here", Here).create(spec), config)
        (machine / "sent").write_bytes(b"")
        copier.send({})
        there = Path(copier.sandbox.root, "work")
        assert contents(there) == contents(here)
        status = "git fsck --no-dangling && git status --short && git rev-parse HEAD"
        assert scratch.sh(status, there) == scratch.sh(status)
        return copier, there, (machine / "sent").stat().st_size

    scratch.init(dict.fromkeys(("a/b/c", "d/e", "f", "g", "-h", "__pycache__/i"), "text\n"))
    scratch.sh("head -c 200000 /dev/urandom >large && git add large && git commit -qm large")
    first, there, whole = job("1")
    for change in (
        'echo other >f; chmod +x g; mkdir -p new/empty; echo "#!$PWD/python" >new/tool; ln -s "$PWD/g" link',
        "echo text >f; mv a moved; ln -s moved a; rm -r d __pycache__ ./-h; touch d; ln -sf f link",
        "echo word >stamp; touch -r g stamp; mv stamp g; rm link; mkdir link; touch link/é",
        "touch 'line\nbreak' 'back\\tslash' 'space '; rm d",
    ):
        scratch.sh(change, there)
        first.fetch()
        assert contents(here) == contents(there), change
        assert ((there.parent / "out.tar").stat().st_size < whole / 50) == ("break" not in change)

    scratch.sh("git add moved && git commit -qm moved && git add link && git rm -q --cached f")
    assert job("2")[2] < whole / 20
    for base in machine.glob("bases/*/*"):
        base.write_text("damaged")
    assert job("3")[2] > whole


def test_a_missing_sdk_names_its_extra(monkeypatch):
    assert all(isinstance(backend_named(it), RemoteBackend) for it in VENDORS)
    monkeypatch.setattr(E2B, "sdk", "not_installed.anywhere")
    with pytest.raises(SandboxError, match=r"`e2b` extra.* install .*e2b"):
        backend_named("e2b").create(SandboxSpec("ours-1", Path(), 60))
