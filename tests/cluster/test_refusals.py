"""What cannot work on workers is refused before anything is sent anywhere."""

import socket
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from bernstein import Orchestrator
from bernstein.errors import InputError
from bernstein.plan.load import load_plan

CLUSTER = {"git_remote": "../nowhere.git"}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"cluster": {}}, "Set cluster.git_remote"),
        ({"sandbox": {"airgap": True}}, "airgap"),
        ({"permissions": {"sensitive": [".env"]}, "worktree_setup": {"copy_files": [".env"]}}, "own files"),
        ({"files": {".gitattributes": "*.bin filter=lfs\n"}}, "Git LFS"),
    ],
)
@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_it_is_refused_with_the_reason(scratch, settings, said, backend):
    scratch.init(**{"cluster": CLUSTER} | settings)
    scratch.task("a", "")

    async def main():
        async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
            with pytest.raises(InputError, match=said):
                await orchestrator.preview(load_plan(Path(scratch.plan())), remote="unused.test:1")

    anyio.run(main, backend=backend)


@pytest.mark.parametrize("remote", ["origin", "../shared.git"])
def test_unpushed_commits_do_not_reach_the_projects_own_remote(scratch, remote):
    scratch.init(cluster={"git_remote": remote})
    scratch.sh("git clone -q --bare . ../shared.git && git remote add origin $HERE/shared.git")
    scratch.sh("git commit -q --allow-empty -m 'Not for sending'")
    scratch.task("a", "")

    with socket.socket() as own:  # It never listens, so it stands for a server that is down.
        own.bind(("127.0.0.1", 0))
        said = scratch.run("--remote", f"127.0.0.1:{own.getsockname()[1]}", expect=2).err
    assert "1 commit that you have not pushed" in said
    assert "sending" not in scratch.sh("git -C ../shared.git log --all")


def test_an_orchestrator_never_loads_temporal():
    ours = ("extras.cluster.host", "api.orchestrator")
    modules = ", ".join(["sys", *(f"bernstein.{name}" for name in ours)])
    subprocess.run(
        [sys.executable, "-c", f"import {modules}; sys.exit('temporalio' in sys.modules)"], check=True
    )
