"""Keeping what is in sensitive files out of the text that models are given."""

import re
from collections.abc import Iterable, Sequence

from bernstein.core.paths import matches
from bernstein.extension import PromptFilter
from bernstein.runtime.ports import World

WITHHELD = "[withheld: sensitive]"
SHORTEST_SECRET = 8
LARGEST_FILE, MOST_BYTES = 1 << 20, 4 << 20


class SensitiveFilter(PromptFilter):
    """Keeps out sensitive files, and their lines wherever those turn up."""

    def __init__(self, patterns: Sequence[str], secrets: Iterable[str] = ()) -> None:
        self._patterns, self._secrets = patterns, set(secrets)

    @staticmethod
    async def at(world: World, commit: str) -> "SensitiveFilter":
        patterns, secrets, room = world.settings.permissions.sensitive, set[str](), MOST_BYTES
        # A pattern may itself be the path of a file that the user has not committed.
        paths = dict.fromkeys((*patterns, *await files_at(world, commit)))
        for path in (it for it in paths if is_sensitive(patterns, it)):
            if (
                room > 0
                and (data := await world.repository.read_for_prompt(commit, path))
                and b"\0" not in data
            ):
                secrets |= secrets_in(data)
                room -= len(data)
        return SensitiveFilter(patterns, secrets)

    def text(self, text: str) -> str:
        for secret in sorted((it for it in self._secrets if it in text), key=lambda it: (-len(it), it)):
            text = text.replace(secret, WITHHELD)
        return text

    def patch(self, patch: str) -> str:
        """A reviewer still sees that such a file changed."""
        files = re.split(r"(?m)^(?=diff --git )", patch)
        for at, file in enumerate(files):
            header = file.partition("\n")[0]
            sides = re.split(r' "?[ab]/', header)[1:]
            # A folder's name can end in " a" or " b", so every run of pieces is tried.
            paths = (" b/".join(sides[i:j]) for i in range(len(sides)) for j in range(i + 1, len(sides) + 1))
            if any(self.hides(_unquoted(path)) for path in paths):
                files[at] = f"{header}\n{WITHHELD}\n"
        return self.text("".join(files))

    def hides(self, path: str) -> bool:
        return is_sensitive(self._patterns, path)


async def files_at(world: World, commit: str) -> list[str]:
    """Those that a worktree begins with."""
    tracked = await world.repository.paths(commit) if await world.repository.resolve(commit) else []
    return [*tracked, *copied_files(world)]


def copied_files(world: World) -> list[str]:
    root, copied = world.repository.root, world.settings.worktree_setup.copy_files
    found = (it for pattern in copied for path in root.glob(pattern) for it in (path, *path.rglob("*")))
    return [str(it.relative_to(root)) for it in found]


def names(pattern: str, path: str, *, exactly: bool = False) -> bool:
    """As in `.gitignore`, a pattern with no slash before its end is a name at any depth."""
    pattern = pattern if "/" in pattern.rstrip("/") else f"**/{pattern}"
    return matches(pattern, path) if exactly else matches(pattern.lower(), path.lower())


def is_sensitive(patterns: Iterable[str], path: str) -> bool:
    return any(names(pattern, path) for pattern in patterns)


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
