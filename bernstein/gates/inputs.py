"""Which files a gate's result depends on."""

import glob
import re
from collections.abc import Iterable
from typing import Literal

from bernstein.core.paths import matches, overlap
from bernstein.gates.files import declares_dependencies
from bernstein.gates.shell import scripts

_TOOL_SETTINGS = re.compile(
    r"(?:^|/)(?:\.(?:npmrc|yarnrc(?:\.yml)?|pnpmfile\.cjs|nvmrc|(?:node|python|ruby|java|go)-version|tool-versions"
    r"|gitattributes|gitmodules|lfsconfig)|(?:\.?mise|uv|poetry|pdm|bunfig)\.toml|pnpm-workspace\.yaml"
    r"|rust-toolchain(?:\.toml)?|go\.work(?:\.sum)?|(?:hatch|pdm)_build\.py|\.cargo/config(?:\.toml)?)$"
    r"|(?:^|/)(?:\.yarn/|patches/.*\.patch$)"
)
_INSTALLS = re.compile(
    r"(?:(?:p?npm|yarn|bun) (?:ci|i|install)|(?:uv |python3? -m )?pip3? install|uv (?:sync|venv)|poetry install"
    r"|pdm (?:install|sync)|go mod download|cargo fetch|corepack|cd)(?: [^$`<>]*)?|yarn(?: --\S+)*|"
)


def only_installs(command: str) -> bool:
    """Any other set-up may make one package's files from another's, which neither of them mentions."""
    return all(_INSTALLS.fullmatch(step.strip()) for step in re.split(r"[;&|\n]", command))


def defines_environment(path: str) -> bool:
    """Whether it helps to decide which packages and tools a workspace has. Such a file counts for every gate."""
    return declares_dependencies(path) or _TOOL_SETTINGS.search(path) is not None


class Inputs:
    """Globs, of which the last that matches a file decides. One with a leading `!` leaves the file out."""

    def __init__(self, globs: Iterable[str]) -> None:
        self.globs = tuple(globs)
        self._rules = [(it.removeprefix("!"), not it.startswith("!")) for it in reversed(self.globs)]
        self._otherwise = self.globs[0].startswith("!")

    def __hash__(self) -> int:
        return hash(self.globs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inputs) and self.globs == other.globs

    def with_scripts_of(self, commands: Iterable[str | None]) -> "Inputs":
        """A script that a command runs is a part of that command."""
        paths = {path for command in commands if command for path in scripts(command)}
        own = sorted(f"./{glob.escape(it)}" for it in paths if it != "." and not it.startswith(("/", "../")))
        return Inputs([*self.globs, *own])

    def has(self, path: str, *, may_be_folder: bool = False) -> bool:
        """A link or a submodule may be a folder, and then counts if anything in it could."""
        if may_be_folder:
            return self.of_folder(path) != "none"
        return next((counts for it, counts in self._rules if matches(it, path)), self._otherwise)

    def of_folder(self, folder: str) -> Literal["all", "none", "some"]:
        """Which of the files below it count, whatever they are."""
        verdicts = set()
        for pattern, counts in self._rules:
            if matches(pattern, folder):
                verdicts.add(counts)
                break
            if overlap(pattern, folder) or overlap(pattern, glob.escape(folder)):
                verdicts.add(counts)
        else:
            verdicts.add(self._otherwise)
        return "some" if len(verdicts) == 2 else "all" if True in verdicts else "none"
