"""What each release stored must open, whole, and go on."""

import shutil
from pathlib import Path

import pytest

from bernstein import Orchestrator, load_plan

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("*/repository.bundle"))


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
async def test_it_opens_and_resumes(scratch, sample):
    scratch.sh(
        f"git init -qb main && git fetch -qu '{sample}/repository.bundle' 'refs/*:refs/*' && git reset -q --hard"
    )
    shutil.copytree(sample / "sdd", scratch.repo / ".sdd")
    assert "holds" in scratch.cli("audit", "verify").out
    for receipt in scratch.repo.glob(".sdd/receipts/*.json"):
        scratch.cli("verify", str(receipt))

    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        assert (await orchestrator.status()).state == "stopped"
        assert [letter.spec.id for letter in orchestrator.history.dead_letters()] == ["hopeless"]
        assert "hopeless.bad" in await orchestrator.history.diff("hopeless")
        assert "Removed the bad file" in orchestrator.knowledge.lessons()[0].text
        assert len(orchestrator.knowledge.diaries()) == 3
        first = await orchestrator.preview(load_plan(scratch.repo / "first.yaml"))
        assert [task.id for task in first.tasks if not task.skipped] == ["hopeless"]
        report = await (await orchestrator.resume()).wait()
    assert report.state == "succeeded" and [task.attempts for task in report.tasks] == [1, 1]
    assert {"plain", "retried", "half", "stopped", "after"} <= scratch.files()


def test_there_is_a_sample():
    assert "version-1" in [sample.name for sample in SAMPLES]
