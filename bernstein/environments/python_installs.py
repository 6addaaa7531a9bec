"""Fills a Python project's `.venv`."""

import os
import posixpath
import re
import shlex
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from anyio import to_thread

from bernstein.environments import virtualenvs
from bernstein.environments.commands import CommandFailure, run_in
from bernstein.environments.copies import Relocation, copy_relocated
from bernstein.environments.files import digest, document, is_behind_link, stamp, strings, table
from bernstein.environments.outer_python import OuterPython
from bernstein.environments.project import VERSION_FILES
from bernstein.environments.python_manifests import (
    DEVELOPMENT,
    PythonManifest,
    names_in,
    requirement_lines,
    values_under,
)
from bernstein.environments.python_projects import PythonDefinition
from bernstein.environments.python_tools import STANDALONE, companions
from bernstein.environments.variables import within
from bernstein.text import listed

_PIP = "PIP_RETRIES=${PIP_RETRIES:-1} .venv/bin/pip install --disable-pip-version-check --no-input"
_GROUP_OPTIONS = {
    "uv": ("--group", "--extra"),
    "poetry": ("--with", "--extras"),
    "pdm": ("--group", "--group"),
}


class PythonProject(PythonDefinition):
    _outer: OuterPython | None = None
    _is_thin = False
    _imports_undeclared = False

    @property
    def virtualenv(self) -> Path:
        return self.workspace.folder / self.package_folders[0]

    async def key(self) -> str:
        key = await super().key()
        if self.manager_name != "pip":
            return key
        if not self.users_virtualenv and (outer := await self._find_outer()):
            key = digest(key, outer.executable, outer.version, list(map(stamp, outer.sites)))
        if self.declares and not self.toolchain.setup.setup_command and self._has_users_environment():
            own = {manifest.name for manifest in self.packages.values()}
            declared = await to_thread.run_sync(self._declared_names, self.workspace.folder)
            self._imports_undeclared = await self.toolchain.undeclared_imports.are_new(
                self.workspace, self.folder, self._users_sites, declared | own | self.tools
            )
        return digest(key, "imports an undeclared package") if self._imports_undeclared else key

    def has_checkouts_manifests(self) -> bool:
        """pip leaves what nothing declares in the user's environment, so a new use of that counts as a change."""
        return not self._imports_undeclared and super().has_checkouts_manifests()

    def is_usable(self) -> bool:
        python = self.virtualenv / "bin/python"
        return not self.toolchain.shares_programs or python.exists() or not python.is_symlink()

    async def _find_outer(self) -> OuterPython | None:
        prefixes = (self.toolchain.variables.get(name, "") for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
        active = [
            f"{each}/bin/python"
            for each in prefixes
            if each and within(self.toolchain.checkout, each) is None
        ]
        found = [
            *filter(os.path.exists, active),
            self.toolchain.which("python3"),
            self.toolchain.which("python"),
        ]
        if self.toolchain.shares_programs and (program := next(filter(None, found), None)):
            versions = sorted(self.tracked(self.folder, (".python-version", *VERSION_FILES)))
            asked = digest(program, [self.workspace.tracked[path] for path in versions])
            if not self.toolchain.pythons.get(asked):
                self.toolchain.pythons[asked] = await OuterPython.ask(self.shell, self.folder, program)
            self._outer = self.toolchain.pythons[asked]
        return self._outer

    @cached_property
    def _users_sites(self) -> list[Path]:
        if self.users_virtualenv:
            return virtualenvs.site_folders(self.users_virtualenv)
        return self._outer.sites if self._outer else []

    @cached_property
    def _users_packages(self) -> dict[str, Path]:
        return virtualenvs.distributions(self._users_sites)

    @cached_property
    def _users_editable(self) -> tuple[str, Path] | None:
        """The name and metadata of the user's editable install of this project."""
        for name, metadata in self._users_packages.items():
            source = virtualenvs.editable_source(metadata)
            if source and within(self.toolchain.checkout, source) == Path(self.folder):
                return name, metadata
        return None

    def _has_installed_copy(self) -> bool:
        """The user's environment would import its own copy of the code, and not the workspace's."""
        found = (self._users_packages.get(manifest.name) for manifest in self.packages.values())
        # Poetry and `setup.py develop` may leave only a .pth file to show that an install is editable.
        linked = virtualenvs.imported_folders(self._users_sites, self.toolchain.checkout)
        return not linked and any(each and not virtualenvs.editable_source(each) for each in found)

    def _outer_suffices(self) -> bool:
        if virtualenvs.imported_folders(self._users_sites, self.toolchain.checkout):
            return True
        main = self.workspace.folder / self.folder / "requirements.txt"
        required = [*self.manifest.dependencies, *requirement_lines(main)]
        return names_in(required, conditional=False) <= self._users_packages.keys()

    def _has_users_environment(self) -> bool:
        """Whether they have one for this project, and not just a Python."""
        if self.users_virtualenv:
            return True
        variables = self.toolchain.variables
        active = variables.get("VIRTUAL_ENV") or variables.get("CONDA_DEFAULT_ENV", "base") != "base"
        return bool(active or virtualenvs.imported_folders(self._users_sites, self.toolchain.checkout))

    async def copy_users(self) -> bool:
        checkout, folder = self.toolchain.checkout, self.workspace.folder
        moves = {**self.workspace.linked, str(checkout): str(folder)}
        if users := self.users_virtualenv:
            if self.declares and not self.toolchain.setup.setup_command and self._has_installed_copy():
                return False
            moves |= {str(users): str(self.virtualenv), str(users.resolve()): str(self.virtualenv)}
            await copy_relocated(users.resolve(), self.virtualenv, Relocation(moves))
        else:
            outer = await self._find_outer()
            if not outer or not (self.toolchain.setup.setup_command or self._outer_suffices()):
                return False
            if await self._create():
                return False
            place = folder / self.folder
            source = place / "src" if (place / "src").is_dir() else place
            first = [source] if self.manifest.is_package and not self._users_editable else []
            await to_thread.run_sync(outer.lend, self.virtualenv, moves, first)
            self._is_thin = True
        for path in await to_thread.run_sync(self.byproducts):
            if not os.path.lexists(folder / path) and not is_behind_link(folder, path):
                await copy_relocated(checkout / path, folder / path, Relocation(moves))
        virtualenvs.complete(self.virtualenv)
        return True

    async def clear(self) -> None:
        self._is_thin = False
        await super().clear()

    async def _create(self) -> CommandFailure | None:
        """An empty virtualenv, of the Python that the user works with."""
        python = self._outer.executable if self._outer else "python3"
        if self.users_virtualenv:
            python = os.path.realpath(self.users_virtualenv / "bin/python")
        command = f"{shlex.quote(python)} -I -B -m venv --without-pip .venv"
        failure = await run_in(self.shell, self.folder, command, "python3 -m venv .venv")
        virtualenvs.complete(self.virtualenv)
        return failure

    async def install(self) -> None:
        if not self.users_virtualenv:
            await self._find_outer()
        if self.declares:
            await super().install()
        else:
            await self.clear()
            copied = await to_thread.run_sync(self.has_checkouts_manifests) and await self.copy_users()
            if not copied and await self._create():
                await self.clear()
                return  # There is no Python here, and the project asks for nothing.
        virtualenvs.complete(self.virtualenv)
        await self._add_tools()

    async def run_manager(self, *, strict: bool) -> CommandFailure | None:
        if self.manager_name == "pip":
            return await self._run_pip()
        # Only uv is told to install a local folder again, and the user's copy of one may be old.
        reuses = self.manager_name == "uv" or not self.copied_names
        if self.users_virtualenv and reuses and await to_thread.run_sync(self.may_seed):
            await self.copy_users()
        commands = self.manager.strict if strict else self.manager.lenient
        return await self.run_any(commands, shlex.join(await to_thread.run_sync(self._options)))

    def _chosen(self, declared: Mapping[str, list[str]], users: Mapping[str, list[str]]) -> list[str]:
        """Those for development, and those of the checkout's that the user has evidently installed."""
        required = {name: names_in(users.get(name, ()), conditional=False) for name in declared}
        return [
            name
            for name, names in sorted(required.items())
            if re.fullmatch(DEVELOPMENT, name) or (names and names <= self._users_packages.keys())
        ]

    def _groups_and_extras(self) -> tuple[list[str], list[str]]:
        groups: set[str] = set()
        extras: set[str] = set()
        for member in self.workspace_members:
            manifest, users = self.packages[member], PythonManifest(self.toolchain.checkout / member)
            groups.update(self._chosen(manifest.groups, users.groups))
            extras.update(self._chosen(manifest.extras, users.extras))
        if self.manager_name == "pip" and self.manifest.is_package and self._users_editable:
            built = virtualenvs.extras(self._users_editable[1])  # A setup.py may compute them.
            extras.update(self._chosen(built, built))
        conflicts = table(self.manifest.pyproject, "tool", "uv").get("conflicts")
        for conflict in conflicts if isinstance(conflicts, list) else ():
            for chosen, kind in ((groups, "group"), (extras, "extra")):
                rivals = [name for name in values_under({"": conflict}, [kind]) if name in chosen]
                chosen.difference_update(rivals[1:])
        return sorted(groups), sorted(extras)

    def _options(self) -> list[str]:
        groups, extras = self._groups_and_extras()
        if self.manager_name == "pdm":  # It refuses a group that was left out of the lock file.
            lock = document(self.workspace.folder / self.folder / "pdm.lock")
            locked = strings(table(lock, "metadata").get("groups"))
            groups, extras = ([name for name in names if name in locked] for names in (groups, extras))
        group, extra = _GROUP_OPTIONS[self.manager_name]
        options = [*(f"{group}={name}" for name in groups), *(f"{extra}={name}" for name in extras)]
        if self.manager_name == "uv":
            # Its cache would skip the build, and so what the build writes beside the source.
            own = {manifest.name for manifest in self.packages.values() if manifest.is_package}
            options += [f"--reinstall-package={name}" for name in sorted(own | self.copied_names) if name]
            options += ["--all-packages"] if len(self.workspace_members) > 1 else []
        if self.manager_name == "poetry" and not self._poetry_finds_package():
            options.append("--no-root")
        return options

    def _poetry_finds_package(self) -> bool:
        """An application that neither here nor in the checkout has a package is installed without itself."""
        module = self.manifest.name.replace("-", "_")
        names = [f"{source}{module}{ending}" for source in ("", "src/") for ending in ("", ".py")]
        roots = (self.workspace.folder / self.folder, self.toolchain.checkout / self.folder)
        return "packages" in self.manifest.poetry or any((r / n).exists() for r in roots for n in names)

    async def _run_pip(self) -> CommandFailure | None:
        # pip removes nothing, so a copy would keep a dependency that was dropped.
        is_same = self._has_users_environment() and await to_thread.run_sync(self.has_checkouts_manifests)
        seeded = is_same and await self.copy_users()
        if not seeded and (failure := await self._create()):
            return failure
        for arguments in await to_thread.run_sync(self._pip_arguments, seeded):
            words = shlex.join(arguments)
            name = f"pip install {words}".removesuffix(" --")
            if failure := await run_in(self.shell, self.folder, f"{_PIP} {words}", name):
                return failure
        return None

    def _pip_arguments(self, seeded: bool) -> list[list[str]]:
        """One install for each file, since their pins may differ, and hashes allow no editable beside them."""
        place, checkout = self.workspace.folder / self.folder, self.toolchain.checkout / self.folder
        lists = {name: requirement_lines(place / name) for name in self.requirement_files}
        by_purpose = {_purpose(name): name for name in lists}
        users = {purpose: requirement_lines(checkout / name) for purpose, name in by_purpose.items()}
        chosen = self._chosen({purpose: lists[name] for purpose, name in by_purpose.items()}, users)
        main = next((each for each in ("", "base", "common", "main", "prod") if each in by_purpose), None)
        order = [*(each for each in chosen if each != main), *([] if main is None else [main])]
        installs = [["-r", f"./{by_purpose[each]}"] for each in order if lists[by_purpose[each]]]

        groups, extras = self._groups_and_extras()
        required = [each for name in groups for each in self.manifest.groups[name]]
        suffix = f"[{','.join(extras)}]" if extras else ""
        if not self.manifest.is_package:
            required += [
                *self.manifest.dependencies,
                *(r for name in extras for r in self.manifest.extras[name]),
            ]
            return installs + ([["--", *required]] if required else [])
        if seeded and (name := self._current_editable()):
            return [*installs, ["--", f"{name}{suffix}", *required]]  # No build, so no network.
        return [*installs, ["-e", f".{suffix}", "--", *required]]

    def _current_editable(self) -> str | None:
        """The project's name, if the user installed it after the last change to what it is built from."""
        if not self._users_editable or self.checkouts_layout() != self.layout:
            return None
        name, metadata = self._users_editable
        checkout = self.toolchain.checkout
        sources = self.native_sources | self.version_modules
        inputs = (stamp(checkout / path) for path in self.manifests | sources)
        newest = max((each[1] for each in inputs if each), default=0)
        changed = self.differing(sources)
        return name if metadata.is_dir() and metadata.stat().st_mtime_ns >= newest and not changed else None

    def _declared_names(self, root: Path) -> set[str]:
        lists = (root / path for path in self.manifests if path.endswith((".txt", ".in")))
        lines = [line for path in lists for line in requirement_lines(path)]
        return names_in([*PythonManifest(root / self.folder).requirements, *lines])

    def _copy_tools(self) -> Collection[str]:
        """From the user's environment. Returns those that are still missing."""
        dropped = self._declared_names(self.toolchain.checkout) - self._declared_names(self.workspace.folder)
        wanted = self.tools - dropped
        if self._is_thin:
            wanted -= self._users_packages.keys()
        else:
            has_own = self._has_users_environment()
            plugins = companions(wanted, self._users_packages) - dropped if has_own else set()
            virtualenvs.copy_distributions(wanted | plugins, self._users_packages, self.virtualenv)
        missing = wanted - virtualenvs.distributions(virtualenvs.site_folders(self.virtualenv)).keys()
        on_path = {name for name in missing if self.toolchain.which(name)}
        if not self.declares and "pytest" in on_path:
            missing = {name for name in missing if not name.startswith("pytest")}
        return sorted(missing - (on_path & STANDALONE if self.declares else on_path))

    async def _add_tools(self) -> None:
        if not self.tools or not (missing := await to_thread.run_sync(self._copy_tools)):
            return
        install = f"{_PIP} --retries 0 --timeout 10"
        if self.manager_name == "uv":
            install = "UV_HTTP_RETRIES=0 uv pip install --python .venv/bin/python"
        pins = self.tool_versions
        words = shlex.join(f"{name}=={pins[name]}" if name in pins else name for name in missing)
        if failure := await run_in(self.shell, self.folder, f"{install} {words}", f"pip install {words}"):
            self.shortfalls.append(
                f"The project uses {listed(list(missing))} without declaring it, and {failure}."
            )


def _purpose(name: str) -> str:
    """`dev` for requirements-dev.txt, dev-requirements.txt and requirements/dev.txt."""
    return posixpath.basename(name).removesuffix(".txt").replace("requirements", "").strip("-_.")
