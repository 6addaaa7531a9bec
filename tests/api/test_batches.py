"""Tasks that are added together, and stages that are wide."""

import json

import pytest

from bernstein import BernsteinError, Orchestrator, Task, load_plan
from bernstein.events import TaskAdded
from bernstein.journal import checkpoint
from bernstein.journal.log import Follower

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


def linked(scratch, width):
    stages = [
        {"name": "one", "steps": [{"id": f"a{n}", "title": "First"} for n in range(width)]},
        {
            "name": "two",
            "depends_on": "one",
            "steps": [{"id": f"b{n}", "title": "Next"} for n in range(width)],
        },
        {
            "name": "own",
            "steps": [{"id": f"c{n}", "title": "Last", "needs": [f"a{n}", "two"]} for n in range(width)],
        },
    ]
    scratch.plan_file.write_text(json.dumps({"stages": stages}))
    return load_plan(scratch.plan_file)


@pytest.mark.parametrize("bad", [{"cli": "no-such-agent"}, {"depends_on": ("nothing",)}, {"id": "there"}])
async def test_a_batch_with_one_bad_task_adds_nothing_from_any_process(scratch, bad):
    scratch.init()
    async with (
        Orchestrator(scratch.repo, environment=scratch.env) as host,
        Orchestrator(scratch.repo, environment=scratch.env) as other,
    ):
        await host.open()
        await host.tasks.add(Task(id="there", title="There", cli="outside"))
        for sender in (host, other):
            with pytest.raises(BernsteinError):
                await sender.tasks.add(
                    Task(id="one", title="One"), Task(**{"id": "two", "title": "Two"} | bad)
                )
        assert [task.id for task in (await host.status()).tasks] == ["there"]


@pytest.mark.parametrize("joins", [False, True])
async def test_linked_stages_take_linear_space_and_read_back_whole(scratch, joins):
    scratch.init()
    sizes = []
    for width in (20, 200):
        plan = linked(scratch, width)
        scratch.sh("rm -rf .sdd")
        async with (
            Orchestrator(scratch.repo, environment=scratch.env) as host,
            Orchestrator(scratch.repo, environment=scratch.env) as other,
        ):
            if joins:
                await host.open(cli="outside")
                await other.tasks.add(*plan.tasks)
                records = await other.history.events()
                assert tuple(it.event.spec for it in records if isinstance(it.event, TaskAdded)) == plan.tasks
            else:
                await host.start(plan, cli="outside", stay_open=True)
            sizes.append((scratch.repo / ".sdd/audit.log").stat().st_size)
            disk, key = other._project.disk, other._project.key()
        read = Follower(disk, key)
        checkpoint.save(disk, key, read.position, "", read.state)
        for state in (read.state, checkpoint.load(disk, key, landings=True).state):
            specs = tuple(task.spec for task in state.run.tasks.values())
            assert specs == plan.tasks and specs[width].depends_on is specs[width + 1].depends_on
    assert sizes[1] < 11 * sizes[0]
    assert "identically" in scratch.cli("replay").out
    receipt = json.loads(scratch.sh("cat .sdd/receipts/*"))["content"]
    assert joins or receipt["plan"]["tasks"][-1]["depends_on"] == list(plan.tasks[-1].depends_on)
