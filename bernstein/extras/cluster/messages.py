"""What the coordinator, a job's bridge and a worker tell one another. None of it holds a key."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from bernstein.extras.cluster.errors import ClusterError
from bernstein.process.bridge import Versioned

FILE = "cluster.json"
JOB, PROBE, MESSAGE = "bernstein.job", "bernstein.probe", "message"
LONGEST_QUEUE = 24 * 3600


class _Versioned(Versioned):
    @staticmethod
    def other_version() -> ClusterError:
        return ClusterError("The coordinator and a worker have different versions of Bernstein. Use one.")


@dataclass(frozen=True)
class JobRequest(_Versioned):
    """What to run. It is the message of the commit that holds the files to run it on."""

    kind: Literal["agent", "gate", "probe"]
    settings: Mapping[str, Any]
    """Those that a worker acts on."""
    text: str = ""
    """An agent's prompt, or a gate's command."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """The rest: for an agent, the fields of `AgentSpec`."""
    seconds: float = 0
    places: Mapping[str, str] = field(default_factory=dict)
    """The coordinator's `work` and `signals` folders, which stand for the worker's in the output."""


@dataclass(frozen=True)
class WorkerBridgeConfig(_Versioned):
    """What a job tells its bridge, as a file in the job's folder."""

    id: str
    """Of the workflow, and of the job's refs on the git remote."""
    capability: str
    """An agent's name, or GATES."""
    cluster: dict[str, Any]
    git: str
    """The worktree's own folder in the repository."""
    request: Mapping[str, Any]


@dataclass(frozen=True)
class WorkflowInput(_Versioned):
    """The workflow's argument."""

    commit: str
    queue: str
    seconds: float
    heartbeat_s: float


@dataclass(frozen=True)
class ChannelMessage(_Versioned):
    """A signal to the workflow. Both sides read them from its history, and heed only the latest attempt's."""

    attempt: int
    worker: str = ""
    """Empty if it is from the bridge."""
    started: bool = False
    """The worktree is ready, and the command runs."""
    exited: bool = False
    """It is over, and its work is on the way."""
    stdout: str = ""
    stderr: str = ""
    signals: Mapping[str, str | None] = field(default_factory=dict)
    """Signal files that were written, or with None removed."""
    paths: Mapping[str, Any] | None = None
    """The `AgentPaths` that permission rules go by. They come no later than the agent's first request."""
    saved: str | None = None
    """A commit with the work so far."""
    end: bool = False

    def packed(self) -> bytes:
        return zlib.compress(self.encode())

    @classmethod
    def unpacked(cls, data: bytes) -> Self:
        return cls.decode(zlib.decompress(data))


@dataclass(frozen=True)
class JobResult(_Versioned):
    """The activity's result. Temporal takes it from the latest attempt alone."""

    code: int
    commit: str | None = None
    """None if the command's changes are of no interest."""


@dataclass(frozen=True)
class WorkerReport(_Versioned):
    """What a worker answers to the check before a run."""

    worker: str
    problem: str | None = None
    agents: list[str] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)
    variables: Mapping[str, str] = field(default_factory=dict)
    """The names that are set. Of the values, only models and the hosts of endpoints."""
    warnings: list[str] = field(default_factory=list)
