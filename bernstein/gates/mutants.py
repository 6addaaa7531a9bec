"""Small deliberate bugs in Python source, which good tests would notice."""

import ast
import copy
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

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
