"""Gives a worktree what git leaves out, and makes its tools import the worktree's own code."""

import os
import re
import shutil
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from bernstein.config.model import WorktreeSetup
from bernstein.errors import InputError
from bernstein.git.editable_installs import EditableInstalls, find_editable_installs, source_path
from bernstein.git.node_links import NodeModules, find_node_modules

_VIRTUALENVS = (".venv", "venv")
_MADE_BY_SETUP = ("node_modules", *_VIRTUALENVS, "*.egg-info")
_RENAMED_PACKAGES = ".bernstein-imports"


def _inside(setting: str, entries: tuple[str, ...]) -> tuple[Path, ...]:
    paths = tuple(Path(os.path.normpath(entry)) for entry in entries)
    for entry, path in zip(entries, paths, strict=True):
        if path.is_absolute() or not path.parts or path.parts[0] in ("..", ".git", ".sdd"):
            raise InputError(f"worktree_setup.{setting}: '{entry}' must be a path inside the project.")
    return paths


def _pattern(path: Path) -> str:
    """Matches just this path. It has no closing slash, since that would miss a link."""
    return "/" + re.sub(r"([*?\[\\]| $)", r"\\\1", path.as_posix())


def _is_free(worktree: Path, path: Path) -> bool:
    """Nothing is there, and no link or file lies on the way, through which a write would go elsewhere."""
    if os.path.lexists(worktree / path):
        return False
    above = (worktree / parent for parent in path.parents[:-1])
    return not any(parent.is_symlink() or parent.is_file() for parent in above)


def _virtualenv_in(folder: Path) -> Path | None:
    return next((folder / name for name in _VIRTUALENVS if (folder / name / "bin").is_dir()), None)


class Furnishing:
    """The main checkout is surveyed once, when first needed."""

    def __init__(self, root: Path, setup: WorktreeSetup, environment: Mapping[str, str]) -> None:
        self._root = root.resolve()
        self._setup_command = setup.setup_command
        self._inherited = environment
        self._copy_files = _inside("copy_files", setup.copy_files)
        self._symlink_dirs = _inside("symlink_dirs", setup.symlink_dirs)
        keep_dirs = (path.as_posix() for path in _inside("keep_dirs", setup.keep_dirs))
        self.kept: tuple[str, ...] = (*(_MADE_BY_SETUP if setup.setup_command else ()), *keep_dirs)
        """Patterns for `git clean -e`."""

    @cached_property
    def private(self) -> tuple[str, ...]:
        """Patterns, as in `.gitignore`, for what must never be committed."""
        paths = [*self._copies, *self._links, *(modules.place for modules in self._node_modules)]
        if self._editable.renamed:
            paths.append(Path(_RENAMED_PACKAGES))
        return tuple(dict.fromkeys([*map(_pattern, paths), *self.kept]))

    def furnish(self, worktree: Path) -> None:
        """Fills in what is missing after a checkout and clean. What is there is left alone."""
        self.copy_into(worktree)
        for modules in self._node_modules:
            if _is_free(worktree, modules.place) and (worktree / modules.place.parent).is_dir():
                modules.lend(worktree)
        links = {path: self._root / path for path in self._links}
        links |= {
            Path(_RENAMED_PACKAGES, name): worktree / path for name, path in self._editable.renamed.items()
        }
        for path, target in links.items():
            if _is_free(worktree, path):
                (worktree / path).parent.mkdir(parents=True, exist_ok=True)
                (worktree / path).symlink_to(target)

    def copy_into(self, worktree: Path) -> None:
        for path in self._copies:
            if _is_free(worktree, path) and (self._root / path).is_file():
                (worktree / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self._root / path, worktree / path)

    def strip(self, worktree: Path) -> None:
        """Removes the links, so that deleting the worktree cannot reach the main checkout."""
        for path in (*self._symlink_dirs, *(modules.place for modules in self._node_modules)):
            place = worktree / path
            if any((worktree / parent).is_symlink() for parent in path.parents[:-1]):
                continue
            if place.is_symlink():
                place.unlink()
            elif path.name == "node_modules":
                shutil.rmtree(place, ignore_errors=True)  # It never follows a link.

    def environment(self, worktree: Path) -> dict[str, str]:
        """Variables to add for whatever runs in the worktree."""
        virtualenv = None if self._other_virtualenv else _virtualenv_in(worktree)
        own = virtualenv if virtualenv and not virtualenv.is_symlink() else None
        variables = {"VIRTUAL_ENV": str(own)} if own else {}
        if (path := self._search_path(worktree, own)) != self._inherited.get("PATH"):
            variables["PATH"] = path
        inherited = filter(None, self._inherited.get("PYTHONPATH", "").split(os.pathsep))
        imports = [self._redirected(entry, worktree) for entry in inherited]
        imports += [str(worktree / folder) for folder in self._editable.folders]
        if self._editable.renamed:
            imports.append(str(worktree / _RENAMED_PACKAGES))
        if imports:
            variables["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(imports))
        return variables

    def search_path(self) -> str:
        """The PATH that gates get, as it would be in the main checkout."""
        return self._search_path(self._root, None)

    def _search_path(self, checkout: Path, own_virtualenv: Path | None) -> str:
        virtualenv = own_virtualenv or (None if self._other_virtualenv else _virtualenv_in(self._root))
        first = [virtualenv / "bin"] if virtualenv else []
        first += [base / "node_modules/.bin" for base in (checkout, self._root)]
        present = dict.fromkeys(str(folder) for folder in first if folder.is_dir())
        return os.pathsep.join([*present, self._inherited.get("PATH", os.defpath)])

    def _redirected(self, entry: str, worktree: Path) -> str:
        inside = source_path(self._root, Path(entry)) if os.path.isabs(entry) else None
        return entry if inside is None else str(worktree / inside)

    @cached_property
    def _other_virtualenv(self) -> bool:
        active = self._inherited.get("VIRTUAL_ENV")
        own = [(self._root / name).resolve() for name in _VIRTUALENVS]
        return bool(active) and Path(active or "").resolve() not in own

    @cached_property
    def _editable(self) -> EditableInstalls:
        named = (self._inherited.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
        prefixes = [
            *(Path(prefix) for prefix in named if prefix),
            *(self._root / name for name in _VIRTUALENVS),
        ]
        for program in ("python", "python3", "pytest"):
            if found := shutil.which(program, path=self.search_path()):
                prefixes.append(Path(found).parent.parent)
        if home := self._inherited.get("HOME"):
            prefixes.append(Path(home, ".local"))
        return find_editable_installs(self._root, dict.fromkeys(prefixes))

    @cached_property
    def _copies(self) -> list[Path]:
        """The files that `copy_files` names, with its globs and folders expanded."""
        found: list[Path] = []
        for entry in self._copy_files:
            exact = self._root / entry
            for match in [exact] if exact.exists() else sorted(self._root.glob(entry.as_posix())):
                found += sorted(match.rglob("*")) if match.is_dir() else [match]
        paths = (path.relative_to(self._root) for path in found if path.is_file())
        return [path for path in paths if path.parts[0] not in (".git", ".sdd")]

    @cached_property
    def _links(self) -> list[Path]:
        return [path for path in self._symlink_dirs if (self._root / path).exists()]

    @cached_property
    def _node_modules(self) -> list[NodeModules]:
        if re.search(r"\b(?:npm|pnpm|yarn|bun)\b", self._setup_command or ""):
            return []  # The setup command installs its own.
        found = (NodeModules(self._root, folder) for folder in sorted(find_node_modules(self._root)))
        # One that the user asked to link is linked whole, unless that would test the main checkout's code.
        return [each for each in found if each.has_workspace_links or each.place not in self._symlink_dirs]
