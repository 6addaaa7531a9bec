"""Markdown task lists: `- [ ] T003 [P] [US1] Wire it in -> T001, T002`."""

import re
import textwrap
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.plan.ids import parse_id
from bernstein.plan.link import MAX_TASKS
from bernstein.plan.steps import Reference, Step, name_steps

MAX_CHARACTERS = 4_000_000
MAX_LINES = 200_000
MAX_LINE_LENGTH = 100_000
_RUN_IT_OR_NOT = "Write it like `- [ ] T001 …` to run it. Otherwise tick it, or remove its box."

_ID = r"[Tt][0-9]+[\w-]*"
_IS_ID = re.compile(_ID).fullmatch
_BULLET = r"(?:[-*+•–]|[0-9]+[.)])"
# Formatters and exporters put a backslash before a bracket or an arrow's head.
_CHECKBOX = re.compile(rf"(?:{_BULLET}\s*)?\\?\[(\s*+|\s?[^\s\\]\s?)\\?\](?![(:])\s*(.*)")
_MARKER = re.compile(
    rf"(?i)[*`]*\\?\[\s*(?:(?P<id>{_ID})|(?P<parallel>P)|(?P<story>US[0-9]+))\s*\\?\][*`]*:?\s*"
)
_BARE_ID = re.compile(rf"[*`]*(?P<id>{_ID})[*`]*(?:[:.][*`]*(?:\s+|$)|\s+(?:[-–—]\s+)?|$|(?=\[))")
_ARROW = re.compile(r"[-=]{1,2}(?:\\?>|&gt;)|[→⟶⇒➔➜]")
_SEPARATORS = re.compile(r"(?:[\s,;\[\]\\`*&]|\band\b)+")
_MAY_BE_IDS = re.compile(r"(?:\W|and)*+[Tt][0-9]").match
_IN_WORDS = re.compile(r"(?i)\(depends on:? ([^()]*+)\)")
_HEADING = re.compile(r"(#{1,6})\s+(.*)")

_Line = tuple[int, str, bool]
"""Its number, its text without comments, and whether it is outside a code block."""


@dataclass
class MarkdownPlan:
    title: str | None = None
    steps: list[Step] = field(default_factory=list)


@dataclass
class _Item:
    step: Step
    indent: int
    notes: list[str] = field(default_factory=list)
    has_arrow: bool = False
    wrapped: int = 0
    """How many further lines its first paragraph has."""


def read_task_list(text: str, problems: Problems) -> MarkdownPlan:
    _check_size(text, problems)
    lines = _with_whole_arrows(_lines(text, problems))
    parsed = {number: _item(line, number, problems) for number, line, prose in lines if prose}
    ids = {item.step.fields["id"] for item in parsed.values() if item and "id" in item.step.fields}
    result, items, stage = MarkdownPlan(), list[_Item](), ""
    current: _Item | None = None
    for number, line, prose in lines:
        item = parsed.get(number)
        nested = current is not None and (not line or _indent(line) > current.indent)
        if item and ("id" in item.step.fields or not (ids or nested)):
            item.step.fields["stage"] = stage
            items.append(current := item)
        elif current and prose and not item and _wraps_onto(current, number, line):
            current.wrapped += 1
            current.notes.append(_take_dependencies(line, current))
        elif current and nested:
            if item and current.step.fields["done"] and not item.step.fields["done"]:
                problems.error(number, "This item is open, but the task above it is ticked.", _RUN_IT_OR_NOT)
            current.notes.append(line)
        else:
            current = None
            if item:
                if not item.step.fields["done"]:
                    problems.error(number, "This item has no id, and others in the list do.", _RUN_IT_OR_NOT)
            elif prose and (heading := _HEADING.match(line)):
                if heading[1] == "#" and result.title is None:
                    result.title = heading[2]
                else:
                    stage = heading[2]
            if prose and not item:
                _check_prose(line, number, ids, problems)
    for item in items:
        item.step.fields["description"] = textwrap.dedent("\n".join(item.notes)).strip()
    result.steps = [item.step for item in items]
    _match_ids(result.steps)
    if not any(item.has_arrow for item in items):
        _keep_written_order(result.steps)
    return result


def _check_size(text: str, problems: Problems) -> None:
    """Before any line is parsed, which is the slow part."""
    if len(text) > MAX_CHARACTERS:
        raise problems.fatal(None, f"It passes the limit of {MAX_CHARACTERS:,} characters.", "Split it.")
    if (count := text.count("\n")) > MAX_LINES:
        raise problems.fatal(None, f"It has {count:,} lines, and the limit is {MAX_LINES:,}.", "Split it.")
    tasks = 0
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_LENGTH:
            cause = f"This line passes the limit of {MAX_LINE_LENGTH:,} characters."
            raise problems.fatal(number, cause, "Wrap it.")
        tasks += count >= MAX_TASKS and _CHECKBOX.match(line.lstrip()) is not None
    if tasks > MAX_TASKS:
        raise problems.fatal(None, f"It has {tasks:,} items, and the limit is {MAX_TASKS:,}.", "Split it.")


def _check_prose(line: str, number: int, ids: Collection[str], problems: Problems) -> None:
    """A run without a task that was written in another form would look complete."""
    if re.match(r"[\W\d]{0,20}\[[xX✓✔]\]", line):
        return
    if (name := _would_be_task(line)) and name not in ids:
        fix = f"Begin the line with `- [ ] {name}` to run it, or put it in a <!-- comment -->."
        problems.error(number, f"{name} is not written as a task.", fix)
    elif not name and re.match(rf"\s*(?:[>|#][\s>|#]*+{_BULLET}?|{_BULLET})\s*+\[ ?\][*\s]++\w", line):
        problems.error(number, "This box is in a quotation, table or heading.", _RUN_IT_OR_NOT)


def _lines(text: str, problems: Problems) -> Iterator[_Line]:
    fence, opened = "", 0
    for number, line in enumerate(text.replace("\xa0", " ").split("\n"), 1):
        line = line.rstrip()
        content = line.lstrip()
        if fence == "-->":
            fence = "" if fence in line else fence
        elif fence:
            fence = "" if content.startswith(fence) and not content.strip(fence[0]) else fence
            yield number, line, False
        elif opening := re.match(r"`{3,}(?!.*`)|~{3,}", content):
            fence, opened = opening[0], number
            yield number, line, False
        elif content.startswith("<!--"):
            fence, opened = "" if "-->" in content else "-->", number
        else:
            yield number, line.partition("<!--")[0].rstrip() if line.endswith("-->") else line, True
    if fence:
        problems.error(opened, "This block is never closed, and hides the rest.", f"End it with {fence}.")


def _with_whole_arrows(lines: Iterable[_Line]) -> list[_Line]:
    """A line of nothing but ids goes on with an arrow that was wrapped."""
    joined: list[tuple[int, list[str], bool]] = []
    for number, line, prose in lines:
        if prose and joined and joined[-1][2] and _MAY_BE_IDS(line) and _ids_in(line):
            pieces = joined[-1][1]
            if len(pieces) > 1 or (
                len(parts := _ARROW.split(pieces[0])) > 1 and _ids_in(f"{parts[-1]} {line}")
            ):
                pieces.append(line.strip())
                continue
        joined.append((number, [line], prose))
    return [(number, " ".join(pieces), prose) for number, pieces, prose in joined]


def _indent(line: str) -> int:
    line = line.expandtabs(4)
    return len(line) - len(line.lstrip())


def _wraps_onto(item: _Item, number: int, line: str) -> bool:
    """As in Markdown, the text right below an item goes on with it, whether or not it is indented."""
    if number != item.step.line + item.wrapped + 1 or not (text := line.lstrip()):
        return False
    if _ARROW.match(text):
        return True
    names_a_task = _indent(line) <= item.indent and (_would_be_task(line) or _BARE_ID.match(text))
    return not (names_a_task or re.match(rf"{_BULLET}\s|[#>|]|[-=*_]{{3}}", text))


def _would_be_task(line: str) -> str | None:
    """The id on a line that has no checkbox, or has it in a quotation, table or heading."""
    found = re.match(r"\W{1,20}(?:[xX]\]\W{1,5})?([Tt][0-9]\w*)", line)
    return "T" + found[1][1:] if found else None


def _item(line: str, number: int, problems: Problems) -> _Item | None:
    box = _CHECKBOX.fullmatch(line.lstrip())
    if box is None:
        return None
    mark, text = box[1].strip(), box[2]
    item = _Item(Step(number, {"alone": True, "done": mark in ("x", "X", "✓", "✔")}), _indent(line))
    text = _take_markers(text, item.step, problems)
    if "id" not in item.step.fields and not (text and re.match(_BULLET, line.lstrip())):
        return None
    if mark and not item.step.fields["done"]:
        cause, fix = f"The box [{mark}] is neither empty nor ticked", "Write [ ] or [x]."
        if "id" not in item.step.fields and mark.isalnum():
            return None  # It is a reference, such as [1].
        problems.error(number, f"{cause}.", fix)
    item.step.fields["title"] = _take_dependencies(text, item, problems).lstrip()
    if not item.step.fields["title"]:
        problems.error(number, "This task does not say what to do.", "Add its text.")
    return item


def _take_markers(text: str, step: Step, problems: Problems) -> str:
    while marker := _MARKER.match(text) or _BARE_ID.match(text):
        if marker.lastgroup == "parallel" and step.fields["alone"]:
            step.fields["alone"] = False
        elif marker.lastgroup in ("parallel", *step.fields):
            break
        elif marker.lastgroup == "story":
            step.fields["story"] = marker["story"].upper()
        else:
            try:
                step.fields["id"] = parse_id("T" + marker["id"][1:])
            except BadValue as error:
                problems.error(step.line, error.cause, error.fix)
        text = text[marker.end() :]
    return text


def _ids_in(text: str) -> list[str]:
    """The ids in a text that is nothing but a list of them."""
    words = [word for word in _SEPARATORS.split(text.removesuffix(".")) if word]
    return words if all(map(_IS_ID, words)) else []


def _take_dependencies(text: str, item: _Item, problems: Problems | None = None) -> str:
    """Without a report, as for a description, an arrow that leads to no list of ids is prose."""
    names = [name for listed in _IN_WORDS.findall(text) for name in _ids_in(listed)]
    if arrows := list(_ARROW.finditer(text)):
        before, after = text[: arrows[-1].start()], text[arrows[-1].end() :]
        # Any other arrow is prose, as in "Rename a -> b".
        if listed := _ids_in(after):
            text, names, item.has_arrow = before, names + listed, True
        elif problems and re.match(rf"[\s\[]*{_ID}", after):
            cause = f"{quote(after.strip())} is not a list of task ids."
            problems.error(item.step.line, cause, "End the line like `-> T001, T002`.")
    item.step.needs += [(name, item.step.line) for name in dict.fromkeys(names)]
    return text.rstrip()


def _match_ids(steps: list[Step]) -> None:
    ids = {step.fields["id"] for step in steps if "id" in step.fields}
    caseless = {name.upper(): name for name in sorted(ids)}
    for step in steps:
        step.needs = [(n if n in ids else caseless.get(n.upper(), n), line) for n, line in step.needs]


def _keep_written_order(steps: list[Step]) -> None:
    """A list without arrows runs from top to bottom, with neighbouring [P] tasks of one section side by side."""
    name_steps(steps)
    place = {step.fields["id"]: at for at, step in enumerate(steps)}
    if any(place.get(name, -1) > at for at, step in enumerate(steps) for name, _ in step.needs):
        return  # The list says in words that it is not in order.
    # Nothing waits for a ticked task, so one would be a gap in the chain.
    to_do = (step for step in steps if not step.fields["done"])
    before: list[Reference] = []
    for _, together in groupby(
        to_do, lambda step: step.line if step.fields["alone"] else step.fields["stage"]
    ):
        group = list(together)
        for step in group:
            step.after = before
        before = [(step.fields["id"], step.line) for step in group]
