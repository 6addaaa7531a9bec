"""Adding and steering tasks, from the orchestrator that has the run and from another."""

import anyio
import pytest

from bernstein import InputError, NoLiveRun, NoSuchTask, Orchestrator, Plan, Refused, Task
from bernstein.events import Landed, TaskAdded

pytestmark = pytest.mark.anyio


def task(name, *needs, **fields):
    return Task(id=name, title=f"Do {name}", depends_on=needs, **fields)


def opened(scratch):
    return Orchestrator(scratch.repo, environment=scratch.env)


async def test_tasks_wait_for_each_other_under_their_new_ids_and_for_work_of_earlier_runs(scratch):
    scratch.init()
    for name in ("old", "a", "b", "a-2", "b-2"):
        scratch.script(name, f"touch {name}")
    async with opened(scratch) as orchestrator:
        await (await orchestrator.start(Plan(name="Earlier", tasks=(task("old"),)))).wait()
        with pytest.raises(NoLiveRun):
            await orchestrator.tasks.add(task("a"))
        run, pair = await orchestrator.open(), (task("b", "a", "old"), task("a"))
        assert await orchestrator.tasks.add(*pair, metadata={"ticket": 7}) == ["b", "a"]
        assert await orchestrator.tasks.add(*pair, rename=True) == ["b-2", "a-2"]
        added, landed = {}, set()
        async for record in run.events():
            match record.event:
                case TaskAdded(spec, labels=labels):
                    added[spec.id] = spec.depends_on, labels
                case Landed(name):
                    landed.add(name)
            if len(landed) == 4:
                break
    assert added["b"] == (("a",), {"metadata": {"ticket": 7}}) and added["b-2"] == (("a-2",), {})


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_bad_request_is_the_same_error_from_any_process_and_the_run_goes_on(scratch):
    scratch.init(cli="outside")
    async with opened(scratch) as host, opened(scratch) as other:
        with pytest.raises(InputError, match="cannot be a task's id"):
            await host.start(Plan(name="Bad", tasks=(task(""),)))
        with pytest.raises(InputError, match="no option 'max_agent'"):
            await host.open(max_agent=1)
        await host.open()
        await host.tasks.add(task("a"))
        for sender in (host, other):
            tasks = sender.tasks
            for kind, why, request in [
                (InputError, "cannot be a task's id", tasks.add(task(""))),
                (InputError, "cannot be a task's id", tasks.add(task("two\nlines"))),
                (InputError, "cycle", tasks.add(task("x", "y"), task("y", "x"))),
                (InputError, "no agent named", tasks.add(task("x", cli="nope"))),
                (InputError, "JSON", tasks.add(task("x"), metadata={"it": object()})),
                (InputError, "Unicode", tasks.steer("a", "\udcff")),
                (InputError, "ttl", sender.claims.claim("a", "worker", ttl=float("nan"))),
                (InputError, "title cannot be changed", tasks.edit("a", title="Other")),
                (Refused, "already has a task 'a'", tasks.add(task("x"), task("a"))),
                (NoSuchTask, "no task 'nope'", tasks.add(task("x"), task("y", "nope"))),
                (NoSuchTask, "no task 'nope'", tasks.cancel("nope")),
            ]:
                with pytest.raises(kind, match=why):
                    await request
        report = await other.status()
        assert (report.state, [it.id for it in report.tasks]) == ("running", ["a"])
        assert await other.stop(wait=False)
        while other.is_live:
            await anyio.sleep(0.02)
        with pytest.raises(NoLiveRun):
            await other.claims.claim_next("worker")


async def test_earlier_work_counts_only_where_the_branch_holds_it(scratch):
    scratch.init()
    for name in ("old", "aside", "a"):
        scratch.script(name, f"echo {name} > {name}")
    async with opened(scratch) as orchestrator:
        for _ in range(2):  # The second run skips it.
            await (await orchestrator.start(Plan(name="Earlier", tasks=(task("old"),)))).wait()
        scratch.sh("echo rewritten > old && git commit -am 'Rewrite it'")
        await (await orchestrator.start(Plan(name="Aside", tasks=(task("aside"),)), target="side")).wait()
        await orchestrator.open()
        with pytest.raises(Refused, match="'aside' landed in an earlier run, but its work is not on main"):
            await orchestrator.tasks.add(task("a", "old", "aside"))
        assert await orchestrator.tasks.add(task("a", "old")) == ["a"]
