"""The user's side: their checkout, settings and programs. One serves all workspaces of a run."""

import os
import posixpath
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from bernstein.config.model import WorktreeSetup
from bernstein.environments.outer_python import OuterPython
from bernstein.environments.python_imports import UndeclaredImports
from bernstein.environments.variables import outside_path


@dataclass
class Toolchain:
    checkout: Path
    cache: Path
    setup: WorktreeSetup
    variables: Mapping[str, str]
    shares_programs: bool
    image: str = ""
    """Stands for whose programs they are otherwise. What was installed with one set may not run with another."""
    run: str = field(default_factory=lambda: os.urandom(4).hex())
    """Marks an environment that fell short of its manifests, so that the next run tries again."""
    pythons: dict[str, OuterPython | None] = field(default_factory=dict)
    """Each is asked about itself once."""

    @cached_property
    def path(self) -> str:
        return outside_path(self.checkout, self.variables)

    @cached_property
    def undeclared_imports(self) -> UndeclaredImports:
        return UndeclaredImports(self.checkout, self.variables)

    @cached_property
    def kept(self) -> frozenset[str]:
        return frozenset(map(posixpath.normpath, self.setup.keep_dirs))

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.path) if self.shares_programs else None

    def is_kept(self, path: str) -> bool:
        names = (path, posixpath.basename(path))
        return any(name == kept or fnmatchcase(name, kept) for kept in self.kept for name in names)

    def is_linked(self, path: str) -> bool:
        links = map(posixpath.normpath, self.setup.symlink_dirs)
        return any(f"{path}/".startswith(f"{link}/") for link in links) and (self.checkout / path).exists()
