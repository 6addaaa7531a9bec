"""Knowing which files of a large work tree were touched, without looking at them all.

Git has a monitor of its own only on macOS and Windows, and that would be a daemon for each workspace. This one
is Linux's inotify. Whenever it is not sure, it answers None, and git looks at every file.
"""

import contextlib
import ctypes
import os
import posixpath
import struct
import sys
import weakref
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from bernstein.git.objects import Entry
from bernstein.git.repository import Repository

_CHANGES = (
    0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
)  # Written, chmod, closed, moved out or in, made, deleted.
_LOST = (
    0x400 | 0x800 | 0x2000 | 0x4000 | 0x8000
)  # The folder was deleted, moved or unmounted, or events were lost.
_ONLY_A_FOLDER = 0x1000000 | 0x2000000
_EVENT = struct.Struct("iIII")


class Touched(NamedTuple):
    tracked: list[str]
    """These may differ from what was checked out."""
    untracked: list[str]
    """All that there are. A folder without tracked files is one entry."""


class Watch:
    def __init__(
        self, descriptor: int, folder: Path, index: Path, tree: str, tracked: dict[str, str]
    ) -> None:
        self.folder, self.tree, self.tracked = folder, tree, tracked
        self._descriptor, self._inode = descriptor, folder.stat().st_ino
        self._index, self._stamp = index, _stamp(index)
        self._folders: dict[int, str] = {}
        self._watched: Collection[str] = ()
        self._touched: set[str] | None = set()
        weakref.finalize(self, os.close, descriptor)

    @staticmethod
    def begin(
        folder: Path,
        index: Path,
        tree: str,
        tracked: dict[str, str],
        untracked: Iterable[str],
        *,
        one_of: int,
    ) -> "Watch | None":
        """For a folder that has just been checked out, and that nothing is writing to.

        `one_of` so many may be watched at once, and together they take at most a quarter of the user's watches.
        """
        if sys.platform != "linux" or ".gitmodules" in tracked:
            return None
        folders = {path.rpartition("/")[0] for path in tracked}
        while above := {path.rpartition("/")[0] for path in folders} - folders:
            folders |= above
        with contextlib.suppress(OSError, AttributeError):
            if 4 * one_of * len(folders) > int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()):
                return None
            system = ctypes.CDLL(None)
            if (descriptor := system.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
                return None
            watch, mask = (
                Watch(descriptor, folder, index, tree, tracked),
                _CHANGES | 0x400 | 0x800 | _ONLY_A_FOLDER,
            )
            for path in folders:
                watch._folders[
                    system.inotify_add_watch(descriptor, os.fsencode(f"{folder}/{path}"), mask)
                ] = path
            watch._watched, watch._touched = folders, set(untracked)
            if len(watch._folders) == len(folders) and min(watch._folders) >= 0:
                return watch
        return None

    def touched(self) -> Touched | None:
        self._read()
        if self._touched is None or not self._is_in_place():
            return None
        tracked = sorted(self._touched & self.tracked.keys())
        others = self._touched.difference(tracked, [".git"])
        if any(os.path.isdir(self.folder / it) for it in tracked) or _has_git(others):
            return None
        if not others.isdisjoint(self._watched):  # A deleted folder says so only once no process holds it.
            return None
        return Touched(tracked, sorted(it for it in others if os.path.lexists(self.folder / it)))

    async def changes_to(self, repository: Repository, tree: str) -> dict[str, Entry | None] | None:
        """Each changed file, or None if it goes. No answer if a folder or a submodule comes or goes."""
        changes: dict[str, Entry | None] = {}
        pending = [("", self.tree, tree)]
        while pending:
            prefix, *pair = pending.pop()
            old, new = [{it.name: it for it in await repository.entries(side)} for side in pair]
            for name in {it.name for it in {*old.values()} ^ {*new.values()}}:
                sides = [side[name] for side in (old, new) if name in side]
                if "/" in name or name in (".", "..") or name.lower().startswith(".git"):
                    return None  # Git refuses some of these, and others change how it writes the rest.
                if [it.is_folder for it in sides] == [True, True]:
                    pending.append((f"{prefix}{name}/", old[name].id, new[name].id))
                elif all(it.is_file or it.is_link for it in sides):
                    changes[prefix + name] = new.get(name)
                else:
                    return None
        return changes

    def checked_out(self, tree: str, changes: dict[str, Entry | None]) -> None:
        """The tracked files are now as this tree has them."""
        self.tree, self._stamp = tree, _stamp(self._index)
        for path, entry in changes.items():
            if entry:
                self.tracked[path] = entry.id
            else:
                self.tracked.pop(path, None)
        self._read()
        if self._touched is not None:
            others = self._touched - self.tracked.keys()
            self._touched = {it for it in others if os.path.lexists(self.folder / it)}

    def _is_in_place(self) -> bool:
        """Whoever else has written the index may have put another tree in it."""
        with contextlib.suppress(OSError):
            return self.folder.lstat().st_ino == self._inode and _stamp(self._index) == self._stamp
        return False

    def _read(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while self._touched is not None and (data := os.read(self._descriptor, 1 << 16)):
                at = 0
                while at < len(data):
                    folder, mask, _, length = _EVENT.unpack_from(data, at)
                    at += _EVENT.size + length
                    name = os.fsdecode(data[at - length : at].rstrip(b"\0"))
                    if mask & _LOST or not name:  # Without a name, it is about a tracked folder itself.
                        self._touched = None
                        return
                    self._touched.add(posixpath.join(self._folders[folder], name))


def _stamp(index: Path) -> tuple[int, ...]:
    status = index.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


def _has_git(paths: Collection[str]) -> bool:
    return any(it.endswith("/.git") for it in paths)
