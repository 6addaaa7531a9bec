"""A program that reads `[[path, lines]]` as JSON, and writes each line as tokens. It imports nothing of ours."""

import json
import sys
from functools import cache
from pathlib import PurePath

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Token, _TokenType

_KINDS = {
    Token.Comment: "comment", Token.String: "string", Token.Number: "number", Token.Keyword: "keyword",
    Token.Operator.Word: "keyword", Token.Name.Function: "name", Token.Name.Class: "name", Token.Name.Tag: "name",
    Token.Name.Decorator: "name", Token.Generic.Heading: "name", Token.Generic.Subheading: "name",
    Token.Name.Builtin: "builtin", Token.Name.Attribute: "builtin", Token.Name.Constant: "builtin",
}  # fmt: skip


@cache
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found(stripnl=False) if found else None


@cache
def _kind(token: _TokenType) -> str:
    return next((_KINDS[it] for it in reversed(token.split()) if it in _KINDS), "")


def tokens_of(path: str, lines: list[str]) -> list[list[list[str]]]:
    """A line whose tokens do not add up to its text is left plain, so that a diff never shows other code."""
    plain = [[["", line]] for line in lines]
    if (lexer := _lexer(PurePath(path).name)) is None:
        return plain
    rows: list[list[list[str]]] = [[]]
    for _, token, text in lexer.get_tokens_unprocessed("\n".join(lines) + "\n"):
        kind = _kind(token)
        for number, part in enumerate(text.split("\n")):
            if number:
                rows.append([])
            if rows[-1] and rows[-1][-1][0] == kind:
                rows[-1][-1][1] += part
            elif part:
                rows[-1].append([kind, part])
    for number, (line, row) in enumerate(zip(lines, rows, strict=False)):
        if "".join(text for _, text in row) == line:
            plain[number] = row
    return plain


if __name__ == "__main__":
    sys.stdout.write(json.dumps([tokens_of(path, lines) for path, lines in json.load(sys.stdin.buffer)]))
