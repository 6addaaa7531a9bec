"""Taking in a change that was made outside our worktrees, as one commit under a ref of ours."""

from bernstein.core.values import Work
from bernstein.git.command import GitError
from bernstein.git.repository import Repository, edited_tree


async def take_in(
    repository: Repository, tip: str, ref: str, *, commit: str | None, patch: str | None, base: str | None
) -> Work | None:
    """None if it changes nothing. Only the difference is taken: no history, author or message."""
    named = await _commit(repository, commit or base or tip)
    start = await repository.git.output("merge-base", tip, named, ok=(0, 1))
    if not start:
        raise GitError("merge-base", f"{named[:12]} shares no history with the target")
    tree = await repository.tree_of(named) if patch is None else await _patched(repository, named, patch)
    if tree == await repository.tree_of(start):
        return None
    saved = await repository.commit(tree, start, "Work from an outside worker\n")
    await repository.git.run("update-ref", ref, saved)
    return Work(saved, start, ref)


async def _commit(repository: Repository, name: str) -> str:
    asked = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if found := name.isprintable() and await repository.git.output(*asked, ok=(0, 1, 128)):
        return found
    raise GitError("rev-parse", f"the repository has no commit {name[:80]!r}")


async def _patched(repository: Repository, base: str, patch: str) -> str:
    apply = ("apply", "--cached", "--whitespace=nowarn")
    return await edited_tree(repository.git, base, *apply, stdin=patch.encode(errors="replace"))
