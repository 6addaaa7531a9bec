"""Processes as trio tasks. They belong to the machine, so they live on when the orchestrator dies."""

import math
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Literal

import orjson
import trio

from bernstein.process.jobs import Ending, JobSpec
from bernstein.process.note import JobNote
from bernstein.testing.simulation.machine import Machine


def _as_stored(note: JobNote) -> JobNote:
    return JobNote.from_json(orjson.loads(orjson.dumps(note.to_json())))


class Process:
    def __init__(self, machine: Machine, name: str, spec: JobSpec, pid: int) -> None:
        self._machine = machine
        self.name, self.spec, self.pid = name, spec, pid
        self.note = _as_stored(spec.note)
        self.output = b""
        self.ending = Ending(None)
        self.exited = trio.Event()
        self.began, self.ended = machine.tick(), math.inf
        self.ignores_sigterm = False
        self.tree: str | None = None
        """What a gate's command saw."""
        self.wrote: str | None = None
        """What an agent last put in its task's own file."""
        self.said = ""
        """An agent's closing words."""
        self.saw: Mapping[str, str] = {}
        """The files as it left them."""
        self.finished = False
        """An agent has done its work and said so."""
        self.cost = 0.0
        self.limited_until: float | None = None
        """An agent was refused by a limit on its model alone."""
        self._scope = trio.CancelScope()

    @property
    def worktree(self) -> str:
        return self.spec.cwd.name

    @property
    def task(self) -> str | None:
        """Set for an agent."""
        return None if self.spec.argv[0] == "/bin/sh" else self.spec.environment["BERNSTEIN_TASK_ID"]

    @property
    def role(self) -> str:
        return self.spec.environment["BERNSTEIN_ROLE"]

    @property
    def is_planner(self) -> bool:
        return self.name.startswith("goal-planner-")

    @property
    def is_goal_check(self) -> bool:
        return self.name.startswith("goal-check-")

    async def run(self, program: "Program") -> None:
        with self._scope, trio.move_on_after(self.spec.deadline):
            await trio.lowlevel.checkpoint()
            self.end(Ending(await program(self)))
        self.end(Ending(143, signalled=True, overdue=True))

    def end(self, ending: Ending) -> None:
        if not self.exited.is_set():
            self.ending, self.ended = ending, self._machine.tick()
            self.exited.set()
            self._scope.cancel()

    def kill(self) -> None:
        self.end(Ending(None))


Program = Callable[[Process], Awaitable[int]]


class FakeJob:
    """One orchestrator's handle on a process."""

    queued_until = 0.0

    def __init__(self, machine: Machine, process: Process) -> None:
        self._machine, self._process = machine, process
        self._offset = 0

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def note(self) -> JobNote:
        return self._process.note

    @property
    def alive(self) -> bool:
        return not self._process.exited.is_set()

    def annotate(self, note: JobNote) -> None:
        self._machine.step()
        self._machine.need_space()
        self._process.note = _as_stored(note)

    def read(self, stream: Literal["stdout", "stderr"]) -> bytes:
        if stream == "stderr":
            return b""
        self._machine.step(0.3)
        data = self._process.output[self._offset :]
        self._offset += len(data)
        return data

    async def wait(self) -> None:
        await self._process.exited.wait()

    def ending(self) -> Ending:
        return self._process.ending

    def terminate(self) -> None:
        self._machine.step(3)
        if not self._process.ignores_sigterm:
            self._process.end(Ending(143, signalled=True))

    async def end(self) -> None:
        self._machine.step(0.3)
        self._process.kill()
        await self._machine.pause(0.3)


class FakeSignals:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._files: dict[str, tuple[str, float]] = {}

    def put(self, name: str, text: str = "") -> None:
        self._machine.step(0.3)
        self._machine.need_space()
        self._files[name] = text, self._machine.now()

    def names(self) -> list[str]:
        return sorted(self._files)

    def read(self, name: str) -> str | None:
        return self._files[name][0] if name in self._files else None

    def take(self, name: str) -> str | None:
        self._machine.step(0.3)
        return self._files.pop(name, (None,))[0]

    def modified(self, name: str) -> float | None:
        return self._files[name][1] if name in self._files else None


class FakeJobs:
    def __init__(self, machine: Machine, nursery: trio.Nursery, program: Program) -> None:
        self._machine, self._nursery, self._program = machine, nursery, program
        self.started: list[Process] = []
        self._on_disk: dict[str, Process] = {}
        self._signals: dict[str, FakeSignals] = {}

    def folder(self, name: str) -> Path:
        return Path("/simulated/jobs", name)

    def signal_folder(self, name: str) -> Path:
        return Path("/simulated/signals", name)

    def signals(self, name: str) -> FakeSignals:
        return self._signals.setdefault(name, FakeSignals(self._machine))

    def names(self) -> list[str]:
        return sorted(self._on_disk)

    def start(self, name: str, spec: JobSpec) -> FakeJob:
        self._machine.step()
        self._machine.need_space()
        self._signals.pop(name, None)
        self._on_disk[name] = process = Process(self._machine, name, spec, pid=1000 + len(self.started))
        self.started.append(process)
        self._nursery.start_soon(process.run, self._program)
        self._machine.step(3)
        return FakeJob(self._machine, process)

    def attach(self, name: str) -> FakeJob | None:
        return FakeJob(self._machine, self._on_disk[name]) if name in self._on_disk else None

    async def remove(self, name: str) -> None:
        if job := self.attach(name):
            await job.end()
        self._on_disk.pop(name, None)
        self._signals.pop(name, None)

    def kill_all(self) -> None:
        if not self._machine.killed:
            for process in self._on_disk.values():
                process.kill()

    def lose_power(self) -> None:
        for process in self.started:
            process.kill()
