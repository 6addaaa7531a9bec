"""Whether a rule is about an action. An allow rule must fit exactly; a rule that restricts errs toward fitting."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from bernstein.config.permissions import split_rule
from bernstein.extras.permissions.actions import UNKNOWN, Action, Place, is_under, program_of, setting_in
from bernstein.extras.permissions.programs import git_call
from bernstein.extras.permissions.sensitive import names

_SHORT_FLAGS = re.compile(r"-[a-zA-Z]+")
_SHORT_FOR = {"--force": "f", "--recursive": "r", "-R": "r"}


@dataclass(frozen=True)
class PermissionRule:
    kind: str
    pattern: str

    @classmethod
    def of(cls, text: str) -> "PermissionRule":
        return cls(*split_rule(text))

    def __str__(self) -> str:
        return self.kind if self.pattern == "*" else f"{self.kind}({self.pattern})"

    @cached_property
    def _words(self) -> list[str]:
        return shlex.split(self.pattern)

    def allows(self, action: Action, place: Place) -> bool:
        if action.kind != self.kind:
            return False
        if action.unclear:
            return self.kind == "network" and self.pattern == "*"
        if self.kind == "shell":
            return _begins(action.words, self._words)
        if self.kind in ("read", "write"):
            return self._names(action.target, place, exactly=True)
        return self._is_name(action.target)

    def restricts(self, action: Action, place: Place) -> bool:
        if action.kind != self.kind or (action.unclear and self.pattern != "*"):
            return False
        if self.pattern == "*":
            return True
        if self.kind == "shell":
            return self._is_program(action.words) and self._has_arguments(action.words)
        if self.kind in ("read", "write"):
            return any(self._names(path, place, exactly=False) for path in _touched(action, place))
        return self._is_name(action.target)

    def might_restrict(self, action: Action) -> bool:
        """It turns on something that is known only once the command runs."""
        if action.kind != self.kind or action.kind != "shell" or action.unclear:
            return action.kind == self.kind and action.unclear
        if setting := setting_in(action.words):
            return UNKNOWN in action.target and self._words[0].startswith(setting)
        if not self._is_program(action.words):
            return False
        wanted, given = _operands(self._words[1:]), _operands(_arguments(action.words))
        fits = all(UNKNOWN in it or fnmatchcase(it, want) for it, want in zip(given, wanted, strict=False))
        return fits and any(UNKNOWN in word for word in action.words)

    def _is_program(self, words: Sequence[str]) -> bool:
        wanted = self._words[0].lower()
        return fnmatchcase(words[0].lower(), wanted) or fnmatchcase(
            program_of(words).lower(), os.path.basename(wanted)
        )

    def _has_arguments(self, words: Sequence[str]) -> bool:
        """Its operands in order, with anything between them, and its options in any order or grouping."""
        given = iter(words[1:])
        operands = (want for want in _operands(self._words[1:]) if want != "*")
        if not all(any(fnmatchcase(it, want) for it in given) for want in operands):
            return False
        letters = {letter for word in words[1:] for letter in _letters(word)}
        return all(
            any(fnmatchcase(it, want) or it.startswith(want + "=") for it in words[1:])
            or (_letters(want) and letters.issuperset(_letters(want)))
            for want in self._words[1:]
            if want.startswith("-")
        )

    def _names(self, path: str, place: Place, *, exactly: bool) -> bool:
        pattern = place.home + self.pattern[1:] if self.pattern.startswith("~/") else self.pattern
        if pattern.startswith("/"):
            fixed = re.match(r"[^*?\[]*(/|$)", pattern)
            assert fixed
            return names(f"{place.real(fixed[0])}/{pattern[fixed.end() :]}", path, exactly=exactly)
        # The user's checkout has the same files.
        roots = (place.worktree,) if exactly else (place.worktree, place.checkout)
        root = next((it for it in roots if is_under(path, it)), None)
        return root is not None and names(pattern, path[len(root) :], exactly=exactly)

    def _is_name(self, name: str) -> bool:
        pattern = f"{self.pattern}/*" if self.kind == "mcp" and "/" not in self.pattern else self.pattern
        # CLIs differ in which of the two they keep in a server's name.
        alike = str.maketrans("-", "_") if self.kind == "mcp" else {}
        return fnmatchcase(name.lower().translate(alike), pattern.lower().translate(alike))


def _begins(words: Sequence[str], wanted: Sequence[str]) -> bool:
    """A lone `*` stands for any number of words."""
    if not wanted:
        return True
    if wanted[0] == "*":
        return any(_begins(words[at:], wanted[1:]) for at in range(len(words) + 1))
    if not words or UNKNOWN in words[0] or (".." in words[0].split("/") and words[0] != wanted[0]):
        return False
    return (words[0] == wanted[0] or fnmatchcase(words[0], wanted[0])) and _begins(words[1:], wanted[1:])


def _arguments(words: Sequence[str]) -> Sequence[str]:
    if program_of(words) != "git":
        return words[1:]
    call = git_call(words)
    return [call.command, *call.arguments]


def _operands(words: Sequence[str]) -> list[str]:
    return [word for word in words if not word.startswith("-")]


def _letters(word: str) -> str:
    return _SHORT_FOR.get(word) or (word[1:].replace("R", "r") if _SHORT_FLAGS.fullmatch(word) else "")


def _touched(action: Action, place: Place) -> list[str]:
    if not action.within:
        return [action.target]
    root = place.worktree if is_under(action.target, place.worktree) else place.checkout
    below = (path for file in place.files if is_under(path := f"{root}/{file}", action.target))
    names_below = {path: path[len(action.target) :].split("/") for path in below}
    return [
        action.target,
        *(path for path, parts in names_below.items() if any(fnmatchcase(it, action.within) for it in parts)),
    ]
