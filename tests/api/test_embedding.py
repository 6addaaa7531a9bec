import asyncio
import os
import signal
import subprocess
import sys

import anyio
import pytest

import bernstein
from bernstein import BernsteinError, InputError, Orchestrator, Plan, Settings, Task, load_plan
from tests.scratch import Scratch

HALF_DONE = "if ((START == 1)); then touch half $HERE/half; sleep 60; fi; touch rest"


def opened(scratch, **options):
    return Orchestrator(scratch.repo, environment=scratch.env, **options)


async def appears(path):
    while not path.exists():
        await anyio.sleep(0.01)


@pytest.mark.anyio
async def test_two_orchestrators_run_in_one_process_and_touch_nothing_global(tmp_path, capfd):
    before = os.getcwd(), dict(os.environ), signal.getsignal(signal.SIGTERM)
    seen = {}

    async def one(name, other):
        (tmp_path / name).mkdir()
        scratch = Scratch(tmp_path.resolve() / name)
        scratch.init(gate="true")
        scratch.task("a", f"touch $HERE/began; wait_for ../{other}/began; touch a")
        async with opened(scratch) as orchestrator:
            run = await orchestrator.start(load_plan(scratch.plan()))
            kinds = [event.type async for event in run.events()]
            report = await run.wait()
            late = [event.type async for event in run.events()]
        seen[name] = kinds[0], kinds[-1], late == kinds, report.state, scratch.landed()

    async with anyio.create_task_group() as group:
        group.start_soon(one, "left", "right")
        group.start_soon(one, "right", "left")

    assert seen["left"] == seen["right"] == ("run.started", "run.ended", True, "succeeded", ["a"])
    assert capfd.readouterr() == ("", "") and before == (
        os.getcwd(),
        dict(os.environ),
        signal.getsignal(signal.SIGTERM),
    )


@pytest.mark.anyio
async def test_cancellation_ends_the_agents_keeps_their_work_and_frees_the_repository(scratch):
    scratch.init(max_retries=0)
    scratch.task("a", HALF_DONE)
    with anyio.CancelScope() as scope:
        async with opened(scratch) as orchestrator:
            run = await orchestrator.start(load_plan(scratch.plan()))
            await appears(scratch.here / "half")
            scope.cancel()
            await run.wait()
    assert scope.cancelled_caught and not scratch.processes()

    async with opened(scratch) as orchestrator:
        assert (await orchestrator.status()).state == "stopped"
        assert (await (await orchestrator.resume()).wait()).exit_code == 0
    assert {"half", "rest"} <= scratch.files()


@pytest.mark.parametrize("cancels", [1, 2, 6])
def test_an_asyncio_host_may_cancel_again_and_again(scratch, cancels):
    scratch.init(max_retries=0)
    scratch.task("a", HALF_DONE)

    async def embedded():
        async with opened(scratch) as orchestrator:
            await (await orchestrator.start(load_plan(scratch.plan()))).wait()

    async def host():
        task = asyncio.create_task(embedded())
        await appears(scratch.here / "half")
        for _ in range(cancels):
            task.cancel()
            await asyncio.sleep(0.01)
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(host())
    scratch.until(lambda: not scratch.processes())
    scratch.resume()
    assert {"half", "rest"} <= scratch.files()


@pytest.mark.anyio
async def test_errors_come_out_as_themselves_and_plans_can_be_built_in_code(scratch):
    scratch.init()
    scratch.script("a", "touch $HERE/began; wait_for go; touch a")
    plan = Plan(name="In code", tasks=[Task(id="a", title="A")])
    with pytest.raises(KeyError):
        async with opened(scratch, settings=Settings(cli="claude", max_agents=2)) as orchestrator:
            with pytest.raises(InputError, match="nope"):
                await orchestrator.start(
                    Plan(name="Bad", tasks=[Task(id="a", title="A", depends_on=["nope"])])
                )
            with pytest.raises(InputError, match="max_agents"):
                await orchestrator.start(plan, max_agents=0)
            run = await orchestrator.start(plan)
            with pytest.raises(BernsteinError, match="Another run is live"):
                await orchestrator.start(plan)
            assert (await orchestrator.status()).agent_limit == 2
            scratch.go()
            assert (await run.wait()).tasks[0].status == "closed"
            raise KeyError


def test_every_exported_name_loads():
    assert all(getattr(bernstein, name).__name__ == name for name in bernstein.__all__)


def test_a_plain_run_loads_nothing_that_only_steers_or_reads():
    code = "import sys, bernstein.api.orchestrator; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    late = {"tasks", "goals", "history", "preview"}
    assert {f"bernstein.api.{name}" for name in late} & loaded == set()
