"""What a commit changes."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    status: Literal["added", "modified", "deleted", "renamed"]
    old_path: str | None = None
    mode: str = "100644"
    """Git's mode after the change: 120000 is a link, 160000 a submodule."""
    size: int = 0
    """Bytes after the change."""
    old_size: int = 0
    binary: bool = False
    added: tuple[tuple[int, str], ...] = ()
    """Line numbers with their text. Empty for a binary file."""
    removed: tuple[str, ...] = ()


Diff = tuple[FileChange, ...]
