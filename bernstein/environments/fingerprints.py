"""Tells whether installed files were altered, without reading them."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from bernstein.environments.files import remove

_TOOL_CACHES = frozenset({".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".astro", ".mf"})


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    newest: int
    """The latest ctime, which no program can set back."""


def fingerprint(
    root: Path, paths: Iterable[str], kept: Collection[str] = (), *, since: int | None = None
) -> Fingerprint:
    """Bytecode and tool caches do not count. Those of their files that are newer than `since` are deleted."""
    lines: list[str] = []
    newest = 0
    folders: list[tuple[str, bool]] = []
    for path in paths:
        try:
            status = os.lstat(root / path)
        except OSError:
            lines.append(f"{path} is missing")
            continue
        if stat.S_ISDIR(status.st_mode):
            folders.append((path, False))
        else:
            lines.append(f"{path} {status.st_size} {status.st_ctime_ns}")
    while folders:
        folder, is_cache = folders.pop()
        if folder in kept:
            continue
        found = []
        try:
            # With a descriptor, each stat looks up one name instead of the whole path.
            descriptor = os.open(f"{root}/{folder}", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                for entry in list(os.scandir(descriptor)):
                    name = entry.name
                    if entry.is_dir(follow_symlinks=False):
                        folders.append((f"{folder}/{name}", is_cache or _is_cache(folder, name)))
                        continue
                    status = entry.stat(follow_symlinks=False)
                    changed = status.st_ctime_ns
                    if changed > newest:
                        newest = changed
                    if not is_cache:
                        found.append(f"{name} {status.st_size} {changed}")
                    elif since is not None and changed > since:
                        remove(root, [f"{folder}/{name}"])
            finally:
                os.close(descriptor)
        except OSError as error:
            lines.append(f"{folder} {error.errno}")
        if not is_cache:
            lines.append("/".join([folder, *sorted(found)]))
    return Fingerprint(hashlib.sha256(os.fsencode("\0".join(sorted(lines)))).hexdigest()[:24], newest)


def _is_cache(folder: str, name: str) -> bool:
    return name == "__pycache__" or (name in _TOOL_CACHES and folder.endswith("node_modules"))
