"""What is never part of anyone's change, whatever the repository ignores."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

from bernstein.git.objects import Objects
from bernstein.git.trees import changed_names

LITTER = (
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".DS_Store",
    "/node_modules",
    "/.venv",
)


async def may_hold_litter(objects: Objects, base: str, tree: str, patterns: Sequence[str]) -> bool:
    """False only if no changed path can match. The patterns are as in `.gitignore`, and git has the last word."""
    endings = [pattern.rstrip("/ ").rpartition("/")[2].lower() for pattern in patterns]
    if any("\\" in ending or "[" in ending or not ending.isascii() for ending in endings):
        return True
    names = await changed_names(objects, base, tree)
    return names is None or any(
        fnmatchcase(name.lower(), os.fsencode(ending)) for name in names for ending in endings
    )
