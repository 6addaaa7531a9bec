"""Worktrees in memory."""

from collections.abc import Collection, Mapping
from pathlib import Path

from bernstein.core.values import Work
from bernstein.environments.contract import SetupFailed, Shell
from bernstein.testing.simulation.machine import Machine
from bernstein.testing.simulation.repository import FakeRepository
from bernstein.workspaces.collect import Collected, Expected
from bernstein.workspaces.pool import Altered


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

    def path(self, name: str) -> Path:
        return self._repository.root / name

    def names(self) -> list[str]:
        return sorted(self.files)

    def exists(self, name: str) -> bool:
        return name in self.files

    def claim(self, in_use: Collection[str]) -> None:
        self._machine.step()

    async def remove(self, name: str) -> None:
        await self._machine.pause(0.3)
        self._discard(name)

    async def trim(self) -> None:
        for name in list(self.files):
            await self.remove(name)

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
            repository.refs[ref] = repository.store_commit(tree, base, f"Work of {ref}\n")
            return Collected(Work(repository.refs[ref], base, ref))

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
