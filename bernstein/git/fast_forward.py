"""Moving a branch that is checked out, together with its files, so that an accident leaves nothing half done.

`git merge` would move whichever branch HEAD names by then. So we hold the index's lock, which keeps `git switch`
out, have git update only the files, and move the branch by its name. A note in the git folder says what is under
way, and whoever finds it puts the files back in step with the branch.
"""

import contextlib
import os
import re
import shutil
from pathlib import Path

import anyio

from bernstein.errors import BernsteinError, DiskFull
from bernstein.git.command import Git, GitError
from bernstein.git.objects import Objects

NOTE = "bernstein-landing"
"""A symbolic link, since its text reaches the disk together with its name."""
_OUR_LOCKS_SECONDS = 600
"""A lock that is this much younger than the note is someone else's."""
LARGE_INDEX = 160 << 10
"""About 2,000 files."""
_FULL_BELOW_BYTES = 1 << 20


class FastForward:
    def __init__(self, git: Git, objects: Objects, common: Path, checkout: Path, git_dir: Path) -> None:
        self._git, self._objects, self._common = git, objects, common
        self._checkout, self._git_dir = checkout, git_dir
        self._index, self._lock, self._note = git_dir / "index", git_dir / "index.lock", git_dir / NOTE

    async def run(self, ref: str, old: str, new: str) -> None:
        """Raises GitError, with everything as it was. It does nothing if the checkout has left the branch."""
        await self.recover()
        if not self._index.exists():
            await self._run("read-tree", old)
        self._note.symlink_to(f"{old} {new} {ref}")
        try:
            self._take_lock()
        except BaseException:
            self._note.unlink()
            raise
        try:
            if self._is_on(ref):
                await self._update_files(ref, old, new)
                if not self._is_on(ref):  # `git switch -c` takes no lock.
                    raise GitError("merge", "its checkout changed branch, past our index.lock")
                await self._objects.change_refs(f"update {ref} {new} {old}")
            os.replace(self._lock, self._index)
        except BernsteinError as error:
            is_full = shutil.disk_usage(self._checkout).free < _FULL_BELOW_BYTES
            self._lock.unlink(missing_ok=True)
            if not (isinstance(error, GitError) and "would be overwritten" in error.said):
                await self._put_in_step(old, new)
            self._note.unlink()
            if is_full:
                raise DiskFull from None
            raise
        self._note.unlink()

    async def recover(self) -> None:
        """After a crash, a power cut or a full disk."""
        if not self._note.is_symlink():
            return
        old, new, ref = os.readlink(self._note).split(" ", 2)
        working = self._git_dir / "index.lock.lock"
        locks = (
            working,
            self._lock,
            self._git_dir / "HEAD.lock",
            self._git_dir / "ORIG_HEAD.lock",
            self._common / f"{ref}.lock",
        )
        with anyio.move_on_after(2):  # The git that we started may have outlived us.
            while working.exists():
                await anyio.sleep(0.05)
        for lock in filter(Path.exists, locks):
            if lock.stat().st_ctime - self._note.lstat().st_ctime < _OUR_LOCKS_SECONDS:
                lock.unlink()
        with contextlib.suppress(OSError):
            if new.encode() in (self._git_dir / "SQUASH_MSG").read_bytes():
                (self._git_dir / "SQUASH_MSG").unlink()
        await self._put_in_step(old, new)
        self._note.unlink()

    def _take_lock(self) -> None:
        """As git does: the lock is the next index."""
        try:
            self._lock.touch(exist_ok=False)
        except FileExistsError:
            raise GitError("merge", f"Unable to create '{self._lock}': File exists.") from None
        try:
            shutil.copy2(self._index, self._lock)
        except OSError:
            self._lock.unlink()
            raise

    def _is_on(self, ref: str) -> bool:
        """With reftable, the file names no real branch."""
        head = (self._git_dir / "HEAD").read_bytes()
        return head in (os.fsencode(f"ref: {ref}\n"), b"ref: refs/heads/.invalid\n")

    async def _update_files(self, ref: str, old: str, new: str) -> None:
        if self._lock.stat().st_size > LARGE_INDEX and await self._update_changed_files(ref, old, new):
            return
        message = self._git_dir / "SQUASH_MSG"
        users = message.read_bytes() if message.exists() else None
        try:
            await self._git.run(
                *("merge", "--ff-only", "--squash", "--no-overwrite-ignore", "--no-autostash"),
                *("--no-verify-signatures", "--quiet", "--no-stat", new),
                cwd=self._checkout,
                env={"GIT_INDEX_FILE": str(self._lock)},
                settings={f"branch.{ref.removeprefix('refs/heads/')}.mergeOptions": ""},
            )
        finally:
            message.unlink(missing_ok=True) if users is None else message.write_bytes(users)

    async def _update_changed_files(self, ref: str, old: str, new: str) -> bool:
        """`git merge` first looks at every file. This does not, and leaves to it any case that is not plain."""
        is_busy = any(self._git_dir.glob("[MC]*_HEAD")) or (self._git_dir / "info/sparse-checkout").exists()
        if is_busy or await self._objects.resolve(ref) != old:
            return False
        for path in map(os.fsdecode, await self._objects.changed_files(old, new)):
            # It would overwrite an ignored file that is in the way.
            place, is_tracked = self._checkout / path, await self._objects.resolve(f"{old}:{path}")
            if place.is_dir() or (not is_tracked and os.path.lexists(place)):
                return False
            above = (self._checkout / it for it in Path(path).parents[:-1])
            if any(it.is_symlink() or (it.exists() and not it.is_dir()) for it in above):
                return False
        try:
            index = {"GIT_INDEX_FILE": str(self._lock)}
            await self._git.run("read-tree", "-m", "-u", old, new, cwd=self._checkout, env=index)
        except GitError as error:
            if re.search("not uptodate|would be (?:overwritten|removed)|would lose|resolve your", error.said):
                return False  # It has changed nothing.
            raise
        return True

    async def _put_in_step(self, old: str, new: str) -> None:
        """Makes the files that git had got to as HEAD has them. What the user has written is left alone."""
        head = (await self._run("rev-parse", "HEAD")).decode().strip()
        if head not in (old, new):
            return
        changed = os.fsdecode(await self._run("diff-tree", "-r", "-z", "--name-only", old, new)).split("\0")[
            :-1
        ]
        ours = [path for path in changed if await self._is_ours(path, new)]
        for path in ours:  # All of them first, to make room on a full disk.
            with contextlib.suppress(
                FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError
            ):
                (self._checkout / path).unlink()
        if ours:
            tracked = set(
                os.fsdecode(await self._run("ls-tree", "-r", "-z", "--name-only", head)).split("\0")
            )
            from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
            await self._run("reset", "--quiet", *from_stdin, head, stdin=os.fsencode("\0".join(ours)))
            wanted = "".join(f"{path}\0" for path in ours if path in tracked)
            await self._run(
                "checkout-index",
                "--force",
                "--quiet",
                "-u",
                "-z",
                "--stdin",
                stdin=os.fsencode(wanted),
                ok=(0, 1),
            )

    async def _is_ours(self, path: str, new: str) -> bool:
        """Gone, or written since the note with no more than the new content."""
        file = self._checkout / path
        if not os.path.lexists(file):
            return True
        if file.lstat().st_ctime < self._note.lstat().st_ctime or (file.is_dir() and not file.is_symlink()):
            return False
        content = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
        whole = await self._run("cat-file", "--filters", f"{new}:{path}", ok=(0, 128))
        return whole.startswith(content.rstrip(b"\0"))  # A power cut leaves zeros.

    async def _run(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        return (await self._git.run(*args, cwd=self._checkout, stdin=stdin, ok=ok)).stdout
