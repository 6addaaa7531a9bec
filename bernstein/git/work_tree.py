"""A folder of files under an index of ours.

Its commands run in the user's repository, so the user's filters, keys and ignore rules apply and new objects
go straight to the user's store. Nothing in the folder's own `.git` has a say, and no ref is touched.
"""

import contextlib
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bernstein.git.command import GitError, text
from bernstein.git.index import Index
from bernstein.git.repository import Repository
from bernstein.process.command import Completed

if TYPE_CHECKING:
    from bernstein.git.watch import Touched, Watch

# The user may have told git to skip files, or not to look closely.
SEE_EVERY_FILE = {
    "core.sparseCheckout": "false",
    "core.untrackedCache": "false",
    "core.ignoreStat": "false",
    "core.trustCtime": "true",
    "core.checkStat": "default",
    "index.sparse": "false",
}
MOST_TREES_WRITTEN = 6
"""More take longer one by one than git takes to start."""
_ALTERNATES = "GIT_ALTERNATE_OBJECT_DIRECTORIES"


@dataclass(frozen=True)
class WorkTree:
    repository: Repository
    folder: Path
    index: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    borrows: Path | None = None
    """A further store that objects are read from. What is needed of it has to be `adopt`ed."""
    watch: "Watch | None" = None

    def touched(self) -> "Touched | None":
        return self.watch.touched() if self.watch and self.watch.folder == self.folder else None

    async def git(self, *args: str, stdin: bytes = b"", ok: Collection[int] = (0,)) -> Completed:
        places = {
            "GIT_DIR": self.repository.git_dir,
            "GIT_WORK_TREE": self.folder,
            "GIT_INDEX_FILE": self.index,
        }
        env = {name: str(path) for name, path in places.items()} | dict(self.variables)
        env |= {_ALTERNATES: _quoted(self.borrows)} if self.borrows else {}
        settings = SEE_EVERY_FILE | dict(self.settings)
        return await self.repository.git.run(
            *args, cwd=self.folder, env=env, settings=settings, stdin=stdin, ok=ok
        )

    def with_index(self, index: Path) -> "WorkTree":
        return replace(self, index=index)

    async def check_out(self, tree: str | None = None) -> None:
        """Makes the tracked files as the tree has them, or else the index. Other files stay."""
        Path(f"{self.index}.lock").unlink(missing_ok=True)
        await self.git("read-tree", "--reset", "-u", tree or await self.write_tree())

    async def check_out_changes(self, tree: str) -> list[str] | None:
        """Like `check_out`, by way of the watch. Returns what `untracked` gives, or None if it could not."""
        watch, touched = self.watch, self.touched()
        if not watch or not touched or (changes := await watch.changes_to(self.repository, tree)) is None:
            return None
        if any(os.path.isdir(self.folder / path) for path in changes):
            return None
        if any(path.endswith(".gitattributes") for path in (*touched.tracked, *touched.untracked)):
            return None  # `checkout-index` would obey it.
        Path(f"{self.index}.lock").unlink(missing_ok=True)
        # Even with two trees to compare, `read-tree` goes through all of both.
        gone = f"0 {'0' * len(tree)}"
        entries = (f"{it.mode} {it.id}\t{path}" if it else f"{gone}\t{path}" for path, it in changes.items())
        await self.update_index("--index-info", lines=map(os.fsencode, entries))
        for path in (stale := {*changes, *touched.tracked}):
            (self.folder / path).unlink(missing_ok=True)
        if wanted := "\0".join(path for path in stale if changes.get(path, True)):
            await self.git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=os.fsencode(wanted))
        watch.checked_out(tree, changes)
        return touched.untracked if (touched := self.touched()) else None

    async def listing(self) -> tuple[dict[str, str], list[str]]:
        """The blob of each tracked file that is there, and what `untracked` gives."""
        if (index := Index.read(self.index)) and (others := index.untracked(self.folder)) is not None:
            return index.blobs(), others
        done = await self.git("ls-files", "-z", "-t", "--stage", "--others", "--directory")
        entries = _split(done)
        staged = (entry.partition("\t") for entry in entries if entry[0] == "H")
        tracked = {path: fields.split()[2] for fields, _, path in staged}
        return tracked, [entry[2:].rstrip("/") for entry in entries if entry[0] == "?"]

    async def untracked(self) -> list[str]:
        """Ignored files too. A folder without tracked files is one entry."""
        if touched := self.touched():
            return touched.untracked
        if (index := Index.read(self.index)) and (others := index.untracked(self.folder)) is not None:
            return others
        return [it.rstrip("/") for it in _split(await self.git("ls-files", "-z", "--others", "--directory"))]

    async def modified(self) -> list[str]:
        """Tracked files that are changed or gone."""
        if (index := Index.read(self.index)) and index.is_untouched(self.folder):
            return []
        return _split(await self.git("ls-files", "-z", "--modified"))

    async def update_index(self, *flags: str, lines: Iterable[bytes]) -> None:
        if given := b"".join(line + b"\0" for line in lines):
            source = () if "--index-info" in flags else ("--stdin",)
            await self.git("update-index", "-z", *flags, *source, stdin=given)

    async def write_tree(self) -> str:
        if not self.borrows and (index := Index.read(self.index)):
            tree, unstored = index.trees()
            if len(unstored) <= MOST_TREES_WRITTEN:
                with contextlib.suppress(GitError):  # `hash-object` is stricter about odd names.
                    for data in unstored:
                        await self.repository.objects.write("tree", data)
                    return tree
        return text((await self.git("write-tree")).stdout).strip()

    async def adopt(self, wanted: Iterable[str], known: Iterable[str]) -> None:
        """Copies these commits and trees from the borrowed store to the user's. Git checks each object."""
        if self.borrows:
            run, own = self.repository.git.run, self.repository.common / "objects"
            revisions = "\n".join([*wanted, *(f"^{name}" for name in known), ""]).encode()
            env = {"GIT_OBJECT_DIRECTORY": str(self.borrows), _ALTERNATES: _quoted(own)}
            packing = ("pack-objects", "--revs", "--local", "--stdout", "--quiet", "--missing=allow-any")
            pack = await run(*packing, env=env, stdin=revisions)
            await run("unpack-objects", "-q", stdin=pack.stdout)


def _quoted(store: Path) -> str:
    """A colon would otherwise end the path."""
    return '"{}"'.format(str(store).replace("\\", "\\\\").replace('"', '\\"'))


def _split(done: Completed) -> list[str]:
    return os.fsdecode(done.stdout).split("\0")[:-1]
