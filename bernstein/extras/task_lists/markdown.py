"""A Markdown file as headings, list items and text. Lines are numbered from 1, and an `end` is one past the last."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from markdown_it import MarkdownIt
from markdown_it.token import Token

from bernstein.config.reader.problems import Problems
from bernstein.extras.task_lists.model import Mark, replace_on_line
from bernstein.plan.link import MAX_TASKS

MAX_CHARACTERS = 4_000_000
MAX_LINES = 200_000
MAX_LINE_LENGTH = 100_000

BULLET = r"(?:[-*+•–]|[0-9]+[.)])"
# Formatters and exporters put a backslash before a bracket.
_BOX = re.compile(rf"(\s*)({BULLET}\s*)?\\?\[(\s*+|\s?[^\s\\]\ufe0f?\s?)\\?\](?![(:])(\\?\*(?=\s))?\s*(.*)")
_PLAIN_ITEM = re.compile(rf"\s*{BULLET}\s+(.*)")
_TICKS = ("x", "X", "✓", "✔", "✅")
_STARTED = ("-", "/", "~", ">")
_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).disable(["code", "reference"])


@dataclass(eq=False)
class Heading:
    line: int
    level: int
    text: str
    parent: "Heading | None"
    end: int = 0
    """Of its section, with those of its subheadings."""
    children: list["Heading"] = field(default_factory=list)

    @property
    def intro_end(self) -> int:
        return self.children[0].line if self.children else self.end

    def path(self) -> list["Heading"]:
        return [*self.parent.path(), self] if self.parent else [self]


@dataclass(eq=False)
class Item:
    line: int
    end: int
    text: str
    """The rest of its first line."""
    box: str | None
    """What is between the brackets, if it has them."""
    starred: bool
    has_bullet: bool
    heading: Heading | None
    parent: "Item | None"
    label: str
    """The line that introduces its list, such as `**Done when:**`."""
    paragraph_end: int = 0
    children: list["Item"] = field(default_factory=list)

    @property
    def ticked(self) -> bool:
        return self.box in _TICKS

    @property
    def has_known_box(self) -> bool:
        return self.box in ("", *_TICKS, *_STARTED)

    @property
    def has_label(self) -> bool:
        return len(self.label) < 60 and bool(re.search(r"(?::|\*\*)\W*$", self.label))

    @property
    def is_open(self) -> bool:
        return self.box is not None and not self.ticked

    @property
    def outer_box(self) -> "Item | None":
        return self.parent and (self.parent if self.parent.box is not None else self.parent.outer_box)

    def boxes_below(self) -> Iterator["Item"]:
        for child in self.children:
            yield from [child] * (child.box is not None)
            yield from child.boxes_below()


def tick(line: int) -> Mark:
    return replace_on_line(line, r"\[[^\]\\]{0,3}(\\?\])", r"[x\1")


class Document:
    def __init__(self, text: str, problems: Problems) -> None:
        _check_size(text, problems)
        self.problems = problems
        self.lines = ["", *(line.rstrip() for line in text.replace("\xa0", " ").split("\n"))]
        self.headings: list[Heading] = []
        self.items: list[Item] = []
        self.code: set[int] = set()
        self.comments: set[int] = set()
        tokens: list[Token] = []
        _PARSER.block.parse("\n".join(map(_as_commonmark, self.lines[1:])), _PARSER, {}, tokens)
        self._read(tokens)
        self.boxes = [item for item in self.items if item.box is not None]

    @property
    def end(self) -> int:
        return len(self.lines)

    @cached_property
    def title(self) -> Heading | None:
        return next((it for it in self.headings if it.level == 1), None)

    def prose(self) -> Iterator[tuple[int, str]]:
        hidden = self.code | self.comments
        return ((number, line) for number, line in enumerate(self.lines) if line and number not in hidden)

    def text(self, start: int, end: int, without: Collection[int] = ()) -> str:
        kept = (n for n in range(start, end) if n not in self.comments and n not in without)
        return "\n".join(self.lines[n] if n in self.code else without_comment(self.lines[n]) for n in kept)

    def _read(self, tokens: list[Token]) -> None:
        sections: list[Heading] = []
        items: list[Item | None] = []
        label = ""
        for at, token in enumerate(tokens):
            start, end = (token.map[0] + 1, token.map[1] + 1) if token.map else (0, 0)
            match token.type:
                case "heading_open" if not self.lines[start].lstrip().startswith(">") and token.level == 0:
                    label = ""
                    self._add_heading(start, int(token.tag[1]), tokens[at + 1].content, sections)
                case "list_item_open":
                    parent = next(filter(None, reversed(items)), None)
                    items.append(
                        self._add_item(start, end, sections[-1] if sections else None, parent, label)
                    )
                case "list_item_close":
                    items.pop()
                case "paragraph_open" if not items:
                    label = self.lines[end - 1]
                case "paragraph_open" if items[-1] and items[-1].line == start:
                    items[-1].paragraph_end = end
                case "fence":
                    self.code.update(range(start, end))
                    is_closed = end - start > 1 and self.lines[end - 1].lstrip(" \t>").startswith(
                        token.markup
                    )
                    self._check_closed(is_closed, start, end, token.markup)
                case "html_block":
                    self.comments.update(range(start, end))
                    self._check_closed("-->" in token.content, start, end, "-->")
        for heading in sections:
            heading.end = self.end

    def _add_heading(self, line: int, level: int, text: str, sections: list[Heading]) -> None:
        while sections and sections[-1].level >= level:
            sections.pop().end = line
        if self.lines[line].lstrip().startswith("<"):  # `_as_commonmark` has changed it.
            text = text.replace("(", "<", 1)
        heading = Heading(line, level, without_comment(text), sections[-1] if sections else None)
        if heading.parent:
            heading.parent.children.append(heading)
        self.headings.append(heading)
        sections.append(heading)

    def _add_item(
        self, line: int, end: int, heading: Heading | None, parent: Item | None, label: str
    ) -> Item | None:
        """None for one in a quotation, or one that starts on its parent's line."""
        source = without_comment(self.lines[line])
        if parent and parent.line == line:
            return None
        if box := _box_in(source):
            mark = box[3].strip().removesuffix("\ufe0f")
            item = Item(line, end, box[5], mark, bool(box[4]), bool(box[2]), heading, parent, label)
        elif plain := _PLAIN_ITEM.fullmatch(source):
            item = Item(line, end, plain[1], None, False, True, heading, parent, label)
        else:
            return None
        if parent:
            parent.children.append(item)
        self.items.append(item)
        return item

    def _check_closed(self, is_closed: bool, start: int, end: int, closing: str) -> None:
        if not is_closed and end >= self.end - 1 and self.lines[start][:1] != " ":
            self.problems.error(
                start, "This block is never closed, and hides the rest.", f"End it with {closing}."
            )


def without_comment(line: str) -> str:
    return line.partition("<!--")[0].rstrip() if line.endswith("-->") else line


def _box_in(line: str) -> re.Match[str] | None:
    """A reference such as `[1]` is no box, unless a task's id follows it."""
    found = _BOX.fullmatch(line) if "[" in line else None
    is_reference = found and found[3].strip().isalnum() and found[3].strip() not in _TICKS
    return None if found and is_reference and not re.match(r"\W*T\d", found[5]) else found


def _as_commonmark(line: str) -> str:
    """People write boxes in more ways than CommonMark has, and tags such as `<details>` would hide theirs."""
    if box := _box_in(line):
        return f"{box[1]}- box"
    content = line.lstrip()
    return line.replace("<", "(", 1) if content.startswith("<") and not content.startswith("<!--") else line


def _check_size(text: str, problems: Problems) -> None:
    """Before it is parsed, which is the slow part."""
    if len(text) > MAX_CHARACTERS:
        raise problems.fatal(None, f"It passes the limit of {MAX_CHARACTERS:,} characters.", "Split it.")
    if (count := text.count("\n")) > MAX_LINES:
        raise problems.fatal(None, f"It has {count:,} lines, and the limit is {MAX_LINES:,}.", "Split it.")
    boxes = 0
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_LENGTH:
            cause = f"This line passes the limit of {MAX_LINE_LENGTH:,} characters."
            raise problems.fatal(number, cause, "Wrap it.")
        boxes += count >= MAX_TASKS and _BOX.match(line) is not None
    if boxes > MAX_TASKS:
        raise problems.fatal(None, f"It has {boxes:,} items, and the limit is {MAX_TASKS:,}.", "Split it.")
