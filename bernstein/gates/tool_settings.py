"""Finds and reads the configuration of linters, type checkers and test runners."""

import configparser
import copy
import json
import posixpath
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

from bernstein.gates.contract import Readable
from bernstein.gates.files import decode

# Where each tool looks, in its own order: a file, and after `#` the section if the file is shared.
SOURCES: dict[str, tuple[str, ...]] = {
    "ruff": (".ruff.toml", "ruff.toml", "pyproject.toml#tool.ruff"),
    "flake8": ("setup.cfg#flake8", "tox.ini#flake8", ".flake8"),
    "pylint": ("pylintrc", ".pylintrc", "pyproject.toml#tool.pylint"),
    "mypy": ("mypy.ini", ".mypy.ini", "pyproject.toml#tool.mypy", "setup.cfg#mypy"),
    "pyright": ("pyrightconfig.json", "pyproject.toml#tool.pyright"),
    "pytest": (
        "pytest.toml",
        "pytest.ini",
        ".pytest.ini",
        "pyproject.toml#tool.pytest",
        "tox.ini#pytest",
        "setup.cfg#tool:pytest",
    ),
    "coverage": (".coveragerc", "setup.cfg#coverage", "tox.ini#coverage", "pyproject.toml#tool.coverage"),
    "bandit": (".bandit", "pyproject.toml#tool.bandit"),
    "tsc": ("tsconfig.json",),
    "tsconfig.base": ("tsconfig.base.json",),
    "tsconfig.app": ("tsconfig.app.json",),
    "eslint": (".eslintrc.json", "package.json#eslintConfig"),
    "jest": ("jest.config.json", "package.json#jest"),
    "mocha": (".mocharc.json", "package.json#mocha"),
    "biome": ("biome.json", "biome.jsonc"),
    "clippy": ("Cargo.toml#lints", "Cargo.toml#workspace.lints", "clippy.toml", ".clippy.toml"),
}

_STRING = r'("(?:[^"\\\n]|\\.)*+")'


def parse(path: str, text: str) -> dict[str, Any]:
    """A TOML, JSON or INI file. One that cannot be read is empty."""
    return _parse(path, text) or {}


def _parse(path: str, text: str) -> dict[str, Any] | None:
    try:
        if path.endswith(".toml"):
            return tomllib.loads(text)
        if path.endswith((".json", ".jsonc")):
            # TypeScript's and others' JSON allows comments and trailing commas.
            text = re.sub(_STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", r"\1", text, flags=re.DOTALL)
            document = json.loads(re.sub(_STRING + r"|,(?=\s*[}\]])", r"\1", text))
            return document if isinstance(document, dict) else {}
        ini = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
        ini.read_string(text)
        return {name: dict(ini[name]) for name in ini.sections()}
    except (ValueError, RecursionError, AttributeError, configparser.Error):
        return None


def table(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        value = document.get(key)
        document = value if isinstance(value, dict) else {}
    return document


def _section(name: str, document: dict[str, Any], section: str) -> dict[str, Any] | None:
    if name.endswith((".toml", ".json")):
        *parents, last = section.split(".")
        return table(document, *parents, last) if last in table(document, *parents) else None
    return {key: value for key, value in document.items() if key.startswith(section)} or None


@dataclass(frozen=True)
class ToolSettings:
    path: str
    values: dict[str, Any]


class TreeFolder:
    """One folder of a tree. Each file is read once."""

    def __init__(self, tree: Readable, tracked: Collection[str], path: str = "") -> None:
        self.path = path
        self._tree = tree
        self._tracked = tracked
        self._texts: dict[str, str] = {}
        self._listings: dict[str, list[str]] = {}

    def at(self, path: str) -> Self:
        """Another folder, by its path from the tree's root. The two share what they have read."""
        folder = copy.copy(self)
        folder.path = path
        return folder

    def has(self, *names: str) -> bool:
        return any(posixpath.join(self.path, name) in self._tracked for name in names)

    def matching(self, pattern: str) -> list[str]:
        """The files below it whose relative paths match a regular expression."""
        if self.path not in self._listings:
            prefix = f"{self.path}/" if self.path else ""
            self._listings[self.path] = [it[len(prefix) :] for it in self._tracked if it.startswith(prefix)]
        return sorted(filter(re.compile(pattern).fullmatch, self._listings[self.path]))

    async def text(self, name: str) -> str:
        path = posixpath.join(self.path, name)
        if path not in self._texts and self.has(name):
            self._texts[path] = decode(await self._tree.read(path))
        return self._texts.get(path, "")

    async def document(self, name: str) -> dict[str, Any]:
        return parse(name, await self.text(name))

    async def is_malformed(self, name: str) -> bool:
        return self.has(name) and _parse(name, await self.text(name)) is None

    async def settings(self, tool: str) -> ToolSettings | None:
        """The configuration that the tool would use here."""
        for source in SOURCES[tool]:
            name, _, section = source.partition("#")
            if self.has(name):
                document = await self.document(name)
                values = _section(name, document, section) if section else document
                if values is not None:
                    return ToolSettings(posixpath.join(self.path, name), values)
        return None
