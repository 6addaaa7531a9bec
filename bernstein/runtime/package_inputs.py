"""The inputs of a package's gates at one commit: everything but the packages that it does not use."""

import glob
import os
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass

import anyio

from bernstein.core.values import fingerprint
from bernstein.gates.packages import Layout, read_layout
from bernstein.gates.references import EVERYTHING, References, resolved
from bernstein.gates.tool_settings import TreeFolder
from bernstein.runtime.ports import Repository

TREES_REMEMBERED, PARTS_REMEMBERED = 256, 10_000
# Tools look upwards for these, so they apply to a package that never names them.
_FOUND_BY_TOOLS = (
    r"\.\w*rc(?:\.\w+)?|.*\.config\.\w+|conftest\.py|pytest\.ini|sitecustomize\.py|\.cargo|\.env.*"
)


@dataclass(frozen=True)
class _Files:
    repository: Repository
    tree: str

    async def read(self, path: str) -> bytes | None:
        return await self.repository.read(self.tree, path)


class PackageInputs:
    """A part's references are remembered by git's name for it, so a commit costs only the parts that it changes."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._unused: dict[str, dict[str, list[str]]] = {}
        self._references: dict[tuple[str, str, str], set[str]] = {}
        self._reading = anyio.Lock()

    async def of(self, tree: str, package: str) -> tuple[str, ...]:
        """None at all, so that every file counts, if that is no package there."""
        async with self._reading:
            if tree not in self._unused:
                if len(self._unused) >= TREES_REMEMBERED:
                    self._unused.clear()
                self._unused[tree] = {} if self._repository.is_partial() else await self._read(tree)
            found = self._unused[tree]
        holder = next((it for it in found if f"{posixpath.normpath(package)}/".startswith(f"{it}/")), None)
        return ("**", *(f"!{glob.escape(it)}" for it in found[holder])) if holder else ()

    async def _read(self, tree: str) -> dict[str, list[str]]:
        entries = await self._repository.all_entries(tree)
        tracked = frozenset(it.name for it in entries if not it.is_folder)
        layout = await read_layout(TreeFolder(_Files(self._repository, tree), tracked))
        references = References(layout)
        ids = {it.name: it.id for it in entries if it.mode != "160000"}
        links: dict[str, set[str]] = defaultdict(set)
        for link in (it.name for it in entries if it.is_link):
            target = os.fsdecode(await self._repository.read(tree, link) or b"")
            for part in layout.parts_at(link):
                links[part].add(resolved(posixpath.dirname(link), target))

        shared = {it for it in layout.others if re.fullmatch(_FOUND_BY_TOOLS, posixpath.basename(it))}
        shared |= layout.everyones
        for path, text in layout.shared_settings.items():
            shared |= references.of_file(path, path, text.splitlines())
        everyones = {part for path in shared for part in layout.parts_at(path)}
        uses: dict[str, set[str]] = {it: set() for it in layout.shared_settings if "sconfig" in it}
        while pending := (layout.packages | everyones).union(*uses.values()) - uses.keys():
            files, folders = (
                {it: ids[it] for it in some & ids.keys()} for some in (pending & tracked, pending - tracked)
            )
            found = await self._paths_in(files, layout, references, references.words_in_a_file)
            found |= await self._paths_in(folders, layout, references, references.words)
            for part in pending:
                paths = {*found.get(part, ()), *links[part], *[EVERYTHING] * (part in layout.checks_others)}
                uses[part] = {it for path in paths for it in layout.parts_at(path)}
        return {it: sorted(layout.packages - _reached({it, *everyones}, uses)) for it in layout.packages}

    async def _paths_in(
        self, ids: dict[str, str], layout: Layout, references: References, words: tuple[str, ...]
    ) -> dict[str, set[str]]:
        if len(self._references) >= PARTS_REMEMBERED:
            self._references.clear()
        tables = [{name: sorted(it[name]) for name in sorted(it)} for it in (layout.names, layout.modules)]
        meaning = fingerprint(ascii([tables, sorted(layout.packages)]))
        new = {part: id_ for part, id_ in ids.items() if (part, id_, meaning) not in self._references}
        lines: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for id_, path, line in await self._repository.search(sorted(set(new.values())), words):
            lines[id_][path].append(line)
        for part, id_ in new.items():
            found: set[str] = set()
            for path, own in lines[id_].items():
                found |= references.of_file(f"{part}/{path}" if path else part, part, own)
                await anyio.lowlevel.checkpoint()
            self._references[part, id_, meaning] = found
        return {part: self._references[part, id_, meaning] for part, id_ in ids.items()}


def _reached(parts: set[str], uses: dict[str, set[str]]) -> set[str]:
    while more := {it for part in parts for it in uses[part]} - parts:
        parts = parts | more
    return parts
