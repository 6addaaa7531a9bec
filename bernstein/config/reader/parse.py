"""Strict YAML, and so JSON, with line numbers.

The tree is built from the parser's events, because PyYAML's own composer recurses in C, expands
aliases without limit, lets a repeated key win and reads `no` as false.
"""

import re
from dataclasses import dataclass
from typing import Annotated, Any

import orjson
import yaml

from bernstein.config.reader.node import Node, Value
from bernstein.config.reader.problems import Problems, quote
from bernstein.config.reader.syntax import UNREAD
from bernstein.config.reader.text import unfence

FORMAT_VERSION = 1
VERSION = Annotated[int | str, UNREAD]
"""The type of the `version` key, which `check_version` reads."""
MAX_DEPTH = 64
MAX_VALUES = 2_000_000
MAX_CHARACTERS = 64_000_000

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_STANDARD_TAG = r"tag:yaml\.org,2002:(str|int|float|bool|null|seq|map|merge|timestamp)"
_QUOTE_IT = "Put the whole value in quotes."

_SYNTAX_FIXES = {
    "nesting depth": "Flatten it.",
    "mapping values are not allowed": "Put a value that holds ': ' in quotes, or check the indentation.",
    "alias": "Put a value that begins with '*' in quotes.",
    "anchor": "Put a value that begins with '&' in quotes.",
    "cannot start any token": "Put a value that begins with '@', '%' or a backquote in quotes.",
    "escape": "Use single quotes around text with backslashes.",
    "hexdecimal": "Use single quotes around text with backslashes.",
    "quoted scalar": "Close the quotes.",
    "flow": "Check the commas and brackets, or put a value that begins with a bracket in quotes.",
    "simple key": "Write `key: value`, with a space after the colon.",
}
_OTHERWISE = "Check the indentation, and put a value that begins with a quote or bracket in quotes."
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]"


def parse(text: str, problems: Problems) -> Node:
    text = _json_as_yaml(unfence(text))
    try:
        return _Composer(text, problems).document()
    except yaml.YAMLError as error:
        _explain_syntax_error(error, text, problems)
        raise problems.failure() from None


def check_version(root: Node, problems: Problems) -> None:
    """Stops at a newer format, whose other keys would only give misleading errors."""
    node = root.get("version")
    if node is None or node.word in (f"{FORMAT_VERSION}", f"{FORMAT_VERSION}.0"):
        return
    # Years, dates and dotted numbers are the user's own versions.
    if re.fullmatch(r"[1-9][0-9]?", node.word):
        cause = f"This is format version {node.word}, and this release reads version {FORMAT_VERSION}."
        raise problems.fatal(node.line, cause, "Upgrade Bernstein, or remove `version` if it is your own.")
    problems.warn(node.line, "'version' has no effect.", f"It names the format, which is {FORMAT_VERSION}.")


def _json_as_yaml(text: str) -> str:
    """Respells the little of JSON that YAML 1.1 reads differently, keeping the lines."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return text

    def escape(found: re.Match[str]) -> str:
        character = orjson.loads(f'"{found[0]}"')
        return found[0] if character == "\\" else f"\\U{ord(character):08x}"

    misread = r"\\\\|\\u[dD][89abAB]\w\w\\u\w{4}|[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"
    return re.sub(misread, escape, text.replace("\t", " "))


@dataclass
class _Anchor:
    value: Value
    values: int
    characters: int
    height: int


class _Composer:
    def __init__(self, text: str, problems: Problems) -> None:
        self._next: Any = _Loader(text).get_event
        self._problems = problems
        self._anchors: dict[str, _Anchor] = {}
        self._values = 0
        self._characters = 0
        self._deepest = 0
        self._lines = text.split("\n") if re.search(r"\S #\d", text) else None

    def document(self) -> Node:
        self._next()
        root = Node(None, 1)
        while isinstance(self._next(), yaml.DocumentStartEvent):
            node = self._node(self._next(), "", 0)
            self._next()
            if root.empty:
                root = node
            elif not node.empty:
                cause = "A second document starts here."
                raise self._problems.fatal(node.line, cause, "Remove the `---` above it, or split the file.")
        return root

    def _node(self, event: Any, key: str, depth: int) -> Node:
        line = event.start_mark.line + 1
        if type(event) is yaml.AliasEvent:
            return Node(self._alias(str(event.anchor), line, depth), line, key)
        if event.tag is not None and not re.fullmatch(_STANDARD_TAG, event.tag):
            self._problems.error(line, f"YAML reads {quote(event.tag)} as a tag, not as text.", _QUOTE_IT)
        if event.anchor is None:
            return Node(self._value(event, key, depth), line, key)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        value = self._value(event, key, depth)
        self._anchors[event.anchor] = _Anchor(
            value, self._values - values, self._characters - characters, self._deepest - depth
        )
        self._deepest = max(deepest, self._deepest)
        return Node(value, line, key)

    def _value(self, event: Any, key: str, depth: int) -> Value:
        self._values += 1
        if self._values > MAX_VALUES:
            self._check_limits(event.start_mark.line + 1)
        kind = type(event)
        if kind is yaml.ScalarEvent:
            text: str = event.value
            self._characters += len(text)
            if event.style:
                return text
            if self._lines:
                self._check_comment(self._lines, event.end_mark)
            if text.startswith(("“", "‘")) and re.fullmatch("“[^“”]*”|‘[^‘’]*’", text):
                cause = f"The curly quotes of {quote(text)} are part of the value."
                self._problems.warn(event.start_mark.line + 1, cause, "Use straight quotes.")
            return None if text in _NULLS and not (event.tag or "").endswith(":str") else text
        depth += 1
        if depth > self._deepest:
            self._deepest = depth
            self._check_limits(event.start_mark.line + 1)
        if kind is yaml.MappingStartEvent:
            return self._mapping(depth)
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._node(event, key, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        inherited: dict[str, Node] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._key(event, depth)
            node = self._node(self._next(), key, depth)
            node.line = event.start_mark.line + 1
            if key == "<<":
                self._inherit(node, inherited)
            elif key in entries:
                cause = f"The key {quote(key)} is already on line {entries[key].line}."
                self._problems.error(node.line, cause, "Remove one, or put `- ` before a new list item.")
            else:
                entries[key] = node
        return inherited | entries if inherited else entries

    def _key(self, event: Any, depth: int) -> str:
        if type(event) is yaml.ScalarEvent and event.anchor is None:
            key: str = event.value
            self._characters += len(key)
            return key
        node = self._node(event, "", depth)
        if not isinstance(node.value, str):
            raise self._problems.fatal(node.line, "A key must be text.", _QUOTE_IT)
        return node.value

    def _inherit(self, merged: Node, inherited: dict[str, Node]) -> None:
        for base in merged.items():
            if not isinstance(base.value, dict):
                self._problems.error(base.line, "`<<` merges only keys with values.", "Write `<<: *name`.")
                continue
            for key, node in base.value.items():
                inherited.setdefault(key, node)

    def _alias(self, name: str, line: int, depth: int) -> Value:
        anchor = self._anchors.get(name)
        if anchor is None:
            cause = f"The alias *{name} has no complete anchor &{name} above it."
            self._problems.error(line, cause, "Define it first, or put the value in quotes if it is text.")
            return None
        self._values += anchor.values
        self._characters += anchor.characters
        self._deepest = max(self._deepest, depth + anchor.height)
        self._check_limits(line)
        return anchor.value

    def _check_limits(self, line: int) -> None:
        if self._deepest > MAX_DEPTH:
            raise self._problems.fatal(
                line, f"Nesting passes the limit of {MAX_DEPTH} levels.", "Flatten it."
            )
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            cause = f"With its aliases expanded, the file passes the limit of {limit}."
            raise self._problems.fatal(line, cause, "Split it, or repeat less.")

    def _check_comment(self, lines: list[str], end: Any) -> None:
        """`title: Fix bug #12` is valid YAML, but loses its number."""
        if end.line < len(lines) and (lost := re.match(r" (#\d+)", lines[end.line][end.column :])):
            self._problems.error(
                end.line + 1,
                f"YAML drops {quote(lost[1])} as a comment.",
                f"{_QUOTE_IT} For a comment, write `# `.",
            )


def _explain_syntax_error(error: yaml.YAMLError, text: str, problems: Problems) -> None:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        control = re.search(_CONTROL, text)
        at = text.count("\n", 0, control.start()) + 1 if control else None
        problems.error(at, "There is a control character here.", "Remove it.")
        return
    lines = text.split("\n")
    line = min(error.problem_mark.line + 1, len(lines))
    tabbed = [number for number, content in enumerate(lines, 1) if re.match(r"[ -]*\t", content)]
    if line in tabbed:
        for number in tabbed[tabbed.index(line) :]:
            problems.error(number, "This line is indented with a tab.", "YAML allows only spaces.")
    elif comments := [at for at, content in enumerate(lines[:line], 1) if re.match(r"\s*(//|/\* )", content)]:
        problems.error(
            comments[-1], "JSON and YAML have no such comments.", "Remove it, or begin it with `#`."
        )
    elif re.match(r"(<{7}|={7}|>{7})", lines[line - 1]):
        problems.error(line, "There is a merge conflict here.", "Resolve it.")
    else:
        opened = error.context_mark.line + 1 if error.context_mark else line
        context = f" {error.context}" if error.context else ""
        said = f"{error.problem}{context}" + (f" from line {opened}" if opened != line else "")
        fix = next((fix for sign, fix in _SYNTAX_FIXES.items() if sign in said), _OTHERWISE)
        problems.error(line, f"This is not valid YAML: {said}.", fix)
