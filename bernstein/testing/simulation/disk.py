"""`.sdd/` in memory. Of the journal, a power cut keeps only what was synced and some of the rest."""

from collections.abc import Iterator

from bernstein.journal import layout
from bernstein.testing.simulation.machine import InjectedFault, Killed, Machine

KEY = b"the simulator's audit key"


class FakeDisk:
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
