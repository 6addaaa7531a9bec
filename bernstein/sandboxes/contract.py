"""What a sandbox backend is. Its calls block: they are made by a job's bridge, a process of its own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from bernstein.errors import BernsteinError

Stream = Literal["stdout", "stderr"]
MOST_BYTES = 2 << 30
"""Of a workspace that is copied."""


class SandboxError(BernsteinError):
    """The sandbox could not start, or was lost."""


class Disconnected(SandboxError):
    """The sandbox may well be running still. The bridge attaches again, and goes on where it was."""


@dataclass(frozen=True)
class Policy:
    """The user's `sandbox` settings, as they apply to one job."""

    network: Literal["open", "none", "allowlist"] = "open"
    allow_hosts: Sequence[str] = ()
    airgap: bool = False
    """Even an allowed name may lead only to a loopback or private address."""
    image: str | None = None
    cpu_cores: float | None = None
    memory_mb: int | None = None
    disk_mb: int | None = None
    pids_limit: int | None = None
    drop_capabilities: Sequence[str] = ("ALL",)
    read_only_rootfs: bool = False
    options: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Mount:
    path: str
    writable: bool = False
    source: str | None = None
    """What to show at `path`, if not `path` itself."""


@dataclass(frozen=True)
class SandboxSpec:
    name: str
    """Unique, and made of lower-case letters, digits and hyphens. It is all that finds the sandbox again."""
    state: Path
    """A local folder for the backend's own notes, removed with the job."""
    lifetime: float
    """Seconds after which nobody will want the sandbox any more."""
    policy: Policy = Policy()
    labels: Mapping[str, str] = field(default_factory=dict)
    """`kind` (agent, gate, setup or probe) and, for an agent, `role` and `agent`."""
    mounts: Sequence[Mount] = ()
    """For a backend that shares files. The deeper of two wins."""
    hidden: Sequence[str] = ()
    """For a backend that shares programs: what must not show through the system's folders."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: str
    environment: Mapping[str, str] = field(default_factory=dict)
    """It may hold keys. A backend adds the sandbox's own HOME if it is left out, and its own PATH after this one."""
    stdin: str = ""
    merge_output: bool = False
    """Standard error goes to standard output."""


class Process(Protocol):
    def read(self, stream: Stream) -> bytes:
        """The next piece of output, or nothing if there is none yet."""

    def wait(self, timeout: float) -> int | None:
        """The exit code, or None if it still runs. Once there is a code, all the output can be read."""

    def terminate(self) -> None:
        """Send SIGTERM to it and to all that it started."""

    def kill(self) -> None: ...


class Sandbox(Protocol):
    """Paths are absolute, as commands in the sandbox see them."""

    @property
    def root(self) -> str:
        """A writable folder, empty at first, with no space or quote in its name if files are not shared."""

    def put(self, path: str, data: bytes) -> None:
        """Makes the folders above it. A reader sees all of the data or none of it."""

    def get(self, path: str) -> bytes | None:
        """None unless it is a regular file."""

    def remove(self, path: str) -> None: ...

    def listing(self, folder: str) -> Mapping[str, str]:
        """The regular files in it, each with a stamp that changes whenever the file is written."""

    def run(self, name: str, command: Command) -> Process:
        """Starts it and returns. It goes on whatever becomes of the caller."""

    def attach(self, name: str) -> Process | None:
        """What `run` started under this name, even if it has ended. Its output is read from the top."""


class SandboxBackend(Protocol):
    """Third parties register an instance under the entry point group `bernstein.sandbox_backends`."""

    @property
    def shares_files(self) -> bool:
        """It honours `mounts`. Otherwise the bridge copies files in and out, with the sandbox's `tar`."""

    @property
    def shares_programs(self) -> bool:
        """Commands are this machine's, and not those of an image."""

    @property
    def honours(self) -> Collection[str]:
        """The fields of `Policy` that it acts on. A run that sets any other does not start."""

    def create(self, spec: SandboxSpec) -> Sandbox:
        """Raises SandboxError, with the cause and the fix."""

    def attach(self, spec: SandboxSpec) -> Sandbox | None:
        """The sandbox of this name, from any process. None if there is none."""

    def destroy(self, spec: SandboxSpec) -> None:
        """Ends all that runs in it and frees it. Safe to repeat, and after a `create` that broke off."""
