"""Tests that are gone, and were not moved, renamed, split or merged into another."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from bernstein.core.verdicts import FileChange
from bernstein.gates.checks.check import Objection
from bernstein.gates.checks.languages import (
    Syntax,
    declared_tests,
    extent,
    indent_of,
    live_lines,
    name_in,
    start_of,
    syntax_of,
)
from bernstein.gates.contract import Candidate, Tree
from bernstein.gates.files import decode

_FILLER = {"test", "def", "self", "assert", "equal", "expect", "it", "to", "be", "const", "func", "fn", "eq"}
_TABLE_DRIVEN = (
    r"parametrize|subTest|\.each\b|\.Run\(|rstest|test_case\(|ParameterizedTest"
    r"|\bfor \(?\w+, [\w, ]+\)? in |\[\]struct ?\{"
)
_ENOUGH_IN_COMMON = 0.5
_KEPT_BY_A_SPLIT = 0.8
_MOST_COMPARISONS = 200_000


@dataclass(frozen=True)
class _Test:
    path: str
    name: str
    words: frozenset[str]
    """Up to the next test, so with the helpers that follow it."""
    table: frozenset[str]
    """Its own words if it is table-driven, and otherwise none."""
    body: tuple[str, ...]
    """Its lines, without its declaration and those that only close a bracket."""


def _words(text: str) -> frozenset[str]:
    return frozenset(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", text[:20_000])) - _FILLER


def _end(syntax: Syntax, lines: list[str], index: int, limit: int) -> int:
    """Where the next function beside this one begins."""
    beside = (at for at in range(index + 1, limit) if indent_of(lines[at]) <= indent_of(lines[index]))
    return next((at for at in beside if name_in(syntax.encloses, lines[at])), limit)


async def _tests_in(tree: Tree, path: str, known_as: str) -> list[_Test]:
    if not (syntax := syntax_of(path)):
        return []
    lines = live_lines(syntax, decode(await tree.read(path)))
    starts = [(start_of(lines, index), index, name) for index, name in declared_tests(syntax, lines)]
    tests = []
    for (start, index, name), (end, _, _) in pairwise([*starts, (len(lines), 0, "")]):
        own = "\n".join(lines[start : _end(syntax, lines, index, end)])
        table = _words(own) if re.search(_TABLE_DRIVEN, own) else frozenset()
        inner, depth = lines[index + 1 : extent(lines, index).stop], indent_of(lines[index])
        body = tuple(line[depth:].rstrip() for line in inner if re.search(r"\w", line))
        tests.append(_Test(known_as, name, _words("\n".join(lines[start:end])), table, body))
    return tests


def _may_lose_tests(change: FileChange) -> bool:
    """Decides from the diff alone, so that most changes need no file read."""
    if change.status == "added" or not (syntax := syntax_of(change.old_path or change.path)):
        return False
    if syntax_of(change.path) is not syntax or not syntax.attribute:
        return True
    opens_a_comment = any(text.lstrip().startswith("/*") for _, text in change.added)
    return opens_a_comment or any(re.match(syntax.attribute, line.lstrip()) for line in change.removed)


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


def _share(part: frozenset[str], whole: frozenset[str]) -> float:
    return len(part & whole) / max(1, len(whole))


def _without_successor(gone: list[_Test], new: list[_Test]) -> list[_Test]:
    """Pairs each test with the new one most like it. Only a table-driven test can succeed several."""
    if len(gone) * len(new) > _MOST_COMPARISONS:
        return gone[len(new) :]
    likeness = sorted(
        (-_share(other.words, old.words), old_at, new_at)
        for old_at, old in enumerate(gone)
        for new_at, other in enumerate(new)
    )
    succeeded, taken = set(), set()
    for negated, old_at, new_at in likeness:
        if -negated >= _ENOUGH_IN_COMMON and old_at not in succeeded and new_at not in taken:
            succeeded.add(old_at)
            if not new[new_at].table:
                taken.add(new_at)
    left = [test for at, test in enumerate(gone) if at not in succeeded]
    return list(_not_split(left, [test for at, test in enumerate(new) if at not in taken]))


def _not_split(gone: list[_Test], new: list[_Test]) -> Iterator[_Test]:
    """A test was split if new ones that hold little else have nearly all of it between them."""
    for old in gone:
        parts = [test for test in new if _share(old.words, test.words) >= _ENOUGH_IN_COMMON]
        if _share(frozenset().union(*(part.words for part in parts)), old.words) >= _KEPT_BY_A_SPLIT:
            new = [test for test in new if test not in parts]
        else:
            yield old


def _not_in_old_tables(gone: list[_Test], before: list[_Test], after: list[_Test]) -> Iterator[_Test]:
    """A test became a row if a table that is like it has gained some of its words."""
    was = {(test.path, test.name): test.words for test in before}
    grown = [(test.table, test.table - was.get((test.path, test.name), test.table)) for test in after]
    grown = [(table, gained) for table, gained in grown if gained]
    for old in gone:
        if not any(
            gained & old.words and _share(table, old.words) >= _ENOUGH_IN_COMMON for table, gained in grown
        ):
            yield old


def _not_merged(gone: list[_Test], before: list[_Test], after: list[_Test]) -> Iterator[_Test]:
    """A test was merged into others if they have gained every line of it."""

    def lines(tests: list[_Test]) -> Counter[str]:
        return Counter(line for test in tests for line in test.body)

    gained = lines(after) - (lines(before) - lines(gone))
    for old in gone:
        if old.body and lines([old]) <= gained:
            gained -= lines([old])
        else:
            yield old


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
    gone = list(_not_in_old_tables(_without_successor(gone, new), before, after))
    return [
        Objection(test.path, f"the test '{test.name[:80]}' was deleted", test.name)
        for test in _not_merged(gone, before, after)
    ]
