"""What bridges share, and the jobs of a release that had them under other names."""

import json
import sys

import pytest

from bernstein.process.bridge import SignalMirror
from bernstein.process.jobs import Jobs, JobSpec
from bernstein_mailbox import SignalBox


def test_signals_pass_once_and_a_late_removal_spares_a_newer_one(tmp_path):
    here, there = SignalBox(tmp_path / "here"), SignalBox(tmp_path / "there")
    ours, theirs = SignalMirror(here, unsent=["HEARTBEAT"]), SignalMirror(there, redact=str.upper)
    here.put("COMMAND", "first")
    here.put("HEARTBEAT")
    theirs.take(ours.changes())
    assert (there.names(), ours.changes(), theirs.changes()) == (["COMMAND"], {}, {})

    assert there.take("COMMAND") == "first"
    there.put("ASK-1", "a key")
    here.put("COMMAND", "second")
    ours.take(theirs.changes() | {"../outside": "x", ".hidden": "x"})
    assert (here.read("COMMAND"), here.take("ASK-1")) == ("second", "A KEY")
    assert ours.changes() == {"ASK-1": None, "COMMAND": "second"}
    assert not (tmp_path / "outside").exists()


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("module", "config", "said"),
    [
        ("bernstein.cluster.coordinator.bridge", "cluster.json", "different versions"),
        ("bernstein.sandboxes.bridge", "sandbox.json", "started by a later Bernstein"),
    ],
)
async def test_an_earlier_releases_job_still_finds_the_bridge_that_releases_it(
    tmp_path, module, config, said
):
    """The bridge shows that it ran by refusing its config, which needs no server or sandbox."""
    folder = tmp_path / "jobs/a.1"
    folder.mkdir(parents=True)
    (folder / config).write_text('{"version": 2}')
    release = ["sh", "-c", '"$@" 2>said', "sh", sys.executable, "-P", "-m", module, "release"]
    record = {"version": 1, "folder": str(folder), "token": "none", "note": {}, "release": release}
    (folder / "job.json").write_text(json.dumps(record | {"pid": 1, "started": "an-earlier-boot/1"}))

    await Jobs(tmp_path).attach("a.1").release.now()

    assert said in (folder / "said").read_text()


@pytest.mark.anyio
async def test_a_shared_bridge_that_cannot_start_fails_its_job_and_says_why(tmp_path):
    jobs = Jobs(tmp_path)
    job = jobs.start("a.1", JobSpec(["sh", "-c", "echo No SDK. >&2; exit 1"], tmp_path, {}, 60, shared=True))
    await job.wait()
    assert (job.alive, job.ending().code, job.read("stderr")) == (False, 126, b"The bridge failed: No SDK.\n")
    jobs.kill_all()
