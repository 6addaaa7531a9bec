"""Which gates are running, for any process to see. It is news and no record, so it stays out of the journal."""

import contextlib
from dataclasses import dataclass

import orjson

from bernstein.journal import layout
from bernstein.journal.disk import Disk, read
from bernstein.runtime.ports import World
from bernstein.text import duration, one_line

LONG_SECONDS = 1
"""A quicker gate is not worth a file."""
LONGEST_LINE = 200


@dataclass(frozen=True)
class RunningGate:
    gate: str
    task: str | None
    """None while the target is checked by itself."""
    seconds: float
    last_line: str

    def __str__(self) -> str:
        line = f": {self.last_line}" if self.last_line else ""
        return f"{self.gate} has run for {duration(self.seconds)}{line}"


class GateProgress:
    """Of one run of one gate. Its file goes when the block is left."""

    def __init__(self, world: World, number: int, gate: str, task: str | None) -> None:
        self._world, self._file = world, f"{layout.RUNNING_GATES}/{number}.json"
        self._gate, self._task, self._began = gate, task, world.now()
        self._line: str | None = None

    def __enter__(self) -> "GateProgress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._line is not None:
            with contextlib.suppress(OSError):
                self._world.disk.remove(self._file)

    def show(self, output: str) -> None:
        """Give it the end of what the gate has printed so far."""
        if self._world.now() - self._began < LONG_SECONDS:
            return
        lines = map(one_line, reversed(self._world.redact(output).splitlines()))
        if (line := next(filter(None, lines), "")[:LONGEST_LINE]) != self._line:
            self._line = line
            with contextlib.suppress(OSError):
                self._world.disk.write(self._file, orjson.dumps([self._gate, self._task, self._began, line]))


def running_gates(disk: Disk, now: float) -> list[RunningGate]:
    """Of a live run. The longest first."""
    files = (read(disk, f"{layout.RUNNING_GATES}/{name}") for name in disk.names(layout.RUNNING_GATES))
    found = [
        RunningGate(gate, task, round(max(now - began, 0), 3), line)
        for gate, task, began, line in map(orjson.loads, filter(None, files))
    ]
    return sorted(found, key=lambda it: -it.seconds)
