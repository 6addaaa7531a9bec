"""A tool call, taken apart into the things that rules are about."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

UNKNOWN = "\0"
"""Stands in a word for text that is known only once the command runs."""
MOST_MATCHES = 1000
_STREAMS = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin", "/dev/tty", "/dev/fd/1", "/dev/fd/2")


@dataclass(frozen=True)
class Action:
    kind: str
    """One of the kinds of rule."""
    target: str
    """A resolved path, a host, `server/tool`, a tool's name, or a command's words joined."""
    words: tuple[str, ...] = ()
    part_of: tuple[str, ...] = ()
    """The command that will do this. A rule that allows that command covers it."""
    within: str = ""
    """For a folder: a pattern for the names of the files in it that are touched too."""

    @property
    def unclear(self) -> bool:
        return UNKNOWN in (self.words[0] if self.words else self.target)


def command(words: Sequence[str], part_of: Sequence[str] = ()) -> Action:
    return Action("shell", " ".join(words), tuple(words), tuple(part_of))


def unreadable(why: str) -> Action:
    return Action("shell", why, (UNKNOWN,))


@dataclass(frozen=True)
class Place:
    """Where an agent works. Every path is absolute and has no links in it."""

    worktree: str
    checkout: str
    home: str
    signals: str
    scratch: str
    temporary: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    """Of the run's own, outside `.sdd`."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Those whose values commands may be taken to see."""
    files: Sequence[str] = ()
    """Those that the worktree began with."""

    def touching(
        self, kind: str, path: str, cwd: str, part_of: Sequence[str] = (), within: str = ""
    ) -> Iterator[Action]:
        """An action for each file that the path may mean. This is the only look at the disk."""
        whole = os.path.join(cwd, path)
        if whole in _STREAMS:
            return
        if UNKNOWN in whole:
            yield Action(kind, whole, part_of=tuple(part_of))
            return
        matched = []
        if glob.has_magic(path):
            matched = list(islice(glob.iglob(os.path.join(glob.escape(cwd), path)), MOST_MATCHES + 1))
        if len(matched) > MOST_MATCHES:
            yield Action(kind, whole + UNKNOWN, part_of=tuple(part_of))
        for name in (whole, *matched):
            folder, last = os.path.split(name)
            # A link counts under its own name too, which is what a rule may know it by.
            itself = os.path.normpath(os.path.join(os.path.realpath(folder), last))
            for found in dict.fromkeys((os.path.realpath(name), itself)):
                yield Action(kind, found, part_of=tuple(part_of), within=within)

    def shown(self, path: str) -> str:
        return os.path.relpath(path, self.worktree) if is_under(path, self.worktree) else path


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
