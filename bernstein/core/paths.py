"""Patterns over a repository's paths: a file, a folder, or a glob in which `**` crosses folders."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_WILDCARD = re.compile(r"[*?\[]")


def _parts(pattern: str) -> list[str]:
    return [part for part in pattern.split("/") if part not in ("", ".")]


def _part_matches(pattern: str, name: str) -> bool:
    # Brackets are ordinary in file names, as in `[id].tsx`.
    return pattern == name or fnmatchcase(name, pattern)


def matches(pattern: str, path: str) -> bool:
    """Whether the pattern names this path or a folder above it."""
    names = _parts(path)
    reached = {0}
    for part in _parts(pattern):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and _part_matches(part, names[at])}
        if not reached:
            return False
    return True


def matches_any(patterns: Iterable[str], path: str) -> bool:
    return any(matches(pattern, path) for pattern in patterns)


def overlap(first: str, second: str) -> bool:
    """Whether some path could match both. In doubt it says yes, which only costs parallelism."""
    for left, right in zip(_parts(first), _parts(second), strict=False):
        if "**" in (left, right):
            return True
        if not _parts_overlap(left, right):
            return False
    return True


def _parts_overlap(left: str, right: str) -> bool:
    if not (_WILDCARD.search(left) and _WILDCARD.search(right)):
        return _part_matches(left, right) or _part_matches(right, left)
    heads = sorted((_WILDCARD.split(part)[0] for part in (left, right)), key=len)
    tails = sorted((re.split(r"[*?\]]", part)[-1] for part in (left, right)), key=len)
    return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])
