"""Git and its worktrees in memory. Objects are named by their content, and merges go by whole files."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bernstein.core.values import Work
from bernstein.core.verdicts import Diff, FileChange
from bernstein.environments.contract import SetupFailed, Shell
from bernstein.git.objects import Entry
from bernstein.git.repository import RUN_TRAILER, TASK_TRAILER, LandedCommit, MergeResult
from bernstein.git.target import Advance
from bernstein.testing.simulation.machine import Machine
from bernstein.testing.simulation.project import Files, first_files
from bernstein.testing.simulation.scenario import TARGET
from bernstein.workspaces.collect import Collected, Expected
from bernstein.workspaces.pool import Altered
from bernstein.workspaces.task_folders import TaskFolder


@dataclass(frozen=True)
class Commit:
    id: str
    tree: str
    parent: str | None
    message: str
    at: float

    def trailer(self, key: str) -> str | None:
        found = re.search(rf"^{key}: (.+)$", self.message, re.MULTILINE)
        return found[1] if found else None

    @property
    def task(self) -> str | None:
        return self.trailer(TASK_TRAILER)


@dataclass(frozen=True)
class Move:
    """The orchestrator moved a branch."""

    tick: int
    commits: tuple[Commit, ...]
    """Oldest first."""


@dataclass(frozen=True)
class HandEdit:
    """What the user wrote in a task's workspace."""

    task: str
    workspace: str
    path: str
    text: str


def _name(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:40]


class FakeRepository:
    root = Path("/simulated")
    git_dir = root / ".git"

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.trees: dict[str, Files] = {}
        self.commits: dict[str, Commit] = {}
        self.moves: list[Move] = []
        self.dirty = False
        """The user's uncommitted files are in the way of the target."""
        first = self.store_tree(first_files(machine.scenario))
        self.refs = {f"refs/heads/{TARGET}": self.store_commit(first, None, "Start\n")}

    def store_tree(self, files: Files) -> str:
        ordered = dict(sorted(files.items()))
        self.trees[name := _name(ordered)] = ordered
        return name

    def store_commit(self, tree: str, parent: str | None, message: str) -> str:
        # As in git, the same commit made twice within a second is one commit.
        name = _name((tree, parent, message, int(self._machine.now())))
        self.commits[name] = Commit(name, tree, parent, message, self._machine.now())
        return name

    def files(self, name: str) -> Files:
        return self.trees[self.commits[name].tree if name in self.commits else name]

    def head(self, branch: str) -> str:
        return self.refs[f"refs/heads/{branch}"]

    def history(self, tip: str | None, since: str | None = None) -> Iterator[Commit]:
        """Newest first."""
        while tip and tip != since:
            yield self.commits[tip]
            tip = self.commits[tip].parent

    def changed(self, old: str, new: str) -> list[str]:
        before, after = self.files(old), self.files(new)
        return [path for path in sorted({*before, *after}) if before.get(path) != after.get(path)]

    # The port

    async def resolve(self, name: str) -> str | None:
        await self._machine.pause(0.3)
        return name if name in self.commits else self.refs.get(name)

    async def tip(self, branch: str) -> str:
        await self._machine.pause(0.3)
        tip = self.head(branch)
        await self._machine.pause(0.3)
        return tip

    async def branch_off(self, run: str, commit: str) -> str:
        branch = f"bernstein/{run}"
        async with self._machine.git_writes(5):
            existing = self.refs.get(f"refs/heads/{branch}", commit)
            if any(it.id == existing for it in self.history(commit)):
                self.refs[f"refs/heads/{branch}"] = commit
        return branch

    async def set_ref(self, ref: str, commit: str) -> None:
        self.refs[ref] = commit

    async def drop_refs(self, refs: Sequence[str]) -> None:
        async with self._machine.git_writes():
            for ref in refs:
                self.refs.pop(ref, None)

    async def tree_of(self, commit: str) -> str:
        await self._machine.pause(0.3)
        return self.commits[commit].tree

    async def entries(self, tree: str) -> list[Entry]:
        await self._machine.pause(0.3)
        found, folders = [], dict[str, dict[str, str]]()
        for path, text in self.trees[tree].items():
            name, _, rest = path.partition("/")
            if rest:
                folders.setdefault(name, {})[rest] = text
            else:
                found.append(Entry(name, "100644", _name(text)))
        return found + [Entry(name, "40000", self.store_tree(files)) for name, files in folders.items()]

    async def all_entries(self, commit: str) -> list[Entry]:
        found = await self.entries(self.store_tree(self.files(commit)))
        for folder in [it for it in found if it.is_folder]:
            found += [
                it._replace(name=f"{folder.name}/{it.name}") for it in await self.all_entries(folder.id)
            ]
        return found

    async def search(self, objects: Sequence[str], words: Sequence[str]) -> list[tuple[str, str, str]]:
        await self._machine.pause()
        files = ((name, *file) for name in objects for file in self.trees.get(name, {}).items())
        lines = ((name, path, line) for name, path, text in files for line in text.splitlines())
        return [it for it in lines if any(word in it[2] for word in words)]

    def is_partial(self) -> bool:
        return False

    async def commit(self, tree: str, parent: str | None, message: str) -> str:
        async with self._machine.git_writes():
            return self.store_commit(tree, parent, message)

    async def combine(self, onto: str, work: Work) -> MergeResult:
        await self._machine.pause()
        base, ours, theirs = self.files(work.base), dict(self.files(onto)), self.files(work.commit)
        conflicts = []
        for path in self.changed(work.base, work.commit):
            if ours.get(path) not in (base.get(path), theirs.get(path)):
                conflicts.append(path)
                sides = f"{ours.get(path, '')}=======\n{theirs.get(path, '')}"
                ours[path] = f"<<<<<<< {onto}\n{sides}>>>>>>> {work.commit}\n"
            elif path in theirs:
                ours[path] = theirs[path]
            else:
                ours.pop(path, None)
        return MergeResult(self.store_tree(ours), tuple(conflicts))

    async def is_whole(self, work: Work) -> bool:
        await self._machine.pause(0.3)
        return work.commit in self.commits

    async def with_files_from(self, source: str, tree: str, paths: Sequence[str]) -> str:
        await self._machine.pause()
        kept = {path: text for path, text in self.files(tree).items() if path not in paths}
        return self.store_tree(
            kept | {path: text for path, text in self.files(source).items() if path in paths}
        )

    async def with_contents(self, tree: str, files: Mapping[str, bytes]) -> str:
        return self.store_tree({**self.files(tree), **{path: data.decode() for path, data in files.items()}})

    async def advance(self, branch: str, old: str, new: str) -> Advance:
        async with self._machine.git_writes(6):
            if self.head(branch) != old:
                return Advance(self.head(branch) == new)
            if self.dirty and branch == TARGET:
                return Advance(False, "your uncommitted files are in the way")
            self.refs[f"refs/heads/{branch}"] = new
            self.moves.append(Move(self._machine.tick(), tuple(self.history(new, old))[::-1]))
            return Advance(True)

    async def recover(self) -> None:
        await self._machine.pause(0.3)

    async def diff(self, old: str, new: str) -> Diff:
        await self._machine.pause()
        before, after = self.files(old), self.files(new)
        return tuple(_change(path, before.get(path), after.get(path)) for path in self.changed(old, new))

    async def patch(self, old: str, new: str) -> str:
        return "".join(f"+{line}\n" for file in await self.diff(old, new) for _, line in file.added)

    async def paths(self, commit: str) -> list[str]:
        await self._machine.pause(0.3)
        return list(self.files(commit))

    async def paths_checked_out(self, commit: str, *, whole: bool) -> list[str]:
        return await self.paths(commit)

    async def read(self, commit: str, path: str) -> bytes | None:
        await self._machine.pause(0.3)
        text = self.files(commit).get(path)
        return None if text is None else text.encode()

    async def read_for_prompt(self, commit: str, path: str) -> bytes | None:
        return await self.read(commit, path)

    async def new_commits(self, tip: str, *, since: str) -> list[str]:
        await self._machine.pause()
        old = {it.id for it in self.history(since)}
        return [it.id for it in self.history(tip) if it.id not in old][::-1]

    async def landings(self, tip: str, since: str, paths: Sequence[str] = ()) -> list[LandedCommit]:
        await self._machine.pause()
        return [
            LandedCommit(it.id, it.trailer(RUN_TRAILER) or "", it.task)
            for it in self.history(tip, since)
            if it.task and it.parent and (not paths or set(paths) & set(self.changed(it.parent, it.id)))
        ]

    async def uncommitted(self, also: Iterable[str] = ()) -> dict[str, int]:
        await self._machine.pause()
        return {"README.md": 1} if self.dirty else {}

    async def untracked(self) -> list[str]:
        await self._machine.pause()
        return []


def _change(path: str, before: str | None, after: str | None) -> FileChange:
    status: Literal["added", "modified", "deleted"]
    status = "added" if before is None else "deleted" if after is None else "modified"
    old, new = (before or "").splitlines(), (after or "").splitlines()
    return FileChange(
        path,
        status,
        size=len(after or ""),
        old_size=len(before or ""),
        added=tuple((number, line) for number, line in enumerate(new, 1) if line not in old),
        removed=tuple(line for line in old if line not in new),
    )


class FakeWorktrees:
    def __init__(self, machine: Machine, repository: FakeRepository, setup_command: str | None) -> None:
        self._machine, self._repository, self._setup_command = machine, repository, setup_command
        self._checked_out: dict[str, str] = {}
        self.files: dict[str, dict[str, str]] = {}
        self.edited_at: dict[str, float] = {}
        self.resets: list[tuple[int, str]] = []
        """When each worktree had its files replaced or removed."""
        self.saved: set[str] = set()
        """The text of every file that a snapshot has put under a ref."""
        self._set_up: set[str] = set()
        self.notes: dict[str, TaskFolder] = {}
        self.hand_edits: list[HandEdit] = []

    def path(self, name: str) -> Path:
        return self._repository.root / name

    def names(self) -> list[str]:
        return sorted(self.files)

    def exists(self, name: str) -> bool:
        return name in self.files

    def claim(self, in_use: Collection[str]) -> None:
        self._machine.step()

    def task_folders(self) -> list[TaskFolder]:
        return sorted(self.notes.values(), key=lambda it: it.at, reverse=True)

    def is_task_folder(self, name: str) -> bool:
        return name in self.notes

    def keep(self, note: TaskFolder) -> None:
        self._machine.step()
        self.notes[note.name] = note

    def let_go(self, name: str) -> None:
        self._machine.step()
        self.notes.pop(name, None)

    async def drop_agents_git(self, name: str, commit: str) -> None:
        await self._machine.pause(0.3)

    async def remove(self, name: str) -> None:
        await self._machine.pause(0.3)
        self._discard(name)

    async def trim(self) -> list[str]:
        for name in list(self.files):
            await self._machine.pause(0.3)
            if not self.is_task_folder(name):
                self._discard(name)
        return []

    def machine(self) -> str:
        return "simulated"

    async def outside_changed(
        self, commit: str, command: str, variables: Mapping[str, str], since: float
    ) -> bool:
        await self._machine.pause()
        return False

    async def back_up_checkout(self, run: str) -> str | None:
        await self._machine.pause()
        return None

    def set_aside(self, name: str) -> Path:
        self._machine.step()
        self.saved.update(self.files[name].values())
        self._discard(name)
        return self.path(f"unsaved/{name}")

    async def check_out(self, name: str, commit: str, tree: str | None = None) -> None:
        async with self._machine.git_writes():
            self.resets.append((self._machine.tick(), name))
            self.files[name] = dict(self._repository.files(tree or commit))
            self._checked_out[name] = tree or commit

    def move_branch(self, name: str, branch: str, commit: str) -> None:
        self._machine.step()  # Its agents use no git.

    def edit(self, name: str, files: Mapping[str, bytes | None]) -> None:
        self._machine.step()
        kept = {path: text for path, text in self.files[name].items() if path not in files}
        self.files[name] = kept | {path: data.decode() for path, data in files.items() if data is not None}

    async def install(self, name: str, shell: Shell) -> list[str]:
        if self._setup_command and name not in self._set_up:
            code, output = await shell(self._setup_command, "")
            if code != 0:
                raise SetupFailed(f"worktree_setup.setup_command exited with {code}", output)
            async with self._machine.git_writes():
                self._set_up.add(name)
        return []

    def lock_files(self, paths: Collection[str], changed: Collection[str]) -> list[str]:
        return []  # A simulated project has no packages.

    sync_commands = lock_files

    async def relock(self, name: str, changed: Collection[str], shell: Shell) -> str:
        return self._repository.store_tree(self.files[name])

    def environment(self, name: str, base: Mapping[str, str]) -> dict[str, str]:
        return dict(base)

    async def collect(self, name: str, expected: Expected) -> Collected:
        repository, base, ref = self._repository, expected.base, expected.ref
        async with self._machine.git_writes(2):
            if name not in self.files or self.files[name] == repository.files(base):
                return Collected()
            self.saved.update(self.files[name].values())
            tree = repository.store_tree(self.files[name])
            commit = repository.store_commit(tree, base, f"Work of {ref}\n")
            if ref:
                repository.refs[ref] = commit
            return Collected(Work(commit, base, ref or None))

    async def altered(self, name: str) -> Altered:
        return Altered(await self.changed_paths(name)) if name in self.files else Altered(lost=True)

    async def changed_paths(self, name: str) -> list[str]:
        await self._machine.pause(0.3)
        now = self._repository.store_tree(self.files.get(name, {}))
        return self._repository.changed(self._checked_out[name], now)

    async def last_change(self, name: str) -> float:
        await self._machine.pause(0.3)
        return self.edited_at.get(name, 0.0)

    def delete(self, name: str) -> None:
        """The user does, so the loss of what it held is not the orchestrator's doing."""
        self.saved.update(self.files.pop(name).values())

    def _discard(self, name: str) -> None:
        self.resets.append((self._machine.tick(), name))
        self.files.pop(name, None)
        self._set_up.discard(name)
