"""Pooled worktrees. Every command names its own git folder, so none can fall through to the user's."""

import contextlib
import hashlib
import os
import re
import shutil
import time
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

import anyio.to_thread
import orjson

from bernstein.config.model import WorktreeSetup
from bernstein.core.values import Work
from bernstein.folders import remove_folder
from bernstein.git import links
from bernstein.git.command import GitError, text
from bernstein.git.furnishing import Furnishing
from bernstein.git.guard import install_guard
from bernstein.git.litter import LITTER
from bernstein.git.repository import Repository
from bernstein.git.slots import Slots
from bernstein.git.snapshot import Snapshot, Stamp, stamp
from bernstein.process.command import Completed

_LEFTOVERS = frozenset({"index.lock", "HEAD.lock", "rebase-merge", "rebase-apply", "sequencer"})
_MANIFESTS = re.compile(
    r"package\.json|pyproject\.toml|requirements.*\.txt|go\.mod|Cargo\.toml|.*[.-]lock(\.json|\.yaml)?"
)
_SEE_EVERY_FILE = {"core.sparseCheckout": "false", "core.untrackedCache": "false", "core.ignoreStat": "false"}
_SETUP_RECORD = "bernstein-setup.json"


class Worktrees:
    def __init__(
        self,
        repository: Repository,
        folder: Path,
        setup: WorktreeSetup,
        environment: Mapping[str, str],
        *,
        offline: bool = False,
    ):
        self._offline = offline
        self._repository, self._folder, self._setup = repository, folder, setup
        self._furnishing = Furnishing(repository.root, setup, environment)
        self._slots = Slots(folder)
        self._admins: dict[str, Path] = {}
        self._index_stamps: dict[str, Stamp] = {}
        """Each index as our checkout left it."""
        self._guard: Path | None = None

    def path(self, name: str) -> Path:
        return self._folder / name

    def names(self) -> list[str]:
        with contextlib.suppress(FileNotFoundError):
            return sorted(entry.name for entry in self._folder.iterdir() if not entry.name.startswith("."))
        return []

    def exists(self, name: str) -> bool:
        """Also mends its links, which an agent, a move or a copy may have broken."""
        admin = self._admins.get(name) or links.find_admin(self._repository.common, self.path(name))
        if admin is None or not (admin / "HEAD").is_file() or not self.path(name).is_dir():
            return False
        links.relink(admin, self.path(name))
        self._admins[name] = admin
        return True

    async def create(self, name: str, commit: str) -> None:
        """Not safe beside another `create` or `remove`: git's own bookkeeping races."""
        await self.remove(name)
        common, path = self._repository.common, self.path(name)
        if links.can_register(common) and not os.path.lexists(path):
            links.register(common, path, commit)
        else:
            await self._repository.git.run(
                "worktree", "add", "-ff", "--no-checkout", "--detach", str(path), commit
            )
        if not self.exists(name):
            raise GitError("worktree", f"{self.path(name)} was not made")

    async def remove(self, name: str) -> None:
        admin = self._admins.pop(name, None) or links.find_admin(self._repository.common, self.path(name))
        if self.path(name).is_dir():
            self._furnishing.strip(self.path(name))
        self._slots.discard(name)
        for folder in filter(None, (self.path(name), admin)):
            if folder.exists():
                await anyio.to_thread.run_sync(remove_folder, folder)

    def set_aside(self, name: str) -> Path:
        """Take a worktree out of the pool with its files, when they could not be committed."""
        kept = self._folder.parent / "unsaved" / f"{name}-{time.time_ns()}"
        kept.parent.mkdir(exist_ok=True)
        self.path(name).rename(kept)
        (kept / ".git").unlink(missing_ok=True)
        return kept

    async def check_out(self, name: str, commit: str, tree: str | None = None) -> None:
        """Exactly the commit, with nothing left from the last use. A `tree` shows as uncommitted changes."""
        for entry in _LEFTOVERS.intersection(os.listdir(self._admins[name])):
            leftover = self._admins[name] / entry
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        is_new = not (self._admins[name] / "index").exists() and os.listdir(self.path(name)) == [".git"]
        await self._git(
            name, "checkout", "--quiet", "--force", "--detach", "--ignore-skip-worktree-bits", commit
        )
        if tree:
            await self._git(name, "read-tree", "--reset", "-u", tree)
        if not is_new:
            kept = [*self._furnishing.kept, *self._setup_record(name).get("made", ())]
            await self._git(name, "clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in kept))
        if self._setup.submodules and (self.path(name) / ".gitmodules").is_file():
            await self._update_submodules(name)
        self._furnishing.furnish(self.path(name))
        self._slots.reset(name)
        self._index_stamps[name] = stamp(self._admins[name] / "index")

    def edit(self, name: str, files: Mapping[str, bytes]) -> None:
        for relative, data in files.items():
            path = self.path(name) / relative
            if not path.parent.resolve().is_relative_to(self.path(name)):
                raise ValueError(f"{relative} is outside the worktree")
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_symlink():
                path.unlink()
            path.write_bytes(data)

    def needs_setup(self, name: str) -> bool:
        """Once for each worktree, and again when the command or a list of dependencies has changed."""
        return bool(self._setup.setup_command) and self._setup_record(name).get("for") != self._setup_key(
            name
        )

    async def record_setup(self, name: str) -> None:
        """What the command made is kept between uses, and is never committed."""
        listing = await self._git(name, "ls-files", "-z", "--others", "--directory")
        made = [
            _as_pattern(path)
            for path in text(listing.stdout).split("\0")
            if path and "__pycache__" not in path
        ]
        made = [pattern for pattern in made if pattern not in self._furnishing.private]
        (self._admins[name] / _SETUP_RECORD).write_bytes(
            orjson.dumps({"for": self._setup_key(name), "made": made})
        )

    def environment(self, name: str, base: Mapping[str, str], *, for_agent: bool = False) -> dict[str, str]:
        variables = {**base, **self._furnishing.environment(self.path(name))}
        variables |= self._slots.variables(name)
        variables["GIT_CEILING_DIRECTORIES"] = str(self._folder)
        if for_agent:
            if self._guard is None:
                self._guard = self._folder / ".guard"
                install_guard(self._guard, self._repository.git.program, self._repository.common)
            variables["PATH"] = f"{self._guard}{os.pathsep}{variables.get('PATH', os.defpath)}"
        return variables

    async def snapshot(self, name: str, base: str, ref: str, litter: Sequence[str] = ()) -> Work | None:
        """Commit what is there, under a ref, whatever the agent did with git. None if nothing changed."""
        if not self.exists(name):
            return None
        snapshot = Snapshot(self._repository, self.path(name), self._admins[name], partial(self._git, name))
        tree = await snapshot.tree(base, (*self._private(name), *litter), self._index_stamps.get(name))
        if tree == await self._repository.tree_of(base):
            return None
        commit = await self._repository.objects.commit(tree, base, f"Work of {ref.rpartition('/')[2]}\n")
        await self._repository.objects.change_refs(f"update {ref} {commit}")
        return Work(commit, base, ref)

    async def changed_paths(self, name: str, base: str) -> list[str]:
        tracked = await self._git(name, "diff", "-z", "--name-only", "--no-ext-diff", base)
        excludes = (f"--exclude={pattern}" for pattern in self._private(name))
        new = await self._git(name, "ls-files", "-z", "--others", "--exclude-standard", *excludes)
        return text(tracked.stdout + new.stdout).split("\0")[:-1]

    async def last_change(self, name: str) -> float:
        return await anyio.to_thread.run_sync(_newest_time, self.path(name), abandon_on_cancel=True)

    async def _git(
        self,
        name: str,
        *args: str,
        index: Path | None = None,
        settings: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        ok: Collection[int] = (0,),
    ) -> Completed:
        env = {"GIT_DIR": str(self._admins[name]), "GIT_WORK_TREE": str(self.path(name))}
        env |= {"GIT_INDEX_FILE": str(index)} if index else {}
        env |= {} if self._setup.lfs else {"GIT_LFS_SKIP_SMUDGE": "1"}
        if self._offline:  # Submodules and large files come from the user's own copies, or not at all.
            env["GIT_ALLOW_PROTOCOL"] = "file"
            settings = {**(settings or {}), "lfs.url": self._repository.common.as_uri()}
        settings = {**_SEE_EVERY_FILE, **(settings or {})}
        return await self._repository.git.run(
            *args, cwd=self.path(name), env=env, settings=settings, stdin=stdin, ok=ok
        )

    async def _update_submodules(self, name: str) -> None:
        """Clone from the user's own copies where they have the commit, so that no network is needed."""
        listed = await self._git(
            name, "config", "-z", "-f", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$", ok=(0, 1)
        )
        local = {"protocol.file.allow": "always"}
        for key, _, path in (entry.partition("\n") for entry in text(listed.stdout).split("\0") if entry):
            own_copy = (self._repository.root / path).resolve()
            if own_copy.is_relative_to(self._repository.root) and (own_copy / ".git").exists():
                local[key.removesuffix("path") + "url"] = str(own_copy)
        update = ("submodule", "--quiet", "update", "--init", "--recursive", "--force", "--checkout")
        try:
            await self._git(name, *update, settings=local if len(local) > 1 else None)
        except GitError:
            await self._git(name, "submodule", "--quiet", "sync", "--recursive")
            await self._git(name, *update)
        await self._git(name, "submodule", "--quiet", "foreach", "--recursive", "git clean -ffdxq")

    def _private(self, name: str) -> list[str]:
        return [*LITTER, *self._furnishing.private, *self._setup_record(name).get("made", ())]

    def _setup_record(self, name: str) -> dict[str, list[str]]:
        if self._setup.setup_command:
            with contextlib.suppress(OSError, ValueError):
                return dict(orjson.loads((self._admins[name] / _SETUP_RECORD).read_bytes()))
        return {}

    def _setup_key(self, name: str) -> list[str]:
        manifests = sorted(path for path in self.path(name).iterdir() if _MANIFESTS.fullmatch(path.name))
        digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in manifests if path.is_file()]
        return [self._setup.setup_command or "", *digests]


def _as_pattern(path: str) -> str:
    return "/" + re.sub(r"([*?\[\\ ])", r"\\\1", path.rstrip("/"))


def _newest_time(root: Path) -> float:
    newest = 0.0
    for folder, _, files in os.walk(root):
        for entry in (".", *files):
            with contextlib.suppress(OSError):
                newest = max(newest, os.lstat(os.path.join(folder, entry)).st_mtime)
    return newest
