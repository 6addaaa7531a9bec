"""What sandboxes on this machine share. Their files are local folders, and their commands are jobs."""

import os
import shutil
import signal
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from bernstein.process.jobs import Job, Jobs, JobSpec
from bernstein.sandboxes import hosts
from bernstein.sandboxes.contract import Command, Mount, Process, SandboxError, SandboxSpec, Stream
from bernstein_mailbox import SignalBox

POLL_SECONDS = 0.01
KILLED = 128 + signal.SIGKILL
_GATEWAY = "/run/bernstein"


class LocalSandbox(ABC):
    python = "python3"

    def __init__(self, spec: SandboxSpec) -> None:
        self.spec, self.root = spec, str(spec.state / "files")
        self._jobs = Jobs(spec.state)
        self._gateway = spec.state / "gateway"

    @abstractmethod
    def wrapped(
        self, name: str, command: Command, argv: Sequence[str]
    ) -> tuple[list[str], Mapping[str, str]]:
        """The command line, and its environment, that runs `argv` inside."""

    @abstractmethod
    def terminate(self, name: str, job: Job) -> None: ...

    def kill(self, name: str, job: Job) -> None:
        job.kill()

    @property
    def exists(self) -> bool:
        return os.path.isdir(self.root)

    @property
    def mounts(self) -> list[Mount]:
        """Outermost first. Of two at one place, the later wins."""
        every = [*self.spec.mounts, Mount(self.root, writable=True)]
        if self.spec.policy.network == "allowlist":
            every.append(Mount(_GATEWAY, source=str(self._gateway)))
        return sorted(
            {mount.path: mount for mount in every}.values(), key=lambda it: len(Path(it.path).parts)
        )

    def make(self) -> None:
        os.makedirs(self.root)
        if self.spec.policy.network == "allowlist":
            from bernstein.sandboxes import proxy, relay

            self._gateway.mkdir()
            shutil.copyfile(relay.__file__, self._gateway / "relay.py")
            proxy.Proxy(self.spec.policy, self._gateway / "proxy", lambda text: sys.stderr.write(f"{text}\n"))

    def destroy(self) -> None:
        for name in self._jobs.names():
            if job := self._jobs.attach(name):
                self.kill(name, job)
        # Tools such as Go's make folders that cannot be emptied as they are.
        for folder, inner, _ in os.walk(self.spec.state):
            for path in (Path(folder, name) for name in inner):
                if not path.is_symlink() and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                    path.chmod(0o700)
        shutil.rmtree(self.spec.state, ignore_errors=True)

    def put(self, path: str, data: bytes) -> None:
        place = self._outside(path)
        place.parent.mkdir(parents=True, exist_ok=True)
        draft = place.with_name(f".{os.urandom(8).hex()}.tmp")
        draft.write_bytes(data)
        draft.replace(place)

    def get(self, path: str) -> bytes | None:
        place = self._outside(path)
        return place.read_bytes() if place.is_file() and not place.is_symlink() else None

    def remove(self, path: str) -> None:
        self._outside(path).unlink(missing_ok=True)

    def listing(self, folder: str) -> Mapping[str, str]:
        box = SignalBox(self._outside(f"{folder}/any").parent)
        return {name: repr(box.modified(name)) for name in box.names()}

    def run(self, name: str, command: Command) -> Process:
        argv, environment = self.wrapped(name, command, [*self._relay(), *command.argv])
        files = {"stdin": command.stdin}
        spec = JobSpec(
            argv, self.spec.state, environment, self.spec.lifetime, files, "stdin", command.merge_output
        )
        return _Process(self, name, self._jobs.start(name, spec))

    def attach(self, name: str) -> Process | None:
        job = self._jobs.attach(name)
        return _Process(self, name, job) if job else None

    def _relay(self) -> list[str]:
        if self.spec.policy.network != "allowlist":
            return []
        rules = filter(lambda rule: rule.is_loopback, map(hosts.HostRule.parse, self.spec.policy.allow_hosts))
        ports = [f"[{it.host}]:{it.port}" if ":" in it.host else f"{it.host}:{it.port}" for it in rules]
        return [self.python, "-I", "-S", f"{_GATEWAY}/relay.py", f"{_GATEWAY}/proxy", *ports, "--"]

    def _outside(self, path: str) -> Path:
        """A link that was made inside must not lead us anywhere else."""
        place = Path(path).parent.resolve() / Path(path).name
        if not place.is_relative_to(Path(self.root).resolve()):
            raise SandboxError(f"{path} is not in the sandbox's own folder.")
        return place


class _Process:
    def __init__(self, sandbox: LocalSandbox, name: str, job: Job) -> None:
        self._sandbox, self._name, self._job = sandbox, name, job

    def read(self, stream: Stream) -> bytes:
        return self._job.read(stream)

    def wait(self, timeout: float) -> int | None:
        deadline = time.monotonic() + timeout
        while self._job.alive:
            if time.monotonic() >= deadline:
                return None
            time.sleep(POLL_SECONDS)
        code = self._job.ending().code
        return KILLED if code is None else code

    def terminate(self) -> None:
        self._sandbox.terminate(self._name, self._job)

    def kill(self) -> None:
        self._sandbox.kill(self._name, self._job)


class LocalBackend(ABC):
    shares_files = True

    @abstractmethod
    def sandbox(self, spec: SandboxSpec) -> LocalSandbox: ...

    def create(self, spec: SandboxSpec) -> LocalSandbox:
        sandbox = self.sandbox(spec)
        sandbox.make()
        return sandbox

    def attach(self, spec: SandboxSpec) -> LocalSandbox | None:
        sandbox = self.sandbox(spec)
        return sandbox if sandbox.exists else None

    def destroy(self, spec: SandboxSpec) -> None:
        self.sandbox(spec).destroy()
