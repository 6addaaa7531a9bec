"""What all the fakes share: the clock, the dice, and the points at which a fault can strike."""

import errno
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import count
from random import Random

import trio

from bernstein.errors import DiskFull
from bernstein.git.command import GitError
from bernstein.testing.simulation.scenario import Hazard, Scenario

EPOCH = 1_800_000_000.0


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
