"""The tree of what an agent left in its worktree, whatever it did with git there."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bernstein.git.command import GitError, text
from bernstein.git.litter import may_hold_litter
from bernstein.git.repository import Repository
from bernstein.git.trees import changed_files
from bernstein.process.command import Completed

_NESTED = re.compile(
    r"adding embedded git repository: (.+)|error: '(.+)/' does not have a commit checked out"
)
_UNREADABLE = re.compile(r"could not open directory '(.+)/': Permission denied")

Stamp = tuple[int, int] | None


class _Entry(NamedTuple):
    mode: bytes
    blob: bytes


def stamp(index: Path) -> Stamp:
    """It changes whenever git writes the index."""
    with contextlib.suppress(FileNotFoundError):
        status = index.stat()
        return status.st_ino, status.st_mtime_ns
    return None


class Snapshot:
    """It works on a copy of the index, so it is safe beside an agent that is still running git."""

    def __init__(
        self, repository: Repository, folder: Path, admin: Path, git: Callable[..., Awaitable[Completed]]
    ) -> None:
        """`git` runs a command in the worktree."""
        self._repository, self._folder, self._admin = repository, folder, admin
        self._index = admin / "bernstein-index"
        self._git = partial(git, index=self._index)

    async def tree(self, base: str, unwanted: Sequence[str], as_checked_out: Stamp) -> str:
        self._copy_index()
        if stamp(self._index) != as_checked_out:
            await self._reveal_hidden_edits()
        await self._add_everything()
        if (self._folder / ".gitmodules").is_file():
            await self._refuse_work_in_submodules(base)
        tree = await self._write_tree()
        changed = await self._changed_files(base, tree)
        if untouched := await self._only_converted(base, changed):
            await self._git("update-index", "-z", "--index-info", stdin=b"\0".join([*untouched, b""]))
        if littered := may_hold_litter(changed, unwanted):
            await self._drop_litter(base, unwanted)
        return await self._write_tree() if untouched or littered else tree

    def _copy_index(self) -> None:
        """Git replaces an index and never writes into one, so a link is as good as a copy."""
        for stale in (self._index, self._index.with_suffix(".lock")):
            stale.unlink(missing_ok=True)
        try:
            os.link(self._admin / "index", self._index)
        except OSError:
            with contextlib.suppress(FileNotFoundError):
                shutil.copy2(self._admin / "index", self._index)

    async def _reveal_hidden_edits(self) -> None:
        """`git add` passes over files that are marked assume-unchanged or skip-worktree."""
        entries = (await self._git("ls-files", "-v", "-z")).stdout.split(b"\0")[:-1]
        assumed = [entry[2:] for entry in entries if entry[:1].islower()]
        skipped = [entry[2:] for entry in entries if entry[:1] in b"Ss"]
        # One that is skipped and absent was left out by a sparse checkout, not deleted.
        skipped = [path for path in skipped if os.path.lexists(self._folder / os.fsdecode(path))]
        await self._update_index("--no-assume-unchanged", assumed)
        await self._update_index("--no-skip-worktree", skipped)

    async def _add_everything(self) -> None:
        """A repository that the agent made inside its worktree is taken as plain files."""
        opened: set[str] = set()
        while True:
            done = await self._git("add", "--all", ok=(0, 128))
            if closed := set(_UNREADABLE.findall(os.fsdecode(done.stderr))):
                self._make_readable(closed, opened)
                continue
            found = [first or second for first, second in _NESTED.findall(text(done.stderr))]
            nested = [path for path in found if os.path.lexists(self._folder / path / ".git")]
            if not nested and done.code:
                await self._git("add", "--all")
            if not nested:
                return
            for path in nested:
                # A file or a link too: git would follow it, and obey the config that it found there.
                inner = self._folder / path / ".git"
                shutil.rmtree(inner) if inner.is_dir() and not inner.is_symlink() else inner.unlink()
            await self._update_index("--force-remove", list(map(os.fsencode, nested)))

    def _make_readable(self, closed: set[str], opened: set[str]) -> None:
        """Git only warns of a folder that it cannot read, and leaves its files out."""
        if still := closed & opened:
            raise GitError("add", f"the folder {min(still)} cannot be read")
        opened |= closed
        for folder in map(self._folder.joinpath, closed):
            with contextlib.suppress(OSError):
                if folder.resolve().is_relative_to(self._folder.resolve()):
                    folder.chmod(folder.stat().st_mode | 0o700)

    async def _refuse_work_in_submodules(self, base: str) -> None:
        """A commit of ours can only point at another repository's, so such work would be dropped unseen."""
        done = await self._git("diff", "--raw", "-z", "--no-renames", "--no-abbrev", base)
        fields = os.fsdecode(done.stdout).split("\0")
        for summary, path in zip(fields[::2], fields[1::2], strict=False):
            _, mode, before, *_ = summary.split()
            inner = self._folder / path
            if mode != "160000" or not (inner / ".git").exists():
                continue
            git = partial(self._repository.git.run, cwd=inner)
            edited = (await git("status", "--porcelain", "--untracked-files=no")).stdout
            unpublished = await git(
                "rev-list", "-1", "--ignore-missing", "HEAD", "--not", before, "--remotes", "--tags"
            )
            if edited or unpublished.stdout:
                raise GitError("add", f"{path} is a submodule, and changes inside it cannot land from here")

    async def _changed_files(self, base: str, tree: str) -> list[bytes]:
        if (paths := await changed_files(self._repository.objects, base, tree)) is not None:
            return paths
        listing = await self._git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", base, tree)
        return listing.stdout.split(b"\0")[:-1]

    async def _only_converted(self, base: str, changed: Sequence[bytes]) -> list[bytes]:
        """Index entries that put back the files which nobody edited, but which `git add` rewrote.

        It does so to those that were committed before a rule about line ends or filters applied to them.
        """
        if any(os.path.basename(path) == b".gitattributes" for path in changed):
            return []
        alike = [path for path in changed if await self._is_as_long_as_before(base, path)]
        if not alike:
            return []
        quoted = b"".join(b'"%s"\n' % re.sub(rb'["\\]', rb"\\\g<0>", path) for path in alike)
        on_disk = (await self._git("hash-object", "--no-filters", "--stdin-paths", stdin=quoted)).stdout
        # What the agent staged counts, since it may have been asked to convert them.
        staged, added = await self._entries(self._admin / "index"), await self._entries(self._index)
        return [
            b"%s %s\t%s" % (added[path].mode, blob, path)
            for path, blob in zip(alike, on_disk.split(), strict=True)
            if path in staged and staged[path].blob == blob != added[path].blob
        ]

    async def _is_as_long_as_before(self, base: str, path: bytes) -> bool:
        with contextlib.suppress(OSError):
            status = os.lstat(self._folder / os.fsdecode(path))
            if stat.S_ISREG(status.st_mode) and status.st_size:
                return status.st_size == await self._repository.objects.size(f"{base}:{os.fsdecode(path)}")
        return False

    async def _entries(self, index: Path) -> dict[bytes, _Entry]:
        listing = (await self._git("ls-files", "--stage", "-z", index=index)).stdout
        lines = (line.partition(b"\t") for line in listing.split(b"\0")[:-1])
        return {path: _Entry(*fields.split()[:2]) for fields, _, path in lines}

    async def _drop_litter(self, base: str, patterns: Sequence[str]) -> None:
        excludes = (f"--exclude={pattern}" for pattern in patterns)
        matching = (await self._git("ls-files", "-z", "--cached", "--ignored", *excludes)).stdout
        if matching:
            tracked = set(await self._repository.paths(base))
            new = [path for path in matching.split(b"\0")[:-1] if text(path) not in tracked]
            await self._update_index("--force-remove", new)

    async def _update_index(self, flag: str, paths: Sequence[bytes]) -> None:
        if paths:
            await self._git("update-index", flag, "-z", "--stdin", stdin=b"\0".join([*paths, b""]))

    async def _write_tree(self) -> str:
        return text((await self._git("write-tree")).stdout).strip()
