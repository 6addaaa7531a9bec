"""Worktrees in memory."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bernstein.core.values import Work
from bernstein.testing.simulation.machine import Machine
from bernstein.testing.simulation.repository import FakeRepository


class FakeWorktrees:
    def __init__(self, machine: Machine, repository: FakeRepository) -> None:
        self._machine, self._repository = machine, repository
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

    async def create(self, name: str, commit: str) -> None:
        await self.remove(name)
        async with self._machine.git_writes():
            self.files[name] = {}

    async def remove(self, name: str) -> None:
        await self._machine.pause(0.3)
        self._discard(name)

    def set_aside(self, name: str) -> Path:
        self._machine.step()
        self.saved.update(self.files[name].values())
        self._discard(name)
        return self.path(f"unsaved/{name}")

    async def check_out(self, name: str, commit: str, tree: str | None = None) -> None:
        async with self._machine.git_writes():
            self.resets.append((self._machine.tick(), name))
            self.files[name] = dict(self._repository.files(tree or commit))

    def edit(self, name: str, files: Mapping[str, bytes]) -> None:
        self._machine.step()
        self.files[name] |= {path: data.decode() for path, data in files.items()}

    def needs_setup(self, name: str) -> bool:
        return name not in self._set_up

    async def record_setup(self, name: str) -> None:
        async with self._machine.git_writes():
            self._set_up.add(name)

    def environment(self, name: str, base: Mapping[str, str], *, for_agent: bool = False) -> dict[str, str]:
        return dict(base)

    async def snapshot(self, name: str, base: str, ref: str, litter: Sequence[str] = ()) -> Work | None:
        repository = self._repository
        async with self._machine.git_writes(2):
            if name not in self.files or self.files[name] == repository.files(base):
                return None
            self.saved.update(self.files[name].values())
            tree = repository.store_tree(self.files[name])
            repository.refs[ref] = repository.store_commit(tree, base, f"Work of {ref}\n")
            return Work(repository.refs[ref], base, ref)

    async def changed_paths(self, name: str, base: str) -> list[str]:
        await self._machine.pause(0.3)
        return self._repository.changed(base, self._repository.store_tree(self.files[name]))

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
