"""Reading files that may be missing or malformed. It is the package manager that reports those."""

import contextlib
import hashlib
import json
import os
import posixpath
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bernstein.folders import remove_folder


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
