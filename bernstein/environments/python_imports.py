"""Finds imports that work only because the user happens to have a package that nothing declares."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from anyio import to_thread

from bernstein.environments import virtualenvs
from bernstein.environments.contract import Workspace
from bernstein.environments.files import digest, stamp, text
from bernstein.process.command import run

_IMPORT = re.compile(
    r"""^[ \t]*(?:import[ \t]+([^#;\n]+)|from[ \t]+(\w+)[\w.]*[ \t]+import\b)"""
    r"""|(?:import_module|__import__)\(["'](\w+)""",
    re.M,
)


def imported_modules(source: str) -> set[str]:
    """Their top-level names."""
    found = _IMPORT.findall(source)
    return {name for groups in found for name in re.findall(r"(?:^|,)\s*(\w+)", "".join(groups))}


@dataclass
class UndeclaredImports:
    """One serves a whole run, so that each file and each environment is read once."""

    checkout: Path
    variables: Mapping[str, str]
    _by_blob: dict[str, set[str]] = field(default_factory=dict)
    _undeclared: dict[str, set[str]] = field(default_factory=dict)
    _committed: dict[str, set[str]] = field(default_factory=dict)

    async def are_new(
        self, workspace: Workspace, folder: str, sites: list[Path], declared: Collection[str]
    ) -> bool:
        """Whether the project in this folder has one that it does not have in the user's own commit."""
        used = await to_thread.run_sync(self._used, workspace, folder, sites, declared)
        return bool(used and used - await self._in_users_commit(folder))

    def _used(
        self, workspace: Workspace, folder: str, sites: list[Path], declared: Collection[str]
    ) -> set[str]:
        key = digest(list(map(stamp, sites)), sorted(declared))
        if key not in self._undeclared:
            installed = virtualenvs.distributions(sites)
            others = installed.keys() - virtualenvs.with_requirements(declared, installed)
            self._undeclared[key] = {each for name in others for each in virtualenvs.modules(installed[name])}
        used: set[str] = set()
        prefix = f"{folder}/" if folder else ""
        for path, blob in workspace.tracked.items() if self._undeclared[key] else ():
            if path.endswith(".py") and path.startswith(prefix):
                if blob not in self._by_blob:
                    self._by_blob[blob] = imported_modules(text(workspace.folder / path))
                used |= self._by_blob[blob] & self._undeclared[key]
        return used

    async def _in_users_commit(self, folder: str) -> set[str]:
        if folder not in self._committed:
            paths = f":(top){folder}/*.py" if folder else "*.py"
            options = ("-h", "--no-color", "--no-line-number", "--no-column")
            argv = ["git", "grep", *options, "import", "HEAD", "--", paths]
            done = await run(argv, cwd=self.checkout, env=self.variables, timeout=float("inf"))
            self._committed[folder] = await to_thread.run_sync(imported_modules, os.fsdecode(done.stdout))
        return self._committed[folder]
