"""A diff as files and numbered lines, for a page to draw."""

import codecs
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import anyio
import orjson

MOST_LINES = 50_000
MOST_CHARACTERS = 5_000_000
LONGEST_LINE = 5000
HIGHLIGHT_SECONDS = 20
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_KINDS: dict[str, "Kind"] = {"+": "added", "-": "removed", " ": "same"}
_UNSHOWN = ("index ", "--- ", "+++ ", "similarity index", "new file mode 100644", "deleted file mode")

Kind = Literal["added", "removed", "same", "note"]


class DiffLine(NamedTuple):
    kind: Kind
    old: int | None
    new: int | None
    tokens: list[tuple[str, str]]
    """Each is a kind of syntax, or nothing, and its text."""


@dataclass
class DiffFile:
    path: str
    old_path: str | None = None
    status: Literal["added", "modified", "deleted", "renamed"] = "modified"
    added: int = 0
    removed: int = 0
    lines: list[DiffLine] = field(default_factory=list)
    left_out: int = 0
    """Lines beyond the most that one answer holds."""


def parse_diff(diff: str) -> list[DiffFile]:
    files: list[DiffFile] = []
    old = new = shown = size = 0
    in_hunk = False
    for text in diff.removesuffix("\n").split("\n") if diff else ():
        if text.startswith("diff --git "):
            files.append(file := DiffFile(_second_name(text.removeprefix("diff --git "))))
            in_hunk = False
            continue
        kind = _KINDS.get(text[:1], "note") if in_hunk else "note"
        if hunk := _HUNK.match(text):
            old, new, in_hunk = int(hunk[1]) - 1, int(hunk[2]) - 1, True
        elif not in_hunk and _take_header(file, text):
            continue
        is_old, is_new = kind in ("removed", "same"), kind in ("added", "same")
        old, new, shown = old + is_old, new + is_new, shown + 1
        file.added += kind == "added"
        file.removed += kind == "removed"
        size += min(len(text), LONGEST_LINE)
        if shown > MOST_LINES or size > MOST_CHARACTERS:
            file.left_out += 1
            continue
        text = text if kind == "note" else text[1:]
        tokens = [("", text[:LONGEST_LINE])]
        if len(text) > LONGEST_LINE:
            tokens.append(("cut", f" … and {len(text) - LONGEST_LINE:,} more characters"))
        file.lines.append(DiffLine(kind, old if is_old else None, new if is_new else None, tokens))
    return files


def _take_header(file: DiffFile, text: str) -> bool:
    """False for one that a reader has to see, such as a change of mode."""
    if text.startswith("rename from "):
        file.old_path, file.status = _unquoted(text.removeprefix("rename from ")), "renamed"
    elif text.startswith("rename to "):
        file.path = _unquoted(text.removeprefix("rename to "))
    elif text.startswith(("new file", "deleted file")):
        file.status = "added" if text.startswith("new") else "deleted"
    return text.startswith(("rename ", *_UNSHOWN))


def _second_name(both: str) -> str:
    """The two are the same, except in a rename, which names them again."""
    return _unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")


def _unquoted(name: str) -> str:
    if not (name.startswith('"') and name.endswith('"')):
        return name
    return codecs.escape_decode(name[1:-1].encode())[0].decode(errors="replace")


async def highlight(files: Sequence[DiffFile]) -> None:
    """In another process, since a lexer can take for ever over odd text. The lines then stay as they are."""
    sides = [(file.path, side) for file in files for side in _sides(file)]
    asked = [(path, [line.tokens[0][1] for line in side]) for path, side in sides]
    command = [sys.executable, "-P", str(Path(__file__).with_name("highlighter.py"))]
    with anyio.move_on_after(HIGHLIGHT_SECONDS):
        done = await anyio.run_process(command, input=orjson.dumps(asked), check=False)
        if done.returncode:
            return
        for (_, side), answer in zip(sides, orjson.loads(done.stdout), strict=True):
            for line, tokens in zip(side, answer, strict=True):
                line.tokens[:] = [*tokens, *(it for it in line.tokens if it[0] == "cut")]


def _sides(file: DiffFile) -> list[list[DiffLine]]:
    """Each hunk as it was and as it is, since only those are runs of real code."""
    hunks: list[list[DiffLine]] = []
    for line in file.lines:
        if line.kind != "note":
            hunks[-1].append(line)
        elif line.tokens[0][1].startswith("@@"):
            hunks.append([])
    before = [hunk for hunk in hunks if any(it.kind == "removed" for it in hunk)]
    return [[it for it in hunk if it.old] for hunk in before] + [
        [it for it in hunk if it.new] for hunk in hunks
    ]
