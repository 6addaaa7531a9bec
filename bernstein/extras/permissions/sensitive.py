"""Keeping what is in sensitive files out of the text that models are given."""

import re
from collections.abc import Iterable, Sequence

from bernstein.core.paths import matches

WITHHELD = "[withheld: sensitive]"
SHORTEST_SECRET = 8
LARGEST_FILE = 1 << 20


def names(pattern: str, path: str, *, exactly: bool = False) -> bool:
    """As in `.gitignore`, a pattern with no slash before its end is a name at any depth."""
    pattern = pattern if "/" in pattern.rstrip("/") else f"**/{pattern}"
    return matches(pattern, path) if exactly else matches(pattern.lower(), path.lower())


def is_sensitive(patterns: Iterable[str], path: str) -> bool:
    return any(names(pattern, path) for pattern in patterns)


def screened_patch(patterns: Sequence[str], patch: str) -> str:
    """A reviewer still sees that such a file changed."""
    files = re.split(r"(?m)^(?=diff --git )", patch)
    for at, file in enumerate(files):
        header = file.partition("\n")[0]
        sides = re.split(r' "?[ab]/', header)[1:]
        # A folder's name can end in " a" or " b", so every run of pieces is tried.
        paths = (" b/".join(sides[i:j]) for i in range(len(sides)) for j in range(i + 1, len(sides) + 1))
        if any(is_sensitive(patterns, _unquoted(path)) for path in paths):
            files[at] = f"{header}\n{WITHHELD}\n"
    return "".join(files)


def _unquoted(path: str) -> str:
    if not path.endswith('"'):
        return path
    return path[:-1].encode().decode("unicode_escape").encode("latin-1", "replace").decode(errors="replace")


def secrets_in(data: bytes) -> set[str]:
    """Its lines, and the values in those that look like settings. Short ones would match ordinary text."""
    found = set()
    for line in data[:LARGEST_FILE].decode(errors="replace").splitlines():
        value = re.split(r"[=:]", line, maxsplit=1)[-1]
        found |= {line.strip(), value.strip().strip("\"',"), *(it.strip("\"' ") for it in line.split(","))}
    return {text for text in found if len(text) >= SHORTEST_SECRET}


def screened(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted((it for it in secrets if it in text), key=lambda it: (-len(it), it)):
        text = text.replace(secret, WITHHELD)
    return text
