"""The gate that asks whether the tests would notice a bug in the changed lines."""

import ast
import copy
import shlex
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import anyio

from bernstein.config.model import GateSpec, QualityGates
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.catalog import time_limit
from bernstein.gates.command import found_no_tests, judge, timeout_summary
from bernstein.gates.contract import Candidate, Judges
from bernstein.gates.files import belongs_to_tests

_OPPOSITES: list[tuple[type[Any], type[Any]]] = [
    (ast.Eq, ast.NotEq),
    (ast.Lt, ast.GtE),
    (ast.Gt, ast.LtE),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
    (ast.And, ast.Or),
]
_SWAP = dict(_OPPOSITES) | {right: left for left, right in _OPPOSITES}


@dataclass(frozen=True)
class Mutant:
    path: str
    line: int
    replacement: str
    start: int
    end: int
    original: bytes = field(repr=False)

    @property
    def source(self) -> bytes:
        return b"%s(%s)%s" % (
            self.original[: self.start],
            self.replacement.encode(),
            self.original[self.end :],
        )

    def __str__(self) -> str:
        was = " ".join(self.original[self.start : self.end].decode(errors="replace").split())
        return f"{self.path}:{self.line}: `{was[:80]}` became `{self.replacement[:80]}`"


def _mutated(node: ast.expr, parent: ast.AST) -> ast.expr | None:
    changed = copy.copy(node)
    match changed:
        case ast.Compare(left=ast.Name(id="__name__")) | ast.Constant(value=None):
            return None
        case ast.Compare(ops=[first, *rest]):
            changed.ops = [_SWAP[type(first)](), *rest]
            return changed
        case ast.BinOp(op=operator) | ast.BoolOp(op=operator) if type(operator) in _SWAP:
            changed.op = _SWAP[type(operator)]()
            return changed
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return operand
        case ast.Constant(value=bool(value)):
            return ast.Constant(not value)
        case ast.Constant(value=int(value)):
            return ast.Constant(value + 1)
    return ast.Constant(None) if isinstance(parent, ast.Return) else None


def _expressions(module: ast.Module) -> Iterator[tuple[ast.expr, ast.AST]]:
    """Annotations do nothing when run, and positions inside f-strings and patterns cannot be replaced."""
    pending: list[ast.AST] = [module]
    while pending:
        parent = pending.pop()
        for name, value in ast.iter_fields(parent):
            if name in ("annotation", "returns", "pattern", "decorator_list"):
                continue
            for node in value if isinstance(value, list) else [value]:
                if isinstance(node, ast.expr):
                    yield node, parent
                if isinstance(node, ast.AST) and not isinstance(node, ast.JoinedStr):
                    pending.append(node)


def mutants(path: str, source: bytes, lines: Collection[int]) -> list[Mutant]:
    """The mutants of those lines, in the file's order."""
    source = source.removeprefix(b"\xef\xbb\xbf")
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source.decode())
    except (SyntaxError, ValueError, RecursionError):
        return []
    starts = [0, 0, *accumulate(map(len, source.splitlines(keepends=True)))]
    found = []
    for node, parent in _expressions(module):
        if node.lineno in lines and (changed := _mutated(node, parent)):
            assert node.end_lineno is not None and node.end_col_offset is not None
            start, end = starts[node.lineno] + node.col_offset, starts[node.end_lineno] + node.end_col_offset
            found.append(Mutant(path, node.lineno, ast.unparse(changed), start, end, source))
    return sorted(found, key=lambda mutant: (mutant.start, mutant.end))


_LONGEST_FILE_LIST = 50_000


@dataclass(frozen=True)
class MutationCommand:
    """The user's own mutation tool. It rewrites files, so it gets a checkout to itself."""

    spec: GateSpec
    config: QualityGates
    judges: Judges = Judges.CHANGE

    async def run(self, candidate: Candidate) -> GateResult:
        changed = "\n".join(change.path for change in candidate.diff if change.status != "deleted")
        listed = shlex.quote(changed if len(changed) < _LONGEST_FILE_LIST else ".")
        command = f"export BERNSTEIN_CHANGED_FILES={listed}; {self.spec.command}"
        result = await candidate.tree.shell(command, timeout=time_limit(self.spec, self.config), edits={})
        return judge(self.spec, self.config, result)


@dataclass(frozen=True)
class PythonMutation:
    spec: GateSpec
    config: QualityGates
    test_command: str
    judges: Judges = Judges.CHANGE

    async def _sample(self, candidate: Candidate) -> list[Mutant]:
        """Spread evenly over the change, and the same every time."""
        found = []
        for change in candidate.diff:
            if change.path.endswith(".py") and change.added and not belongs_to_tests(change.path):
                source = await candidate.tree.read(change.path) or b""
                found += mutants(change.path, source, {number for number, _ in change.added})
        count = min(len(found), self.config.max_mutants)
        return [found[index * len(found) // count] for index in range(count)]

    async def run(self, candidate: Candidate) -> GateResult:
        name, limit = self.spec.name, time_limit(self.spec, self.config)
        sample = await self._sample(candidate)
        if not sample:
            return GateResult(name, GateStatus.SKIPPED, "no changed Python line can be mutated")
        # Cached bytecode goes by size and whole seconds, so one mutant could pass for the next.
        command = f"export PYTHONDONTWRITEBYTECODE=1; {self.test_command}"
        started = anyio.current_time()
        untouched = await candidate.tree.shell(command, timeout=limit, edits={})
        if untouched.exit_code != 0 and not found_no_tests(command, untouched):
            return GateResult(name, GateStatus.SKIPPED, "the tests fail without a mutant", untouched.output)
        patience = min(limit, 10 + 5 * (anyio.current_time() - started))
        survivors = []
        for mutant in sample:
            if anyio.current_time() - started > limit:
                return GateResult(name, GateStatus.COULD_NOT_RUN, timeout_summary(self.spec, self.config))
            # A mutant that makes the tests hang has been noticed.
            result = await candidate.tree.shell(command, timeout=patience, edits={mutant.path: mutant.source})
            if result.exit_code == untouched.exit_code:
                survivors.append(mutant)
        caught, wanted = len(sample) - len(survivors), self.config.min_mutation_score
        summary = f"the tests caught {caught} of {len(sample)} mutants"
        output = "".join(f"No test failed when {mutant}\n" for mutant in survivors)
        if caught / len(sample) >= wanted:
            return GateResult(name, GateStatus.PASSED, summary, output)
        summary += f"; quality_gates.min_mutation_score is {wanted:g}"
        return GateResult(name, GateStatus.FAILED, summary, output)
