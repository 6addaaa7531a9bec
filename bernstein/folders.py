"""Paths from the settings, removing a folder that an agent or a gate has used, and files that need no removing."""

import contextlib
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO


def absolute(path: str, folder: Path, environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME", "/"), path[2:]) if path.startswith("~/") else folder / path


def remove_folder(folder: Path) -> None:
    """As much as can be, following no link. Go's module cache and many tests leave read-only folders."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink() or not folder.exists():
        return
    _make_writable(folder)
    for parent, names, _ in os.walk(folder):
        for name in names:
            _make_writable(Path(parent, name))
    shutil.rmtree(folder, ignore_errors=True)


def _make_writable(folder: Path) -> None:
    if not folder.is_symlink():
        with contextlib.suppress(OSError):
            folder.chmod(0o700)


def nameless_file() -> IO[bytes]:
    """A crash leaves nothing of it behind."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return open(os.memfd_create("output"), "w+b", buffering=0)
    import tempfile

    return tempfile.TemporaryFile(buffering=0)
