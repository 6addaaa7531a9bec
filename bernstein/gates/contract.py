"""What a gate is, and what it may ask of the commit that it judges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from bernstein.config.model import GateSpec
from bernstein.core.verdicts import Diff, GateResult


@dataclass(frozen=True)
class ShellResult:
    exit_code: int | None
    """None when it ran out of time."""
    output: str
    """Standard output and error together. The middle of a very long one is left out."""
    cpu_seconds: float = field(default=0.0, compare=False)


Edits = Mapping[str, bytes | None]
"""Files by their paths. None deletes one."""


class Readable(Protocol):
    async def read(self, path: str) -> bytes | None:
        """A tracked file's content, or None if there is no such file."""


class Tree(Readable, Protocol):
    """One commit's files. A gate reaches them only through this, so that it can run anywhere."""

    async def paths(self) -> Sequence[str]:
        """Every tracked file."""

    async def shell(self, command: str, *, timeout: float, edits: Edits | None = None) -> ShellResult:
        """Run a command in a clean checkout, which is this gate's own. It must leave tracked files as they are.

        With `edits`, even empty ones, the checkout is this call's own and has those files replaced.
        """

    async def known_result(self, spec: GateSpec) -> GateResult | None:
        """What that gate says of these files, if it has been run on them or is running now."""


@dataclass(frozen=True)
class Candidate:
    """The commit that would land."""

    tree: Tree
    base: Tree
    """What it would land on."""
    diff: Diff


class Judges(Enum):
    TREE = auto()
    """The result depends on the files alone: it is cached, rerun once on failure, and compared with the base."""
    CHANGE = auto()
    """The result depends on the change or its task. It runs beside the tree's gates."""
    DIFF = auto()
    """A quick look that starts no process. The others run only once these have passed."""


class GatePlugin(Protocol):
    """Third parties register a `Callable[[GateSpec, QualityGates], GatePlugin]` under `bernstein.gates`."""

    @property
    def spec(self) -> GateSpec: ...

    @property
    def judges(self) -> Judges: ...

    async def run(self, candidate: Candidate) -> GateResult: ...
