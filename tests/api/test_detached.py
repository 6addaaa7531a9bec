"""Sending work to a run in another process."""

import anyio
import pytest

from bernstein import Orchestrator
from bernstein.errors import BernsteinError

pytestmark = pytest.mark.anyio
PLAN = r"```yaml\nsteps:\n- {id: a, title: First}\n- {id: b, title: Second, depends_on: [a]}\n```"


async def over(orchestrator, handle):
    while not (progress := await orchestrator.history.progress(handle)).is_over:
        await anyio.sleep(0.05)
    return progress


@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_work_joins_the_live_run_and_a_run_is_started_only_when_there_is_none(scratch):
    scratch.init()
    scratch.script("plan", f"touch $HERE/planning; ((START == 1)) && sleep 60; finish '{PLAN}'")
    for name in "abc":
        scratch.script(name, f"wait_for repo/first; touch {name}")
    scratch.task("first", "touch $HERE/started first; wait_for go")
    running = scratch.start()
    scratch.until_exists("started")

    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        background, tasks = orchestrator.background, orchestrator.tasks
        dropped = await background.send_goal("Never mind")
        scratch.until_exists("planning")
        assert (await orchestrator.history.progress(dropped)).state == "planning"
        await orchestrator.goals.cancel(dropped.partition("/")[2])
        joined = await background.send_goal("Two files")
        scratch.go()
        assert running.finish().report["run_id"] == joined.partition("/")[0]

        later = (await tasks.submit(tasks.read({"id": "c", "title": "Third"}, ["b"]), if_idle="start")).handle
        assert (await over(orchestrator, later)).state == "succeeded"
        scratch.until(lambda: not orchestrator.is_live)
        assert (await orchestrator.status()).state == "succeeded"
        assert scratch.landed() == ["first", "a", "b", "c"]

        earlier = await orchestrator.history.progress(joined)
        assert (earlier.state, [task.id for task in earlier.tasks]) == ("succeeded", ["a", "b"])
        assert (await orchestrator.history.progress(dropped)).state == "cancelled"
        with pytest.raises(BernsteinError, match="'nothing' is not in a live run"):
            await tasks.submit(tasks.read({"title": "Fourth"}, ["nothing"]), if_idle="start")
        scratch.write({"bernstein.yaml": "max_agents: many"})
        with pytest.raises(BernsteinError, match=r"bernstein\.yaml:1"):
            await background.send_goal("Anything")


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_planner_is_told_its_errors_and_is_adopted_after_kill_9(scratch):
    scratch.init()
    second_try = f"touch $HERE/planning; wait_for go; finish '{PLAN}'"
    scratch.script("plan", f"COST=0.5; if ((START == 1)); then finish 'Let us chat.'; else {second_try}; fi")
    for name in "ab":
        scratch.script(name, f"touch {name}")
    scratch.task("first", "touch $HERE/started first; wait_for planning")
    running = scratch.start()
    scratch.until_exists("started")

    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        handle = await orchestrator.background.send_goal("Two files")
        scratch.until(lambda: scratch.landed() == ["first"])  # Only the goal keeps the run open now.
        running.kill()
        scratch.go()
        assert scratch.resume().report["cost_usd"] >= 1
        assert (await orchestrator.history.progress(handle)).state == "succeeded"

    assert scratch.landed() == ["first", "a", "b"] and len(scratch.starts("plan")) == 2
    assert len(scratch.records("plan.made")) == 2 and "Let us chat." in scratch.prompt("plan", 2)


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_run_for_outside_workers_plans_with_the_agent_in_the_settings(scratch):
    scratch.init()
    scratch.script("plan", f"finish '{PLAN}'")
    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        await orchestrator.open(cli="outside")
        sent = await orchestrator.goals.send("Two files")
        while (goal := orchestrator.history.latest_run().goals[sent.id]).planning == "planning":
            await anyio.sleep(0.05)
    assert (goal.error, goal.tasks) == (None, ["a", "b"])
