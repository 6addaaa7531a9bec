"""Reading and writing objects and refs through three git helpers that stay up for the run."""

import os
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bernstein.git.command import Git, failure
from bernstein.process.coprocess import Coprocess, CoprocessDied

SIGNING_TIMEOUT = 15


class Objects:
    def __init__(self, git: Git) -> None:
        self._git = git
        self._reader = git.coprocess("cat-file", "--batch-command")
        self._writer = git.coprocess("hash-object", "-w", "-t", "commit", "--no-filters", "--stdin-paths")
        self._refs = git.coprocess("update-ref", "-m", "bernstein", "--stdin")
        self._people: list[str] = []

    def close(self) -> None:
        for helper in (self._reader, self._writer, self._refs):
            helper.close()

    async def resolve(self, name: str) -> str | None:
        async with _talking(self._reader, "cat-file"):
            header = await self._header("info", name)
        return header[0] if header else None

    async def size(self, name: str) -> int:
        async with _talking(self._reader, "cat-file"):
            header = await self._header("info", name)
        return header[2] if header else 0

    async def blob(self, name: str) -> bytes | None:
        async with _talking(self._reader, "cat-file"):
            header = await self._header("contents", name)
            data = (await self._reader.take(header[2] + 1))[:-1] if header else None
        return data if header and header[1] == "blob" else None

    async def identify(self) -> None:
        """Raises GitError if git does not know who commits."""
        if not self._people:
            lines = [await self._git.output("var", f"GIT_{who}_IDENT") for who in ("AUTHOR", "COMMITTER")]
            self._people = [line.rsplit(" ", 2)[0] for line in lines]

    async def commit(self, tree: str, parent: str | None, message: str, *, sign: bool = False) -> str:
        if sign:
            parents = ("-p", parent) if parent else ()
            done = await self._git.run(
                "commit-tree", "-S", *parents, tree, stdin=message.encode(), timeout=SIGNING_TIMEOUT
            )
            return done.stdout.decode().strip()
        await self.identify()
        when = f"{int(time.time())} {time.strftime('%z')}"
        lines = [f"tree {tree}", *([f"parent {parent}"] if parent else [])]
        lines += [f"author {self._people[0]} {when}", f"committer {self._people[1]} {when}", "", message]
        with tempfile.NamedTemporaryFile(buffering=0, prefix="bernstein-commit-") as file:
            file.write("\n".join(lines).replace("\0", "").encode(errors="replace"))
            async with _talking(self._writer, "hash-object"):
                await self._writer.send(os.fsencode(file.name) + b"\n")
                return (await self._writer.line()).decode()

    async def change_refs(self, *commands: str) -> None:
        """One transaction, in the words of `git update-ref --stdin`."""
        async with _talking(self._refs, "update-ref"):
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
async def _talking(helper: Coprocess, action: str) -> AsyncIterator[None]:
    try:
        async with helper.exchange():
            yield
    except CoprocessDied as died:
        raise failure(action, str(died)) from None
