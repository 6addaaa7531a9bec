"""The user at work on a task by hand: they take it over or suspend it, edit its folder, and then decide."""

from dataclasses import replace

import trio

from bernstein.core import events as ev
from bernstein.core.statuses import STUCK, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Work
from bernstein.git.repository import WORK_REFS
from bernstein.runtime.hand_edits import commit_of, is_suspended
from bernstein.testing.simulation.machine import Machine
from bernstein.testing.simulation.project import BUG, limit_expected
from bernstein.testing.simulation.repository import FakeRepository, FakeWorktrees, HandEdit
from bernstein.testing.simulation.scenario import Hazard, own_file
from bernstein.testing.simulation.user import Client
from bernstein.workspaces.task_folders import TaskFolder

NAME = "Ada"
TURNS, LOOKS = 5, 6


class Person:
    def __init__(
        self, machine: Machine, repository: FakeRepository, worktrees: FakeWorktrees, client: Client
    ) -> None:
        self._machine, self._repository, self._worktrees = machine, repository, worktrees
        self._client = client

    async def work(self) -> None:
        random = self._machine.random
        for _ in range(TURNS if Hazard.TAKEOVER in self._machine.scenario.hazards else 0):
            await trio.sleep(random.uniform(0.01, 0.5))
            if not (run := self._client.run()) or not self._machine.meets(Hazard.TAKEOVER, 1):
                continue
            name = random.choice(list(run.tasks))
            take, done = ev.TakenOver(name, NAME), ev.MarkedDone(name, NAME)
            self._client.send(ev.HoldTaken("by hand", "the user is at work", 2))
            self._client.send(random.choice([take, take, take, ev.SuspendRequested(name), done]))
            if task := await self._once_it_is_mine(name):
                submitted = self._edit(task)
                others = [ev.RetryRequested(name), ev.CancelRequested(name, "not wanted"), done]
                self._client.send(submitted if random.random() < 0.6 else random.choice(others))

    async def _once_it_is_mine(self, name: str) -> TaskState | None:
        for _ in range(LOOKS):
            await trio.sleep(0.2)
            run = self._client.run()
            if run and (task := run.tasks.get(name)) and not run.live_sessions(name):
                is_on_hold = task.status is TaskStatus.BLOCKED and is_suspended(task)
                if is_on_hold or (task.by_hand and task.status in STUCK):
                    return task
        return None

    def _edit(self, task: TaskState) -> ev.Submitted:
        """It goes round the ports, whose faults are meant for the orchestrator."""
        repository, worktrees, tick = self._repository, self._worktrees, self._machine.tick()
        folder = self._folder(task, tick)
        files, path = worktrees.files[folder.name], own_file(task.id)
        bug = BUG if self._machine.random.random() < 0.25 else ""
        files[path] = f"edit {tick} by hand\n{limit_expected(task.id, files)}{bug}"
        worktrees.hand_edits.append(HandEdit(task.id, folder.name, path, files[path]))
        tree, ref = repository.store_tree(files), f"{WORK_REFS}/by-hand/{tick}"
        commit = repository.refs[ref] = repository.store_commit(tree, folder.base, "By hand\n")
        worktrees.notes[folder.name] = replace(folder, sent=tree, follows=(*folder.follows, commit))
        return ev.Submitted(task.id, Work(commit, folder.base, ref, by=NAME))

    def _folder(self, task: TaskState, tick: int) -> TaskFolder:
        repository, worktrees, run = self._repository, self._worktrees, self._client.run()
        work = commit_of(task.work)
        for folder in worktrees.task_folders():
            if folder.task == task.id and work in folder.follows and worktrees.exists(folder.name):
                return folder
        assert run
        base = task.work.base if task.work and work else repository.head(run.branch)
        given, now = repository.commits[work or base].tree, self._machine.now()
        worktrees.files[name := f"task-{tick}"] = dict(repository.files(given))
        return TaskFolder(name, task.id, task.spec.fingerprint, now, base, given, (work,))
