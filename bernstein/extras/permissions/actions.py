"""A tool call, taken apart into the things that rules are about."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bernstein.adapters import hook_program
from bernstein.process.note import AgentPaths
from bernstein.shell_syntax import UNKNOWN as UNKNOWN

_STREAMS = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin", "/dev/tty", "/dev/fd/1", "/dev/fd/2")

LookUp = Callable[[str, str], Any]
"""As `hook.look_up`, on the agent's disk."""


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
    """For a folder: a pattern for the names of the files and folders in it that are touched too."""

    @property
    def unclear(self) -> bool:
        return UNKNOWN in ((setting_in(self.words) or self.words[0]) if self.words else self.target)


def setting_in(words: Sequence[str]) -> str:
    """`NAME=`, if the command only gives that variable a value."""
    found = re.match(r"\w+\+?=", words[0]) if len(words) == 1 else None
    return found[0] if found else ""


def program_of(words: Sequence[str]) -> str:
    """Its name, without its folder. `SHELL=/bin/sh` runs no shell."""
    return setting_in(words) or os.path.basename(words[0])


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
    look_up: LookUp = hook_program.look_up

    @staticmethod
    def of(paths: AgentPaths, files: Sequence[str], look_up: LookUp) -> "Place":
        def real(path: str) -> str:
            return str(look_up("real", path))

        home = paths.variables.get("HOME") or look_up("home", "")
        return Place(
            worktree=real(paths.worktree),
            checkout=real(paths.checkout),
            home=real(home),
            signals=real(paths.signals),
            scratch=real(paths.scratch),
            temporary=tuple(map(real, filter(None, (paths.variables.get("TMPDIR"), "/tmp")))),
            secrets=tuple(map(real, paths.secrets)),
            variables={**paths.variables, "HOME": home},
            files=[*files, *paths.copied] if paths.copied else files,
            look_up=look_up,
        )

    def real(self, path: str) -> str:
        return str(self.look_up("real", path))

    def is_folder(self, path: str) -> bool:
        return self.look_up("is_folder", path) is True

    def touching(
        self,
        kind: str,
        path: str,
        cwd: str,
        part_of: Sequence[str] = (),
        within: str = "",
        *,
        follow: bool = True,
    ) -> Iterator[Action]:
        """An action for each file that the path may mean. Without `follow`, a link at its end means only itself."""
        whole = os.path.join(cwd, path)
        if whole in _STREAMS:
            return
        if UNKNOWN in whole:
            yield Action(kind, whole, part_of=tuple(part_of))
            return
        matched = []
        if glob.has_magic(path):
            matched = self.look_up("matches", os.path.join(glob.escape(cwd), path))
        if len(matched) > hook_program.MOST_MATCHES:
            yield Action(kind, whole + UNKNOWN, part_of=tuple(part_of))
        for name in (whole, *matched):
            folder, last = os.path.split(name)
            # A link counts under its own name too, which is what a rule may know it by.
            itself = os.path.normpath(os.path.join(self.real(folder), last))
            for found in dict.fromkeys((self.real(name), itself) if follow else (itself,)):
                yield Action(kind, found, part_of=tuple(part_of), within=within)

    def shown(self, path: str) -> str:
        return os.path.relpath(path, self.worktree) if is_under(path, self.worktree) else path


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
