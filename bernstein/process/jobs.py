"""Jobs: agents, gates and other commands that are not ours to trust, and that outlive us.

A job runs in its own session under a thin wrapper and writes to files in its own folder, so a
restarted orchestrator can attach to it. The wrapper starts nothing until its identity is on disk, records
the exit code, enforces a hard deadline, and takes its process group with it when it goes.

A job on another machine has the same folder and no process: a shared bridge writes its files.
"""

import contextlib
import math
import os
import re
import secrets
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from socket import socket
from typing import Any, Literal

import anyio
import orjson

from bernstein import system
from bernstein.errors import BernsteinError
from bernstein.process import command, marks, strays
from bernstein.process.identity import Identity
from bernstein.process.note import JobNote
from bernstein.process.shared_bridge import EXIT, KILLED, TERMINATED, SharedBridge, is_followed
from bernstein.process.tail import Tail
from bernstein_mailbox import SignalBox

FORMAT_VERSION = 1
RECENT_SECONDS = 2
SCRATCH = "scratch"
"""Where a sandboxed job's files lie within its folder. It can reach nothing else of that folder."""
QUEUED = "queued"
"""A file that a job keeps touching for as long as it waits for a machine to run its command on."""
REQUEUED = b"\x1ebernstein: afresh"
"""A line of such a job's output: its command was lost, and the rest is from a new start."""
RELEASED = "released"
"""The file that the job, or its release command, leaves in the job's folder once it holds nothing."""
UNFETCHED = "unfetched"
"""The file that is there for as long as the job's changes are not all in its worktree."""
DETACHED = "detached"
"""The file that is there while the job's command would go on without its bridge, so that a new one can attach."""
OUTAGE = "outage"
"""The file in which a job says that it failed for want of its machine, and why."""
RELEASE_SECONDS = 120
_MOVED_MODULES = {"bernstein.cluster.coordinator.bridge": "bernstein.extras.cluster.bridge"}
"""A job's record names the module that releases it, as the release that started it had it."""

Stream = Literal["stdout", "stderr"]


@dataclass(frozen=True)
class JobSpec:
    argv: Sequence[str]
    cwd: Path
    environment: Mapping[str, str]
    deadline: float
    files: Mapping[str, str] = field(default_factory=dict)
    stdin: str | None = None
    """One of the files."""
    merge_output: bool = False
    note: JobNote = field(default_factory=JobNote)
    release: Sequence[str] = ()
    """A command that frees what the job holds beyond its processes, should the job not get to."""
    users_own: bool = False
    """It runs nothing that an agent wrote, so it may steer the run as the user does."""
    sockets: Sequence[socket] = ()
    """Its command inherits them, and they are closed here."""
    shared: bool = False
    """`argv` is a shared bridge, which gets the orchestrator's variables."""


@dataclass(frozen=True)
class JobOwner:
    """Whose job it is, which decides its sandbox."""

    kind: Literal["agent", "gate", "setup", "probe"]
    role: str = ""
    agent: str = ""
    base_url: str | None = None
    request: Mapping[str, Any] = field(default_factory=dict)
    """What an agent was launched with, for a machine that has to put the command together itself."""


@dataclass(frozen=True)
class Ending:
    code: int | None
    """None if the wrapper itself was killed."""
    signalled: bool = False
    overdue: bool = False
    lost: bool = False
    """Its changes did not all come back from its sandbox, whatever it said of them."""
    outage: str = ""
    """Why its machine could not be had, or was lost. That is no fault of the command's."""
    cpu_seconds: float = field(default=0.0, compare=False)
    """Of its processes on this machine."""


class _Release:
    """Frees what a job holds beyond its processes, such as a container, when the job was killed first."""

    def __init__(self, folder: Path, argv: Sequence[str], environment: Mapping[str, str]) -> None:
        self._folder, self._argv, self._environment = folder, argv, environment
        self._background: subprocess.Popen[bytes] | None = None

    @property
    def due(self) -> bool:
        return bool(self._argv) and self._folder.is_dir() and not (self._folder / RELEASED).exists()

    async def now(self) -> None:
        if self.due:
            with contextlib.suppress(OSError):  # It stays due.
                await command.run(
                    self._argv, cwd=self._folder, env=self._environment, timeout=RELEASE_SECONDS
                )

    def soon(self) -> None:
        """For a caller that cannot wait."""
        if self.due and not self._background:
            with contextlib.suppress(OSError):
                self._background = command.start_detached(
                    self._argv, cwd=self._folder, log=Path(os.devnull), env=self._environment
                )


class Job:
    def __init__(
        self,
        folder: Path,
        record: dict[str, Any],
        child: "subprocess.Popen[bytes] | None",
        environment: Mapping[str, str],
    ) -> None:
        self._folder, self._record, self._child = folder, record, child
        self._environment = environment
        # In a copy of the repository, the process that the record names belongs to the original.
        self._ours = record["folder"] == str(folder)
        self._leader = Identity(record["pid"], record["started"] if self._ours else "")
        self.release = _Release(folder, record.get("release", ()) if self._ours else (), environment)
        self.note = JobNote.from_json(record["note"])
        self._seen: list[Identity] = []
        self._all_gone = False
        self._tails = {name: Tail(folder / name) for name in ("stdout", "stderr")}
        self._began = time.monotonic() if child else -math.inf

    @property
    def pid(self) -> int:
        return self._leader.pid

    @property
    def alive(self) -> bool:
        return self._leader.alive or self._has_lost_its_bridge()

    @property
    def queued_until(self) -> float:
        """When it last waited for a machine, or 0. Its time limits count from then."""
        with contextlib.suppress(OSError):
            return (self._folder / QUEUED).stat().st_mtime if self._record.get("release") else 0
        return 0

    def annotate(self, note: JobNote) -> None:
        self.note, self._record["note"] = note, note.to_json()
        _save(self._folder, self._record)

    def read(self, stream: Stream) -> bytes:
        return self._tails[stream].read()

    async def wait(self) -> None:
        while True:
            await self._leader.exited()
            if self._child:
                self._child.poll()
            if not self._has_lost_its_bridge():
                return
            self._start_another_bridge()

    def _has_lost_its_bridge(self) -> bool:
        return "deadline" in self._record and self.release.due and (self._folder / DETACHED).exists()

    def _start_another_bridge(self) -> None:
        """The new one leaves the file again once it has attached, so one that cannot is not started for ever."""
        self.kill()
        self._untie()
        (self._folder / "exit").unlink(missing_ok=True)
        record, argv = self._record, [*self._record["release"][:-1], "attach"]
        spec = JobSpec(
            argv, self._folder, self._environment, record["deadline"], merge_output=record["merged"]
        )
        self._child = _spawn(self._folder, spec, record)
        self._leader, self._all_gone = Identity(record["pid"], record["started"]), False

    def ending(self) -> Ending:
        words = []
        with contextlib.suppress(OSError):
            words = (self._folder / EXIT).read_text().split()
        code = int(words[0]) if words and words[0].isdigit() else None
        lost = bool(self._record.get("release")) and (self._folder / UNFETCHED).exists()
        outage = ""
        with contextlib.suppress(OSError):
            outage = (self._folder / OUTAGE).read_text() if self._record.get("release") else ""
        times = (re.fullmatch(r"(\d+)m([\d.]+)s", word.replace(",", ".")) for word in words)
        cpu = sum(int(it[1]) * 60 + float(it[2]) for it in times if it)
        return Ending(code, "signalled" in words, (self._folder / "overdue").exists(), lost, outage, cpu)

    def terminate(self) -> None:
        self._seen += strays.descendants(self._leader)
        self._leader.signal(signal.SIGTERM, group=True)

    def kill(self) -> list[Identity]:
        """End it and all that it started. Returns those that had not gone already."""
        if self.release.due:
            (self._folder / DETACHED).unlink(missing_ok=True)
        if self._all_gone:
            return []  # With none left to fork, another search of every process would find nothing.
        was_alive = self._leader.alive
        found = [*self._seen, *strays.descendants(self._leader)]
        self._leader.signal(system.KILL, group=True)
        if self._ours:
            recent = time.monotonic() - self._began < RECENT_SECONDS
            found += strays.marked(self._record["token"], self._folder, self._leader, is_recent=recent)
        self._all_gone = not (was_alive or found)
        found = [process for process in found if process.alive]
        for process in found:
            process.signal(system.KILL)
        return found

    async def end(self) -> None:
        with anyio.move_on_after(5):
            # One may have forked between our look and our signal.
            while found := self.kill():
                for process in found:
                    await process.exited()
            await self.wait()
        self._untie()
        await self.release.now()

    def _untie(self) -> None:
        if self._child and self._child.stdin:
            self._child.stdin.close()


class _SharedRelease(_Release):
    def __init__(self, folder: Path, bridge: SharedBridge) -> None:
        self._folder, self._argv, self._bridge = folder, bridge.argv, bridge

    async def now(self) -> None:
        with contextlib.suppress(OSError), anyio.move_on_after(RELEASE_SECONDS):
            await self._bridge.wait(self._folder, lambda: self.due)

    def soon(self) -> None:
        if self.due:
            with contextlib.suppress(OSError):
                self._bridge.hand_over(self._folder)


class _SharedJob(Job):
    """Its `pid` is that of the bridge that began it."""

    def __init__(self, folder: Path, record: dict[str, Any], bridge: SharedBridge) -> None:
        super().__init__(folder, record, None, {})
        self._bridge, self.release = bridge, _SharedRelease(folder, bridge)

    @property
    def alive(self) -> bool:
        is_over = any(os.access(f"{self._folder}/{name}", os.F_OK) for name in (EXIT, KILLED))
        return not is_over and self._folder.is_dir()

    async def wait(self) -> None:
        if not is_followed(self._folder):  # It may have been queued, or have finished, for all that time.
            self._touch(QUEUED)
        await self._bridge.wait(self._folder, lambda: self.alive)

    def terminate(self) -> None:
        self._touch(TERMINATED)

    def kill(self) -> list[Identity]:
        self._touch(KILLED)
        return []

    def _touch(self, name: str) -> None:
        if self.alive:
            with contextlib.suppress(FileNotFoundError):
                (self._folder / name).touch()


class Jobs:
    def __init__(
        self, runtime: Path, environment: Mapping[str, str] = os.environ, *, tied: bool = False
    ) -> None:
        """`environment` is for jobs' release commands and shared bridges.

        `tied` jobs end when this process does, however it dies. That is for those that nothing would adopt.
        """
        self._runtime, self._environment, self._tied = runtime, environment, tied
        self.mark = 0
        """Of the repository whose agents and gates these are."""
        self._known: dict[str, Job] = {}
        self._bridges: dict[tuple[str, ...], SharedBridge] = {}

    def folder(self, name: str) -> Path:
        return self._runtime / "jobs" / name

    def signal_folder(self, name: str) -> Path:
        return self._runtime / "signals" / name

    def signals(self, name: str) -> SignalBox:
        return SignalBox(self.signal_folder(name))

    def names(self) -> list[str]:
        with contextlib.suppress(FileNotFoundError):
            return sorted(os.listdir(self._runtime / "jobs"))
        return []

    def start(self, name: str, spec: JobSpec) -> Job:
        folder = self.folder(name)
        if folder.exists() and (stale := self.attach(name)) and stale.release.due:
            self._keep_for_later(stale)
        self._clear(name)
        folder.mkdir(mode=0o700, parents=True)
        for file, text in spec.files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(text.encode(errors="replace"))
        self.signal_folder(name).mkdir(parents=True, exist_ok=True)
        record: dict[str, Any] = {
            "version": FORMAT_VERSION,
            "folder": str(folder),
            "token": f"{0 if spec.users_own else self.mark}-{secrets.token_hex(12)}",
            "note": spec.note.to_json(),
            "release": list(spec.release),
        }
        if spec.shared:
            bridge = self._bridge(spec.argv)
            record |= {"shared": list(spec.argv), "pid": bridge.start().pid, "started": ""}
            _save(folder, record)
            bridge.hand_over(folder)
            self._known[name] = _SharedJob(folder, record, bridge)
            return self._known[name]
        # Another bridge would lack whatever an extension has put around this one, such as the masking of secrets.
        if spec.release and list(spec.argv[:-1]) == list(spec.release[:-1]):
            record |= {"deadline": spec.deadline, "merged": spec.merge_output}
        if self._tied:
            record["tied"] = True
        child = _spawn(folder, spec, record)
        self._known[name] = Job(folder, record, child, self._environment)
        return self._known[name]

    def attach(self, name: str) -> Job | None:
        """A job that was started earlier, whether or not it still runs. Its output is read from the top."""
        try:
            record = orjson.loads((self.folder(name) / "job.json").read_bytes())
        except (OSError, ValueError):
            return None
        if record["version"] > FORMAT_VERSION:
            raise BernsteinError(f"{self.folder(name)} is a job of a newer Bernstein. Upgrade to go on.")
        record["release"] = [_MOVED_MODULES.get(word, word) for word in record.get("release", ())]
        earlier = self._known.get(name)
        if (shared := record.get("shared")) and record["folder"] == str(self.folder(name)):
            self._known[name] = _SharedJob(self.folder(name), record, self._bridge(shared))
        else:
            child = earlier._child if earlier else None
            self._known[name] = Job(self.folder(name), record, child, self._environment)
        return self._known[name]

    async def remove(self, name: str) -> None:
        if job := self._known.get(name) or self.attach(name):
            await job.end()
            if job.release.due:
                self._keep_for_later(job)
        self._known.pop(name, None)
        self._clear(name)

    async def remove_all(self) -> None:
        for name in self.names():
            await self.remove(name)

    def kill_all(self) -> None:
        """The last resort. It never waits, so no cancellation can interrupt it."""
        for name in {*self.names(), *self._known}:
            with contextlib.suppress(Exception):  # Whatever goes wrong with one must not spare the rest.
                if job := self._known.get(name) or self.attach(name):
                    job.kill()
                    job.release.soon()
        for bridge in self._bridges.values():
            bridge.close()

    def _bridge(self, argv: Sequence[str]) -> SharedBridge:
        if (key := tuple(argv)) not in self._bridges:
            self._bridges[key] = SharedBridge(key, self._runtime, self._environment)
        return self._bridges[key]

    def _keep_for_later(self, job: Job) -> None:
        """Under a name that no job will want, so that each later sweep tries its release again."""
        kept = self.folder(f"unreleased-{secrets.token_hex(6)}")
        job._folder.rename(kept)
        _save(kept, job._record | {"folder": str(kept)})

    def _clear(self, name: str) -> None:
        for folder in (self.folder(name), self.signal_folder(name)):
            shutil.rmtree(folder, ignore_errors=True)


def _spawn(folder: Path, spec: JobSpec, record: dict[str, Any]) -> "subprocess.Popen[bytes]":
    """Starts the wrapper, and saves the record with its identity."""
    mark = int(record["token"].rpartition("-")[0])
    streams = [folder / spec.stdin if spec.stdin else os.devnull, "stdout" if spec.merge_output else "stderr"]
    child = system.start_wrapper(
        f"{marks.WRAPPER}-{mark}",
        [str(it) for it in (folder, math.ceil(spec.deadline), *streams)],
        spec.argv,
        cwd=spec.cwd,
        env={**spec.environment, "PWD": str(spec.cwd), strays.MARKER: record["token"]},
        pass_fds=[it.fileno() for it in spec.sockets],
    )
    for inherited in spec.sockets:
        inherited.close()
    assert child.stdin
    with contextlib.ExitStack() as closing:
        word = closing.enter_context(child.stdin)
        if mark:
            marks.put_on(child.pid, mark)
        identity = Identity.of(child.pid)
        record |= {"pid": child.pid, "started": identity.started if identity else ""}
        _save(folder, record)
        with contextlib.suppress(BrokenPipeError):
            word.write(b"go tied\n" if record.get("tied") else b"go\n")
        if record.get("tied"):
            closing.pop_all()
    return child


def _save(folder: Path, record: dict[str, Any]) -> None:
    (folder / "job.new").write_bytes(orjson.dumps(record))
    os.replace(folder / "job.new", folder / "job.json")
