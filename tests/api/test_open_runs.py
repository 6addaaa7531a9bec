import anyio
import pytest

from bernstein import BernsteinError, Orchestrator, Task

pytestmark = pytest.mark.anyio
PATCH = "diff --git a/new b/new\nnew file mode 100644\n--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+{}\n"


async def until(orchestrator, name, status):
    while not any(it.id == name and it.status == status for it in (await orchestrator.status()).tasks):
        await anyio.sleep(0.02)


async def test_an_open_run_takes_goals_and_verifies_outside_work(scratch):
    scratch.init(gate="! grep -qs bad new")
    scratch.script("plan", "finish 'steps: [{id: planned, title: Planned}]'")
    scratch.script("planned", "touch planned")
    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        run, claims = await orchestrator.open(), orchestrator.claims
        assert await orchestrator.tasks.add(*(await orchestrator.plan("Do it")).tasks) == ["planned"]
        await orchestrator.tasks.add(Task(id="theirs", title="Theirs", cli="outside"))

        lease = await claims.claim_next("worker")
        with pytest.raises(BernsteinError, match="no commit"):
            await claims.complete("theirs", lease.id, commit="--nothing")
        await claims.complete("theirs", lease.id, patch=PATCH.format("bad"), base=lease.base)
        await until(orchestrator, "theirs", "open")
        lease = await claims.claim("theirs", "worker")
        assert lease.failure.kind == "gate_failed"
        await claims.complete("theirs", lease.id, patch=PATCH.format("good"))
        await until(orchestrator, "theirs", "closed")
        await until(orchestrator, "planned", "closed")

        assert (await orchestrator.status()).state == "running"
        await run.stop()
        report = await run.wait()
    assert report.state == "succeeded" and report.cost_usd == 0.02
    assert scratch.sh("cat new") == "good"
