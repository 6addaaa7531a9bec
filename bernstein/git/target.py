"""Moving the target branch without ever stashing, resetting or overwriting anything of the user's."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

import anyio

from bernstein.git.command import Git, GitError, text
from bernstein.git.fast_forward import NOTE, FastForward
from bernstein.git.objects import Objects
from bernstein.retry import Retry
from bernstein.text import listed
from bernstein_supervisors import Backoff

# An editor or the user's own git command may hold a lock for a moment.
LOCK_SECONDS = 10


@dataclass(frozen=True)
class Advance:
    moved: bool
    obstacle: str | None = None
    """Without one, a target that did not move was no longer where we had seen it."""


class _Locked(Exception):
    pass


async def advance(git: Git, objects: Objects, common: Path, branch: str, old: str, new: str) -> Advance:
    ref = f"refs/heads/{branch}"

    async def attempt() -> Advance:
        if _is_being_rebased(common, ref):
            return Advance(False, f"you are rebasing {branch}")
        tip, checkout = await _look(git, objects, ref)
        if tip != old:
            return Advance(tip == new)
        said = ""
        try:
            with anyio.CancelScope(shield=True):  # Half a fast-forward would leave the checkout in a mess.
                if checkout:
                    await _in_checkout(git, objects, common, checkout).run(ref, old, new)
                else:
                    await objects.change_refs(f"update {ref} {new} {old}")
        except GitError as error:
            said = error.said
        if (tip := await objects.resolve(ref)) != old:
            return Advance(tip == new)
        if not said or ".lock" in said:  # With nothing said, the user was switching branches.
            raise _Locked(said)
        return Advance(False, _explain(said))

    try:
        return await Retry(_Locked, Backoff(0.05, 2), seconds=LOCK_SECONDS).call(attempt)
    except _Locked as locked:
        return Advance(False, _explain(str(locked)))


async def _look(git: Git, objects: Objects, ref: str) -> tuple[str | None, Path | None]:
    """The branch's tip, and where it is checked out. That is usually right here, which needs no search."""
    here = await objects.resolve(ref)
    with contextlib.suppress(OSError):
        if (git.cwd / ".git/HEAD").read_bytes() == os.fsencode(f"ref: {ref}\n"):
            return here, git.cwd
    done = await git.run("for-each-ref", "--format=%(refname)%00%(objectname)%00%(worktreepath)%00", ref)
    name, tip, checkout, *_ = [*done.stdout.split(b"\0"), b"", b""]
    if os.fsdecode(name) != ref:
        return None, None
    path = Path(os.fsdecode(checkout))
    return text(tip), path if checkout and path.is_dir() else None


async def recover(git: Git, objects: Objects, common: Path) -> None:
    """Mends any checkout whose fast-forward was cut short."""
    for note in [common / NOTE, *(admin / NOTE for admin in common.glob("worktrees/*"))]:
        if note.is_symlink():
            _, checkout = await _look(git, objects, os.readlink(note).split(" ", 2)[2])
            await _in_checkout(git, objects, common, checkout or git.cwd).recover()


def _in_checkout(git: Git, objects: Objects, common: Path, checkout: Path) -> FastForward:
    git_dir = checkout / ".git"
    if git_dir.is_file():
        git_dir = checkout / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir: ").rstrip("\n")
    return FastForward(git, objects, common, checkout, git_dir)


def _is_being_rebased(common: Path, ref: str) -> bool:
    """The branch is not checked out meanwhile, but ending the rebase would overwrite whatever we put on it."""
    folders = [str(common)]
    with contextlib.suppress(FileNotFoundError):
        folders += [f"{common}/worktrees/{name}" for name in os.listdir(common / "worktrees")]
    markers = (f"{folder}/rebase-{kind}/head-name" for folder in folders for kind in ("merge", "apply"))
    for marker in filter(os.path.exists, markers):
        with contextlib.suppress(OSError):
            if os.fsdecode(Path(marker).read_bytes()).strip() == ref:
                return True
    return False


def _explain(said: str) -> str:
    files = [line.strip() for line in said.splitlines() if line.startswith("\t")]
    if files:
        return f"your uncommitted files are in the way ({listed(files)})"
    cause = said.splitlines()[0] if said else "its checkout changed branch"
    return f"git could not move it ({cause})"
