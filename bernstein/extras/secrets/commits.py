"""Keeping a session's secrets out of the commit that holds its work."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import anyio.to_thread

from bernstein.core.values import Failure, FailureKind, Work
from bernstein.extras.secrets.mask import Mask
from bernstein.git.command import GitError
from bernstein.runtime.ports import Repository, World
from bernstein.workspaces.collect import Collected


async def collect_masked(
    world: World, worktree: str, mask: Mask, collect: Callable[[], Awaitable[Collected]]
) -> Collected:
    # The files come first, so that git stores no copy. The commit may also have work from elsewhere.
    with contextlib.suppress(GitError, OSError):
        changed = await world.workspaces.changed_paths(worktree)
        await anyio.to_thread.run_sync(_mask_files, world.workspaces.path(worktree).resolve(), changed, mask)
    collected, repository = await collect(), world.repository
    if problem := collected.problem:
        files = tuple(map(mask.text, problem.files))
        problem = replace(
            problem, message=mask.text(problem.message), output=mask.text(problem.output), files=files
        )
    if not (work := collected.work):
        return replace(collected, problem=problem)
    paths = [it.path for it in await repository.diff(work.base, work.commit) if it.status != "deleted"]
    if named := [masked for path in paths if (masked := mask.text(path)) != path]:
        await repository.drop_refs([work.ref] if work.ref else [])
        return Collected(
            None, Failure(FailureKind.AGENT_ERROR, f"it put a secret in a file's name, {named[0]}")
        )
    masked_files = {}
    for path in paths:
        data = await repository.read(work.commit, path) or b""
        if (clean := await anyio.to_thread.run_sync(mask, data)) != data:
            masked_files[path] = clean
    if masked_files or await _keeps_a_secret_aside(repository, work, mask):
        tree = await repository.with_contents(await repository.tree_of(work.commit), masked_files)
        work = replace(
            work, commit=await repository.commit(tree, work.base, "Work, with its secrets masked\n")
        )
        if work.ref:
            await repository.set_ref(work.ref, work.commit)
    return replace(collected, work=replace(work, message=mask.text(work.message)), problem=problem)


def _mask_files(folder: Path, paths: Sequence[str], mask: Mask) -> None:
    for file in (folder / path for path in paths):
        with contextlib.suppress(OSError):
            if (
                file.resolve() == file
                and file.is_file()
                and (clean := mask(data := file.read_bytes())) != data
            ):
                file.write_bytes(clean)


async def _keeps_a_secret_aside(repository: Repository, work: Work, mask: Mask) -> bool:
    """An agent's stashes and other branches are kept as further parents."""
    numbers = count(2)
    while parent := await repository.resolve(f"{work.commit}^{next(numbers)}"):
        if mask.text(patch := await repository.patch(work.base, parent)) != patch:
            return True
    return False
