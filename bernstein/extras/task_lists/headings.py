"""Plans in which a heading is a task, and the boxes beneath it are its steps: ralphex, superpowers and the like."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from bernstein.extras.task_lists.markdown import Document, Heading, Item, tick
from bernstein.extras.task_lists.model import (
    DONE_WORDS,
    Entry,
    TaskList,
    is_tagged_done,
    keep_written_order,
    status_is_over,
)
from bernstein.extras.task_lists.sections import (
    is_criterion,
    is_note,
    is_set_aside,
    label_of,
    share_notes,
    warn_of_open_boxes,
    wording,
)

_TASKS = ("task", "subtask", "sub-task", "iteration", "story", "user story", "us", "ticket", "todo")
_HOLDS_TASKS = r"(?i)\b(?:tasks|steps|implementation|work items|to-?do)\b|^\W*plan\W*$"
_NO_TASK = (
    r"(?:\w+ ){0,2}(?:overview|summary|background|context|goals?|objectives?|introduction|motivation|problem|scope|design"
    r"|architecture|risks?|notes|references|appendix|criteria|questions|requirements|timeline|conclusion|contents)\b"
)
_NOT_THE_WORK = (
    r"(?i)\b(?:roll ?back|recovery|troubleshooting|usage|examples?|user (?:flow|journey)|how it works)"
    r"(?: plan| steps| procedure)?\W*$"
)
_DEPENDENCIES = r"(?im)^\W*(?:depends on|dependenc(?:y|ies)|blocked by)\W*?:[\s*_]*(.+)"
_CHECKS = (
    r"(?:final |full |manual |end to end |e2e )?(?:verification|testing)(?: checklist| steps|$)"
    r"|final (?:validation|checks?)"
)


def task_headings(document: Document) -> list[Heading]:
    """Those that are labelled as tasks or steps. A phase beside theirs that has none is a task itself."""
    labels = {
        it: label[0]
        for it in document.headings
        if (label := label_of(it.text)) and not _is_title(document, it)
    }
    found = _innermost([it for it, word in labels.items() if word in _TASKS])
    found = found or _innermost([it for it, word in labels.items() if word == "step"])
    around = {outer for it in found for outer in it.path()[:-1]}
    kinds = {(outer.parent, labels[outer]) for outer in around if labels.get(outer)}
    chosen = {*found, *(it for it, word in labels.items() if (it.parent, word) in kinds and it not in around)}
    return [it for it in document.headings if it in chosen and chosen.isdisjoint(it.path()[:-1])]


def phase_headings(document: Document, *, is_asked: bool) -> list[Heading]:
    """For a file with nothing smaller: phases, or else what is listed under `Tasks`, or else its numbered sections."""
    headings = [it for it in document.headings if not _is_title(document, it)]
    labels = {it: label for it in headings if (label := label_of(it.text))}
    if phases := _innermost([it for it, (word, _) in labels.items() if word]):
        return phases
    for parent in document.headings:
        listed = [it for it in parent.children if it in labels] or parent.children
        if not _is_title(document, parent) and re.search(_HOLDS_TASKS, parent.text) and len(listed) > 1:
            return listed
    outer = [it for it in headings if it.parent is None or _is_title(document, it.parent)]
    numbered = [it for it in labels if labels.keys().isdisjoint(it.path()[:-1])]
    work = [it for it in numbered or outer if not re.match(_NO_TASK, wording(it.text))]
    is_plain = work == numbered and len({it.parent for it in numbered}) == 1
    return work if is_asked or is_plain else []


def numbered_headings(document: Document) -> list[Heading]:
    """Those within a section, as `### 2. Ring` under `## Steps` is. At the top, such a heading only groups boxes."""
    numbered = [it for it in document.headings if (label := label_of(it.text)) and not label[0]]
    return [
        it for it in _innermost(numbered) if it.parent and not _is_title(document, it.parent) and it.level > 2
    ]


def read_headings(document: Document, headings: Sequence[Heading], *, is_asked: bool) -> TaskList:
    lines, numbered = [box.line for box in document.boxes], headings
    headings = sorted([*headings, *_checking_sections(document, headings)], key=lambda it: it.line)
    entries = {
        it: _entry(document, it, document.boxes[bisect_left(lines, it.line) : bisect_left(lines, it.end)])
        for it in headings
    }
    taken = {line for it in headings for line in range(it.line, it.end)}
    by_label = {label_of(it.text): entry for it, entry in entries.items()}
    by_wording = {wording(it.text): entry for it, entry in entries.items()}
    repeats = set[int]()
    for box in (it for it in document.boxes if it.line not in taken):
        label = label_of(box.text)
        if entry := by_wording.get(wording(box.text)) or (
            by_label.get(label) if label and label[0] else None
        ):
            entry.done |= box.ticked  # It is in a checklist that repeats the headings.
            entry.marks += [tick(box.line)] * box.is_open
            repeats.update(range(box.line, box.end))
        elif box.is_open and not (is_asked or is_note(box) or box.outer_box):
            cause = f"This box is outside the tasks, which are headings such as {headings[0].text[:40]!r}."
            fix = "Move it under one, pass `--format headings` to take it as a note, or `--format todo` to run each box."
            raise document.problems.fatal(box.line, cause, fix)
    for item in (it for it in document.items if it.box is None and it.line not in taken and it.heading):
        label = label_of(item.text)
        is_report = item.heading and any(
            re.search(r"(?i)\b(?:status|progress)\W*$", it.text) for it in item.heading.path()
        )
        if is_report and label and label[0] and label in by_label and is_tagged_done(item.text):
            by_label[label].done = True
    warn_of_open_boxes(document, taken | repeats)
    _warn_of_other_work(document, numbered, taken)
    _check_none_is_hidden(document, headings)
    if not is_asked:
        _check_they_are_the_work(document, numbered)
    _read_status_table(document, entries, taken)
    notes = share_notes(document, {entry: it.parent for it, entry in entries.items()}, taken)
    if not any(it.is_open for it in document.boxes if it.line in taken) and status_is_over(
        _prose(document, 1, headings[0].line)[:1000]
    ):
        for entry in entries.values():
            entry.done = True
    _order({it: entries[it] for it in numbered}, list(entries.values()))
    return TaskList(_name(document, headings), list(entries.values()), notes=notes)


def _checking_sections(document: Document, tasks: Sequence[Heading]) -> list[Heading]:
    """A list of boxes such as `Final verification`, after some of the tasks, is one too."""
    own, around = set(tasks), {outer for it in tasks for outer in it.path()}
    holding = {
        it for box in document.boxes if box.heading and not is_criterion(box) for it in box.heading.path()
    }
    found = {
        it
        for it in holding - around
        if it.line > tasks[0].line
        and own.isdisjoint(it.path())
        and re.match(_CHECKS, wording(it.text.partition("(")[0]))
    }
    return [it for it in found if found.isdisjoint(it.path()[:-1])]


def _prose(document: Document, start: int, end: int) -> str:
    return document.text(start, end, document.code)


def _entry(document: Document, heading: Heading, boxes: Sequence[Item]) -> Entry:
    box = re.match(r"\[([ xX])\]\s*", heading.text)
    title = heading.text[box.end() if box else 0 :]
    entry = Entry(heading.line, title, document.text(heading.line + 1, heading.end).strip("\n"))
    # People seldom tick the criteria of work that they have ticked.
    steps = [it for it in boxes if not is_criterion(it)] or boxes
    entry.done = bool(steps and all(it.ticked for it in steps)) or bool(box and box[1] != " ")
    entry.marks = ([tick(it.line) for it in boxes if it.is_open] + [tick(heading.line)] * bool(box)) * (
        not entry.done
    )
    entry.done |= status_is_over(_prose(document, heading.line + 1, heading.intro_end)[:500])
    entry.done |= any(is_tagged_done(it.text) for it in heading.path()[:-1])
    is_untouched = any(not is_criterion(it) for it in steps) and not any(it.ticked for it in steps)
    if is_untouched and not re.search(rf"(?i)\b(?:{DONE_WORDS})\b", title):
        if is_tagged_done(title) and not entry.done:  # People use the sign as an ornament too.
            cause = "A heading has a tick, and all its boxes are open, so the task will run."
            document.problems.warn(heading.line, cause)
    else:
        entry.done |= is_tagged_done(title)
    entry.parallel = "[P]" in title
    entry.read_title()
    is_for_later = any(re.match(r"future\b", wording(it.text)) for it in heading.path()[1:-1])
    entry.deferred |= not entry.done and (is_for_later or is_set_aside(heading.parent))
    return entry


def _warn_of_other_work(document: Document, tasks: Sequence[Heading], taken: set[int]) -> None:
    """As `Phase 2` beside `Step 1`, or `Cleanup tasks` after `Task 9`."""
    around = {outer for it in tasks for outer in it.path()}
    known = {label_of(it.text) for it in around}
    for other in (it for it in document.headings if it not in around and it.line not in taken):
        label = label_of(other.text)
        is_last = other.parent is tasks[-1].parent and other.line > tasks[-1].line and not other.children
        if (label and label[0] and label not in known) or (
            is_last and wording(other.text).endswith(" tasks")
        ):
            cause = "This section is not numbered as the tasks are, so it is taken as a note."
            document.problems.warn(other.line, cause, f"To run it, head it like {tasks[0].text[:40]!r}.")


def _check_they_are_the_work(document: Document, headings: Sequence[Heading]) -> None:
    """A design may have no steps but those of a rollback or a user's journey."""
    parents = [it.parent for it in headings if it.parent and not _is_title(document, it.parent)]
    if len(parents) == len(headings) and all(
        re.search(_NOT_THE_WORK, it.text) and not (label_of(it.text) or ("",))[0] for it in parents
    ):
        cause = f"The only steps are under {parents[0].text[:40]!r}, so they may not be work to do."
        raise document.problems.fatal(headings[0].line, cause, "Pass `--format headings` to run them.")


def _read_status_table(document: Document, entries: dict[Heading, Entry], taken: set[int]) -> None:
    """As in `| Phase 1: Door | Done |`, under a column called `Status`."""
    numbers = {label[1]: entry for it, entry in entries.items() if (label := label_of(it.text))}
    words = {label[0] for it in entries if (label := label_of(it.text))} - {""}
    header: list[str] = []
    for number, line in document.prose():
        cells = [it.strip(" *") for it in line.strip().strip("|").lower().split("|")]
        if number in taken or not line.startswith("|"):
            header = []
        elif not header:
            header = cells
        elif "status" in header[: len(cells)] and len(numbers) == len(entries):
            word, name = label_of(cells[0]) or label_of(f"{cells[0]}.") or ("", "")
            is_ours = name in numbers and (word or header[0]) in words
            if is_ours and re.fullmatch(rf"✅|\W*(?:{DONE_WORDS})\W*", cells[header.index("status")]):
                numbers[name].done = True


def _order(numbered: dict[Heading, Entry], entries: list[Entry]) -> None:
    """From top to bottom, unless every task after the first says what it waits for."""
    by_number = {label[1]: entry for it, entry in numbered.items() if (label := label_of(it.text))}
    is_clear = len(by_number) == len(numbered)
    stated = [_stated_needs(it, by_number) if is_clear else None for it in entries]
    for entry, needs in zip(entries, stated, strict=True):
        entry.needs += [it for it in needs or () if it is not entry]
    if None in stated[1:]:
        keep_written_order(
            entries, [it for one, (at, it) in pairwise(numbered.items()) if one[0].parent != at.parent]
        )


def _stated_needs(entry: Entry, by_number: dict[str, Entry]) -> list[Entry] | None:
    """None unless it is plain: `none`, or nothing but other tasks' numbers."""
    if not (line := re.search(_DEPENDENCIES, entry.text)):
        return None
    said = re.sub(r"\([^)]*\)", "", line[1]).lower()
    if re.fullmatch(r"\W*(?:none|nothing|n/a|[-–—])\W*", said):
        return []
    names = [
        it
        for it in re.findall(r"\w+(?:[.–-]\w+)*", said)
        if it not in ("and", "tasks", "step", "steps", *_TASKS)
    ]
    return [by_number[it] for it in names] if names and by_number.keys() >= set(names) else None


def _check_none_is_hidden(document: Document, headings: Sequence[Heading]) -> None:
    """A code block within a code block ends the outer one, and the next fence then swallows the tasks below."""
    labels = {label for it in headings if (label := label_of(it.text))}
    for number in sorted(document.code):
        if (
            found := re.match(rf"#{{{headings[0].level}}} (.*)", document.lines[number])
        ) and number > headings[0].line:
            word, name = label_of(found[1]) or ("", "")
            follows = name.isdecimal() and (word, str(int(name) - 1)) in labels
            if follows and (word, name) not in labels:
                cause = "This task is inside a code block, perhaps since one block holds another."
                raise document.problems.fatal(number, cause, "Give the outer block above it four backticks.")


def _is_title(document: Document, heading: Heading) -> bool:
    return heading is document.headings[0] and heading.end == document.end and bool(heading.children)


def _innermost(headings: Sequence[Heading]) -> list[Heading]:
    outer = {parent for it in headings for parent in it.path()[:-1]}
    return [it for it in headings if it not in outer]


def _name(document: Document, headings: Sequence[Heading]) -> str:
    if any(re.search(r"superpowers:|\*\*Step 1:", line) for line in document.lines):
        return "superpowers"
    is_ralphex = (
        document.boxes and re.match(r"(?:Task|Iteration) \d", headings[0].text) and headings[0].level == 3
    )
    return "ralphex" if is_ralphex else "headings"
