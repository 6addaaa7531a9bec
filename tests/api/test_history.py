import anyio
import pytest

from bernstein import NoSuchTask, Orchestrator, Plan, Task
from bernstein.events import AgentStarted, RunEnded, RunStarted

pytestmark = pytest.mark.anyio


def plan(*names):
    return Plan(name="Plan", tasks=tuple(Task(id=name, title=name) for name in names))


async def test_a_run_is_followed_from_elsewhere_and_read_after_a_later_one(scratch):
    scratch.init()
    scratch.script("a", "say Hello; wait_for go; touch a")
    scratch.script("b", "touch b")
    async with (
        Orchestrator(scratch.repo, environment=scratch.env) as host,
        Orchestrator(scratch.repo, environment=scratch.env) as reader,
    ):
        first, history, followed = await host.start(plan("a")), reader.history, []
        with anyio.fail_after(60):
            async for record in history.follow():
                followed.append(record)
                if isinstance(record.event, AgentStarted):
                    scratch.go()
        assert isinstance(followed[0].event, RunStarted) and isinstance(followed[-1].event, RunEnded)
        await first.wait()
        second = await host.start(plan("b"))
        await second.wait()

        assert [run.id for run in await history.runs()] == [second.id, first.id]
        assert await history.events(first.id) == followed
        assert {record.run for record in await history.events()} == {second.id}
        assert [task.id for task in (await history.report(first.id)).tasks] == ["a"]
        assert [charge.task for charge in await history.charges(first.id)] == ["a", "a"]
        assert "Hello" in (await history.logs("a", first.id))[0].text
        assert await history.logs("a") == await history.logs("a", first.id)
        for request in (history.logs("c"), history.logs("b", first.id), history.events("nope")):
            with pytest.raises(NoSuchTask):
                await request


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_many_dead_letters_get_one_piece_of_advice(scratch):
    scratch.init(max_retries=0)
    for name in "abc":
        scratch.script(name, "true")
    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        report = await (await orchestrator.start(plan(*"abc"))).wait()
    assert [it.partition("  #")[0] for it in report.next] == [
        "bernstein dead-letter list",
        "bernstein dead-letter retry TASK",
    ]
