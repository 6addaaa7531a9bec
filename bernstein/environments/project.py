"""A project in one workspace: what defines its environment, and how that is installed."""

import os
import posixpath
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from anyio import to_thread

from bernstein.environments.commands import CommandFailure, brief, run_in
from bernstein.environments.contract import SetupFailed, Shell, Workspace
from bernstein.environments.copies import Relocation, copy_relocated
from bernstein.environments.files import content, digest, is_behind_link, joined, remove, stamp
from bernstein.environments.managers import MANAGERS, MANIFESTS, PACKAGE_FOLDERS
from bernstein.environments.toolchain import Toolchain

_FORMAT = 2
VERSION_FILES = (".tool-versions", "mise.toml", ".mise.toml")


class PackageProject:
    """Paths are relative to the workspace. Python and Node refine this, and reading it may block."""

    def __init__(
        self, toolchain: Toolchain, workspace: Workspace, shell: Shell, folder: str, manager: str
    ) -> None:
        self.toolchain = toolchain
        self.workspace = workspace
        self.shell = shell
        self.folder = folder
        self.manager_name = manager
        self.manager = MANAGERS[manager]
        self.name = f"{self.manager.language}:{folder}"
        self.locked = bool(self.tracked(folder, self.manager.locks))
        self.members = [folder]
        """The folders of the packages that are installed together."""
        self.manifests = self.tracked(folder, (*MANIFESTS[self.manager.language], *self.manager.locks))
        self.local_files: set[str] = set()
        """Archives, patches and folders that are copied in. No manager notices every change in them."""
        self.key_inputs: list[object] = []
        """What else the environment depends on."""
        self.shortfalls: list[str] = []
        """The ways in which what was installed falls short of the manifests."""

    def tracked(self, folder: str, names: Iterable[str]) -> set[str]:
        return {path for name in names if (path := joined(folder, name)) in self.workspace.tracked}

    def below(self, path: str) -> set[str]:
        """The tracked files at this path."""
        if path in self.workspace.tracked:
            return {path}
        paths = self._sorted_paths
        return set(paths[bisect_left(paths, f"{path}/") : bisect_left(paths, f"{path}0")])  # "0" follows "/".

    @cached_property
    def _sorted_paths(self) -> list[str]:
        return sorted(self.workspace.tracked)

    def is_outside(self, path: str) -> bool:
        """Such a dependency is noted by the times of its manifests."""
        if outside := path.partition("/")[0] == ".." or posixpath.isabs(path):
            place = Path(os.path.normpath(self.toolchain.checkout / path))
            names = MANIFESTS[self.manager.language]
            self.key_inputs.append(
                [stamp(place / name) for name in names] if place.is_dir() else stamp(place)
            )
            self.key_inputs += self.workspace.linked_commits  # It may be installed as a copy.
        return outside

    @cached_property
    def package_folders(self) -> list[str]:
        return [joined(self.folder, PACKAGE_FOLDERS[self.manager.language])]

    def is_left_alone(self) -> bool:
        """The user linked or committed the packages."""
        folder = self.package_folders[0]
        if self.toolchain.is_linked(folder) or is_behind_link(self.workspace.folder, folder):
            return True
        return bool(self.below(folder))

    def relevant_content(self, path: Path) -> object:
        """As much of a manifest as bears on the environment."""
        return content(path)

    def summary(self, path: str) -> object:
        """The same, for the key."""
        return self.workspace.tracked[path]

    def differing(self, paths: Collection[str]) -> list[str]:
        """Those that are not as in the user's checkout."""
        roots = (self.workspace.folder, self.toolchain.checkout)
        return [
            path
            for path in paths
            if self.relevant_content(roots[0] / path) != self.relevant_content(roots[1] / path)
        ]

    def is_as_in_checkout(self) -> bool:
        return not self.differing(self.manifests | self.local_files)

    async def key(self) -> str:
        return await to_thread.run_sync(self._key)

    def _key(self) -> str:
        paths = self.manifests | self.local_files | self.tracked(self.folder, VERSION_FILES)
        summaries = {path: self.summary(path) for path in paths}
        users = [stamp(self.toolchain.checkout / folder) for folder in self.package_folders]
        program = stamp(self.toolchain.which(self.manager.program))
        shares = self.toolchain.shares_programs or self.toolchain.image
        return digest(
            _FORMAT,
            self.name,
            self.manager_name,
            summaries,
            self.key_inputs,
            users,
            program,
            shares,
            *self.workspace.linked,
        )

    def is_usable(self) -> bool:
        """Whether what the installed files need from outside the workspace is still there."""
        return True

    def scripts(self) -> list[tuple[str, str]]:
        """The folder and command of each step of an install that depends on the source."""
        return []

    async def clear(self) -> None:
        await to_thread.run_sync(remove, self.workspace.folder, self.package_folders)

    async def copy_users(self) -> bool:
        """Copies in what the user installed, as it is. False if there is nothing."""
        checkout, folder = self.toolchain.checkout, self.workspace.folder
        if not self.toolchain.shares_programs or not (checkout / self.package_folders[0]).is_dir():
            return False
        sources = {path: (checkout / path).resolve() for path in self.package_folders}
        moves = {str(source): str(folder / path) for path, source in sources.items()}
        relocation = Relocation({**self.workspace.linked, **moves, str(checkout): str(folder)})
        for path, source in sources.items():
            if source.is_dir():
                await copy_relocated(source, folder / path, relocation)
        return True

    def may_seed(self) -> bool:
        """Whether the manager would turn a copy of what the user installed into what the commit declares."""
        return not any((self.toolchain.checkout / path).exists() for path in self.differing(self.local_files))

    async def run_any(self, commands: Sequence[str], options: str = "") -> CommandFailure | None:
        """Tries each until one succeeds."""
        failure = None
        for command in commands:
            command = command.replace("{options}", options).strip()
            failure = await run_in(self.shell, self.folder, command, brief(command))
            if failure is None or failure.code is None:
                break
        return failure

    async def run_manager(self, *, strict: bool) -> CommandFailure | None:
        if await to_thread.run_sync(self.may_seed):
            await self.copy_users()
        return await self.run_any(self.manager.strict if strict else self.manager.lenient)

    async def install(self) -> None:
        """Raises SetupFailed. A project that the user has as it is here may fall back on less."""
        await self.clear()
        if not (failure := await self.run_manager(strict=self.locked)):
            return
        if not await to_thread.run_sync(self.is_as_in_checkout):
            raise self._error(failure)
        await self.clear()
        await self.workspace.restore()
        if self.locked and self.manager.lenient and failure.code not in (None, 127):
            if not await self.run_manager(strict=False):
                self.shortfalls.append(
                    f"{failure}. Packages were installed without holding to the lock file."
                )
                return
            await self.clear()
        if await self.copy_users():
            self.shortfalls.append(f"{failure}. Workspaces use a copy of the packages that you installed.")
        elif failure.code == 127 and self.manager.language not in ("python", "node"):
            # Often a Gemfile for a side tool, which this user never runs.
            self.shortfalls.append(f"{failure}. Its packages are not installed.")
        else:
            raise self._error(failure)

    def _error(self, failure: CommandFailure) -> SetupFailed:
        if (
            failure.code == 127
            and self.manager_name != "pip"
            and not self.toolchain.which(self.manager.program)
        ):
            return failure.error(f"Install {self.manager.program}")
        return failure.error()


def matching_folders(root: str, patterns: Sequence[str], folders: Iterable[str]) -> list[str]:
    """The members of a workspace. A pattern that starts with `!` leaves folders out."""
    wanted = [joined(root, each).split("/") for each in patterns if not each.startswith("!")]
    unwanted = [joined(root, each[1:]).split("/") for each in patterns if each.startswith("!")]
    return [
        folder
        for folder in sorted(folders)
        if folder != root
        and any(_matches(pattern, folder.split("/")) for pattern in wanted)
        and not any(_matches(pattern, folder.split("/")) for pattern in unwanted)
    ]


def _matches(pattern: list[str], parts: list[str]) -> bool:
    if not pattern:
        return not parts
    if pattern[0] == "**":
        return any(_matches(pattern[1:], parts[n:]) for n in range(len(parts) + 1))
    choices = pattern[0][1:-1].split(",") if re.fullmatch(r"\{.*\}", pattern[0]) else pattern[:1]
    return bool(parts) and any(fnmatchcase(parts[0], c) for c in choices) and _matches(pattern[1:], parts[1:])
