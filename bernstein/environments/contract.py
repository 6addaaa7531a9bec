"""What building an environment needs of a workspace, and the record of what is installed in one."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bernstein.errors import BernsteinError


class SetupFailed(BernsteinError):
    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


Shell = Callable[[str, str], Awaitable[tuple[int | None, str]]]
"""Runs a command, with this standard input, at the workspace's root and in its sandbox if it has one.

It returns the exit code, or None if time ran out, and the output.
"""


@dataclass(frozen=True)
class Workspace:
    """A checked-out commit. It holds nothing untracked but `worktree_setup`'s files and its last environment."""

    folder: Path
    record: Path
    """A file outside the folder that lasts as long as the workspace, for what is installed in it."""
    tracked: Mapping[str, str]
    """The blob of each tracked file that is checked out, by path."""
    untracked: Callable[[], Awaitable[list[str]]]
    """What is there now and not tracked. A folder without tracked files is one entry, with no closing slash."""
    restore: Callable[[], Awaitable[None]]
    """Puts the tracked files back as the commit has them."""
    linked: Mapping[str, str] = field(default_factory=dict)
    """By the checkout of each other repository of the run, the copy of it that is beside this workspace."""
    linked_commits: Sequence[str] = ()


@dataclass
class SetupResult:
    """What one step of set-up made."""

    key: str
    made: list[str]
    fingerprint: str = ""
    newest: int = 0
    """The latest ctime when the fingerprint was taken. Bytecode that is newer was not installed."""
    contents: dict[str, list[str]] = field(default_factory=dict)
    """The files of each small folder that it made, other than packages. An agent may add its own there."""


@dataclass
class Installation:
    folder: str = ""
    projects: list[list[str]] = field(default_factory=list)
    """The folder and the manager of each, outer folders first."""
    imports: list[str] = field(default_factory=list)
    """Folders for PYTHONPATH, where the user's own virtualenv is linked."""
    parts: dict[str, SetupResult] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Installation":
        """An empty one, if the file is missing or damaged."""
        try:
            data = json.loads(path.read_bytes())
            return cls(
                **data | {"parts": {name: SetupResult(**part) for name, part in data["parts"].items()}}
            )
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return cls()

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.new")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(path)

    @property
    def made(self) -> list[str]:
        return sorted({path for part in self.parts.values() for path in part.made})
