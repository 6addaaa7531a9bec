"""The tree of the files in a workspace, without what is never work."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio.to_thread

from bernstein.git.command import GitError
from bernstein.git.work_tree import WorkTree
from bernstein.workspaces import submodules
from bernstein.workspaces.untracked import Untracked, is_within, sort_out

_NESTED = re.compile(
    r"adding embedded git repository: (.+)|error: '(.+)/' does not have a commit checked out"
)
_UNREADABLE = re.compile(r"could not open directory '(.+)/': Permission denied")
MOST_PATHS_NAMED = 50
"""Git compares each with every tracked file."""
_SUBMODULE = b"160000"


class _Entry(NamedTuple):
    mode: bytes
    blob: bytes
    skipped: bool


class Snapshot:
    """It works on a copy of our index, so it is safe beside an agent that is still running."""

    def __init__(self, checked_out: WorkTree, ignored_everywhere: bytes, *, by_person: bool = False) -> None:
        self._by_person = by_person
        self._original, self._ignored_everywhere = checked_out, ignored_everywhere
        self._repository, self._folder = checked_out.repository, checked_out.folder
        self._tree = checked_out.with_index(Path(f"{checked_out.index}-snapshot"))
        self._staged: dict[bytes, _Entry] | None = None
        self.ignored: list[str] = []
        """New files that an ignore rule kept out."""

    async def take(
        self,
        base: str,
        not_work: Collection[str] = (),
        patterns: Sequence[str] = (),
        *,
        staged: Path | None = None,
        on_top_of: str | None = None,
    ) -> str:
        """`staged` is the agent's index. With `on_top_of`, that tree's files stay even if they are not there."""
        await self._begin(base, on_top_of)
        new = Untracked()
        if untracked := await self._tree.untracked():
            sort = partial(sort_out, self._folder, untracked, not_work, patterns)
            flat = not any(os.path.isdir(self._folder / path) for path in untracked)
            new = sort() if flat else await anyio.to_thread.run_sync(sort)
        # So that installed packages are not even hashed.
        lines = (b"/" + re.sub(rb"[*?\[\\ ]", rb"\\\g<0>", os.fsencode(path)) for path in new.tool_files)
        if new.tool_files:
            excludes = self._tree.index.with_name("excludes")
            excludes.write_bytes(b"\n".join([self._ignored_everywhere, *lines, b""]))
            self._tree = replace(
                self._tree, settings={**self._tree.settings, "core.excludesFile": str(excludes)}
            )
        if staged:
            await self._follow_index(staged, new.tool_files)
        if staged or not await self._add_touched(new):
            await self._add_everything("--ignore-removal" if on_top_of else "--all")
        if (self._folder / ".gitmodules").is_file():
            await self._refuse_work_in_submodules(base)
        tree = await self._tree.write_tree()
        changed = await self._changed_files(base, tree)
        self.ignored = sorted(set(new.files).difference(map(os.fsdecode, changed)))
        untouched = await self._only_converted(base, changed)
        tool_files = [
            path for path in changed if is_within(os.fsdecode(path), new.tool_files)
        ]  # A `!` rule let it in.
        await self._tree.update_index("--index-info", lines=untouched)
        await self._tree.update_index("--force-remove", lines=tool_files)
        return await self._tree.write_tree() if untouched or tool_files else tree

    async def of_tracked_files(self, base: str) -> str:
        await self._begin(base, None)
        await self._tree.git("add", "--update")
        changed = await self._changed_files(base, await self._tree.write_tree())
        await self._tree.update_index("--index-info", lines=await self._only_converted(base, changed))
        return await self._tree.write_tree()

    async def add(self, ignored: Iterable[str]) -> str:
        await self._tree.update_index("--add", "--remove", lines=map(os.fsencode, ignored))
        return await self._tree.write_tree()

    async def _begin(self, base: str, on_top_of: str | None) -> None:
        """Git replaces an index and never writes into one, so a link is as good as a copy."""
        index = self._tree.index
        if not index.parent.is_dir():
            index.parent.mkdir(parents=True)
        for stale in (index, Path(f"{index}.lock")):
            stale.unlink(missing_ok=True)
        if on_top_of or not self._original.index.exists():
            self._tree = replace(self._tree, watch=None)
            await self._tree.git("read-tree", "--reset", on_top_of or base)
            return
        try:
            os.link(self._original.index, index)
        except OSError:
            shutil.copy2(self._original.index, index)

    async def _follow_index(self, index: Path, tool_files: Collection[str]) -> None:
        """What the agent added by force, untracked or left out counts. The content is still read from the files."""
        try:
            self._staged = staged = await _entries(self._tree.with_index(index))
        except GitError:
            return  # It broke its own index.
        ours, modules = await _entries(self._tree), await self._submodule_paths()
        wanted = (
            b"%s %s\t%s" % (entry.mode, entry.blob, path)
            for path, entry in staged.items()
            if (path not in ours or ours[path][:2] != entry[:2])
            and (entry.mode != _SUBMODULE or os.fsdecode(path) in modules)
            and not is_within(os.fsdecode(path), tool_files)
        )
        await self._tree.update_index("--index-info", lines=wanted)
        if staged:  # An empty one says only that it was deleted.
            await self._tree.update_index("--force-remove", lines=ours.keys() - staged.keys())
        skipped = (path for path, entry in staged.items() if entry.skipped)
        absent = [path for path in skipped if not os.path.lexists(self._folder / os.fsdecode(path))]
        await self._tree.update_index("--skip-worktree", lines=absent)

    async def _submodule_paths(self) -> set[str]:
        if not (self._folder / ".gitmodules").is_file():
            return set()
        return set((await submodules.paths(self._tree)).values())

    async def _add_touched(self, new: Untracked) -> bool:
        """False unless the watch knows which those are, and git adds them with no trouble."""
        if not (touched := self._tree.touched()):
            return False
        paths = [*touched.tracked, *(it for it in touched.untracked if it not in new.tool_files)]
        if len(paths) > MOST_PATHS_NAMED or any(os.path.isdir(self._folder / it) for it in paths):
            return False
        return not paths or (await self._tree.git("add", "--all", "--", *paths, ok=(0, 1, 128))).code == 0

    async def _add_everything(self, how: str) -> None:
        """A repository that the agent made inside its workspace is taken as plain files."""
        opened: set[str] = set()
        while True:
            done = await self._tree.git("add", how, "--sparse", ".", ok=(0, 128))
            said = os.fsdecode(done.stderr)
            if closed := set(_UNREADABLE.findall(said)):
                self._make_readable(closed, opened)
                continue
            found = {first or second for first, second in _NESTED.findall(said)}
            found -= await self._submodule_paths() if found else found
            nested = [path for path in found if os.path.lexists(self._folder / path / ".git")]
            if not nested and done.code:
                await self._tree.git("add", how, "--sparse", ".")
            if not nested:
                return
            if self._by_person:
                raise GitError("add", f"{nested[0]} is a repository. Move it away, or delete its .git")
            for path in nested:
                # A file or a link too: git would follow it, and obey the config that it found there.
                inner = self._folder / path / ".git"
                shutil.rmtree(inner) if inner.is_dir() and not inner.is_symlink() else inner.unlink()
            await self._tree.update_index("--force-remove", lines=map(os.fsencode, nested))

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
        done = await self._tree.git("diff", "--raw", "-z", "--no-renames", "--no-abbrev", base)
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
        if not self._tree.borrows:
            return await self._repository.objects.changed_files(base, tree)
        listing = await self._tree.git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", base, tree)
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
        on_disk = (await self._tree.git("hash-object", "--no-filters", "--stdin-paths", stdin=quoted)).stdout
        original, added = await _entries(self._original), await _entries(self._tree)
        # What the agent staged counts, since it may have been asked to convert them.
        staged = self._staged or original
        return [
            b"%s %s\t%s" % (added[path].mode, blob, path)
            for path, blob in zip(alike, on_disk.split(), strict=True)
            if path in staged
            and path in original
            and original[path].blob == staged[path].blob == blob != added[path].blob
        ]

    async def _is_as_long_as_before(self, base: str, path: bytes) -> bool:
        with contextlib.suppress(OSError):
            status = os.lstat(self._folder / os.fsdecode(path))
            if stat.S_ISREG(status.st_mode) and status.st_size:
                return status.st_size == await self._repository.objects.size(f"{base}:{os.fsdecode(path)}")
        return False


async def _entries(tree: WorkTree) -> dict[bytes, _Entry]:
    listing = (await tree.git("ls-files", "--stage", "-t", "-z")).stdout
    lines = (line.partition(b"\t") for line in listing.split(b"\0")[:-1])
    entries = ((path, fields.split()) for fields, _, path in lines)
    return {path: _Entry(mode, blob, tag == b"S") for path, (tag, mode, blob, _) in entries}
