"""A project within the repository, and the commands that it offers as gates."""

import posixpath
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from bernstein.gates.contract import Tree
from bernstein.gates.ecosystems.tools import tools_in
from bernstein.gates.shell import Which, missing_program
from bernstein.gates.tool_settings import TreeFolder

NOT_A_PROJECT = (
    r"(?i)(?:^|/)(?:\.[^/]*|_?(?:examples?|samples?|demos?|docs?|website|testdata|(?:__)?fixtures?(?:__)?"
    r"|templates?|vendor(?:ed)?|third[_-]?party|3rd[_-]?party|extern(?:al)?s?|deps|subprojects|contrib"
    r"|node_modules|bench\w*|fuzz\w*)|[^/]*\{\{[^/]*)/"
)
"""Folders whose checks are not the repository's own."""


@dataclass(frozen=True)
class DetectedGate:
    """Within one project, kind and check, offers come best first."""

    kind: str
    command: str
    needs: tuple[str, ...]
    """The programs that must be installed."""
    configured: bool = True
    """The project uses this tool. Otherwise it is a default for a user who asks for the kind."""
    check: str = ""
    """Tells apart one project's gates of one kind, as in `lint:format`."""
    includes: frozenset[str] = frozenset()
    """The tools that it runs by way of a script."""
    is_guess: bool = False
    """Only the names of files suggest it, so the project's own `test` target replaces it."""
    is_secondary: bool = False
    """If it cannot be run but another gate of its kind can, that is worth only a warning."""
    is_unenforced: bool = False
    """The project has a CI, and neither that nor its hooks run this."""
    purpose: str = ""
    """What it is needed for, where its name does not say."""
    project: str = ""
    folder: str = ""
    is_of_package: bool = False
    """Its folder is a member of a workspace, or a Go module."""
    tools: frozenset[str] = frozenset()
    missing: str | None = None
    """The program that is not installed."""
    why_missing: str = ""
    """If it is installed, but cannot be used."""


def offer(kind: str, command: str, *needs: str, configured: object = True) -> DetectedGate:
    """The kind `format` stands for lint's format check. It needs its first word, unless others are named."""
    kind, check = ("lint", "format") if kind == "format" else (kind, "")
    return DetectedGate(kind, command, needs or (command.split()[0],), bool(configured), check)


class ProjectFolder(TreeFolder):
    def __init__(self, tree: Tree, tracked: Collection[str], which: Which) -> None:
        """The repository's root. Other projects come from `at`."""
        super().__init__(tree, tracked)
        self.bins: tuple[str, ...] = ()
        """Its own folders of installed programs."""
        self.nested: tuple[str, ...] = ()
        """The projects of the same ecosystem inside it, by their relative paths."""
        self.automation = ""
        """The commands in the repository's CI, scripts and hooks, which show what it enforces."""
        self.workspaces: dict[str, dict[str, dict[str, Any]]] = {}
        """Each Node workspace's packages, kept since every one of them asks."""
        self._which = which

    def which(self, program: str) -> str | None:
        """As its gates would find it."""
        if "/" in program:
            return self._which(posixpath.join(self.path or ".", program.removeprefix("./")))
        own = (self._which(f"{self.path}/{folder}/{program}") for folder in self.bins if self.path)
        return next(filter(None, own), None) or self._which(program)

    def own(self, pattern: str) -> list[str]:
        """Like `matching`, without examples, vendored code and nested projects."""
        inner = tuple(f"{folder}/" for folder in self.nested)
        paths = self.matching(pattern)
        return [path for path in paths if not path.startswith(inner) and not re.search(NOT_A_PROJECT, path)]

    async def submodules(self) -> list[str]:
        """Those inside it. Their code is someone else's, and no task can mend it."""
        paths = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", await self.at("").text(".gitmodules"))
        prefix = f"{self.path}/" if self.path else ""
        return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]

    def uses(self, pattern: str) -> list[str]:
        """What follows this command in each place where the repository's CI, scripts or hooks run it."""
        return re.findall(rf"(?m)(?<![\w.=-])(?:{pattern})(?![\w./=:@-])([^;&|\n]*)", self.automation)

    def paths_given_to(self, pattern: str) -> str:
        """A formatter is often run on only some folders."""
        words = {word.rstrip("/") for rest in self.uses(pattern) for word in rest.split()}
        paths = [it for it in sorted(words) if self.matching(rf"{re.escape(it)}(?:/.*|(?<=\.py))")]
        return shlex.join(paths) if paths and "." not in words else "."

    def lacks(self, lines: list[str]) -> tuple[str, ...]:
        """The programs that these commands would surely not find. One with a path may yet be built."""
        found = (missing_program(line, self.which, ()) for line in lines if not line.startswith("-"))
        return tuple(it for it in found if it and re.fullmatch(r"\w[\w.+-]*", it))

    def placed(self, it: DetectedGate, ecosystem: str) -> DetectedGate:
        """The offer as it is run from the repository's root."""
        steps = (
            [f"cd {shlex.quote('./' + self.path if self.path[0] == '-' else self.path)}"] if self.path else []
        )
        if self.path and self.bins:
            steps.append(f'export PATH="{"".join(f"$PWD/{folder}:" for folder in self.bins)}$PATH"')
        return replace(
            it,
            command=" && ".join([*steps, it.command]),
            project=f"{ecosystem}:{self.path}" if self.path else ecosystem,
            folder=self.path,
            tools=tools_in(it.command),
            missing=next((program for program in it.needs if not self.which(program)), None),
        )
