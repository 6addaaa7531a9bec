"""The untracked files and folders of the checkout that `worktree_setup` gives to each workspace."""

import os
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from bernstein.config.model import WorktreeSetup
from bernstein.errors import InputError


def _inside(setting: str, entries: tuple[str, ...]) -> tuple[Path, ...]:
    paths = tuple(Path(os.path.normpath(entry)) for entry in entries)
    for entry, path in zip(entries, paths, strict=True):
        if path.is_absolute() or not path.parts or path.parts[0] in ("..", ".git", ".sdd"):
            raise InputError(f"worktree_setup.{setting}: '{entry}' must be a path inside the project.")
    return paths


def _is_free(workspace: Path, path: Path) -> bool:
    """Nothing is there, and no link or file lies on the way, through which a write would go elsewhere."""
    if os.path.lexists(workspace / path):
        return False
    above = (workspace / parent for parent in path.parents[:-1])
    return not any(parent.is_symlink() or parent.is_file() for parent in above)


class LocalFiles:
    """The checkout is looked at once, when first needed."""

    def __init__(self, root: Path, setup: WorktreeSetup) -> None:
        self._root = root.resolve()
        self._copy_files = _inside("copy_files", setup.copy_files)
        self._symlink_dirs = _inside("symlink_dirs", setup.symlink_dirs)
        self.kept = tuple(path.as_posix() for path in _inside("keep_dirs", setup.keep_dirs))
        """Patterns for what survives between uses."""

    @cached_property
    def paths(self) -> list[str]:
        """None of these is ever committed."""
        return [path.as_posix() for path in (*self._copies, *self._links)]

    def provide(self, workspace: Path, also: Iterable[str] = ()) -> None:
        """Fills in what is missing, with `also` as further files to copy. What is there is left alone."""
        for path in (*self._copies, *map(Path, also)):
            if _is_free(workspace, path) and (self._root / path).is_file():
                (workspace / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self._root / path, workspace / path)
        for path in self._links:
            if _is_free(workspace, path):
                (workspace / path).parent.mkdir(parents=True, exist_ok=True)
                (workspace / path).symlink_to(self._root / path)

    @cached_property
    def _copies(self) -> list[Path]:
        """The files that `copy_files` names, with its globs and folders expanded."""
        found: list[Path] = []
        for entry in self._copy_files:
            exact = self._root / entry
            for match in [exact] if exact.exists() else sorted(self._root.glob(entry.as_posix())):
                found += sorted(match.rglob("*")) if match.is_dir() else [match]
        paths = (path.relative_to(self._root) for path in found if path.is_file())
        return [path for path in paths if path.parts[0] not in (".git", ".sdd")]

    @cached_property
    def _links(self) -> list[Path]:
        return [path for path in self._symlink_dirs if (self._root / path).exists()]
