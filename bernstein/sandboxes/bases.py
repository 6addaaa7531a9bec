"""A base is a workspace that a lasting machine has kept, so that later jobs are sent only how they differ from it."""

import contextlib
import hashlib
import json
import os
import secrets
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from bernstein.sandboxes.archive import Entry
from bernstein.sandboxes.remote import label_of

KEPT = 4
_HEADER_BYTES, _OBJECT_BYTES = 100, 100
_WORTH_A_BASE = 0.02
"""The share of a workspace that has to be new."""


@dataclass(frozen=True)
class Base:
    name: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    """A digest for each path."""
    objects: set[str] = field(default_factory=set)
    """Those of git."""

    @classmethod
    def of(cls, files: Mapping[str, Entry], objects: set[str]) -> "Base":
        return cls(secrets.token_hex(8), {path: _digest(it) for path, it in files.items()}, objects)

    def differing(self, wanted: "Base") -> list[str]:
        return [path for path, digest in wanted.files.items() if self.files.get(path) != digest]

    def in_the_way(self, wanted: "Base") -> list[str]:
        return [path for path, digest in self.files.items() if wanted.files.get(path) != digest]

    def lacks(self, wanted: "Base", files: Mapping[str, Entry]) -> int:
        """About how many bytes would have to be sent."""
        new = sum(len(files[path].data) + _HEADER_BYTES for path in self.differing(wanted))
        return new + _OBJECT_BYTES * len(wanted.objects - self.objects)

    def is_outdated(self, wanted: "Base", files: Mapping[str, Entry]) -> bool:
        return self.lacks(wanted, files) > _WORTH_A_BASE * Base().lacks(wanted, files)

    def on_top_of(self, other: "Base") -> "Base":
        return replace(self, objects=self.objects | other.objects)


class Notes:
    """What each base holds. They are only a cache: a base without its note is not used."""

    def __init__(self, sandbox: str) -> None:
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self.folder = Path(cache, "bernstein/bases", label_of(sandbox))

    def read(self, names: Iterable[str]) -> Iterator[Base]:
        offered = set(names)
        for path in (it for it in self.folder.glob("*") if it.name in offered):
            with contextlib.suppress(OSError, ValueError):
                files, objects = json.loads(path.read_bytes())
                yield Base(path.name, files, set(objects))

    def forget(self, base: Base) -> None:
        (self.folder / base.name).unlink(missing_ok=True)

    def write(self, base: Base) -> str:
        with contextlib.suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.folder / base.name).write_text(json.dumps([base.files, list(base.objects)]))
            for old in sorted(self.folder.iterdir(), key=os.path.getmtime)[: -4 * KEPT]:
                old.unlink()
        return base.name


def _digest(entry: Entry) -> str:
    if entry.type == tarfile.DIRTYPE:
        return "folder"
    return hashlib.blake2b(entry.data, digest_size=12, salt=b"%s%o" % (entry.type, entry.mode)).hexdigest()
