"""The user, who goes on committing, answers cards and makes requests while the run is live."""

from collections import Counter

import trio

from bernstein.core import events as ev
from bernstein.core.approvals import pending
from bernstein.core.statuses import STUCK
from bernstein.plan.model import Task, Trust
from bernstein.testing.simulation.client import Client
from bernstein.testing.simulation.jobs import FakeJobs
from bernstein.testing.simulation.machine import Machine
from bernstein.testing.simulation.project import BUG
from bernstein.testing.simulation.repository import FakeRepository
from bernstein.testing.simulation.scenario import SHARED_FILES, TARGET, Hazard
from bernstein.testing.simulation.worktrees import FakeWorktrees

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
                    return ev.RetryRequested(task.id)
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
