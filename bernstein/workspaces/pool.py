"""A repository's workspaces. Each has its own files, git, packages, temp folder and ports."""

import contextlib
import os
import shutil
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from bernstein.config.model import Settings
from bernstein.environments.contract import Shell, Workspace
from bernstein.environments.installer import Installer
from bernstein.folders import remove_folder
from bernstein.git import private, uncommitted
from bernstein.git.command import GitError, text
from bernstein.git.repository import Repository
from bernstein.git.work_tree import WorkTree
from bernstein.journal import layout, lock
from bernstein.process.jobs import Jobs
from bernstein.workspaces import (
    build_caches,
    git_shim,
    location,
    migration,
    outside,
    submodules,
    task_folders,
    trash,
    untracked,
)
from bernstein.workspaces.collect import Collected, Collector, Expected
from bernstein.workspaces.linked import Linked
from bernstein.workspaces.local_files import LocalFiles
from bernstein.workspaces.snapshot import Snapshot
from bernstein.workspaces.task_folders import TaskFolder
from bernstein.workspaces.temp_and_ports import TempAndPorts

if TYPE_CHECKING:
    from bernstein.git.watch import Watch

TEMPLATE_SECONDS = 60
"""How old a workspace's copy of the user's refs and settings may be."""
KEPT_BETWEEN_RUNS = ("gate-0", "agent-1", "gate-1", "agent-2", "gate-2", "gate-3")
"""If they have packages installed, and as far as those fit in `MOST_KEPT_BYTES`."""
MOST_KEPT_BYTES, WORTH_SAYING_BYTES = 2e9, 1e9
FEWEST_WATCHED_FILES, MOST_WATCHED = 2000, 8
"""With fewer files, git looks at them all about as quickly. Editors and test runners need watches too."""
RESERVED = "gate-0"
"""The workspace of commands outside a run."""
_IDLE = ".idle"
"""In a pool whose last run ended, so that no workspace holds an agent's work."""
_LAST_POOL = f"{layout.FOLDER}/runtime/workspaces"


@dataclass(frozen=True)
class Altered:
    """What a gate did to the commit that it was to judge."""

    files: Sequence[str] = ()
    patch: str = ""
    lost: bool = False
    """The folder was deleted."""


class WorkspacePool:
    def __init__(
        self,
        repository: Repository,
        settings: Settings,
        environment: Mapping[str, str],
        linked: Linked = tuple,
    ) -> None:
        self._linked = linked
        root, setup, sandbox = repository.root, settings.worktree_setup, settings.sandbox
        self._repository, self._setup, self._sandbox, self._inherited = (
            repository,
            setup,
            sandbox,
            environment,
        )
        self.folder = location.pool_of(root, environment)
        self.jobs = Jobs(self.folder / ".jobs", environment, tied=True)
        """Those outside a run, such as the install before it starts. They need `reserved`."""
        self._installer = Installer(
            root,
            self.folder / ".environments",
            setup,
            environment,
            shares_programs=sandbox.for_gates() in ("worktree", "bubblewrap"),
            image=f"{sandbox.for_gates()} {sandbox.image} {sorted(sandbox.options.items())}",
        )
        self._local_files = LocalFiles(root, setup)
        # Each task asks for the same few paths dozens of times.
        self._join: Callable[..., Path] = cache(Path.joinpath)
        self._temp_and_ports = TempAndPorts(self.folder)
        self._template: private.Template | None = None
        self._template_expires = 0.0
        self._reading = anyio.Lock()
        self._neighbours: list[str] = []
        self._linked_commits: dict[str, list[str]] = {}
        self._hook_files: list[str] = []
        self._git_files: dict[str, private.Written] = {}
        self._tracked: dict[str, Mapping[str, str]] = {}
        self._watches: dict[str, Watch] = {}
        self._version_1 = {path.name: path for path in migration.worktrees(repository)}

    def path(self, name: str) -> Path:
        return self._version_1.get(name) or self._join(self.folder, name, self._repository.root.name)

    def names(self) -> list[str]:
        return sorted({*self._version_1, *(path.name for path in self.folder.glob("[!.]*"))})

    def exists(self, name: str) -> bool:
        return self.path(name).is_dir()

    def claim(self, in_use: Collection[str]) -> None:
        """Call it with the run lock held. If the repository was moved or copied, its agents' work comes along."""
        root = self._repository.root
        note = root / _LAST_POOL
        last = Path(os.fsdecode(note.read_bytes())) if note.is_file() else self.folder
        if last != self.folder and (was := location.checkout_of(last)):
            location.make_pool(self.folder, root)
            for name in in_use:
                copies = {last / name / was.name: self.path(name), last / ".state" / name: self._state(name)}
                for there, here in copies.items():
                    if there.exists() and not here.exists():
                        shutil.copytree(there, here, symlinks=True)
            if (was == root or location.is_orphaned(last)) and not task_folders.names(last):
                remove_folder(last)
        (self.folder / _IDLE).unlink(missing_ok=True)
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_bytes(bytes(self.folder))

    @contextlib.asynccontextmanager
    async def reserved(self, name: str = ".lock") -> AsyncIterator[None]:
        """For a workspace that is used outside a run, which several commands may want at once."""
        location.make_pool(self.folder, self._repository.root)
        while True:
            with contextlib.suppress(lock.AlreadyRunning):
                held = await lock.acquire(self.folder / name)
                break
        with held:
            yield

    def is_reserved(self) -> bool:
        return lock.is_held(self.folder / ".lock")

    def held(self, name: str) -> contextlib.AbstractAsyncContextManager[None]:
        """No run's end and no clean-up removes that workspace meanwhile."""
        return self.reserved(f".held-{name}")

    def is_held(self, name: str) -> bool:
        return lock.is_held(self.folder / f".held-{name}")

    def _is_spared(self, name: str) -> bool:
        return self.is_task_folder(name) or self.is_held(name)

    def task_folders(self) -> list[TaskFolder]:
        """Those that are kept for a person, the newest first."""
        return task_folders.read(self.folder)

    def is_task_folder(self, name: str) -> bool:
        return name in task_folders.names(self.folder)

    def keep(self, note: TaskFolder) -> None:
        self._watches.pop(note.name, None)
        location.make_pool(self.folder, self._repository.root)
        task_folders.write(self.folder, note)

    def let_go(self, name: str) -> None:
        task_folders.remove(self.folder, name)

    async def drop_agents_git(self, name: str, commit: str) -> None:
        """The person's git would run the hooks and settings of a sandboxed agent outside its sandbox."""
        if self._sandbox.in_use:
            template = await self._read_template()
            await template.create(self.path(name), commit, self._work_tree(name).index, {})

    async def installed_hooks(self) -> Sequence[str]:
        return (await self._read_template()).installed_hooks

    async def check_out(self, name: str, commit: str, tree: str | None = None) -> None:
        """Exactly the commit, with nothing left from the last use. A `tree` shows as staged changes."""
        if name not in self._version_1 and self.exists(name) and self._work_tree(name).index.exists():
            with contextlib.suppress(
                GitError, PermissionError
            ):  # Whatever was done to it, a new one will do.
                return await self._check_out(name, commit, tree)
        await self.remove(name)
        location.make_pool(self.folder, self._repository.root)
        for folder in (self.path(name), self._state(name)):
            folder.mkdir(parents=True, exist_ok=True)
        return await self._check_out(name, commit, tree)

    async def _check_out(self, name: str, commit: str, tree: str | None) -> None:
        template, folder = await self._read_template(), self.path(name)
        if folder.is_symlink():
            raise PermissionError(f"{folder} has become a link")
        is_warm, work_tree = name in self._tracked, self._work_tree(name)
        others = await self._check_out_files(name, tree or commit, may_watch=not template.is_sparse)
        if others:
            spared = set(self._installer.installed(self._record(name)))
            if is_warm and not self._sandbox.in_use:  # Only a sandbox keeps one job from another's files.
                caches = [it for it in others if not untracked.matches(self._local_files.kept, it)]
                keep = partial(build_caches.keep_dependencies, folder, caches, self._tracked[name])
                if any(it.endswith("target") and it not in spared for it in caches):
                    spared.update(await anyio.to_thread.run_sync(keep))
            await anyio.to_thread.run_sync(untracked.clear, folder, others, spared, self._local_files.kept)
        await template.create(folder, commit, work_tree.index, self._git_files.setdefault(name, {}))
        settings = self._state(name) / "gitconfig"
        if not settings.is_file() or settings.read_bytes() != template.global_config:  # Rewriting is slow.
            settings.write_bytes(template.global_config)
        linked = self._linked()
        location.link_neighbours(folder, self._repository.root, self._neighbours, [it.place for it in linked])
        commits = self._linked_commits[name] = []
        for other in linked:
            index = self._state(name) / f"index-{location.digest_of(other.root / other.place)}"
            commits.append(await other.check_out(folder.parent, index, self._inherited))
        if self._setup.submodules and ".gitmodules" in self._tracked[name]:
            await submodules.update(self._work_tree(name), self._sandbox)
        self._local_files.provide(folder, self._hook_files)
        self._temp_and_ports.reset(name)

    async def _check_out_files(self, name: str, commit: str, *, may_watch: bool) -> list[str]:
        """Returns the untracked ones. A checkout that is cut short leaves no watch."""
        work_tree, watch = self._work_tree(name), self._watches.pop(name, None)
        others = await work_tree.check_out_changes(await self._repository.tree_of(commit)) if watch else None
        if others is None:
            await work_tree.check_out(commit)
            tracked, others = await work_tree.listing()
            self._tracked[name], watch = tracked, None
            if may_watch and len(tracked) >= FEWEST_WATCHED_FILES and len(self._watches) < MOST_WATCHED:
                from bernstein.git.watch import Watch

                tree = await self._repository.tree_of(commit)
                watch = Watch.begin(
                    work_tree.folder, work_tree.index, tree, tracked, others, one_of=MOST_WATCHED
                )
        if watch:
            self._watches[name] = watch
        return others

    async def install(self, name: str, shell: Shell) -> list[str]:
        """Gives it the packages that its files declare. Returns warnings, and raises `SetupFailed`."""
        return await self._installer.prepare(self._for_installer(name), shell)

    def installs(self, paths: Collection[str]) -> bool:
        return self._installer.wanted(paths)

    def lock_files(self, paths: Collection[str], changed: Collection[str]) -> list[str]:
        """Those that have to follow the manifests among the changed files."""
        return self._installer.lock_files(paths, changed)

    async def relock(self, name: str, changed: Collection[str], shell: Shell) -> str:
        """The tree that is checked out, with its lock files made to agree with its manifests."""
        await self._installer.relock(self._for_installer(name), changed, shell)
        work_tree, locks = self._work_tree(name), self.lock_files(self._tracked[name], changed)
        await work_tree.update_index(lines=map(os.fsencode, locks))
        return await work_tree.write_tree()

    def sync_commands(self, paths: Collection[str], changed: Collection[str]) -> list[str]:
        return self._installer.sync_commands(paths, changed)

    def environment(self, name: str, base: Mapping[str, str]) -> dict[str, str]:
        variables = self._installer.variables(self.path(name), self._record(name), base)
        path = os.pathsep.join([str(self.folder / ".bin"), variables.get("PATH", os.defpath)])
        git = {"GIT_CEILING_DIRECTORIES": self.folder, "GIT_CONFIG_GLOBAL": self._state(name) / "gitconfig"}
        return (
            variables
            | self._temp_and_ports.variables(name)
            | {"PATH": path}
            | {k: str(v) for k, v in git.items()}
        )

    def edit(self, name: str, files: Mapping[str, bytes | None]) -> None:
        for relative, data in files.items():
            path = self.path(name) / relative
            if not path.parent.resolve().is_relative_to(self.path(name)):
                raise ValueError(f"{relative} is outside the workspace")
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_symlink() or data is None:
                path.unlink(missing_ok=True)
            if data is not None:
                path.write_bytes(data)

    def move_branch(self, name: str, branch: str, commit: str) -> None:
        """In the workspace's own git, until its next use."""
        self.edit(name, {f".git/refs/heads/{branch}": f"{commit}\n".encode()})

    async def collect(self, name: str, expected: Expected) -> Collected:
        """Commits the agent's work under a ref, whatever it did with git."""
        if not self.exists(name):
            return Collected()
        template, folder = await self._read_template(), self.path(name)
        not_work = await self._not_work(name)
        git_dir: Path | None = folder / ".git"
        if name in self._version_1:
            git_dir = migration.git_dir(self._repository, folder)
            not_work.update(migration.not_work(self._repository, folder))
        elif not self._has_its_git(name):
            git_dir = None
        expected = replace(expected, tool_files=(*expected.tool_files, *self._local_files.kept))
        collector = Collector(self._work_tree(name), git_dir, template, not_work, expected)
        if not expected.by_person:
            return await collector.collect()
        async with self.reserved(f".state/{name}/lock"):  # A run and a command would share the index.
            found = await collector.collect()
        copies = (it for it in self._local_files.paths if (folder / it).is_file())
        return replace(found, ignored=(*found.ignored, *copies))

    async def altered(self, name: str) -> Altered:
        """How its tracked files differ from what was checked out."""
        work_tree = self._work_tree(name)
        if not self.exists(name) or not work_tree.index.exists():
            return Altered(lost=True)
        if not await work_tree.modified():
            return Altered()
        self._watches.pop(name, None)  # It would not know of a write through a hard link.
        if not self._has_its_git(name):
            return Altered(lost=True)
        before = await work_tree.write_tree()
        after = await Snapshot(work_tree, b"").of_tracked_files(before)
        compare = ("diff-tree", "-r", "--no-ext-diff", before, after)
        files = text((await work_tree.git(*compare, "-z", "--name-only")).stdout).split("\0")[:-1]
        return Altered(files, text((await work_tree.git(*compare, "-p")).stdout))

    async def changed_paths(self, name: str) -> list[str]:
        work_tree, not_work = self._work_tree(name), await self._not_work(name)
        others = await work_tree.git("ls-files", "-z", "--others", "--exclude-standard", "--directory")
        new = [path.rstrip("/") for path in os.fsdecode(others.stdout).split("\0")[:-1]]
        found = await anyio.to_thread.run_sync(untracked.sort_out, work_tree.folder, new, not_work, ())
        return [*await work_tree.modified(), *found.files] if work_tree.index.exists() else []

    async def last_change(self, name: str) -> float:
        return await anyio.to_thread.run_sync(_newest_time, self.path(name), abandon_on_cancel=True)

    def set_aside(self, name: str) -> Path:
        """Takes a workspace out of the pool with its files, when they could not be committed."""
        kept = self._repository.root / layout.FOLDER / layout.UNSAVED / f"{name}-{time.time_ns()}"
        kept.parent.mkdir(parents=True, exist_ok=True)
        untracked.clear(self.path(name), self._installer.installed(self._record(name)), (), ())
        shutil.move(self.path(name), kept)
        self._version_1.pop(name, None)
        return kept

    async def remove(self, name: str) -> None:
        self._watches.pop(name, None)
        self._temp_and_ports.discard(name)
        if old := self._version_1.pop(name, None):
            await anyio.to_thread.run_sync(migration.remove, self._repository, old)
        for folder in (self._state(name), self.folder / name):
            if folder.exists():
                await anyio.to_thread.run_sync(remove_folder, folder)

    async def trim(self) -> list[str]:
        """After a run. A few workspaces stay if they were costly to make. Returns warnings."""
        if not (is_reserved := self.is_reserved()):
            await self.jobs.remove_all()
        names = [it for it in self.names() if not (self._is_spared(it) or (is_reserved and it == RESERVED))]
        kept, size = await anyio.to_thread.run_sync(self._worth_keeping, names)
        is_large = False
        for name in names:
            self._watches.pop(name, None)
            self._temp_and_ports.discard(name)
            if name in self._version_1:
                await self.remove(name)
            elif name not in kept:
                is_large |= self._is_costly(name) or len(self._tracked.get(name, ())) >= FEWEST_WATCHED_FILES
                trash.put(self.folder, self._state(name), self.folder / name)
        if is_reserved or self.names() or self.task_folders() or any(self.folder.glob(".environments/*")):
            (self.folder / _IDLE).touch()
        else:
            trash.put(self.folder, self.folder)
        # A repository that was only moved comes back for its agents' work.
        gone = [pool for pool in self._orphans() if (pool / _IDLE).exists() or not any(pool.glob("agent-*"))]
        trash.put(self.folder, *gone)
        await trash.empty_in_background(self.folder, wait=not (is_large or gone))
        if size < WORTH_SAYING_BYTES:
            return []
        return [
            f"Workspaces and their packages keep about {size / 1e9:.1f} GB in {self.folder}, "
            "so that the next run starts sooner. `bernstein cleanup` frees it."
        ]

    def _is_costly(self, name: str) -> bool:
        return bool(self._local_files.kept or self._installer.installed(self._record(name)))

    def _worth_keeping(self, names: Collection[str]) -> tuple[list[str], int]:
        """Also the bytes of their packages and of the cache's. One is measured, since they are much alike."""
        kept = [
            it
            for it in KEPT_BETWEEN_RUNS
            if it in names and it not in self._version_1 and self._is_costly(it)
        ]
        if not kept:
            return [], 0
        installed = self._installer.installed(self._record(kept[0]))
        each = sum(location.size_of(self.path(kept[0]) / path) for path in installed)
        if each and not self._local_files.kept:  # What `keep_dirs` names is in no cache.
            del kept[int(MOST_KEPT_BYTES // each) :]
        cache = self.folder / ".environments"
        if each * (len(kept) + len(list(cache.glob("*/files")))) < WORTH_SAYING_BYTES:
            return kept, each * len(kept)
        return kept, each * len(kept) + location.size_of(cache)

    async def clear(self, keep: Collection[str]) -> int:
        """Frees all but these workspaces, and those of repositories that are gone. Returns how many it removed."""
        if is_reserved := self.is_reserved():
            keep = [*keep, RESERVED]
        else:
            await self.jobs.remove_all()
        spare = [name for name in self.names() if name not in keep and not self._is_spared(name)]
        orphans = self._orphans()
        count = len(spare) + sum(len(list(pool.glob("[!.]*"))) for pool in orphans)
        for name in spare:
            await self.remove(name)
        own = self.folder / ".environments" if self.names() or self.task_folders() else self.folder
        for folder in (*orphans, *trash.contents(self.folder), *(() if is_reserved else [own])):
            await anyio.to_thread.run_sync(remove_folder, folder)
        return count

    def disk_use(self) -> tuple[int, int]:
        """In bytes: this repository's workspaces, and those that are no repository's any more."""
        others = (*self._orphans(), *trash.contents(self.folder))
        return location.size_of(self.folder), sum(map(location.size_of, others))

    def machine(self) -> str:
        return outside.machine(self._repository.root, self._inherited, self._local_files.paths)

    async def outside_changed(
        self, commit: str, command: str, variables: Mapping[str, str], since: float
    ) -> bool:
        """Whether anything that the command may use there, other than the commit's files, is newer than that."""
        commands = f"{command}\n{self._setup.setup_command or ''}"
        try:
            return await self._outside.changed(commit, commands, variables, since)
        except (GitError, OSError, ValueError):
            return True

    @cached_property
    def _outside(self) -> outside.Outside:
        own = (self._repository.root / path for path in self._local_files.paths)
        return outside.Outside(self._repository, own, self.folder / ".environments")

    async def back_up_checkout(self, run: str) -> str | None:
        """Keeps the user's uncommitted work under a ref, which it returns. An unreadable file stops no run."""
        with contextlib.suppress(GitError):
            return await uncommitted.back_up(self._repository, run)
        return None

    def _orphans(self) -> list[Path]:
        return [pool for pool in location.orphaned_pools(self.folder) if not task_folders.names(pool)]

    def _state(self, name: str) -> Path:
        return self._join(self.folder, ".state", name)

    def _record(self, name: str) -> Path:
        return self._join(self._state(name), "environment.json")

    def _has_its_git(self, name: str) -> bool:
        git_dir = self.path(name) / ".git"
        return not git_dir.is_symlink() and (git_dir / private.MARKER).exists()

    async def _not_work(self, name: str) -> set[str]:
        made = set(self._installer.installed(self._record(name)))
        for folder, files in self._installer.contents(self._record(name)).items():
            new = await self._work_tree(name).git(
                "ls-files", "-z", "--others", "--exclude-standard", "--", folder
            )
            if set(os.fsdecode(new.stdout).split("\0")[:-1]).difference(files):
                made = made - {folder} | set(files)
        return {*self._local_files.paths, *self._hook_files, *made}

    def _work_tree(self, name: str) -> WorkTree:
        variables = {} if self._setup.lfs else {"GIT_LFS_SKIP_SMUDGE": "1"}
        settings = {"core.sparseCheckout": "true"} if self._template and self._template.is_sparse else {}
        if self._sandbox.airgap:  # Submodules and large files come from the user's own copies, or not at all.
            variables["GIT_ALLOW_PROTOCOL"] = "file"
        if self._sandbox.limits_the_network:  # An agent can write any address in `.lfsconfig`.
            settings["lfs.url"] = self._repository.common.as_uri()
        index, watch = self._join(self._state(name), "index"), self._watches.get(name)
        return WorkTree(self._repository, self.path(name), index, variables, settings, watch=watch)

    def _for_installer(self, name: str) -> Workspace:
        work_tree = self._work_tree(name)

        async def made() -> list[str]:
            given = {*self._local_files.paths, *self._hook_files}
            return [path for path in await work_tree.untracked() if path not in given]

        folder = self.path(name)
        linked = {str(it.root): str(folder.parent / it.place) for it in self._linked()}
        return Workspace(
            folder,
            self._record(name),
            self._tracked[name],
            made,
            work_tree.check_out,
            linked,
            self._linked_commits.get(name, ()),
        )

    async def _read_template(self) -> private.Template:
        repository, root = self._repository, self._repository.root
        async with self._reading:
            if not self._template or time.monotonic() > self._template_expires:
                template = await private.Template.read(
                    repository,
                    self._inherited,
                    sandboxed=self._sandbox.in_use,
                    whole=self._setup.sparse is False,
                )
                if not template.hooks.startswith(".git/"):
                    hooks = await repository.git.run("ls-files", "-z", "--others", "--", template.hooks)
                    self._hook_files = os.fsdecode(hooks.stdout).split("\0")[:-1]
                self._neighbours = location.neighbours(root)
                self._template, self._template_expires = template, time.monotonic() + TEMPLATE_SECONDS
            if self.folder.is_dir() and not (self.folder / ".bin/git").exists():
                home, git = self._inherited.get("HOME", ""), repository.git.program
                git_shim.install(
                    self.folder / ".bin",
                    git=git,
                    root=root,
                    common=repository.common,
                    pool=self.folder,
                    home=home,
                )
            return self._template


def _newest_time(root: Path) -> float:
    newest = 0.0
    for folder, _, files in os.walk(root):
        for entry in (".", *files):
            with contextlib.suppress(OSError):
                newest = max(newest, os.lstat(os.path.join(folder, entry)).st_mtime)
    return newest
