"""How another process reads the run's state and gets a request to it."""

from contextlib import suppress

from bernstein.core.decision import Refused
from bernstein.core.events import InputEvent
from bernstein.core.state import RunState
from bernstein.journal import codec, layout
from bernstein.journal.log import Follower, Journal
from bernstein.runtime.run import record
from bernstein.testing.simulation.disk import KEY, FakeDisk
from bernstein.testing.simulation.machine import Machine


class Client:
    def __init__(self, machine: Machine, disk: FakeDisk) -> None:
        self._machine, self._disk = machine, disk
        self._follower, self._power_cuts = Follower(disk, KEY), 0

    def run(self) -> RunState | None:
        if self._power_cuts != self._disk.power_cuts:
            self._follower, self._power_cuts = Follower(self._disk, KEY), self._disk.power_cuts
        return self._follower.catch_up().run

    def send(self, event: InputEvent) -> None:
        request = {"version": 1, "type": event.type, "data": event, "expires_at": self._machine.now() + 60}
        self._disk.files[f"{layout.REQUESTS}/{self._machine.tick():09}"] = codec.dumps(request)

    async def record(self, event: InputEvent) -> None:
        """With no orchestrator live, a request goes straight into the journal."""
        with suppress(Refused):
            await record(Journal(self._disk, KEY), event, self._machine.now())
