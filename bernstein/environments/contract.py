"""What building an environment needs of a workspace."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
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
