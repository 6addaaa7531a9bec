"""Python classes that ran tests, their own or a base class's, and no longer do."""

import ast
import posixpath
import re
import warnings
from dataclasses import dataclass

from bernstein.core.verdicts import FileChange
from bernstein.gates.checks.check import Objection
from bernstein.gates.contract import Candidate, Tree
from bernstein.gates.files import holds_tests

_CLASS_OR_BASE = r"\s*(?:class |[\w.]+,?\s*$)"
_MOST_IMPORTS = 8


@dataclass(frozen=True)
class _Suite:
    path: str
    name: str
    own: frozenset[str]
    inherited: frozenset[str]


class _Classes:
    """Follows base classes through one tree's imports. A base from outside the tree has no known tests."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._modules: dict[str, list[ast.stmt]] = {}
        self._paths: list[str] = []

    async def suites(self, path: str) -> list[_Suite]:
        """The classes in a file that a runner would collect."""
        found = []
        for node in await self._module(path) if _holds_python_tests(path) else ():
            if isinstance(node, ast.ClassDef):
                bases = await self._ancestors(path, node)
                named = (ast.unparse(base) for each in (node, *bases) for base in each.bases)
                if node.name.startswith("Test") or any(name.endswith("TestCase") for name in named):
                    found.append(_Suite(path, node.name, _tests([node]), _tests(bases) - _tests([node])))
        return found

    async def stranded_tests(self, path: str) -> frozenset[str]:
        """Those in classes that no runner collects, whatever lies outside the tree."""
        classes = [node for node in await self._module(path) if isinstance(node, ast.ClassDef)]
        return _tests([node for node in classes if not (node.bases or node.name.startswith("Test"))])

    async def _ancestors(self, path: str, node: ast.ClassDef) -> list[ast.ClassDef]:
        family = [(path, node)]
        for home, member in family:  # It grows as it is read.
            for base in member.bases:
                name = ast.unparse(base.value if isinstance(base, ast.Subscript) else base)
                if (found := await self._find(home, name, _MOST_IMPORTS)) and found not in family:
                    family.append(found)
        return [member for _, member in family[1:]]

    async def _find(self, path: str, dotted: str, depth: int) -> tuple[str, ast.ClassDef] | None:
        first, dot, rest = dotted.partition(".")
        for node in await self._module(path) if depth else ():
            if isinstance(node, ast.ClassDef) and node.name == dotted:
                return path, node
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    if (alias.asname or alias.name.partition(".")[0]) == first:
                        parent = node.module if isinstance(node, ast.ImportFrom) else None
                        whole = alias.name + dot + rest if alias.asname else dotted
                        module, _, name = ".".join(filter(None, (parent, whole))).rpartition(".")
                        home = await self._file_of(module, path)
                        return await self._find(home, name, depth - 1) if home else None
        return None

    async def _file_of(self, module: str, importer: str) -> str | None:
        """The nearest file of that name, since the runner's import path is not known."""
        self._paths = self._paths or list(await self._tree.paths())
        stem = "/" + module.replace(".", "/") if module else ""
        files = [path for path in self._paths if f"/{path}".endswith((f"{stem}.py", f"{stem}/__init__.py"))]
        files = files if module else [path for path in files if path.endswith("__init__.py")]
        return max(
            files, key=lambda path: (len(posixpath.commonpath([path, importer])), -len(path)), default=None
        )

    async def _module(self, path: str) -> list[ast.stmt]:
        if path not in self._modules:
            source = await self._tree.read(path) or b""
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._modules[path] = ast.parse(source).body
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                self._modules[path] = []
        return self._modules[path]

    def is_unreadable(self, path: str) -> bool:
        return not self._modules.get(path, True)


def _tests(classes: list[ast.ClassDef]) -> frozenset[str]:
    members = (member for node in classes for member in node.body)
    functions = (member for member in members if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef))
    return frozenset(function.name for function in functions if function.name.startswith("test"))


def _holds_python_tests(path: str) -> bool:
    return path.endswith(".py") and holds_tests(path)


def _may_lose_a_class(change: FileChange) -> bool:
    return _holds_python_tests(change.old_path or change.path) and (
        not _holds_python_tests(change.path) or any(re.match(_CLASS_OR_BASE, line) for line in change.removed)
    )


async def uncollected_classes(candidate: Candidate) -> list[Objection]:
    if not any(map(_may_lose_a_class, candidate.diff)):
        return []
    old, new = _Classes(candidate.base), _Classes(candidate.tree)
    before: list[_Suite] = []
    after: list[_Suite] = []
    stranded: set[str] = set()
    for change in candidate.diff:
        now = await new.suites(change.path) if change.status != "deleted" else []
        after += now
        if _holds_python_tests(change.path):
            stranded |= await new.stranded_tests(change.path)
        # A syntax error is for the test gate to report.
        if change.status != "added" and not (change.added and new.is_unreadable(change.path)):
            before += await old.suites(change.old_path or change.path)
    disinherited = _disinherited(before, after)
    stranded = stranded.difference(*(suite.own | suite.inherited for suite in after))
    problems = dict.fromkeys(disinherited, "the tests that it inherited")
    for suite in before:
        if suite.own & stranded:
            problems.setdefault(suite, "its tests: it is neither named Test... nor a TestCase")
    return [
        Objection(suite.path, f"the class '{suite.name[:80]}' no longer runs {problem}", suite.name)
        for suite, problem in problems.items()
    ]


def _disinherited(before: list[_Suite], after: list[_Suite]) -> list[_Suite]:
    gone = [suite for suite in before if suite.inherited]
    bases = {(suite.path, suite.name) for suite in before if not suite.inherited}
    spare = [suite for suite in after if (suite.path, suite.name) not in bases]
    for renamed in (False, True):  # Each class is succeeded by one other, a namesake if there is one.
        for suite in list(gone):
            for other in spare:
                runs_them = other.inherited or suite.inherited <= other.own
                if runs_them and (other.inherited & suite.inherited if renamed else other.name == suite.name):
                    gone.remove(suite)
                    spare.remove(other)
                    break
    return gone
