"""What all the fakes share: the clock, the dice, the disk, and the faults that strike the orchestrator wherever it
touches the world.
"""

import errno
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from itertools import count
from random import Random
from typing import Any, NoReturn

import trio

from bernstein.errors import DiskFull
from bernstein.git.command import GitError
from bernstein.journal import layout
from bernstein.testing.simulation.scenario import Hazard, Scenario
from bernstein_actors import Ref
from bernstein_actors.envelope import Envelope
from bernstein_supervisors import describe, find

EPOCH = 1_800_000_000.0
_FAULTS = (Hazard.ACTOR_CRASH, Hazard.PORT_ERROR, Hazard.KILL, Hazard.REBOOT, Hazard.FULL_DISK)
KEY = b"the simulator's audit key"


class InjectedFault(Exception):
    """Stands for any bug or accident that crashes an actor."""


class InjectedGitError(GitError, InjectedFault):
    def __init__(self) -> None:
        super().__init__("something", "InjectedFault")


class Killed(OSError):
    """The orchestrator is dead, so what its tasks do as they unwind must reach nothing."""


class Machine:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.random = Random(f"machine {scenario.seed}")
        self.tick = count(1).__next__
        """Orders things that happen in the same virtual instant."""
        self.met: Counter[Hazard] = Counter()
        self._slowness = self.random.choice([0.02, 0.1, 0.3])
        self.clock_offset = 0.0
        self.killed = False
        self.disk_full = False
        self.on_step: Callable[[float], None] = lambda weight: None

    def now(self) -> float:
        return EPOCH + trio.current_time() + self.clock_offset

    def meets(self, hazard: Hazard, chance: float) -> bool:
        happens = hazard in self.scenario.hazards and self.random.random() < chance
        self.met[hazard] += happens
        return happens

    def step(self, weight: float = 1) -> None:
        """The orchestrator touches the world. The more delicate the moment, the greater its weight."""
        if not self.killed:
            self.on_step(weight)
        if self.killed:
            raise Killed

    def need_space(self) -> None:
        if self.disk_full:
            raise OSError(errno.ENOSPC, "No space left on device")

    async def pause(self, weight: float = 1) -> None:
        if self.random.random() < self._slowness * weight:
            await trio.sleep(self.random.choice([0.002, 0.002, 0.02, 0.02, 0.1, 0.3]))
        else:
            await trio.lowlevel.checkpoint()
        self.step(weight)

    @asynccontextmanager
    async def git_writes(self, weight: float = 1) -> AsyncIterator[None]:
        """The caller may be cancelled, crash or die both before the effect and after it."""
        await self.pause(weight)
        if self.disk_full:
            raise DiskFull
        if self.met[Hazard.GIT_ERROR] < 4 and self.meets(Hazard.GIT_ERROR, 0.03):
            raise InjectedGitError
        yield
        await self.pause(weight)


class Faults:
    """There are only so many, so that every run has the chance to end."""

    def __init__(self, machine: Machine, kill: Callable[[], None], cut_power: Callable[[], None]) -> None:
        self._machine, self._kill, self._cut_power = machine, kill, cut_power
        self._kinds = [kind for kind in _FAULTS if kind in machine.scenario.hazards]
        self._left = machine.random.randint(1, 6) if self._kinds else 0
        self._spacing = machine.random.choice([15, 40, 100])
        self._until_next = machine.random.uniform(0, 40 * len(machine.scenario.plan.tasks))
        self.root: Ref[Any] | None = None

    def step(self, weight: float) -> None:
        machine = self._machine
        self._until_next -= weight
        if self._until_next > 0 or not self._left:
            return
        self._left -= 1
        self._until_next = machine.random.expovariate(1 / self._spacing)
        kind = machine.random.choice(self._kinds)
        machine.met[kind] += 1
        match kind:
            case Hazard.ACTOR_CRASH if self.root:
                if actors := list(_below(self.root)):
                    machine.random.choice(actors).tell_urgent(Envelope(_crash))
            case Hazard.PORT_ERROR:
                _crash()
            case Hazard.KILL:
                self._kill()
            case Hazard.REBOOT:
                self._cut_power()
            case Hazard.FULL_DISK:
                machine.disk_full = True


def _crash() -> NoReturn:
    raise InjectedFault


def _below(supervisor: Ref[Any]) -> Iterator[Ref[Any]]:
    for node in describe(supervisor).children:
        if ref := find(supervisor, node.name):
            yield ref
            yield from _below(ref)


class FakeDisk:
    """`.sdd/` in memory. Of the journal, a power cut keeps only what was synced and some of the rest."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.files: dict[str, bytes] = {}
        self._synced = 0
        self.power_cuts = 0

    def write(self, name: str, data: bytes) -> None:
        self._machine.step(0.3)
        self._machine.need_space()
        self.files[name] = data

    def append(self, name: str, data: bytes) -> None:
        before = self.files.get(name, b"")
        if self._machine.killed:
            raise Killed
        try:
            # A crash report is the checkers' evidence, so no fault strikes while one is written.
            if not name.endswith(layout.crash_log("").rpartition("/")[2]):
                self._machine.step(1 if name == layout.LOG else 0.3)
            self._machine.need_space()
        except (OSError, InjectedFault):
            self.files[name] = before + data[: self._machine.random.randint(0, len(data))]
            raise
        self.files[name] = before + data

    async def sync(self, name: str) -> None:
        size = self.size(name)
        await self._machine.pause()
        if name == layout.LOG:
            self._synced = size

    def chunks(self, name: str, start: int = 0) -> Iterator[bytes]:
        if data := self.files.get(name, b"")[start:]:
            yield data

    def size(self, name: str) -> int:
        return len(self.files.get(name, b""))

    def truncate(self, name: str, size: int) -> None:
        self._machine.step()
        self.files[name] = self.files[name][:size]
        if name == layout.LOG:
            self._synced = min(self._synced, size)

    def names(self, folder: str) -> list[str]:
        inside = f"{folder}/"
        return sorted({name[len(inside) :].split("/")[0] for name in self.files if name.startswith(inside)})

    def remove(self, name: str) -> None:
        self._machine.step(0.1)
        inside = f"{name}/"
        for file in [file for file in self.files if file == name or file.startswith(inside)]:
            del self.files[file]

    def is_nearly_full(self) -> bool:
        return self._machine.disk_full

    def lose_power(self) -> None:
        self.power_cuts += 1
        log = self.files.get(layout.LOG, b"")
        self._synced = self._machine.random.randint(self._synced, len(log))
        self.files[layout.LOG] = log[: self._synced]
