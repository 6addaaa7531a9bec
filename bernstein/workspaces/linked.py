"""Other repositories that a workspace has beside it as a branch of theirs stands, and not as their checkouts do."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio.to_thread

from bernstein.folders import remove_folder
from bernstein.git.command import Git, GitError
from bernstein.git.repository import Repository
from bernstein.git.work_tree import WorkTree
from bernstein.workspaces import untracked


@dataclass(frozen=True)
class LinkedRepository:
    name: str
    place: str
    """From the folder that holds the workspace, so `lib` is `../lib`."""
    root: Path
    git_dir: Path
    common: Path
    branch: str

    async def tip(self, environment: Mapping[str, str]) -> str:
        """Before a run has made the branch, it is the commit that the branch will start from."""
        git = Git(self.root, environment)
        for name in (f"refs/heads/{self.branch}", "HEAD"):
            if commit := await git.output("rev-parse", "--verify", "--quiet", name, ok=(0, 1)):
                return commit
        return await git.output("hash-object", "-t", "tree", "/dev/null")

    async def check_out(self, beside: Path, index: Path, environment: Mapping[str, str]) -> str:
        """Gives the commit. Each workspace has its own copy, so what an agent writes there reaches nothing."""
        folder, tip = beside / self.place, await self.tip(environment)
        repository = Repository(Git(self.root, environment), self.root, self.git_dir, self.common)
        work_tree = WorkTree(repository, folder, index)

        async def update() -> None:
            folder.mkdir(parents=True, exist_ok=True)
            await work_tree.check_out(tip)
            await anyio.to_thread.run_sync(untracked.clear, folder, await work_tree.untracked(), (), ())

        with contextlib.closing(repository):
            try:
                await update()
            except (GitError, PermissionError):  # Whatever was done to it, a new one will do.
                await anyio.to_thread.run_sync(remove_folder, folder)
                index.unlink(missing_ok=True)
                await update()
        return tip


Linked = Callable[[], Sequence[LinkedRepository]]
