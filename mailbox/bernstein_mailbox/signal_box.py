"""A mailbox between processes: a folder of small text files."""

import errno
import os
import stat
from pathlib import Path

# Another process owns the folder too, and may leave a link, a socket or nothing where a signal belongs.
_NOT_A_SIGNAL = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENXIO, errno.EOPNOTSUPP, errno.EACCES)


class SignalBox:
    """Only regular files count as signals. Names that start with a dot are kept for temporary files."""

    def __init__(self, folder: Path, max_bytes: int = 1024 * 1024) -> None:
        if max_bytes < 0:
            raise ValueError(f"max_bytes must not be negative, not {max_bytes}")
        self.folder = folder
        self.max_bytes = max_bytes

    def put(self, name: str, text: str = "") -> None:
        """Write a signal, replacing any of that name. Readers see all of the text or none of it."""
        path = self._path(name)
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self._temporary_path()
        try:
            with draft.open("xb") as file:
                file.write(text.encode(errors="replace"))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def read(self, name: str) -> str | None:
        """The first `max_bytes` of a signal, or None when it is absent or unreadable."""
        return self._read(self._path(name))

    def take(self, name: str) -> str | None:
        """Read and remove a signal."""
        if self.modified(name) is None:
            return None
        # Renaming first means that a signal put meanwhile is not deleted unread.
        claimed = self._temporary_path()
        try:
            self._path(name).rename(claimed)
        except FileNotFoundError:
            return None
        try:
            return self._read(claimed)
        finally:
            claimed.unlink(missing_ok=True)

    def modified(self, name: str) -> float | None:
        """When a signal was last written, in seconds since the epoch."""
        try:
            status = self._path(name).lstat()
        except OSError as error:
            if error.errno in _NOT_A_SIGNAL:
                return None
            raise
        return status.st_mtime if stat.S_ISREG(status.st_mode) else None

    def names(self) -> list[str]:
        try:
            with os.scandir(self.folder) as entries:
                files = [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(name for name in files if not name.startswith("."))

    def _read(self, path: Path) -> str | None:
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        except OSError as error:
            if error.errno in _NOT_A_SIGNAL:
                return None
            raise
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                return None
            with open(descriptor, "rb", closefd=False) as file:
                return file.read(self.max_bytes).decode(errors="replace")
        finally:
            os.close(descriptor)

    def _path(self, name: str) -> Path:
        if not name or name.startswith(".") or "/" in name or "\0" in name:
            raise ValueError(f"a signal's name must be a plain file name with no leading dot, not {name!r}")
        return self.folder / name

    def _temporary_path(self) -> Path:
        return self.folder / f".{os.urandom(8).hex()}.tmp"
