"""A worker outside the run. It claims a task, and then delivers, gives it back, fails or vanishes."""

import trio

from bernstein.core import claims
from bernstein.core import events as ev
from bernstein.core.values import Failure, FailureKind, Work
from bernstein.git.repository import WORK_REFS
from bernstein.testing.simulation.client import Client
from bernstein.testing.simulation.machine import Machine
from bernstein.testing.simulation.project import BUG
from bernstein.testing.simulation.repository import FakeRepository
from bernstein.testing.simulation.scenario import Hazard, own_file

LOOKS = 8


async def work_outside(machine: Machine, repository: FakeRepository, client: Client) -> None:
    random = machine.random
    for number in range(LOOKS if Hazard.OUTSIDE_WORKER in machine.scenario.hazards else 0):
        await trio.sleep(random.uniform(0.01, 0.5))
        run = client.run()
        free = [task.id for task in run.tasks.values() if not claims.obstacle(run, task)] if run else []
        if not (run and free and machine.meets(Hazard.OUTSIDE_WORKER, 1)):
            continue
        task, claim = random.choice(free), f"claim-{number}"
        client.send(ev.Claimed(task, claim, "outsider", ttl=1))
        await trio.sleep(random.uniform(0.1, 1.3))
        if machine.meets(Hazard.FAILING_AGENT, 0.25):
            client.send(ev.ClaimEnded(task, claim, failure=Failure(FailureKind.AGENT_ERROR, "it gave up")))
        elif random.random() < 0.7:
            text = f"by {claim}\n{BUG if machine.meets(Hazard.BAD_WORK, 0.3) else ''}"
            base, ref = repository.head(run.branch), f"{WORK_REFS}/{run.id}/{claim}"
            tree = repository.store_tree({**repository.files(base), own_file(task): text})
            repository.refs[ref] = repository.store_commit(tree, base, f"Work of {claim}\n")
            client.send(ev.ClaimEnded(task, claim, Work(repository.refs[ref], base, ref)))
        elif random.random() < 0.5:
            client.send(ev.ClaimEnded(task, claim, released=True))
