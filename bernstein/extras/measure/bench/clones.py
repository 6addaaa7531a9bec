"""Throwaway copies of the user's repository, which is only ever read."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from bernstein.config.model import WorktreeSetup
from bernstein.git.command import Git
from bernstein.git.repository import NoRepository, Repository
from bernstein.testing.throwaway import BRANCH, create
from bernstein.workspaces.local_files import LocalFiles


class Clones:
    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._git, self._environment = Git(folder, environment), environment
        self._template = folder / "template"
        self._source: Path | None = None
        self._commit: str | None = None

    async def copy_from(self, source: Path) -> None:
        """Fixes the commit that every clone starts from. Without a repository, clones are empty."""
        with (
            suppress(NoRepository),
            closing(await Repository.discover(source, self._environment)) as repository,
        ):
            self._source, self._commit = repository.root, await repository.resolve("HEAD")
        if self._commit:
            # Git touches an object file that it meets again, so none may be shared with the original.
            await self._git.run(
                "clone", "--quiet", "--bare", "--no-hardlinks", "--", str(self._source), str(self._template)
            )

    async def make(self, path: Path, untracked: Sequence[str] = ()) -> None:
        """A checkout with no remote to push to. `untracked` is as `worktree_setup.copy_files`."""
        await create(self._git, path, self._commit)
        if self._commit:
            (path / ".git/objects/info/alternates").write_bytes(bytes(self._template / "objects") + b"\n")
            if (self._template / "shallow").exists():
                shutil.copy(self._template / "shallow", path / ".git")
            await self._git.run(
                "checkout", "--quiet", "-B", BRANCH, self._commit, cwd=path, env={"GIT_LFS_SKIP_SMUDGE": "1"}
            )
        if self._source and untracked:
            setup = WorktreeSetup(copy_files=tuple(untracked))
            LocalFiles(self._source, setup).provide(path)
