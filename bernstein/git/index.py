"""What every task asks of a workspace's index, answered without starting a process.

Only the easy cases are answered. None leaves the rest to git.
"""

import hashlib
import os
import re
import stat
import struct
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

LARGEST_INDEX = 64 << 10
"""About 700 files. Beyond that, git makes up for the time that it takes to start."""
MOST_BYTES_HASHED = 1 << 20

_HEADER = struct.Struct(">8sI")
_VERSION_2 = b"DIRC\0\0\0\2"
_STATUS = struct.Struct(">4I4xII8xI")
"""Change time, modification time, inode, mode and size. The file's id, its flags and its path follow."""
_CACHED_TREE = re.compile(rb"[^\0]*\0(-?)\d+ \d+\n")
_MODES = {0o100644: b"100644", 0o100755: b"100755", 0o120000: b"120000"}
_LOW = 0xFFFFFFFF


@dataclass(frozen=True)
class Index:
    """Of plain files and links, none of them in conflict or marked to be skipped."""

    data: bytes
    places: dict[bytes, int]
    """Where each path's entry begins."""
    cached_trees: bytes
    algorithm: str
    id_size: int
    written_ns: int

    @staticmethod
    def read(path: Path) -> "Index | None":
        try:
            with open(path, "rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                data = file.read() if status.st_size <= LARGEST_INDEX else b""
        except OSError:
            return None
        for algorithm, size in (("sha1", 20), ("sha256", 32)):
            if data.startswith(_VERSION_2) and hashlib.new(algorithm, data[:-size]).digest() == data[-size:]:
                parts = _parts(data, size)
                return Index(data, *parts, algorithm, size, status.st_mtime_ns) if parts else None
        return None

    def blobs(self) -> dict[str, str]:
        paths, size, data = (
            os.fsdecode(b"\0".join(self.places)).split("\0"),
            self.id_size,
            self.data[_STATUS.size :],
        )
        return dict(zip(paths, [data[at : at + size].hex() for at in self.places.values()], strict=False))

    def untracked(self, folder: Path) -> list[str] | None:
        """Ignored files too. A folder without tracked files is one entry."""
        tracked: dict[bytes, set[bytes]] = defaultdict(set, {b"": set()})
        for path in self.places:
            parent, _, name = path.rpartition(b"/")
            tracked[parent].add(name)
        inner: dict[bytes, set[bytes]] = defaultdict(set)
        for path in list(tracked):
            while path:
                path, _, name = path.rpartition(b"/")
                tracked[path].add(name)
                inner[path].add(name)
        found: list[str] = []
        for parent, names in sorted(tracked.items()):
            prefix = parent + b"/" if parent else b""
            try:
                entries = {it.name: it for it in os.scandir(b"%s/%s" % (bytes(folder), parent))}
            except OSError:
                return None
            folders = {name for name, it in entries.items() if it.is_dir(follow_symlinks=False)}
            if not names <= entries.keys() or folders & names != inner[parent]:
                return None
            new = entries.keys() - names - {b".git"}
            # Whether two spellings are one name depends on the disk and on git's settings.
            spellings = {b".git", *map(bytes.lower, names)} if new else ()
            for name in new:
                is_plain = entries[name].is_symlink() or entries[name].is_file() or entries[name].is_dir()
                if not is_plain or not name.isascii() or name.lower() in spellings:
                    return None
                found.append(os.fsdecode(prefix + name))
        return sorted(found)

    def is_untouched(self, folder: Path) -> bool:
        """Whether every file is surely as it was checked out."""
        root, room = bytes(folder) + b"/", MOST_BYTES_HASHED
        try:
            for path, at in self.places.items():
                now = os.lstat(root + path)
                *recorded, mode, size = _STATUS.unpack_from(self.data, at)
                times = [*divmod(now.st_ctime_ns, 10**9), *divmod(now.st_mtime_ns, 10**9)]
                if recorded != [*times, now.st_ino & _LOW] or size != now.st_size or mode != _mode_of(now):
                    return False
                # An edit within one tick of the checkout leaves the times alone. Git notes one by a size of 0.
                if not size or max(now.st_ctime_ns, now.st_mtime_ns) >= self.written_ns:
                    room -= size
                    if room < 0 or self._hash(b"blob", _content(root + path, now)) != self._id(at):
                        return False
        except OSError:
            return False
        return True

    def trees(self) -> tuple[str, list[bytes]]:
        """The id of the whole tree, and the trees that have yet to be stored for it, innermost first."""
        stored, new = self._stored_trees(), []
        open_: list[tuple[bytes, list[bytes]]] = [(b"", [])]

        def close() -> bytes:
            prefix, entries = open_.pop()
            tree = self._hash(b"tree", data := b"".join(entries))
            if tree not in stored:
                new.append(data)
            if open_:
                open_[-1][1].append(b"40000 %s\0%s" % (prefix[len(open_[-1][0]) : -1], tree))
            return tree

        for path, at in self.places.items():  # Their order is also that of a tree's entries.
            while not path.startswith(open_[-1][0]):
                close()
            while slash := path.find(b"/", len(open_[-1][0])) + 1:
                open_.append((path[:slash], []))
            prefix, entries = open_[-1]
            mode = _MODES[int.from_bytes(self.data[at + 24 : at + 28])]
            entries.append(b"%s %s\0%s" % (mode, path[len(prefix) :], self._id(at)))
        while len(open_) > 1:
            close()
        return close().hex(), new

    def _stored_trees(self) -> set[bytes]:
        found, at = set(), 0
        while entry := _CACHED_TREE.match(self.cached_trees, at):
            at = entry.end() + (0 if entry[1] else self.id_size)
            found.add(self.cached_trees[entry.end() : at])
        return found

    def _id(self, at: int) -> bytes:
        return self.data[at + _STATUS.size : at + _STATUS.size + self.id_size]

    def _hash(self, kind: bytes, content: bytes) -> bytes:
        return hashlib.new(self.algorithm, b"%s %d\0%s" % (kind, len(content), content)).digest()


def _parts(data: bytes, id_size: int) -> tuple[dict[bytes, int], bytes] | None:
    """The entries, and the extension that lists trees."""
    places, at, fixed = {}, _HEADER.size, _STATUS.size + id_size + 2
    for _ in range(_HEADER.unpack_from(data)[1]):
        is_marked, is_submodule = data[at + fixed - 2], data[at + 26] == 0xE0
        if is_marked or is_submodule:  # So is a path of 256 bytes, whose length reaches into the flags.
            return None
        length = fixed + data[at + fixed - 1]
        places[data[at + fixed : at + length]] = at
        at += (length + 8) & ~7
    trees = b""
    while at < len(data) - id_size:
        name, length = struct.unpack_from(">4sI", data, at)
        if not name[:1].isupper():  # It changes what the entries mean.
            return None
        trees = data[at + 8 : at + 8 + length] if name == b"TREE" else trees
        at += 8 + length
    return places, trees


def _mode_of(status: os.stat_result) -> int:
    if stat.S_ISREG(status.st_mode):
        return 0o100755 if status.st_mode & stat.S_IXUSR else 0o100644
    return stat.S_IFMT(status.st_mode)


def _content(path: bytes, status: os.stat_result) -> bytes:
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(path)
    if not status.st_size:
        return b""
    with open(path, "rb", buffering=0) as file:
        return file.read()
