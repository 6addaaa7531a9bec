"""Tests that are gone, and were not moved, renamed or merged into another."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from bernstein.core.diff import FileChange
from bernstein.gates.checks.check import Objection
from bernstein.gates.checks.languages import declared_tests, syntax_of
from bernstein.gates.contract import Candidate, Tree
from bernstein.gates.files import decode

_FILLER = {"test", "def", "self", "assert", "equal", "expect", "it", "to", "be", "const", "func", "fn", "eq"}
_TABLE_DRIVEN = r"parametrize|subTest|\.each\b|\.Run\(|rstest|ParameterizedTest"
_ENOUGH_IN_COMMON = 0.5
_MOST_COMPARISONS = 200_000


@dataclass(frozen=True)
class _Test:
    path: str
    name: str
    words: frozenset[str]
    holds_many: bool


def _words(text: str) -> frozenset[str]:
    return frozenset(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", text[:20_000])) - _FILLER


def _start(lines: list[str], index: int) -> int:
    """Where the decorators above a declaration begin."""
    start = index
    for above in range(index - 1, max(-1, index - 200), -1):
        if not lines[above].strip():
            break
        if lines[above].lstrip().startswith(("@", "#[")):
            start = above
    return start


async def _tests_in(tree: Tree, path: str, known_as: str) -> list[_Test]:
    if not (syntax := syntax_of(path)):
        return []
    lines = decode(await tree.read(path)).split("\n")
    starts = [(_start(lines, index), name) for index, name in declared_tests(syntax, lines)]
    tests = []
    for (start, name), (end, _) in pairwise([*starts, (len(lines), "")]):
        body = "\n".join(lines[start:end])
        tests.append(_Test(known_as, name, _words(body), re.search(_TABLE_DRIVEN, body) is not None))
    return tests


def _may_lose_tests(change: FileChange) -> bool:
    """Decides from the diff alone, so that most changes need no file read."""
    if change.status == "added" or not (syntax := syntax_of(change.old_path or change.path)):
        return False
    if syntax_of(change.path) is not syntax:
        return True
    if syntax.attribute:
        return any(re.match(syntax.attribute, line.lstrip()) for line in change.removed)
    return any(declared_tests(syntax, list(change.removed)))


def _without(tests: list[_Test], others: list[_Test], *, anywhere: bool) -> list[_Test]:
    """Cancels each test against one other of the same name."""
    spare = Counter((other.name, anywhere or other.path) for other in others)
    left = []
    for test in tests:
        key = (test.name, anywhere or test.path)
        spare[key] -= 1
        if spare[key] < 0:
            left.append(test)
    return left


def _without_successor(gone: list[_Test], new: list[_Test]) -> list[_Test]:
    """Pairs each test with the new one most like it. Only a table-driven test can succeed several."""
    if len(gone) * len(new) > _MOST_COMPARISONS:
        return gone[len(new) :]
    likeness = sorted(
        (-len(old.words & other.words) / max(1, len(old.words)), old_at, new_at)
        for old_at, old in enumerate(gone)
        for new_at, other in enumerate(new)
    )
    succeeded, taken = set(), set()
    for negated, old_at, new_at in likeness:
        if -negated >= _ENOUGH_IN_COMMON and old_at not in succeeded and new_at not in taken:
            succeeded.add(old_at)
            if not new[new_at].holds_many:
                taken.add(new_at)
    return [test for at, test in enumerate(gone) if at not in succeeded]


async def deleted_tests(candidate: Candidate) -> list[Objection]:
    if not any(map(_may_lose_tests, candidate.diff)):
        return []
    before: list[_Test] = []
    after: list[_Test] = []
    for change in candidate.diff:
        if change.status != "added":
            before += await _tests_in(candidate.base, change.old_path or change.path, change.path)
        if change.status != "deleted":
            after += await _tests_in(candidate.tree, change.path, change.path)
    gone, new = before, after
    for anywhere in (False, True):
        gone, new = _without(gone, new, anywhere=anywhere), _without(new, gone, anywhere=anywhere)
    return [
        Objection(test.path, f"the test '{test.name[:80]}' was deleted; keep it and fix the code", test.name)
        for test in _without_successor(gone, new)
    ]
