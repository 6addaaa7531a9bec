"""What every sandbox of a run is shown beyond its worktree: the user's tools, and nothing around them.

It is worked out from the user's own PATH and checkout, never from a worktree, where an agent could leave a
link to whatever it would like to read.
"""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path

from bernstein.config.model import Settings
from bernstein.errors import InputError
from bernstein.git.private import object_stores, submodules
from bernstein.journal import layout
from bernstein.process.environment import path_for_agents
from bernstein.sandboxes.bubblewrap import SYSTEM
from bernstein.sandboxes.contract import Mount, SandboxError
from bernstein.workspaces.location import checkout_of

_WHOLE = {"node_modules", ".pyenv", ".nvm", ".volta", ".asdf", ".rbenv", ".sdkman", ".linuxbrew", "mise"}
"""Folders that hold programs and what they load, and nothing else."""
_UNDER_HOME = (".rustup", ".cargo/registry", ".cargo/git", "go/pkg/mod", ".m2/repository", ".tool-versions")
_NAMED_BY = (
    "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "RUSTUP_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
)  # fmt: skip
_OURS = ("bernstein", "bernstein_actors", "bernstein_mailbox", "bernstein_supervisors")
_MOST_LINKS = 10
_GOLDEN_SUITE = Path(__file__).parents[1] / "extras/measure/evaluation/golden.yaml"
"""Our package is shown, and this file in it holds hidden tests."""


class SharedMounts:
    def __init__(
        self,
        settings: Settings,
        root: Path,
        common: Path,
        environment: Mapping[str, str],
        keys: Sequence[Path] = (),
    ) -> None:
        self._settings, self._root, self._common, self._environment = settings, root, common, environment
        home = Path(os.path.normpath(environment.get("HOME") or "/"))
        self.home = home if home.is_absolute() and home.name else Path("/home/sandbox")
        self._records = [root / layout.FOLDER, common, *(key.resolve() for key in keys)]
        if key := environment.get("BERNSTEIN_AUDIT_KEY_PATH"):
            self._records.append(Path(key).resolve())
        self.hidden = [str(path) for path in (root, *self._records, _GOLDEN_SUITE)]

    def mounts(self, *, programs: bool) -> list[Mount]:
        own = self._settings.sandbox
        shown = [*(self._programs if programs else ()), *self._lent, *self._asked("read_only", own.read_only)]
        writable = [Mount(str(path), writable=True) for path in self._asked("writable", own.writable)]
        return [*(Mount(str(path)) for path in shown), *writable]

    def beside(self, workspace: Path) -> list[Mount]:
        """What its git reads in place, and the checkout's neighbours that the user shows, where `..` leads."""
        stores = [Mount(str(it)) for it in object_stores(self._common / "objects") if it.exists()]
        shown = self._asked("read_only", self._settings.sandbox.read_only)
        # Our copies of the run's other repositories. No sandbox may write in the folder that holds them.
        folder = workspace.parent
        beside = folder.iterdir() if checkout_of(folder.parent) == self._root else iter(())
        copies = [it for it in beside if it != workspace and not it.is_symlink()]
        near = {workspace.with_name(it.name): it for it in shown if it.parent == self._root.parent}
        return [
            *stores,
            *(Mount(str(it), source=str(source)) for it, source in near.items() if it not in copies),
            *(Mount(str(it)) for it in copies),
        ]

    def _asked(self, setting: str, entries: tuple[str, ...]) -> Iterator[Path]:
        for entry in entries:
            path = self.home / entry[2:] if entry.partition("/")[0] == "~" else self._root / entry
            if not os.path.exists(path):
                raise InputError(
                    f"sandbox.{setting}: {entry!r} does not exist. Make it, or remove the entry."
                )
            if not self._may_show(path):
                raise InputError(
                    f"sandbox.{setting}: {entry!r} would open HOME, your checkout, .git or .sdd. Name a smaller folder."
                )
            yield Path(os.path.normpath(path))

    def _may_show(self, path: Path) -> bool:
        real = path.resolve()
        if any(it.resolve().is_relative_to(real) for it in (self.home, self._root)):
            return False
        return not any(real.is_relative_to(it) or it.is_relative_to(real) for it in self._records)

    @cached_property
    def _lent(self) -> list[Path]:
        """What workspaces have links to."""
        linked = (self._root / name for name in self._settings.worktree_setup.symlink_dirs)
        return [path for path in linked if path.exists() and self._may_show(path)]

    @cached_property
    def _programs(self) -> list[Path]:
        search = path_for_agents(self._root, self._environment)
        wanted = [self._environment.get(name, "") for name in _NAMED_BY]
        wanted += [sys.prefix, *self._environment.get("PYTHONPATH", "").split(os.pathsep)]
        wanted += [import_module(package).__path__[0] for package in _OURS]
        found = {Path(it) for it in wanted if os.path.isabs(it)} | {self.home / it for it in _UNDER_HOME}
        for entry in (*search.split(os.pathsep), os.path.dirname(sys.executable)):
            folder = Path(os.path.normpath(entry))
            if folder.is_absolute() and not self._in_system(folder.resolve()):
                found.update(self._installation(folder))
                for target in _targets(folder):
                    found.update(self._installation(target.parent) if target.parent != folder else ())
                    found.add(target)
        shown: list[Path] = []
        for path in sorted(found):
            covered = self._in_system(path) or any(path.is_relative_to(outer) for outer in shown)
            if not covered and os.path.exists(path) and self._may_show(path):
                shown.append(path)
        return shown

    def _installation(self, folder: Path) -> list[Path]:
        """A folder of programs, with what they load."""
        for outer in reversed((folder, *folder.parents)):
            marked = any(os.path.exists(outer / mark) for mark in ("pyvenv.cfg", "conda-meta"))
            if (outer.name in _WHOLE or marked) and self._may_show(outer):
                return [outer]
        if folder.name != "bin" or folder.is_relative_to(self._root):
            return [folder]
        return [folder, *(folder.with_name(name) for name in ("lib", "lib64", "libexec", "include"))]

    def _in_system(self, path: Path) -> bool:
        masked = path.is_relative_to(self.home) or path.is_relative_to(self._root)
        return not masked and any(path.is_relative_to(folder) for folder in SYSTEM)


def pinned_submodules(workspace: Path) -> list[Mount]:
    """Our git enters submodules and obeys the config that their `.git` names, so none may be swapped.

    A mount point cannot be renamed or removed, so each folder on the way is mounted on itself.
    """
    git_dir = workspace / ".git"
    if not (pinned := list(_pinned(git_dir, workspace))):
        return []
    (git_dir / "modules").mkdir(exist_ok=True)
    return [Mount(str(git_dir), writable=True), Mount(str(git_dir / "modules")), *pinned]


def _pinned(git_dir: Path, checkout: Path) -> Iterator[Mount]:
    for relative in submodules(git_dir):
        folder, link = checkout / relative, checkout / relative / ".git"
        if folder.resolve() != folder or not folder.is_dir():
            raise SandboxError(f"The submodule {relative} is not a folder of the workspace.")
        yield from (Mount(str(checkout / parent), writable=True) for parent in relative.parents[:-1])
        if (listed := checkout / ".gitmodules").is_file() and not listed.is_symlink():
            yield Mount(str(listed))  # Our git would fetch from any address that was put there.
        yield Mount(str(folder), writable=link.exists())
        if link.exists():
            yield Mount(str(link))
            yield from _pinned(link, folder)


def _targets(folder: Path) -> Iterator[Path]:
    """Every step of the way from each link to its program."""
    with contextlib.suppress(OSError):
        for path in list(folder.iterdir()):
            for _ in range(_MOST_LINKS if os.path.isfile(path) and os.access(path, os.X_OK) else 0):
                if not path.is_symlink():
                    break
                path = Path(os.path.normpath(path.parent.resolve() / path.readlink()))
                yield path
