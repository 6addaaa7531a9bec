"""A file of JSON lines that several processes add to, and that a person may edit."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import orjson

from bernstein.journal.chain import whole_lines
from bernstein.journal.codec import NewerFormat
from bernstein.journal.disk import Disk, read

FORMAT_VERSION = 1


def line(entry: dict[str, Any]) -> bytes:
    return orjson.dumps({"version": FORMAT_VERSION} | entry) + b"\n"


def append(disk: Disk, name: str, entry: dict[str, Any]) -> None:
    torn = read(disk, name, last=1) not in (b"", b"\n")
    disk.append(name, b"\n" * torn + line(entry))


def entries(disk: Disk, name: str) -> Iterator[dict[str, Any]]:
    """A line that a crash or an editor has spoilt is passed over: knowledge must never stop a run."""
    # An editor may leave the last line without its newline. One that a crash tore is not JSON.
    for text in whole_lines(chain(disk.chunks(name), [b"\n"])):
        try:
            entry = orjson.loads(text.removeprefix(b"\xef\xbb\xbf"))
            version = int(entry.pop("version", FORMAT_VERSION))
        except (ValueError, TypeError, AttributeError):
            continue
        if version > FORMAT_VERSION:
            raise NewerFormat(f"{name} has format {version}")
        yield entry
