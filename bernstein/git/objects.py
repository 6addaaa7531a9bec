"""Reading and writing objects and refs through git helpers that stay up for the run."""

import os
import re
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Literal, NamedTuple

from bernstein.core.verdicts import Diff, FileChange
from bernstein.git.command import Git, GitError, failure, text
from bernstein.process.coprocess import Coprocess, CoprocessDied

SIGNING_TIMEOUT = 15
TREES_REMEMBERED = 4096

# A larger file is not read line by line. The check on large files stops it.
_LARGEST_TEXT = "64m"


class Entry(NamedTuple):
    """One thing in a folder of a commit."""

    name: str
    mode: str
    id: str

    @property
    def is_folder(self) -> bool:
        return self.mode.lstrip("0") == "40000"

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Objects:
    def __init__(self, git: Git) -> None:
        self._git = git
        self._reader = git.coprocess("cat-file", "--batch-command")
        self._writers = {
            kind: git.coprocess("hash-object", "-w", "-t", kind, "--no-filters", "--stdin-paths")
            for kind in ("commit", "tree")
        }
        self._differ = git.coprocess(
            *("diff-tree", "--stdin", "-r", "-M", "-z", "--raw", "-p", "-U0"),
            *("--no-ext-diff", "--no-textconv", "--ignore-submodules=none"),
            settings={"core.bigFileThreshold": _LARGEST_TEXT},
        )
        self._lister = git.coprocess("diff-tree", "--stdin", "-r", "-z", "--name-only", "--diff-filter=d")
        self._refs = git.coprocess("update-ref", "-m", "bernstein", "--stdin")
        self._people: list[str] = []
        self._tree_of_our_commit: dict[str, str] = {}

    def close(self) -> None:
        for helper in (self._reader, *self._writers.values(), self._differ, self._lister, self._refs):
            helper.close()

    async def resolve(self, name: str) -> str | None:
        async with _talking(self._git, self._reader, "cat-file"):
            header = await self._header("info", name)
        return header[0] if header else None

    async def size(self, name: str) -> int | None:
        async with _talking(self._git, self._reader, "cat-file"):
            header = await self._header("info", name)
        return header[2] if header else None

    async def blob(self, name: str) -> bytes | None:
        return await self._contents(name, "blob")

    async def entries(self, tree: str) -> list[Entry]:
        if (data := await self._contents(tree, "tree")) is None:
            raise GitError("cat-file", f"the tree {tree} is missing")
        found = re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(tree) // 2), data)
        return [Entry(os.fsdecode(name), mode.decode(), raw.hex()) for mode, name, raw in found]

    async def _contents(self, name: str, kind: str) -> bytes | None:
        async with _talking(self._git, self._reader, "cat-file"):
            header = await self._header("contents", name)
            data = (await self._reader.take(header[2] + 1))[:-1] if header else None
        return data if header and header[1] == kind else None

    async def tree_of(self, commit: str) -> str:
        if tree := self._tree_of_our_commit.get(commit) or await self.resolve(f"{commit}^{{tree}}"):
            return tree
        raise GitError("cat-file", f"commit {commit} is missing")

    async def compare(self, old: str, new: str) -> bytes:
        """Two commits' differences: a raw listing and then a patch."""
        return await self._diff(self._differ, old, new)

    async def changed_files(self, old: str, new: str) -> list[bytes]:
        """The paths that `new` adds or alters."""
        return (await self._diff(self._lister, old, new)).split(b"\0")[:-1]

    async def _diff(self, helper: Coprocess, old: str, new: str) -> bytes:
        pair = f"{await self.tree_of(old)} {await self.tree_of(new)}".encode()
        # Git echoes a line that names no object, which tells us where the answer ends.
        end = f"end-{secrets.token_hex(16)}".encode()
        async with _talking(self._git, helper, "diff-tree"):
            await helper.send(pair + b"\n" + end + b"\n")
            if await helper.line() != pair:
                raise GitError("diff-tree", f"{old} and {new} could not be compared")
            answer = bytearray()
            while not (line := await helper.line()).endswith(end):
                answer += line + b"\n"
        return bytes(answer + line.removesuffix(end))

    async def identify(self) -> None:
        """Raises GitError if git does not know who commits."""
        if not self._people:
            lines = [await self._git.output("var", f"GIT_{who}_IDENT") for who in ("AUTHOR", "COMMITTER")]
            self._people = [line.rsplit(" ", 2)[0] for line in lines]

    async def commit(
        self, tree: str, parent: str | None, message: str, *, sign: bool = False, also: Sequence[str] = ()
    ) -> str:
        """`also` are further parents, which the commit keeps from being pruned."""
        parents = list(dict.fromkeys(filter(None, (parent, *also))))
        if sign:
            options = (word for it in parents for word in ("-p", it))
            done = await self._git.run(
                "commit-tree", "-S", *options, tree, stdin=message.encode(), timeout=SIGNING_TIMEOUT
            )
            return done.stdout.decode().strip()
        await self.identify()
        when = f"{int(time.time())} {time.strftime('%z')}"
        lines = [f"tree {tree}", *(f"parent {it}" for it in parents)]
        lines += [f"author {self._people[0]} {when}", f"committer {self._people[1]} {when}", "", message]
        commit = await self.write("commit", "\n".join(lines).replace("\0", "").encode(errors="replace"))
        if len(self._tree_of_our_commit) >= TREES_REMEMBERED:
            self._tree_of_our_commit.clear()
        self._tree_of_our_commit[commit] = tree
        return commit

    async def write(self, kind: Literal["commit", "tree"], data: bytes) -> str:
        writer = self._writers[kind]
        async with _talking(self._git, writer, "hash-object"):
            await writer.send(writer.parcel(data) + b"\n")
            return (await writer.line()).decode()

    async def change_refs(self, *commands: str) -> None:
        """One transaction, in the words of `git update-ref --stdin`."""
        async with _talking(self._git, self._refs, "update-ref"):
            await self._refs.send(os.fsencode("\n".join(["start", *commands, "commit\n"])))
            while await self._refs.line() != b"commit: ok":
                pass

    async def _header(self, verb: str, name: str) -> tuple[str, str, int] | None:
        if "\n" in name:
            return None
        await self._reader.send(os.fsencode(f"{verb} {name}\n"))
        words = (await self._reader.line()).split()
        return (words[0].decode(), words[1].decode(), int(words[2])) if words[-1].isdigit() else None


@asynccontextmanager
async def _talking(git: Git, helper: Coprocess, action: str) -> AsyncIterator[None]:
    try:
        async with helper.exchange():
            yield
    except CoprocessDied as died:
        await git.check_version()  # An old git dies with a usage text.
        raise failure(action, str(died)) from None


_STATUS: dict[str, Literal["added", "deleted", "renamed"]] = {"A": "added", "D": "deleted", "R": "renamed"}
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


async def read_diff(objects: Objects, old: str, new: str) -> Diff:
    listing, _, patch = (await objects.compare(old, new)).partition(b"\0\0")
    fields = iter(text(listing).split("\0"))
    patches = iter(re.split(r"^diff --git ", text(patch), flags=re.MULTILINE)[1:])
    changes = []
    for header in filter(None, fields):
        _, mode, old_blob, new_blob, status = header.split()
        old_path = next(fields) if status[0] == "R" else None
        # A file that became a link, or the reverse, is shown as a deletion and an addition.
        body = next(patches, "") + (next(patches, "") if status == "T" else "")
        added, removed = _lines(body)
        changes.append(
            FileChange(
                path=next(fields),
                status=_STATUS.get(status[0], "modified"),
                old_path=old_path,
                mode=mode,
                size=await _size(objects, new_blob, mode),
                old_size=(await objects.size(old_blob) or 0) if old_blob.strip("0") else 0,
                binary="\nBinary files " in body,
                added=added,
                removed=removed,
            )
        )
    return tuple(changes)


async def _size(objects: Objects, blob: str, mode: str) -> int:
    if not blob.strip("0") or mode == "160000":
        return 0
    if (size := await objects.size(blob)) is None:
        raise GitError("cat-file", f"the object {blob} is missing")
    return size


def _lines(patch: str) -> tuple[tuple[tuple[int, str], ...], tuple[str, ...]]:
    added, removed, number = [], [], None
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif number is not None and line.startswith("+"):
            added.append((number, line[1:]))
            number += 1
        elif number is not None and line.startswith("-"):
            removed.append(line[1:])
        elif not line.startswith("\\"):
            number = None
    return tuple(added), tuple(removed)
