"""The simulated project's shell commands: its gates, set-up and hooks. A red tree never passes its tests."""

import trio

from bernstein.testing.simulation.jobs import Process
from bernstein.testing.simulation.machine import Machine
from bernstein.testing.simulation.project import holds, is_green
from bernstein.testing.simulation.repository import FakeRepository
from bernstein.testing.simulation.scenario import TEST_COMMAND, Hazard
from bernstein.testing.simulation.worktrees import FakeWorktrees


class Commands:
    def __init__(self, machine: Machine, repository: FakeRepository, worktrees: FakeWorktrees) -> None:
        self._machine, self._repository, self._worktrees = machine, repository, worktrees

    async def run(self, process: Process) -> int:
        machine, testing = self._machine, process.spec.argv[-1] == TEST_COMMAND
        files = dict(self._worktrees.files.get(process.worktree, {}))
        if testing:
            process.tree = self._repository.store_tree(files)
        await trio.sleep(machine.random.uniform(0.01, 2 if machine.meets(Hazard.SLOW_GATE, 0.4) else 0.2))
        if machine.meets(Hazard.BROKEN_GATE, 0.03):
            await trio.sleep_forever()
        if machine.meets(Hazard.BROKEN_GATE, 0.2):
            process.output += b"sh: 1: runner: not found\n"
            return 127
        if testing and (not is_green(files) or machine.disk_full or machine.meets(Hazard.FLAKY_GATE, 0.3)):
            process.output += b"1 failed\n"
            return 1
        return 0 if holds(process.spec.argv[-1], files) else 1
