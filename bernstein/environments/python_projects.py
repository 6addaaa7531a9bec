"""What defines the environment of a project of uv, poetry, pdm or pip."""

import glob
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from bernstein.environments.contract import Shell, Workspace
from bernstein.environments.discovery import REQUIREMENTS
from bernstein.environments.files import content, document, joined, stamp, strings, table, text
from bernstein.environments.managers import LOCKS, MANIFESTS
from bernstein.environments.project import PackageProject, matching_folders
from bernstein.environments.python_manifests import (
    PythonManifest,
    for_installing,
    local_requirement,
    requirement_lines,
)
from bernstein.environments.python_tools import needed_tools, pinned_versions
from bernstein.environments.toolchain import Toolchain
from bernstein.environments.variables import VIRTUALENVS, within
from bernstein.environments.virtualenvs import site_folders

_SETTINGS = (".python-version", "uv.toml", "poetry.toml", "pdm.toml", "hatch_build.py", "pdm_build.py")
_NATIVE_SOURCES = (
    *(".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".pyx", ".pxd", ".pxi", ".rs", ".f", ".f90", ".cu"),
    *("Cargo.toml", "Cargo.lock", "CMakeLists.txt", "meson.build"),
)
_VERSION_MODULES = ("__init__.py", "__about__.py", "__version__.py", "_version.py", "version.py")


def _manager(toolchain: Toolchain, manifest: PythonManifest, names: Collection[str]) -> str:
    if locks := sorted(LOCKS.keys() & names):
        return LOCKS[locks[-1]]
    if manifest.poetry and not manifest.project and toolchain.which("poetry"):
        return "poetry"
    needs_uv = table(manifest.pyproject, "tool", "uv").keys() & {"sources", "workspace", "index"}
    return "uv" if needs_uv and (toolchain.which("uv") or not toolchain.shares_programs) else "pip"


class PythonDefinition(PackageProject):
    def __init__(
        self,
        toolchain: Toolchain,
        workspace: Workspace,
        shell: Shell,
        folder: str,
        found: Mapping[str, set[str]],
    ) -> None:
        """`found` has the names of the Python manifests in each folder of the commit."""
        names = found.get(folder, set())
        self.manifest = PythonManifest(workspace.folder / folder)
        super().__init__(toolchain, workspace, shell, folder, _manager(toolchain, self.manifest, names))
        lists = sorted(name for name in names if re.fullmatch(REQUIREMENTS, name))
        self.requirement_files = lists if self.manager_name == "pip" else []
        self.declares = self.locked or bool(lists) or self.manifest.declares
        self.manifests |= self.tracked(folder, (*_SETTINGS, *lists))
        members = table(self.manifest.pyproject, "tool", "uv", "workspace")
        patterns = [*strings(members.get("members")), *(f"!{p}" for p in strings(members.get("exclude")))]
        self.members += matching_folders(folder, patterns, found)
        self.workspace_members = list(self.members)
        self.packages: dict[str, PythonManifest] = {}
        """Those that are installed from the commit's own source, by folder."""
        self.copied_names: set[str] = set()
        self.native_sources: set[str] = set()
        self.version_modules: set[str] = set()
        """Those from which a build may read a version that the manifest does not state."""
        self.layout: set[str] = set()
        """The top-level packages, and the files that the manifests name."""
        seen: set[str] = set()
        for name in self.requirement_files:
            self._read_requirements(joined(folder, name), seen)
        for member in self.members:  # It grows as editable dependencies are found.
            self._read_package(member)
        self.tools = needed_tools(workspace.folder, workspace.tracked, folder)
        self.tool_versions = pinned_versions(workspace.folder)
        users = site_folders(self.users_virtualenv) if self.users_virtualenv else []
        self.key_inputs += [
            sorted(self.layout),
            sorted(self.tools),
            self.tool_versions,
            list(map(stamp, users)),
        ]
        self.key_inputs.append([stamp(file) for site in users for file in sorted(site.glob("*.pth"))])
        self.key_inputs.append([workspace.tracked[path] for path in sorted(self.native_sources)])

    def _read_requirements(self, path: str, seen: set[str]) -> None:
        if path in seen or path not in self.workspace.tracked:
            return
        seen.add(path)
        self.manifests.add(path)
        for line in requirement_lines(self.workspace.folder / path):
            if included := re.fullmatch(r"(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", line):
                self._read_requirements(joined(posixpath.dirname(path), included[1]), seen)
            elif local := local_requirement(line):
                self._note_local(self.folder, "", *local)

    def _note_local(self, member: str, name: str, relative: str, editable: bool) -> None:
        path = joined(member, relative)
        if self.is_outside(path) or path in self.members:
            return
        if editable:
            self.members.append(path)
        else:
            self.local_files |= self.below(path)
            if name and path not in self.workspace.tracked:
                self.copied_names.add(name)

    def _read_package(self, member: str) -> None:
        root = self.workspace.folder
        manifest = self.manifest if member == self.folder else PythonManifest(root / member)
        self.packages[member] = manifest
        self.manifests |= self.tracked(member, MANIFESTS["python"])
        for local in manifest.local_dependencies():
            self._note_local(member, *local)
        if not manifest.is_package and not manifest.poetry:
            return
        packages = self.tracked("", _top_level(root, member))
        named = (joined(member, path) for path in manifest.named_paths())
        self.layout |= packages | {path for path in named if self.below(path)}
        dynamic = table(manifest.pyproject, "tool", "setuptools", "dynamic")
        for kind in (table(dynamic, "dependencies"), *table(dynamic, "optional-dependencies").values()):
            self.manifests |= self.tracked(member, strings(table(kind).get("file")))
        if manifest.compiles:
            paths = self.below(member) if member else self.workspace.tracked
            self.native_sources |= {path for path in paths if path.endswith(_NATIVE_SOURCES)}
        if "version" not in manifest.project and "version" not in manifest.poetry:
            for package in sorted(packages):
                for path in sorted(self.tracked(posixpath.dirname(package), _VERSION_MODULES)):
                    if lines := re.findall(r"^(?:__version__|VERSION)\b.*", text(root / path), re.M):
                        self.version_modules.add(path)
                        self.key_inputs.append(lines)

    @cached_property
    def users_virtualenv(self) -> Path | None:
        """The one in their checkout, if it works."""
        checkout = self.toolchain.checkout
        places = [checkout / self.folder / name for name in VIRTUALENVS]
        active = within(checkout, self.toolchain.variables.get("VIRTUAL_ENV", ""))
        if active is not None and joined(str(active.parent), "") in (self.folder, ""):
            places.insert(
                0 if joined(str(active.parent), "") == self.folder else len(places), checkout / active
            )
        places += [checkout / name for name in VIRTUALENVS if self.manager_name == "pip"]
        working = (
            each for each in places if (each / "pyvenv.cfg").exists() and (each / "bin/python").exists()
        )
        return next(working, None) if self.toolchain.shares_programs else None

    def relevant_content(self, path: Path) -> object:
        if path.name == "pyproject.toml" and (parsed := document(path)) is not None:
            return for_installing(parsed)
        if path.name == "setup.cfg":
            return re.findall(r"^\[(?:metadata|options).*(?:\n(?!\[).*)*", text(path), re.M)
        return content(path)

    def summary(self, path: str) -> object:
        if posixpath.basename(path) in ("pyproject.toml", "setup.cfg"):
            return self.relevant_content(self.workspace.folder / path)
        return super().summary(path)

    def has_checkouts_manifests(self) -> bool:
        checkout = self.toolchain.checkout / self.folder
        if not self.declares:
            return not PythonManifest(checkout).declares and not (checkout / "requirements.txt").exists()
        usual = ("pyproject.toml", "setup.py", "requirements.txt", "requirements-dev.txt")
        return not self.differing(
            {*self.manifests, *self.local_files, *(joined(self.folder, n) for n in usual)}
        )

    def checkouts_layout(self) -> set[str]:
        root = self.toolchain.checkout
        found: set[str] = set()
        for member, manifest in self.packages.items():
            if manifest.is_package or manifest.poetry:
                named = (joined(member, path) for path in manifest.named_paths() - manifest.generated_paths())
                inside = (path for path in named if path and not path.startswith(("..", "/")))
                found |= {*_top_level(root, member), *(path for path in inside if (root / path).exists())}
        return found

    def is_as_in_checkout(self) -> bool:
        lost = self.checkouts_layout() - self.layout
        return self.has_checkouts_manifests() and not lost and not self.differing(self.native_sources)

    def byproducts(self) -> list[str]:
        """What the user's install made outside their virtualenv."""
        patterns = []
        for member, manifest in self.packages.items():
            names = ["*.egg-info", "src/*.egg-info", "build/__editable__.*"]
            names += map(glob.escape, manifest.generated_paths())
            patterns += [joined(glob.escape(member), name) for name in names]
        if self.native_sources and not self.differing(self.native_sources):
            packages = (posixpath.dirname(path) for path in self.layout if path.endswith("/__init__.py"))
            patterns += [f"{glob.escape(package)}/**/*.so" for package in packages]
            patterns += [
                joined(glob.escape(each), name) for each in self.members for name in ("*.so", "src/*.so")
            ]
        found = (
            path
            for each in patterns
            for path in glob.glob(each, root_dir=self.toolchain.checkout, recursive=True)
        )
        return sorted({path for path in found if not path.startswith(("..", "/")) and not self.below(path)})


def _top_level(root: Path, member: str) -> Iterable[str]:
    patterns = ("*/__init__.py", "src/*/__init__.py", "src/*.py")
    return [joined(member, path) for each in patterns for path in glob.glob(each, root_dir=root / member)]
