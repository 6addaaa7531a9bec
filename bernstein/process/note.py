"""What is stored with an agent's job, for whoever attaches to it later."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import orjson

from bernstein.core.values import PromptInput

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

PATHS_FILE, PATHS_VERSION = "agent-paths.json", 1
_KNOWN_TO_RULES = ("HOME", "TMPDIR", "BERNSTEIN_COMMAND", "BERNSTEIN_SIGNAL_DIR")

_Part = TypeVar("_Part", bound="DataclassInstance")


@dataclass(frozen=True)
class AgentPaths:
    """Where an agent's folders are, by the names that the agent itself has for them."""

    worktree: str
    checkout: str
    signals: str
    scratch: str
    variables: Mapping[str, str]
    """Those whose values commands may be taken to see."""
    secrets: Sequence[str] = ()
    """Keys of the run or the worker, outside `.sdd`."""
    sandboxed: bool = False
    worker: str = ""
    copied: Sequence[str] = ()
    """Untracked files that the worker put in the worktree."""
    start: int = 0
    """How many workers have lost this job after starting it."""


def known_to_rules(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in _KNOWN_TO_RULES if name in environment}


def announce_paths(job_folder: Path, moved: Mapping[str, object]) -> None:
    """For a bridge, before any request of its agent arrives: the fields that are not as at the launch."""
    draft = job_folder / f".{PATHS_FILE}"
    draft.write_bytes(orjson.dumps({"version": PATHS_VERSION, **moved}))
    draft.replace(job_folder / PATHS_FILE)


@dataclass(frozen=True)
class ToolHook:
    """How an agent was started that asks the run before each tool call."""

    read_only: bool
    bridged: bool
    """A sandbox or a worker may have moved its folders. The bridge says where, in a file out of its reach."""
    paths: AgentPaths

    def current_paths(self, job_folder: Path) -> AgentPaths | None:
        """None if the job has a bridge that has not said where it runs."""
        if not self.bridged:
            return self.paths
        try:
            moved = orjson.loads((job_folder / PATHS_FILE).read_bytes())
        except FileNotFoundError:
            return None
        return replace(self.paths, **moved) if moved.pop("version") == PATHS_VERSION else None


@dataclass(frozen=True)
class JobNote:
    worktree: str = ""
    base: str = "HEAD"
    tree: str | None = None
    """The earlier work that the worktree began with."""
    conflicts: Sequence[str] = ()
    prompt: str = ""
    """Its SHA-256."""
    inputs: tuple[PromptInput, ...] = ()
    began: float = 0.0
    began_awake: float | None = None
    """The same moment, by the clock that stands still while the machine sleeps."""
    ended_by: Sequence[str] = ()
    """The kind and the message of the reason for which we are ending it."""
    hook: ToolHook | None = None
    parts: Mapping[str, Any] = field(default_factory=dict)
    """What extensions keep, each under its own name."""

    def part(self, name: str, kind: type[_Part]) -> _Part:
        """`kind` is a dataclass of plain JSON values with defaults."""
        stored = self.parts.get(name, self.parts)  # Older jobs have an extension's keys beside ours.
        return kind(**{it.name: stored[it.name] for it in fields(kind) if it.name in stored})

    def with_part(self, name: str, part: "DataclassInstance") -> "JobNote":
        return replace(self, parts={**self.parts, name: asdict(part)})

    def to_json(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in ("hook", "parts")}
        hook = {"guard": asdict(self.hook)} if self.hook else {}
        return {**self.parts, **own, "inputs": list(map(astuple, self.inputs)), **hook}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "JobNote":
        parts = dict(stored)
        own = {it.name: parts.pop(it.name) for it in fields(JobNote) if it.name in parts}
        own["inputs"] = tuple(PromptInput(*it) for it in own.get("inputs", ()))
        if hook := parts.pop("guard", None):
            own["hook"] = ToolHook(**hook | {"paths": AgentPaths(**hook["paths"])})
        return JobNote(**own, parts=parts)
