"""Reading files, and telling whether they changed. It is the package manager that reports a malformed one."""

import contextlib
import hashlib
import json
import os
import posixpath
import stat
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from bernstein.folders import remove_folder

_TOOL_CACHES = frozenset({".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".astro", ".mf"})
MOST_LISTED = 2000


def content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (OSError, ValueError):
        return None


def text(path: Path) -> str:
    return (content(path) or b"").decode("utf-8-sig", "surrogateescape")


def document(path: Path) -> dict[str, Any] | None:
    """None if it is malformed. A missing file is empty."""
    source = text(path)
    try:
        found = json.loads(source or "{}") if path.suffix == ".json" else tomllib.loads(source)
    except ValueError:
        return None
    return found if isinstance(found, dict) else None


def table(value: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def strings(value: object) -> list[str]:
    return [value] if isinstance(value, str) else [item for item in items(value) if isinstance(item, str)]


def joined(folder: str, path: str) -> str:
    """Relative to the root, which is the empty string."""
    path = posixpath.normpath(posixpath.join(folder, path))
    return "" if path == "." else path


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:24]


def stamp(path: Path | str | None) -> tuple[str, int] | None:
    """Changes when a file does, or a folder's list of names."""
    try:
        return (os.path.realpath(path), os.stat(path).st_mtime_ns) if path else None
    except (OSError, ValueError):
        return None


def is_behind_link(root: Path, path: str) -> bool:
    return any((root / parent).is_symlink() for parent in Path(path).parents[:-1])


def remove(root: Path, paths: Iterable[str]) -> None:
    """Follows no link, since one may lead to the user's checkout."""
    for path in paths:
        place = root / path
        if is_behind_link(root, path):
            continue
        if place.is_dir() and not place.is_symlink():
            remove_folder(place)
        else:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                place.unlink()


def contents(root: Path, paths: Iterable[str]) -> dict[str, list[str]]:
    """The files below each of these that is a folder, unless it has too many to list."""
    found = {}
    for path in (it for it in paths if (root / it).is_dir() and not (root / it).is_symlink()):
        below = list(islice((root / path).rglob("*"), MOST_LISTED))
        if len(below) < MOST_LISTED:
            found[path] = [
                it.relative_to(root).as_posix() for it in below if it.is_symlink() or not it.is_dir()
            ]
    return found


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    newest: int
    """The latest ctime, which no program can set back."""


def fingerprint(
    root: Path, paths: Iterable[str], kept: Collection[str] = (), *, since: int | None = None
) -> Fingerprint:
    """Tells whether installed files were altered, without reading them.

    Bytecode and tool caches do not count. Those of their files that are newer than `since` are deleted.
    """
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
