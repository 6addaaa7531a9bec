"""Lends the main checkout's installed Node packages to a worktree.

One link to the whole `node_modules` would not do: the workspace links inside it lead back to the main
checkout's code, and an install in the worktree would write through it. So the worktree gets a real
folder with a link for each package.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

_DEEPEST_PROJECT = 3


def find_node_modules(folder: Path, depth: int = 0) -> Iterator[Path]:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    if depth and any(entry.name in (".git", "pyvenv.cfg") for entry in entries):
        return
    for entry in entries:
        if entry.name == "node_modules" and entry.is_dir():
            yield Path(entry.path)
        elif depth < _DEEPEST_PROJECT and entry.name[0] != "." and entry.is_dir(follow_symlinks=False):
            yield from find_node_modules(Path(entry.path), depth + 1)


def _entries(folder: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Packages and programs, but none of the package manager's own state."""
    for entry in list(os.scandir(folder)):
        if (entry.name[0] == "@" or entry.name == ".bin") and entry.is_dir():
            yield from ((f"{entry.name}/{inner.name}", inner) for inner in list(os.scandir(entry.path)))
        elif entry.name[0] != "." or entry.name == ".yarn-state.yml":
            yield entry.name, entry


def _declared(manifest: Path) -> set[str]:
    try:
        package = json.loads(manifest.read_bytes())
        return {name for key in package if key.lower().endswith("dependencies") for name in package[key]}
    except (OSError, ValueError, TypeError, AttributeError):
        return set()


class NodeModules:
    """One `node_modules` of the main checkout, as it was when this was made."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.place = folder.relative_to(root)
        self._links: dict[str, str] = {}
        self._workspace_links: dict[str, Path] = {}
        self._files: dict[str, bytes] = {}
        # Worktrees lie below the root, so Node finds the root's other packages by looking upwards.
        wanted = _declared(root / "package.json") if folder.parent == root else None
        for name, entry in _entries(folder):
            target = Path(os.path.realpath(entry.path) if entry.is_symlink() else entry.path)
            inside = target.relative_to(root) if entry.is_symlink() and target.is_relative_to(root) else None
            if inside is not None and "node_modules" not in inside.parts:
                self._workspace_links[name] = inside
            elif name == ".yarn-state.yml":
                self._files[name] = target.read_bytes()
            elif name.startswith(".bin/") and not entry.is_symlink() and _reaches_into_the_store(target):
                self._files[name] = os.fsencode(f'#!/bin/sh\nexec {shlex.quote(entry.path)} "$@"\n')
            elif (
                wanted is None
                or name in wanted
                or name.startswith((".bin/", "@types/"))
                or entry.is_symlink()
            ):
                self._links[name] = str(target)

    @property
    def has_workspace_links(self) -> bool:
        return bool(self._workspace_links)

    def lend(self, worktree: Path) -> None:
        folder = worktree / self.place
        links = self._links | {name: str(worktree / path) for name, path in self._workspace_links.items()}
        for scope in {"", *(os.path.dirname(name) for name in (*links, *self._files))}:
            (folder / scope).mkdir(parents=True, exist_ok=True)
        for name, target in links.items():
            os.symlink(target, f"{folder}/{name}")
        for name, content in self._files.items():
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o755)


def _reaches_into_the_store(program: Path) -> bool:
    """pnpm's programs are scripts with paths relative to themselves, some into its own `.pnpm`."""
    if not program.is_file():
        return False
    with program.open("rb") as file:
        return re.search(rb"\$basedir/[^\"\n]*\.pnpm/", file.read(16_384)) is not None
