"""Two questions that every task asks of trees, answered without starting a process.

Only the easy cases are answered. None leaves the rest to git.
"""

import re
from bisect import bisect_left, insort

from bernstein.git.objects import Objects, Tree

MOST_TREES_READ = 32

# Mode, name and id, by the length of an id in hex: SHA-1 or SHA-256.
_ENTRY = {size * 2: re.compile(rb"[0-7]+ [^\0]+\0.{%d}" % size, re.DOTALL) for size in (20, 32)}
_ENTRIES = {size: re.compile(b"(?:%s)*" % entry.pattern, re.DOTALL) for size, entry in _ENTRY.items()}
_FOLDER = b"40000 "


async def merge_apart(objects: Objects, base: str | None, ours: str, theirs: str) -> str | None:
    """The merge of two sides that changed no file in common, and removed no folder that the other changed.

    Neither a rename nor a merge driver can then play a part, so this is the tree that git would make.
    """
    trees = await objects.trees(base, ours, theirs)
    if any(tree and _has_legacy_modes(tree) for tree in trees):
        return None
    before, after = _differences(trees[0], trees[2])
    merged = _ENTRY[len(trees[1].id)].findall(trees[1].data) if trees[1] else []
    for name in before.keys() | after.keys():
        original, own, other = before.get(name), _take(merged, name), after.get(name)
        if own != original:
            if not (own and other and all(it.startswith(_FOLDER) for it in (own, other, original or own))):
                return None
            inner = await merge_apart(objects, _id(original) if original else None, _id(own), _id(other))
            if inner is None:
                return None
            other = _FOLDER + name + b"\0" + bytes.fromhex(inner)
        if other:
            insort(merged, other, key=_git_order)
    return await objects.write("tree", b"".join(merged)) if merged else None


async def changed_files(objects: Objects, old: str, new: str) -> list[bytes] | None:
    """The paths that `new` adds or alters."""
    paths: list[bytes] = []
    pending: list[tuple[bytes, str | None, str]] = [(b"", old, new)]
    for _ in range(MOST_TREES_READ):
        folder, before, after = pending.pop()
        trees = await objects.trees(before, after)
        if any(tree and _has_legacy_modes(tree) for tree in trees):
            return None
        replaced, new_entries = _differences(*trees)
        for name, entry in new_entries.items():
            if entry.startswith(_FOLDER):
                earlier = replaced.get(name, b"")
                before = _id(earlier) if earlier.startswith(_FOLDER) else None
                pending.append((folder + name + b"/", before, _id(entry)))
            else:
                paths.append(folder + name)
        if not pending:
            return paths
    return None


def _differences(old: Tree | None, new: Tree | None) -> tuple[dict[bytes, bytes], dict[bytes, bytes]]:
    """The entries that only the one has, and only the other, by name. What both begin and end with is skipped."""
    assert new
    size, first, second = len(new.id), old.data if old else b"", new.data
    lengths = range(1, min(len(first), len(second)) + 1)
    same_start = bisect_left(lengths, True, key=lambda count: first[:count] != second[:count])
    same_end = bisect_left(lengths, True, key=lambda count: first[-count:] != second[-count:])
    start = match.end() if (match := _ENTRIES[size].match(first, 0, same_start)) else 0
    left = [len(first) - start, len(second) - start]
    before, after = found = set[bytes](), set[bytes]()
    while left[0] != left[1] or left[0] > same_end:
        data = (first, second)[side := left[1] > left[0]]
        entry = _ENTRY[size].match(data, len(data) - left[side])
        assert entry
        found[side].add(entry[0])
        left[side] -= len(entry[0])
    return _by_name(before - after), _by_name(after - before)


def _take(entries: list[bytes], name: bytes) -> bytes | None:
    """Remove the file or folder of this name from entries that are in git's order."""
    for beginning in (name + b"\0", name + b"/"):
        place = bisect_left(entries, beginning, key=_git_order)
        if place < len(entries) and _git_order(entries[place]).startswith(beginning):
            return entries.pop(place)
    return None


def _has_legacy_modes(tree: Tree) -> bool:
    """Some old tools wrote these, and git mends them as it reads."""
    return b"040000 " in tree.data or b"100664 " in tree.data


def _by_name(entries: set[bytes]) -> dict[bytes, bytes]:
    return {entry[entry.index(b" ") + 1 : entry.index(b"\0")]: entry for entry in entries}


def _id(entry: bytes) -> str:
    return entry.partition(b"\0")[2].hex()


def _git_order(entry: bytes) -> bytes:
    """A folder sorts as if its name ended in a slash."""
    return entry[6:].replace(b"\0", b"/", 1) if entry.startswith(_FOLDER) else entry[7:]
