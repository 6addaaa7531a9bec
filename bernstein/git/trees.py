"""Two questions that every task asks of trees, answered without starting a process.

Only the easy cases are answered. None leaves the rest to git.
"""

import re
from bisect import insort

from bernstein.git.objects import Objects, Tree

MOST_TREES_READ = 32

# Mode, name and id, by the length of an id in hex: SHA-1 or SHA-256.
_ENTRY = {size * 2: re.compile(rb"[0-7]+ [^\0]+\0.{%d}" % size, re.DOTALL) for size in (20, 32)}
_FOLDER = b"40000 "


async def merge_apart(objects: Objects, base: str | None, ours: str, theirs: str) -> str | None:
    """The merge of two sides that changed no file in common, and removed no folder that the other changed.

    Neither a rename nor a merge driver can then play a part, so this is the tree that git would make.
    """
    trees = await objects.trees(base, ours, theirs)
    if any(tree and _has_legacy_modes(tree) for tree in trees):
        return None
    listings = [_entries(tree) for tree in trees]
    old, mine, yours = map(set, listings)
    before, after, contested = _by_name(old - yours), _by_name(yours - old), _by_name(old ^ mine)
    kept, dropped, added = _by_name(mine - old), set(before.values()), []
    for name in before.keys() | after.keys():
        if name not in contested:
            added += [after[name]] if name in after else []
            continue
        original, own, other = before.get(name), kept.get(name), after.get(name)
        if not (own and other and all(it.startswith(_FOLDER) for it in (own, other, original or own))):
            return None
        inner = await merge_apart(objects, _id(original) if original else None, _id(own), _id(other))
        if inner is None:
            return None
        dropped.add(own)
        added.append(_FOLDER + name + b"\0" + bytes.fromhex(inner))
    merged = [entry for entry in listings[1] if entry not in dropped]
    for entry in added:
        insort(merged, entry, key=_git_order)
    return await objects.write("tree", b"".join(merged)) if merged else None


async def changed_names(objects: Objects, old: str, new: str) -> set[bytes] | None:
    """Every file's and folder's name on the path to anything that `new` adds or alters."""
    names: set[bytes] = set()
    pending: list[tuple[str | None, str]] = [(old, new)]
    for _ in range(MOST_TREES_READ):
        trees = await objects.trees(*pending.pop())
        if any(tree and _has_legacy_modes(tree) for tree in trees):
            return None
        before, after = (set(_entries(tree)) for tree in trees)
        replaced = _by_name(before - after)
        for name, entry in _by_name(after - before).items():
            names.add(name)
            if entry.startswith(_FOLDER):
                earlier = replaced.get(name, b"")
                pending.append((_id(earlier) if earlier.startswith(_FOLDER) else None, _id(entry)))
        if not pending:
            return names
    return None


def _entries(tree: Tree | None) -> list[bytes]:
    return _ENTRY[len(tree.id)].findall(tree.data) if tree else []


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
