"""The simulated project's shell commands: its gates, set-up and hooks. A red tree never passes its tests."""

import trio

from bernstein.testing.simulation.jobs import Process
from bernstein.testing.simulation.machine import Machine
from bernstein.testing.simulation.repository import FakeRepository, Files
from bernstein.testing.simulation.scenario import TEST_COMMAND, Hazard
from bernstein.testing.simulation.worktrees import FakeWorktrees

BUG = "a bug\n"
RIVAL = "takes the only port\n"
"""One file may say so. Two changes that each do are green apart and red together."""


def is_green(files: Files) -> bool:
    return not any(BUG in text for text in files.values()) and sum(RIVAL in it for it in files.values()) < 2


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
        return 0
