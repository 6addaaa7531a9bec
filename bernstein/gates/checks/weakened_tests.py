"""Tests that a change deletes or switches off."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from bernstein.core.verdicts import FileChange
from bernstein.gates.checks.check import Objection
from bernstein.gates.checks.deleted_tests import deleted_tests
from bernstein.gates.checks.languages import LONGEST_LINE, Syntax, indent_of, name_in, syntax_of
from bernstein.gates.checks.uncollected_classes import uncollected_classes
from bernstein.gates.contract import Candidate
from bernstein.gates.files import decode

_SKIP_WORDS = (
    r"(?i)skip|only|ignore|xfail|abled|todo|fail|fixme|runif|__test__|go:build|\b[xf](?:it|test|describe)\b"
)
_GO_EXIT = r"^[^/]*\b(?:os|syscall)\.Exit\(0\)"


def _owner(syntax: Syntax, lines: list[str], index: int) -> str:
    """The name of what a skip belongs to. Empty for the whole file."""
    if re.match(r"\s*(?:@|#\[|pytest\.(?:param|mark)|marks ?=|.*\bmarks ?=)", lines[index][:LONGEST_LINE]):
        nearby = range(index, min(len(lines), index + 500))
        return next(filter(None, (name_in(syntax.encloses, lines[at]) for at in nearby)), "")
    for at in range(index, max(-1, index - 500), -1):
        outside = at == index or indent_of(lines[at]) < indent_of(lines[index])
        if outside and (name := name_in(syntax.encloses, lines[at])):
            return name
    return ""


def _skips(syntax: Syntax, text: str) -> Iterator[tuple[int, str, bool]]:
    """Each skip's line number, what it belongs to, and whether it is unconditional."""
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if (always := _skip(syntax, line)) is not None:
            yield index + 1, _owner(syntax, lines, index), always


def _skip(syntax: Syntax, line: str) -> bool | None:
    """True for an unconditional skip, False for a conditional one."""
    line = line.lstrip()[:LONGEST_LINE]
    if not re.search(_SKIP_WORDS, line):
        return None
    return True if re.match(syntax.disables, line) else False if re.match(syntax.may_skip, line) else None


class _Before:
    """The skips and the names that the changed files had."""

    def __init__(self) -> None:
        self.skips: Counter[tuple[str, bool]] = Counter()
        self.names: set[str | None] = set()

    async def read(self, candidate: Candidate) -> None:
        for change in candidate.diff:
            path = change.old_path or change.path
            if change.status != "added" and (syntax := syntax_of(path)):
                text = decode(await candidate.base.read(path))
                self.skips.update((owner, always) for _, owner, always in _skips(syntax, text))
                self.names.update(name_in(syntax.encloses, line) for line in text.split("\n"))


def _adds_a_skip(change: FileChange) -> bool:
    syntax = syntax_of(change.path)
    return syntax is not None and any(_skip(syntax, text) is not None for _, text in change.added)


async def _new_skips(candidate: Candidate) -> list[Objection]:
    suspects = list(filter(_adds_a_skip, candidate.diff))
    if not suspects:
        return []
    before = _Before()
    await before.read(candidate)
    removed = Counter(line.strip() for change in candidate.diff for line in change.removed)
    objections = []
    for change in suspects:
        syntax, added = syntax_of(change.path), dict(change.added)
        assert syntax
        for number, owner, always in _skips(syntax, decode(await candidate.tree.read(change.path))):
            before.skips[owner, always] -= 1
            if number not in added or before.skips[owner, always] >= 0:
                continue
            line = added[number].strip()
            existed = owner in before.names if owner else change.status != "added"
            removed[line] -= 1
            came_with_a_rename = removed[line] >= 0 and not (owner and existed)
            if (always or existed) and not came_with_a_rename:
                what = f"'{owner[:80]}'" if owner else "this file's tests"
                focused = re.search(r"\.only\b|\bonly:|^f(?:it|describe)", line)
                problem = f"only {what} would run" if focused else f"{what} would be skipped"
                objections.append(Objection(change.path, problem, f"{owner}\0{line}", number))
    return objections


async def _exits_before_go_tests(candidate: Candidate) -> list[Objection]:
    """`go test` catches an exit within a test, but prints `ok` after one that comes before them all."""
    objections = []
    for change in (it for it in candidate.diff if it.path.endswith(".go")):
        removed = {line.strip() for line in change.removed}
        for number, line in change.added:
            if re.search(_GO_EXIT, line[:LONGEST_LINE]) and line.strip() not in removed:
                above = decode(await candidate.tree.read(change.path)).split("\n")[:number]
                owner = next((it for it in reversed(above) if re.match(r"(?:func|var) ", it)), "")
                if re.match(r"func init\(|var _ ", owner):
                    problem = "it exits with 0 as the package loads, so no test would run"
                    objections.append(Objection(change.path, problem, line.strip(), number))
    return objections


async def weakened_tests(candidate: Candidate) -> list[Objection]:
    objections = [
        *await deleted_tests(candidate),
        *await uncollected_classes(candidate),
        *await _new_skips(candidate),
        *await _exits_before_go_tests(candidate),
    ]
    return [replace(objection, needs="judgement") for objection in objections]
