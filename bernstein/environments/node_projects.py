"""Projects of npm, pnpm, yarn and bun."""

import os
import posixpath
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from bernstein.environments.contract import Shell, Workspace
from bernstein.environments.files import content, document, joined, stamp, strings, table, text
from bernstein.environments.managers import MANAGERS
from bernstein.environments.project import PackageProject, matching_folders
from bernstein.environments.toolchain import Toolchain

_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", ".pnpmfile.cjs", ".nvmrc", ".node-version")
_PATCHES = ("patches", ".yarn/patches")
_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_LIFECYCLE = r"(?:pre|post)?(?:install|prepare)"
_INDEPENDENT_OF_SOURCE = (
    r"(?:(?:npx|pnpm exec|pnpm|yarn|bunx) )?"
    r"(?:husky|lefthook|simple-git-hooks|is-ci|patch-package|only-allow|git config|true|exit|node \.husky/\S*)"
    r"(?: .*)?"
)
_STATE_FILES = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")


def node_manager(root: Path, tracked: Collection[str], folder: str) -> str:
    declared = str(table(document(root / folder / "package.json")).get("packageManager", ""))
    name, _, version = declared.partition("@")
    known = [each for each, manager in MANAGERS.items() if manager.language == "node"]
    if name not in known:
        locked = [
            each for each in known if any(joined(folder, lock) in tracked for lock in MANAGERS[each].locks)
        ]
        unlocked = "pnpm" if joined(folder, "pnpm-workspace.yaml") in tracked else "npm"
        name = locked[0] if locked else unlocked
    if name == "yarn" and (
        version[:2] not in ("", "1.") or "\n__metadata:" in text(root / folder / "yarn.lock")
    ):
        return "yarn-berry"
    return name


class NodeProject(PackageProject):
    def __init__(
        self, toolchain: Toolchain, workspace: Workspace, shell: Shell, folder: str, packages: Collection[str]
    ) -> None:
        """`packages` are all the folders that have a package.json."""
        root = workspace.folder
        super().__init__(toolchain, workspace, shell, folder, node_manager(root, workspace.tracked, folder))
        manifest = document(root / folder / "package.json")
        listed = table(manifest).get("workspaces")
        patterns = strings(table(listed).get("packages", listed))
        if self.manager_name == "pnpm":
            patterns = _pnpm_patterns(root / folder / "pnpm-workspace.yaml")
        self.members += matching_folders(folder, patterns, packages)
        self._packages = {each: table(document(root / each / "package.json")) for each in self.members}
        self.declares = manifest is None or bool(patterns or _dependencies(manifest))
        self._copies_folders = False
        self.manifests |= self.tracked(folder, _SETTINGS)
        for member, package in self._packages.items():
            self.manifests |= self.tracked(member, ("package.json", ".npmrc"))
            overrides = (table(package, "overrides"), table(package, "resolutions"))
            for each in (_dependencies(package), *overrides, table(package, "pnpm", "overrides")):
                for version in each.values():
                    self._note_local(member, str(version))
        self.local_files |= {path for name in _PATCHES for path in self.below(joined(folder, name))}
        installed = toolchain.checkout / self.package_folders[0]
        self.key_inputs += [
            stamp(toolchain.which("node")),
            [stamp(installed / name) for name in _STATE_FILES],
        ]
        if self.manager_name == "yarn-berry":  # .pnp.cjs names the global cache by a relative path.
            self.key_inputs.append(os.path.relpath(toolchain.variables.get("HOME", "/"), root))

    def _note_local(self, member: str, version: str) -> None:
        found = re.fullmatch(r"(?:(file|link|portal):|(?=\.\.?/))(.+)", version)
        if not found or self.is_outside(path := joined(member, found[2])):
            return
        linked = found[1] in ("link", "portal") or self.manager_name == "npm"
        if path in self.workspace.tracked:
            self.local_files.add(path)
        elif linked:
            self.manifests |= self.tracked(path, ["package.json"])
        else:
            self.local_files |= self.below(path)
            self._copies_folders = True

    @cached_property
    def package_folders(self) -> list[str]:
        return [joined(member, "node_modules") for member in self.members]

    def relevant_content(self, path: Path) -> object:
        if path.name != "package.json" or not (package := document(path)):
            return content(path)
        scripts = {k: v for k, v in table(package, "scripts").items() if re.fullmatch(_LIFECYCLE, k)}
        return package | {"scripts": scripts}

    def summary(self, path: str) -> object:
        if posixpath.basename(path) == "package.json":
            return self.relevant_content(self.workspace.folder / path)
        return super().summary(path)

    def may_seed(self) -> bool:
        # The user's copy of a local folder may be older than the folder, and bun removes nothing.
        return not self._copies_folders and self.manager_name != "bun" and super().may_seed()

    def scripts(self) -> list[tuple[str, str]]:
        found = []
        for member in self._in_build_order():
            scripts = table(self._packages[member], "scripts")
            names = [name for name in self.manager.scripts if _depends_on_source(scripts.get(name))]
            found += [(member, f"{self.manager.program} run {name}") for name in names]
        return found

    def _in_build_order(self) -> list[str]:
        by_name = {str(package.get("name")): member for member, package in self._packages.items()}
        seen: set[str] = set()
        order: list[str] = []

        def visit(member: str) -> None:
            if member not in seen:
                seen.add(member)
                for name in sorted(by_name.keys() & _dependencies(self._packages[member])):
                    visit(by_name[name])
                order.append(member)

        for member in (*self.members[1:], self.folder):
            visit(member)
        return order


def _dependencies(package: dict[str, Any]) -> dict[str, Any]:
    return {name: version for kind in _DEPENDENCIES for name, version in table(package, kind).items()}


def _depends_on_source(script: object) -> bool:
    steps = [step.strip() for step in re.split(r"&&|\|\||;", script)] if isinstance(script, str) else []
    return any(step and not re.fullmatch(_INDEPENDENT_OF_SOURCE, step) for step in steps)


def _pnpm_patterns(path: Path) -> list[str]:
    try:
        return strings(table(yaml.safe_load(text(path))).get("packages"))
    except yaml.YAMLError:
        return []
