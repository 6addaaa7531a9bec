"""Makes a workspace's installed files true to its commit.

Set-up is a list of steps, each with a key: an install for each project and then its own scripts, or else the
user's `setup_command`. What a step made stays while its key holds and its files are unaltered.
"""

import posixpath
import re
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property, partial
from itertools import filterfalse
from pathlib import Path

from anyio import to_thread

from bernstein.environments import discovery
from bernstein.environments.cache import Cache
from bernstein.environments.commands import CommandFailure, run_in
from bernstein.environments.contract import Installation, SetupFailed, SetupResult, Shell, Workspace
from bernstein.environments.files import Fingerprint, contents, digest, fingerprint, remove, text
from bernstein.environments.managers import LOCKS
from bernstein.environments.node_projects import NodeProject
from bernstein.environments.project import PackageProject
from bernstein.environments.python_installs import PythonProject
from bernstein.environments.toolchain import Toolchain
from bernstein.environments.virtualenvs import (
    complete,
    has_copy_from,
    imported_folders,
    site_folders,
    write_nearest_programs,
)

_SETUP, _SCRIPTS = "setup_command", "scripts"
_OTHER_MANIFESTS = r"go\.mod|Cargo\.toml|.*[.-]lock(?:\.json|\.yaml)?|.*\.prisma"
_NODE_PACKAGES = r"(?:^|/)(?:node_modules|\.yarn|\.pnp\.[\w.]+)(?:/|$)"
_INSTALLED = rf"{_NODE_PACKAGES}|\.egg-info$"
_RULE_FILES = ("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", "Taskfile.yml")
_BUILDS = r"(?i)(?<![a-z])(?:(?:code|type)?gen|generate|(?<!-)build(?!-)|compile|protoc)(?![a-z])"
_SAYS_IT_GENERATES = r"(?i)\b(?:generated?|(?:code|type)gen|protoc)\b"
_MAKES_ITS_OWN = {
    "python": r"-m\s*venv\b|\bvirtualenv\s|\buv\s+(?:venv|sync)\b|\b(?:poetry|pdm)\s+(?:install|sync)\b",
    "node": r"\b(?:npm|pnpm|bun)\b[^;&|]*\s(?:ci|i|install)\b|\byarn(?:\s+install\b|\s+-|\s*(?:$|[;&|)]))",
}


async def prepare(
    toolchain: Toolchain, workspace: Workspace, shell: Shell, *, uses_python: bool
) -> list[str]:
    try:
        projects = await to_thread.run_sync(_find_projects, toolchain, workspace, shell, uses_python)
        return await _Preparation(toolchain, workspace, shell, projects).run()
    except OSError as error:
        mend = "Mend that, or set worktree_setup.install to false."
        raise SetupFailed(f"Could not set up the workspace's packages: {error}. {mend}") from error


def _find_projects(
    toolchain: Toolchain, workspace: Workspace, shell: Shell, uses_python: bool
) -> list[PackageProject]:
    pythons: dict[str, set[str]] = {}
    packages = []
    for language, folder, name in discovery.manifests(workspace.tracked):
        if language == "python":
            pythons.setdefault(folder, set()).add(name)
        elif name == "package.json":
            packages.append(folder)
    projects: list[PackageProject] = []
    for (language, folder), names in discovery.candidates(workspace.tracked).items():
        locks = sorted(names & LOCKS.keys())
        kin = [each for each in projects if each.manager.language == language]
        if language == "node":
            if locks or not any(folder in each.members for each in kin):
                node = NodeProject(toolchain, workspace, shell, folder, packages)
                projects += [node] if node.declares else []
        elif language == "python":
            if locks or not any(not each.folder or folder.startswith(f"{each.folder}/") for each in kin):
                python = PythonProject(toolchain, workspace, shell, folder, pythons)
                projects += [python] if python.declares or (folder and python.users_virtualenv) else []
        else:
            projects.append(PackageProject(toolchain, workspace, shell, folder, LOCKS[locks[0]]))
    mentioned = toolchain.shares_programs and re.search(
        r"\b(?:pip3?|uv|venv)\b", toolchain.setup.setup_command or ""
    )
    near = (each for each in projects if not discovery.is_deep(each.folder))
    if (uses_python or mentioned) and not any(isinstance(each, PythonProject) for each in near):
        projects.insert(0, PythonProject(toolchain, workspace, shell, "", pythons))
    return projects if toolchain.setup.install or toolchain.setup.setup_command else []


class _Preparation:
    def __init__(
        self, toolchain: Toolchain, workspace: Workspace, shell: Shell, projects: list[PackageProject]
    ) -> None:
        self._toolchain = toolchain
        self._workspace = workspace
        self._shell = shell
        self._all_projects = projects
        self._projects: list[PackageProject] = []
        self._setup_output = ""
        self._cache = Cache(toolchain.cache, len(projects))
        self._record = Installation(
            str(workspace.folder), [[each.folder, each.manager_name] for each in projects]
        )

    async def run(self) -> list[str]:
        workspace, record = self._workspace, self._record
        await to_thread.run_sync(self._set_aside_linked)
        keys = await self._keys()
        old = Installation.read(workspace.record)
        if old.folder == record.folder:
            record.parts = await to_thread.run_sync(self._intact, old.parts, keys)
        for part in record.parts.values():
            self._cache.touch(part.key)
        if record == old and record.parts.keys() == keys.keys():
            return []

        # From here on, the record vouches only for what was found intact.
        record.write(workspace.record)
        stale = [path for path in old.made if path not in record.made and not self._toolchain.is_kept(path)]
        await to_thread.run_sync(remove, workspace.folder, stale)
        if any(map(self._is_tracked, stale)):
            await workspace.restore()
        try:
            for name, accepted in keys.items():
                if name not in record.parts:
                    record.parts[name] = await self._step(name, accepted)
        except SetupFailed:
            await to_thread.run_sync(self._seal)  # The steps before it hold, and are not anyone's work.
            raise
        virtualenvs = [each.virtualenv for each in self._projects if isinstance(each, PythonProject)]
        if len(virtualenvs := list(filter(Path.is_dir, virtualenvs))) > 1:
            await to_thread.run_sync(write_nearest_programs, virtualenvs)
        await to_thread.run_sync(self._seal)
        return [warning for project in self._projects for warning in project.shortfalls]

    def _set_aside_linked(self) -> None:
        for project in self._all_projects:
            if not project.is_left_alone():
                self._projects.append(project)
            elif isinstance(project, PythonProject):
                # Otherwise its editable installs would have the gates test the checkout's code.
                self._record.imports += imported_folders(
                    site_folders(project.virtualenv), self._toolchain.checkout
                )

    async def _keys(self) -> dict[str, list[str]]:
        """The steps in order, and the keys under which the result of each will do."""
        tracked = self._workspace.tracked
        if command := self._toolchain.setup.setup_command:
            paths = {posixpath.join(folder, name) for _, folder, name in discovery.manifests(tracked)}
            paths |= {path for path in tracked if re.fullmatch(_OTHER_MANIFESTS, path.rpartition("/")[2])}
            paths |= self._named_by_setup | (tracked.keys() & _RULE_FILES)
            paths |= {
                path for it in self._projects for path in it.manifests | it.local_files
            } & tracked.keys()
            copies = [await project.key() for project in self._copied_for_setup()]
            copies += [] if self._toolchain.shares_programs else [self._toolchain.image]
            # A generator makes nothing until the first file of its kind comes, such as a `.proto`.
            kinds = sorted({posixpath.splitext(path)[1] for path in tracked} - {"", ".md", ".txt"})
            key = digest(command, {path: tracked[path] for path in paths}, copies, kinds)
            return {_SETUP: [key, await to_thread.run_sync(digest, key, dict(tracked))]}
        keys = {}
        for project in self._projects:
            key = await project.key()
            keys[project.name] = [key, f"{key}.{self._toolchain.run}"]
        if any(project.scripts() for project in self._projects):
            keys[_SCRIPTS] = [await to_thread.run_sync(digest, dict(tracked))]
        return keys

    def _intact(self, parts: dict[str, SetupResult], keys: dict[str, list[str]]) -> dict[str, SetupResult]:
        if not all(project.is_usable() for project in self._projects):
            return {}
        intact = {
            name: part
            for name, part in parts.items()
            if part.key in keys.get(name, ())
            and self._fingerprint(part, since=part.newest).digest == part.fingerprint
        }
        if keys.keys() - intact.keys():  # Scripts may write into the packages too.
            intact.pop(_SCRIPTS, None)
        return intact

    def _fingerprint(self, part: SetupResult, since: int | None = None) -> Fingerprint:
        kept = {*self._toolchain.kept, *filter(self._toolchain.is_kept, part.made)}
        return fingerprint(self._workspace.folder, part.made, kept, since=since)

    def _seal(self) -> None:
        for part in self._record.parts.values():
            found = self._fingerprint(part)
            part.fingerprint, part.newest = found.digest, found.newest
            part.contents = contents(self._workspace.folder, self._other_than_packages(part.made))
        self._record.write(self._workspace.record)

    @property
    def _package_folders(self) -> list[str]:
        return [path for project in self._projects for path in project.package_folders]

    def _other_than_packages(self, made: list[str]) -> list[str]:
        packages = self._package_folders
        return [it for it in made if it not in packages and not re.search(_INSTALLED, it)]

    async def _step(self, name: str, keys: list[str]) -> SetupResult:
        if name == _SETUP:
            made = await self._made_by(self._run_setup_command, self._package_folders)
            of_manifests, of_commit = keys
            is_built = await to_thread.run_sync(self._may_be_built_from_source, made)
            return SetupResult(of_commit if is_built else of_manifests, made)
        if name == _SCRIPTS:
            return SetupResult(keys[0], await self._made_by(self._run_scripts, []))
        project = next(each for each in self._projects if each.name == name)
        await project.clear()
        return SetupResult(
            *await self._cache.provide(keys, self._workspace.folder, partial(self._install, project, keys))
        )

    def _may_be_built_from_source(self, made: list[str]) -> bool:
        """Anything but other people's packages and empty files may be, and is then true only to this commit."""
        root = self._workspace.folder
        # These may also write among the packages, as `prisma generate` does, or outside the workspace.
        scripts = (text(root / it) for it in self._named_by_setup if it.endswith(".sh"))
        commands = re.sub(
            r"(?m)^\s*#.*", "", "\n".join([self._toolchain.setup.setup_command or "", *scripts])
        )
        if re.search(_BUILDS, commands) or any(it.scripts() for it in self._projects):
            return True
        if re.search(_SAYS_IT_GENERATES, self._setup_output):  # make, just and npm print what they run.
            return True
        others = (root / it for it in self._other_than_packages(made))
        files = (file for it in others for file in (it.rglob("*") if it.is_dir() else [it]))
        virtualenvs = (it.virtualenv for it in self._projects if isinstance(it, PythonProject))
        return any(it.is_file() and it.stat().st_size for it in files) or any(
            has_copy_from(root, site_folders(it)) for it in virtualenvs
        )

    async def _made_by(self, action: Callable[[], Awaitable[None]], own: Iterable[str]) -> list[str]:
        """`own` are the step's even if something was there before, or `keep_dirs` names them."""
        owned = set(own)
        before = set(await self._workspace.untracked()) - owned
        try:
            await action()
        except SetupFailed:
            await self._workspace.restore()
            left = set(await self._workspace.untracked()) - before
            await to_thread.run_sync(
                remove, self._workspace.folder, filterfalse(self._toolchain.is_kept, left)
            )
            raise
        await self._workspace.restore()
        new = set(await self._workspace.untracked()) - before
        new = {path for path in new if path in owned or not self._toolchain.is_kept(path)}
        # A package folder may lie in an untracked folder that was there before.
        for path in owned:
            if (self._workspace.folder / path).exists() and not any(path.startswith(f"{n}/") for n in new):
                new.add(path)
        bytecode = {path for path in new if posixpath.basename(path) == "__pycache__"}
        await to_thread.run_sync(remove, self._workspace.folder, bytecode)
        return sorted(new - bytecode)

    async def _install(self, project: PackageProject, keys: list[str]) -> tuple[str, list[str]]:
        made = await self._made_by(project.install, project.package_folders)
        others = {path for each in self._projects if each is not project for path in each.package_folders}
        unwanted = {path for path in made if posixpath.basename(path) in LOCKS or path in others}
        if project.scripts():  # What they wrote is true only to this commit.
            unwanted |= {path for path in made if not re.search(_NODE_PACKAGES, path)}
        await to_thread.run_sync(remove, self._workspace.folder, unwanted)
        return keys[bool(project.shortfalls)], [path for path in made if path not in unwanted]

    async def _run_scripts(self) -> None:
        for folder, command in (script for project in self._projects for script in project.scripts()):
            if failure := await run_in(self._shell, folder, command):
                raise failure.error("Mend that script")

    def _copied_for_setup(self) -> list[PackageProject]:
        command = self._toolchain.setup.setup_command or ""
        return [
            project
            for project in (self._projects if self._toolchain.setup.install else ())
            if (pattern := _MAKES_ITS_OWN.get(project.manager.language)) and not re.search(pattern, command)
        ]

    async def _run_setup_command(self) -> None:
        command = self._toolchain.setup.setup_command or ""
        for project in self._projects:
            if not self._toolchain.is_kept(project.package_folders[0]):
                await project.clear()
        for project in self._copied_for_setup():
            if not (self._workspace.folder / project.package_folders[0]).exists():
                await project.copy_users()
        code, output = await self._shell(command, "")
        if code != 0:
            last_line = output.strip().rpartition("\n")[2][:200]
            ending = CommandFailure(command, code, output).ending
            raise SetupFailed(f"worktree_setup.setup_command {ending}: {last_line}", output)
        self._setup_output = output
        for project in self._projects:
            if isinstance(project, PythonProject):
                complete(project.virtualenv)

    @cached_property
    def _named_by_setup(self) -> set[str]:
        words = re.findall(r"[\w./-]+", self._toolchain.setup.setup_command or "")
        return self._workspace.tracked.keys() & map(posixpath.normpath, words)

    def _is_tracked(self, path: str) -> bool:
        return path in self._workspace.tracked or path in self._tracked_folders

    @cached_property
    def _tracked_folders(self) -> set[str]:
        parents = {posixpath.dirname(path) for path in self._workspace.tracked}
        return {
            "/".join(parts[:n]) for parts in (p.split("/") for p in parents) for n in range(1, len(parts) + 1)
        }
