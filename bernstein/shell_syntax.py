"""The one shell parser, and what a word of a script stands for as far as can be told without running it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

UNKNOWN = "\0"
"""Stands in a word for text that is known only once the command runs."""
MOST_ALTERNATIVES = 64
_PWD = "$(pwd)"
_OPEN, _COMMA, _CLOSE = "\1", "\2", "\3"
"""Braces and commas that are not quoted, and so may expand."""
_MARKED = str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_PLAIN = str.maketrans(_OPEN + _COMMA + _CLOSE, "{,}")
_ALTERNATIVES = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*{_COMMA}[^{_OPEN}{_CLOSE}]*){_CLOSE}")
_RANGE = re.compile(rf"{_OPEN}\w+\.\.[\w.]+{_CLOSE}")


def parse(script: str) -> Node:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language())).parse(script.encode(errors="replace")).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def words_of(node: Node, variables: Mapping[str, str]) -> list[str]:
    """One word, or several where braces expand."""
    value = _RANGE.sub(UNKNOWN, _value(node, variables))
    if text_of(node).startswith("~"):
        user, slash, rest = value.partition("/")
        value = (variables.get("HOME", UNKNOWN) if user == "~" else UNKNOWN) + slash + rest
    done, waiting = [], [value]
    while waiting:
        word = waiting.pop()
        if found := _ALTERNATIVES.search(word):
            waiting += [word[: found.start()] + it + word[found.end() :] for it in found[1].split(_COMMA)][
                ::-1
            ]
        else:
            done.append(word.translate(_PLAIN))
        if len(done) + len(waiting) > MOST_ALTERNATIVES:
            return [UNKNOWN]
    return done


def _value(node: Node, variables: Mapping[str, str]) -> str:
    text = text_of(node)
    match node.type:
        case "word" | "number" | "variable_name" if not node.children:
            pieces = re.split(r"\\(.)", text, flags=re.DOTALL)
            return "".join(it if n % 2 else it.translate(_MARKED) for n, it in enumerate(pieces))
        case "process_substitution":
            return "/dev/stdin"
        case "raw_string":
            return text[1:-1]
        case "ansi_c_string" if "\\" not in text:
            return text[2:-1]
        case "string":
            return _quoted(node, variables)
        case "simple_expansion" | "expansion":
            return variables.get(text.removeprefix("$").removeprefix("{").removesuffix("}"), UNKNOWN)
        case "command_substitution" if text == _PWD:
            return variables.get("PWD", UNKNOWN)
        case "concatenation" | "command_name" | "variable_assignment":
            return "".join(_value(child, variables) for child in node.children)
        case "=" | "+=" | "==" | "=~":
            return text
    return UNKNOWN


def _quoted(node: Node, variables: Mapping[str, str]) -> str:
    """From the text and not the nodes, which leave out line breaks."""
    data, at, value = node.text or b"", 1, ""
    for child in node.named_children:
        if child.type != "string_content":
            inner = child.text or b""
            start = child.end_byte - node.start_byte - len(inner.lstrip())
            name = re.fullmatch(rb"\$(\w+)|\$\{(\w+)\}", inner.lstrip().replace(_PWD.encode(), b"$PWD"))
            known = variables.get((name[1] or name[2]).decode(), UNKNOWN) if name else UNKNOWN
            value, at = value + _unescaped(data[at:start]) + known, child.end_byte - node.start_byte
    return value + _unescaped(data[at:-1])


def _unescaped(data: bytes) -> str:
    return re.sub(r'\\(?:([$`"\\])|\n)', r"\1", data.decode(errors="replace"))
