"""A commit's changes, as the checks see them."""

import re
from typing import Literal

from bernstein.core.diff import Diff, FileChange
from bernstein.git.command import GitError, text
from bernstein.git.objects import Objects

_STATUS: dict[str, Literal["added", "deleted", "renamed"]] = {"A": "added", "D": "deleted", "R": "renamed"}
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


async def read_diff(objects: Objects, old: str, new: str) -> Diff:
    listing, _, patch = (await objects.compare(old, new)).partition(b"\0\0")
    fields = iter(text(listing).split("\0"))
    patches = iter(re.split(r"^diff --git ", text(patch), flags=re.MULTILINE)[1:])
    changes = []
    for header in filter(None, fields):
        _, mode, old_blob, new_blob, status = header.split()
        old_path = next(fields) if status[0] == "R" else None
        # A file that became a link, or the reverse, is shown as a deletion and an addition.
        body = next(patches, "") + (next(patches, "") if status == "T" else "")
        added, removed = _lines(body)
        changes.append(
            FileChange(
                path=next(fields),
                status=_STATUS.get(status[0], "modified"),
                old_path=old_path,
                mode=mode,
                size=await _size(objects, new_blob, mode),
                old_size=(await objects.size(old_blob) or 0) if old_blob.strip("0") else 0,
                binary="\nBinary files " in body,
                added=added,
                removed=removed,
            )
        )
    return tuple(changes)


async def _size(objects: Objects, blob: str, mode: str) -> int:
    if not blob.strip("0") or mode == "160000":
        return 0
    if (size := await objects.size(blob)) is None:
        raise GitError("cat-file", f"the object {blob} is missing")
    return size


def _lines(patch: str) -> tuple[tuple[tuple[int, str], ...], tuple[str, ...]]:
    added, removed, number = [], [], None
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif number is not None and line.startswith("+"):
            added.append((number, line[1:]))
            number += 1
        elif number is not None and line.startswith("-"):
            removed.append(line[1:])
        elif not line.startswith("\\"):
            number = None
    return tuple(added), tuple(removed)
