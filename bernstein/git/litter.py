"""What is never part of anyone's change, whatever the repository ignores."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

LITTER = (
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".DS_Store",
    "/node_modules",
    "/.venv",
)


def may_hold_litter(paths: Sequence[bytes], patterns: Sequence[str]) -> bool:
    """False only if no path can match. The patterns are as in `.gitignore`, and git has the last word."""
    endings = [pattern.rstrip("/ ").rpartition("/")[2].lower() for pattern in patterns]
    if any("\\" in ending or "[" in ending or not ending.isascii() for ending in endings):
        return True
    names = {name for path in paths for name in path.lower().split(b"/")}
    return any(fnmatchcase(name, os.fsencode(ending)) for name in names for ending in endings)
