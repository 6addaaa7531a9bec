"""The package's one entry. What does the work is imported only once a repository has a project."""

import os
import shlex
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bernstein.config.model import WorktreeSetup
from bernstein.environments import discovery
from bernstein.environments.contract import Installation, Shell, Workspace
from bernstein.environments.managers import LOCKS, MANAGERS, PACKAGE_FOLDERS
from bernstein.environments.variables import VIRTUALENVS, workspace_variables

if TYPE_CHECKING:
    from bernstein.environments.toolchain import Toolchain


class Installer:
    def __init__(
        self,
        checkout: Path,
        cache: Path,
        setup: WorktreeSetup,
        variables: Mapping[str, str],
        *,
        shares_programs: bool = True,
        image: str = "",
    ) -> None:
        """`variables` are the user's own. Without `shares_programs`, commands run in a container image."""
        self._checkout = checkout.resolve()
        self._cache = cache
        self._setup = setup
        self._variables = variables
        self._shares_programs, self._image = shares_programs, image

    def wanted(self, paths: Collection[str]) -> bool:
        """Whether `prepare` may have something to do for a commit with these tracked paths."""
        if self._setup.setup_command:
            return True
        return self._setup.install and (bool(discovery.candidates(paths)) or self._uses_python(paths))

    def installed(self, record: Path) -> list[str]:
        """The exact relative paths that set-up made in that workspace."""
        return Installation.read(record).made

    def contents(self, record: Path) -> dict[str, list[str]]:
        """For those of its folders that may also hold an agent's work, the files that set-up put there."""
        return {k: v for part in Installation.read(record).parts.values() for k, v in part.contents.items()}

    async def prepare(self, workspace: Workspace, shell: Shell) -> list[str]:
        """Returns warnings and raises SetupFailed. Afterwards, tracked files are as the commit has them."""
        if not self.wanted(workspace.tracked) and not workspace.record.exists():
            return []
        from bernstein.environments.preparation import prepare

        return await prepare(
            self._toolchain, workspace, shell, uses_python=self._uses_python(workspace.tracked)
        )

    def variables(self, folder: Path, record: Path, base: Mapping[str, str]) -> dict[str, str]:
        """The whole environment for a process in that workspace."""
        return workspace_variables(self._checkout, folder, Installation.read(record), base)

    def lock_files(self, paths: Collection[str], changed: Collection[str]) -> list[str]:
        """The tracked lock files of the projects that have a manifest among `changed`."""
        if self._setup.setup_command or not self._setup.install:
            return []
        return discovery.stale_locks(paths, changed)

    async def relock(self, workspace: Workspace, changed: Collection[str], shell: Shell) -> None:
        """Brings those lock files in line with the manifests on disk. Raises SetupFailed."""
        if locks := self.lock_files(workspace.tracked, changed):
            from bernstein.environments.relocking import relock

            await relock(workspace, locks, shell)

    def sync_commands(self, paths: Collection[str], changed: Collection[str]) -> list[str]:
        """What the user should run in their checkout after these files changed."""
        commands = []
        for (language, folder), names in sorted(discovery.changed_projects(paths, changed).items()):
            place = self._checkout / folder
            others = {"python": VIRTUALENVS, "node": (".pnp.cjs",)}.get(language, ())
            installed = any((place / name).exists() for name in (PACKAGE_FOLDERS[language], *others))
            if installed or (language == "python" and self._variables.get("VIRTUAL_ENV")):
                enter = f"cd {shlex.quote('./' * folder.startswith('-') + folder)} && " if folder else ""
                edited = {name for _, at, name in discovery.manifests(changed) if at == folder}
                commands.append(enter + _sync_command(language, names, edited))
        return commands

    def _uses_python(self, paths: Collection[str]) -> bool:
        """Whether the root needs a virtualenv even if no manifest asks for one."""
        if not self._shares_programs:
            return False
        if any(os.path.exists(self._checkout / name / "pyvenv.cfg") for name in VIRTUALENVS):
            return True
        if self._variables.get("VIRTUAL_ENV") or self._variables.get("CONDA_PREFIX"):
            return any(path.endswith(".py") for path in paths)
        return discovery.has_loose_python(paths)

    @cached_property
    def _toolchain(self) -> "Toolchain":
        from bernstein.environments.toolchain import Toolchain

        return Toolchain(
            self._checkout, self._cache, self._setup, self._variables, self._shares_programs, self._image
        )


def _sync_command(language: str, names: set[str], edited: set[str]) -> str:
    if locks := sorted(names & LOCKS.keys()):
        return MANAGERS[LOCKS[locks[-1]]].sync
    if language == "node":
        return MANAGERS["pnpm" if "pnpm-workspace.yaml" in names else "npm"].sync
    lists = sorted(name for name in names & edited if name.endswith(".txt"))
    return shlex.join(["pip", "install", *([word for name in lists for word in ("-r", name)] or ["-e", "."])])
