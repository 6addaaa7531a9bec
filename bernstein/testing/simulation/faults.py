"""Faults that strike the orchestrator itself, at any point where it touches the world."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from bernstein.testing.simulation.machine import InjectedFault, Machine
from bernstein.testing.simulation.scenario import Hazard
from bernstein_actors import Ref
from bernstein_actors.envelope import Envelope
from bernstein_supervisors import describe, find

_FAULTS = (Hazard.ACTOR_CRASH, Hazard.PORT_ERROR, Hazard.KILL, Hazard.REBOOT, Hazard.FULL_DISK)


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
