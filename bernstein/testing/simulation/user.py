"""Those outside the run: the user, who commits, answers cards and makes requests, and an outside worker."""

from collections import Counter
from contextlib import suppress

import trio

from bernstein.core import claims
from bernstein.core import events as ev
from bernstein.core.approvals import pending
from bernstein.core.decision import Refused
from bernstein.core.events import InputEvent
from bernstein.core.state import RunState
from bernstein.core.statuses import STUCK
from bernstein.core.values import Failure, FailureKind, Work
from bernstein.git.repository import WORK_REFS
from bernstein.journal import codec, layout
from bernstein.journal.log import Follower, Journal
from bernstein.plan.model import Task, Trust
from bernstein.runtime.run import record
from bernstein.testing.simulation.jobs import FakeJobs
from bernstein.testing.simulation.machine import KEY, FakeDisk, Machine
from bernstein.testing.simulation.project import BUG
from bernstein.testing.simulation.repository import FakeRepository, FakeWorktrees
from bernstein.testing.simulation.scenario import SHARED_FILES, TARGET, Hazard, own_file

_MOST = Counter(
    {
        Hazard.USER_COMMIT: 3,
        Hazard.RED_TARGET: 1,
        Hazard.DIRTY_CHECKOUT: 1,
        Hazard.STOP: 2,
        Hazard.SLEEP: 3,
        Hazard.CLOCK_CHANGE: 2,
        Hazard.USER_REQUEST: 8,
    }
)
LOOKS = 8


class Client:
    """How another process reads the run's state and gets a request to it."""

    def __init__(self, machine: Machine, disk: FakeDisk) -> None:
        self._machine, self._disk = machine, disk
        self._follower, self._power_cuts = Follower(disk, KEY), 0

    def run(self) -> RunState | None:
        if self._power_cuts != self._disk.power_cuts:
            self._follower, self._power_cuts = Follower(self._disk, KEY), self._disk.power_cuts
        return self._follower.catch_up().run

    def send(self, event: InputEvent) -> None:
        request = {"version": 1, "kind": event.type, "data": event, "expires_at": self._machine.now() + 60}
        self._disk.files[f"{layout.REQUESTS}/{self._machine.tick():09}"] = codec.dumps(request)

    async def record(self, event: InputEvent) -> None:
        """With no orchestrator live, a request goes straight into the journal."""
        with suppress(Refused):
            await record(Journal(self._disk, KEY), event, self._machine.now())


class User:
    def __init__(self, machine: Machine, repository: FakeRepository, client: Client) -> None:
        self._machine, self._random, self._repository = machine, machine.random, repository
        self._client = client

    async def meddle(self) -> None:
        random = self._random
        while any(self._may(hazard) for hazard in _MOST):
            await trio.sleep(random.uniform(0.01, 0.6))
            if self._does(Hazard.USER_COMMIT, 0.4):
                conflicting = self._machine.meets(Hazard.CONFLICT, 0.5)
                path = random.choice(SHARED_FILES) if conflicting else "README.md"
                self._commit(path, f"edit {self._machine.tick()} by the user\n")
            if self._does(Hazard.RED_TARGET, 0.3):
                self._commit("mine.txt", BUG)
                if random.random() < 0.7:
                    await trio.sleep(random.uniform(0.1, 2))
                    self._commit("mine.txt", "mended\n")
            if self._does(Hazard.SLEEP, 0.3):
                self._machine.clock_offset += random.uniform(10, 3000)
            if self._does(Hazard.CLOCK_CHANGE, 0.3):
                self._machine.clock_offset += random.choice([-20, -5, 5, 60])
            if self._does(Hazard.DIRTY_CHECKOUT, 0.15):
                self._repository.dirty = True
            if self._does(Hazard.STOP, 0.2):
                self._client.send(ev.StopRequested(random.random() < 0.6, "the user said so"))
            if self._does(Hazard.USER_REQUEST, 0.6) and (request := self._request()):
                self._client.send(request)

    async def send_goals(self) -> None:
        machine, random = self._machine, self._random
        for name in (f"goal-{number}" for number in range(machine.scenario.sent_goals)):
            await trio.sleep(random.uniform(0.01, 1))
            trust: Trust = random.choice(["operator", "public"])
            tasks = (Task(id="sent", title="Do as sent", trust=trust),) if random.random() < 0.25 else ()
            check = not tasks or random.random() < 0.5
            self._client.send(ev.GoalAccepted(name, f"Reach {name}", trust, {}, check, not tasks, tasks))
            if machine.meets(Hazard.USER_REQUEST, 0.6):
                await trio.sleep(random.uniform(0.01, 1.5))
                self._client.send(ev.GoalCancelRequested(name, "not wanted"))

    async def answer_cards(self) -> None:
        machine, random = self._machine, self._random
        ignored: set[str] = set()
        while True:
            await trio.sleep(random.uniform(0.2, 1))
            for card in pending(run, machine.now()) if (run := self._client.run()) else ():
                if card.digest in ignored:
                    continue
                refuses = machine.meets(Hazard.REFUSAL, 0.4)
                if refuses and random.random() < 0.4:
                    ignored.add(card.digest)
                else:
                    note = random.choice(["", "Try again."])
                    self._client.send(ev.Answered(card.task, not refuses, card.digest, note))

    async def between_runs(self, jobs: FakeJobs, worktrees: FakeWorktrees) -> None:
        busy = {process.worktree for process in jobs.started if not process.exited.is_set()}
        for name in worktrees.names():
            if name not in busy and self._machine.meets(Hazard.DELETED_WORKTREE, 0.3):
                worktrees.delete(name)
        if self._machine.meets(Hazard.USER_REQUEST, 0.7) and (request := self._request()):
            await self._client.record(request)

    def _may(self, hazard: Hazard) -> bool:
        return hazard in self._machine.scenario.hazards and self._machine.met[hazard] < _MOST[hazard]

    def _does(self, hazard: Hazard, chance: float) -> bool:
        return self._may(hazard) and self._machine.meets(hazard, chance)

    def _commit(self, path: str, text: str) -> None:
        repository, tip = self._repository, self._repository.head(TARGET)
        tree = repository.store_tree({**repository.files(tip), path: text})
        repository.refs[f"refs/heads/{TARGET}"] = repository.store_commit(tree, tip, "By the user\n")

    def _request(self) -> ev.InputEvent | None:
        """Mostly what the run's status invites, and sometimes what it must refuse."""
        random, run = self._random, self._client.run()
        if run is None:
            return None
        tasks = list(run.tasks.values())
        if random.random() < 0.7:
            for task in random.sample(tasks, len(tasks)):
                if task.status in STUCK and random.random() < 0.7:
                    return ev.RetryRequested(task.id, "Take care." * (task.index % 2))
        name = random.choice(tasks).id
        added = Task(id=f"added{len(tasks)}", title="Do more", depends_on=random.choice([(), (name,)]))
        follows = Task(id=f"added{len(tasks) + 1}", title="And more", depends_on=(added.id,))
        return random.choice(
            [
                ev.CancelRequested(name, "not wanted"),
                ev.SuspendRequested(name),
                ev.SuspendRequested(name),
                ev.RetryRequested(name),
                ev.Steered(name, "Take care."),
                ev.TaskAdded(added),
                ev.BatchAdded((ev.TaskAdded(added), ev.TaskAdded(follows))),
                ev.HoldTaken(name, "wait for me", 1),
            ]
        )


async def work_outside(machine: Machine, repository: FakeRepository, client: Client) -> None:
    """It claims a task, and then delivers, gives it back, fails or vanishes."""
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
