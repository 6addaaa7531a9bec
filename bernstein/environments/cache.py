"""Pristine copies of environments, which all workspaces of a repository and all processes share."""

import contextlib
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path

import anyio
from anyio import to_thread

from bernstein import system
from bernstein.environments.copies import Relocation, copy
from bernstein.environments.files import document, fingerprint, remove, stamp

_KEPT_FOR_EACH_PROJECT = 4


class Cache:
    """An entry is the folder `<key>`, and is read or written only under a lock on `<name>.lock`.

    The name is the key up to its first dot, so the variants of one key share a lock.
    """

    def __init__(self, folder: Path, projects: int) -> None:
        self._folder = folder
        self._capacity = _KEPT_FOR_EACH_PROJECT * max(projects, 1)

    async def provide(
        self, keys: Sequence[str], workspace: Path, build: Callable[[], Awaitable[tuple[str, list[str]]]]
    ) -> tuple[str, list[str]]:
        """Copies in the first of these that there is, or builds one. Returns its key and its paths."""
        for shared in (True, False):
            async with self._locked(keys[0], shared):
                for key in keys:
                    if (restored := await self._restore(key, workspace)) is not None:
                        return key, restored
                if not shared:
                    key, made = await build()
                    await self._store(key, workspace, made)
        await to_thread.run_sync(self._evict)
        return key, made

    def touch(self, key: str) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._folder / key)

    async def _restore(self, key: str, workspace: Path) -> list[str] | None:
        entry = self._folder / key
        about = document(entry / "about.json")
        if not about or about["fingerprint"] != await to_thread.run_sync(_digest, entry):
            return None
        made: list[str] = about["made"]
        # A link to a Python that has since been removed.
        if any(not os.path.exists(python) for python in about["interpreters"]):
            return None
        # What is beside a workspace and is no link is its own copy of another repository.
        origin = Path(about["origin"])
        beside = {str(origin.with_name(it)): str(workspace.with_name(it)) for it in about.get("copies", ())}
        relocation = Relocation({**about["neighbours"], **beside, about["origin"]: str(workspace)})
        await to_thread.run_sync(remove, workspace, made)
        for path in made:
            await copy(entry / "files" / path, workspace / path)
            await to_thread.run_sync(relocation.mend, Path(about["origin"], path), workspace / path)
        self.touch(key)
        return made

    async def _store(self, key: str, workspace: Path, made: list[str]) -> None:
        draft = self._folder / f"{key}.draft"
        await to_thread.run_sync(remove, self._folder, [draft.name, key])
        draft.mkdir()
        for path in made:
            await copy(workspace / path, draft / "files" / path)
        pythons = (workspace / path / "bin/python" for path in made)
        about = {
            "origin": str(workspace),
            "made": made,
            "fingerprint": await to_thread.run_sync(_digest, draft),
            "interpreters": [str(each.resolve()) for each in pythons if each.is_symlink() and each.exists()],
            # `../sibling` was reached through a link beside this workspace, which may go with it.
            "neighbours": {
                str(each): os.path.realpath(each) for each in workspace.parent.iterdir() if each.is_symlink()
            },
            "copies": [
                it.name for it in workspace.parent.iterdir() if it != workspace and not it.is_symlink()
            ],
        }
        (draft / "about.json").write_text(json.dumps(about))
        draft.rename(self._folder / key)

    def _evict(self) -> None:
        names = os.listdir(self._folder)
        entries = [name for name in names if not name.endswith((".lock", ".draft"))]
        entries.sort(key=lambda name: (stamp(self._folder / name) or ("", 0))[1], reverse=True)
        kept = entries[: self._capacity]
        needed = {*kept, *(self._lock_file(name).name for name in kept)}
        # Lock files go last, since locking an entry makes its lock file again.
        for name in sorted(set(names) - needed, key=lambda name: name.endswith(".lock")):
            if (descriptor := self._try_lock(name, shared=False)) is not None:
                try:
                    remove(self._folder, [name])
                finally:
                    os.close(descriptor)

    @contextlib.asynccontextmanager
    async def _locked(self, key: str, shared: bool) -> AsyncIterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        while (descriptor := self._try_lock(key, shared)) is None:
            await anyio.sleep(0.05)
        try:
            yield
        finally:
            os.close(descriptor)

    def _lock_file(self, key: str) -> Path:
        return self._folder / f"{key.partition('.')[0]}.lock"

    def _try_lock(self, key: str, shared: bool) -> int | None:
        path = self._lock_file(key)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        with contextlib.suppress(FileNotFoundError):  # Eviction may have unlinked it.
            if system.try_lock(descriptor, shared=shared) and os.path.samestat(
                os.fstat(descriptor), path.stat()
            ):
                return descriptor
        os.close(descriptor)
        return None


def _digest(entry: Path) -> str:
    return fingerprint(entry, ["files"]).digest
