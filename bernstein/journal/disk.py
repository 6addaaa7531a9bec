"""The `.sdd/` folder. Names are relative to it."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Protocol

import anyio.to_thread

from bernstein.errors import DiskFull
from bernstein.journal import layout
from bernstein.journal.flush import flush

CHUNK = 1 << 20
RESERVE_BYTES = 100 << 20
_KEEP_THEIR_MODES = {"worktrees", layout.UNSAVED, "runtime"}
"""They hold the project's files, and those that live sandboxes read."""


def means_disk_full(error: BaseException) -> bool:
    full = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return isinstance(error, DiskFull) or (isinstance(error, OSError) and error.errno in full)


class Disk(Protocol):
    def write(self, name: str, data: bytes) -> None:
        """Replace a file, all at once."""

    def append(self, name: str, data: bytes) -> None: ...

    async def sync(self, name: str) -> None:
        """Return once the file would survive a power cut."""

    def chunks(self, name: str, start: int = 0) -> Iterator[bytes]:
        """Nothing, for a missing file."""

    def size(self, name: str) -> int: ...

    def truncate(self, name: str, size: int) -> None: ...

    def names(self, folder: str) -> list[str]: ...

    def remove(self, name: str) -> None:
        """A file or a folder, if it is there."""

    def is_nearly_full(self) -> bool: ...


def read(disk: Disk, name: str, *, last: int | None = None) -> bytes:
    return b"".join(disk.chunks(name, max(0, disk.size(name) - last) if last else 0))


class Folder:
    def __init__(self, path: Path, *, private: bool = True) -> None:
        self.path = path
        self._open = partial(os.open, mode=0o600 if private else 0o666)

    def create(self) -> None:
        """It holds tasks' text, so it is for the user alone."""
        self.path.mkdir(0o700, exist_ok=True)
        if self.path.stat().st_mode & 0o077:
            with contextlib.suppress(OSError):  # One that we may only read is its owner's to mend.
                self._make_private()
        if not self.size(".gitignore"):
            self.write(".gitignore", b"*\n")

    def write(self, name: str, data: bytes) -> None:
        path = self._at(name)
        if name == layout.HEAD:
            # It is one sector, so a write in place is whole. A power cut after a rename may leave a file empty.
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(data)
            return
        folder, file_name = os.path.split(path)
        draft = f"{folder}/.{file_name}.{os.getpid()}"
        self._put(draft, data, "wb")
        os.replace(draft, path)

    def append(self, name: str, data: bytes) -> None:
        self._put(self._at(name), data, "ab")

    async def sync(self, name: str) -> None:
        await anyio.to_thread.run_sync(self._sync, name)

    def chunks(self, name: str, start: int = 0) -> Iterator[bytes]:
        with contextlib.suppress(FileNotFoundError), open(self._at(name), "rb", buffering=0) as file:
            file.seek(start)
            while chunk := file.read(CHUNK):
                yield chunk

    def size(self, name: str) -> int:
        try:
            return os.stat(self._at(name)).st_size
        except FileNotFoundError:
            return 0

    def truncate(self, name: str, size: int) -> None:
        os.truncate(self._at(name), size)

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(name for name in os.listdir(self._at(folder)) if not name.startswith("."))
        except FileNotFoundError:
            return []

    def remove(self, name: str) -> None:
        path = self._at(name)
        with contextlib.suppress(FileNotFoundError):
            if stat.S_ISDIR(os.lstat(path).st_mode):
                shutil.rmtree(path, ignore_errors=True)
            else:
                os.unlink(path)

    def is_nearly_full(self) -> bool:
        usage = shutil.disk_usage(self.path if self.path.is_dir() else self.path.parent)
        return usage.free < min(RESERVE_BYTES, usage.total // 50)

    def _make_private(self) -> None:
        """The files too, since a copy of one keeps its mode."""
        self.path.chmod(0o700)
        for folder, folders, files in os.walk(self.path):
            if folder == str(self.path):
                folders[:] = set(folders) - _KEEP_THEIR_MODES
            for path in (os.path.join(folder, file) for file in files):
                with contextlib.suppress(FileNotFoundError):
                    if stat.S_ISREG(mode := os.lstat(path).st_mode):
                        os.chmod(path, mode & 0o700)

    def _at(self, name: str) -> str:
        return os.path.join(self.path, name)  # Many times cheaper than a `Path`, and every task needs dozens.

    def _put(self, path: str, data: bytes, mode: str) -> None:
        if not os.path.isdir(folder := os.path.dirname(path)):
            os.makedirs(folder, exist_ok=True)
        with open(path, mode, opener=self._open) as file:
            file.write(data)

    def _sync(self, name: str) -> None:
        with open(self._at(name), "ab", buffering=0) as file:
            flush(file.fileno())
