"""A third party's backend that shares no files, in real runs."""

import shutil
from pathlib import Path

import pytest

from bernstein.process.jobs import Jobs, JobSpec
from bernstein.testing.sandbox_conformance import check_backend
from tests.sandboxes import faraway, stories


@pytest.fixture
def machine(scratch):
    """The agent is installed there, and not here."""
    package = scratch.here / "site/faraway-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: faraway\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[bernstein.sandbox_backends]\nfaraway = faraway:BACKEND\n")
    shutil.copy(faraway.__file__, package.parent)
    (scratch.here / "bin/claude").unlink()
    stories.install_agent(scratch.here / "machine/bin")
    scratch.env |= {"PYTHONPATH": str(package.parent), "FARAWAY": str(scratch.here / "machine")}
    return scratch.here / "machine"


def test_an_agent_outlives_its_orchestrator_and_a_broken_connection(scratch, machine):
    def unplug():
        assert not list(scratch.repo.glob(".sdd/worktrees/*/asked.txt"))
        (work,) = (it.parent for it in machine.glob("bernstein-*/disk/work/asked.txt"))
        assert scratch.sh("git status --short; git log --format=%s", cwd=work) == "?? asked.txt\nstart"
        (machine / "unplugged").touch()

    stories.an_agent_outlives_its_orchestrator(scratch, "faraway", unplug)

    assert [path.name for path in machine.iterdir()] == ["bin"]


def test_a_call_is_judged_by_the_links_that_are_there(scratch, machine):
    script = stories.HOOKED + "ln -s README.md link; call 'cp link copy'; rm link"
    stories.set_up(scratch, "faraway", {"a": script}, permissions={"deny": ["read(README.md)"]})

    scratch.run()

    assert stories.denials(scratch) == ["deny read(README.md)"] and "copy" not in scratch.files()


@pytest.mark.anyio
async def test_a_release_that_fails_is_kept_for_a_later_sweep(tmp_path):
    release = ["sh", "-c", f"test -e '{tmp_path}/up' && touch released '{tmp_path}/freed'"]
    jobs = Jobs(tmp_path)
    jobs.start("job", JobSpec(["true"], tmp_path, {}, 60, release=release))

    await jobs.remove("job")
    (kept,) = jobs.names()
    assert kept != "job" and not (tmp_path / "freed").exists()

    (tmp_path / "up").touch()
    await Jobs(tmp_path).remove(kept)
    assert not jobs.names() and (tmp_path / "freed").exists()


def test_the_backend_conforms(tmp_path, monkeypatch):
    monkeypatch.setenv("FARAWAY", str(tmp_path))
    check_backend(faraway.BACKEND)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("owner", "method", "fault", "complaint"),
    [
        (faraway.Sandbox, "remove", lambda *_: None, "left the file"),
        (
            faraway.Sandbox,
            "listing",
            lambda _, at: dict.fromkeys(it.name for it in Path(at).glob("*")),
            "stamp stayed",
        ),
        (faraway.Process, "wait", lambda *_: 0, "exit code"),
    ],
)
def test_the_suite_finds_faults(tmp_path, monkeypatch, owner, method, fault, complaint):
    monkeypatch.setenv("FARAWAY", str(tmp_path))
    monkeypatch.setattr(owner, method, fault)
    with pytest.raises(AssertionError, match=complaint):
        check_backend(faraway.BACKEND)
