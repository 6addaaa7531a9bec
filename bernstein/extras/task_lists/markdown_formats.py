"""Which kind of Markdown list a file is."""

import re
from pathlib import Path

from bernstein.config.reader.problems import Problems
from bernstein.extras.task_lists import checklists
from bernstein.extras.task_lists.headings import (
    numbered_headings,
    phase_headings,
    read_headings,
    task_headings,
)
from bernstein.extras.task_lists.markdown import Document, Heading, Item, tick
from bernstein.extras.task_lists.model import Entry, TaskList, status_is_over
from bernstein.extras.task_lists.sections import is_note, label_of, wording
from bernstein.text import counted

_TODO = r"(?i)\bto.?dos?\b|\btasks\b|\bbacklog\b"


def read_markdown(text: str, file: Path, asked: str, problems: Problems) -> TaskList:
    document = Document(text, problems)
    found = _read_as(document, asked) if asked else _read(document, file)
    if found is None:
        cause, fix = "The plan has no tasks.", "Write each like `- [ ] T001 Add the loader`."
        if not asked and (document.items or len(document.headings) > 1):
            cause = "It has no boxes and no headings such as `Task 1`, so it is unclear what its tasks are."
            fix = "Pass `--format headings` to run each section, or `--format todo` to run each item of its lists."
        raise problems.fatal(None, cause, fix)
    if skipped := [it for it in found.entries if it.done and it.marks]:
        count = counted(len(skipped), "task")
        problems.warn(
            skipped[0].line, f"{count} with open boxes will not run, being called done or cancelled."
        )
    found.title = document.title.text if document.title else None
    found.format = asked or found.format
    return found


def _read(document: Document, file: Path) -> TaskList | None:
    """From the most telling sign to the least."""
    if any(map(checklists.has_id, document.boxes)) and not _ids_repeat_headings(document):
        return checklists.read_with_ids(document, is_asked=False)
    if section := _story_tasks(document):
        return _read_story(document, section)
    if headings := task_headings(document):
        return read_headings(document, headings, is_asked=False)
    plain = checklists.plain_boxes(document)
    numbered = checklists.numbered_boxes(document)
    if numbered and 2 * len(numbered) >= len([it for it in plain if not is_note(it)]):
        is_grouped = all(
            label_of(it.heading.text if it.heading else "") and "." in it.text[:4] for it in numbered[:1]
        )
        is_kiro = ".kiro" in file.parts or not (is_grouped or "openspec" in file.parts)
        return checklists.read_numbered(document, "kiro" if is_kiro else "openspec")
    homes = {it.heading for it in plain if not is_note(it)}
    if homes and homes <= set(steps := numbered_headings(document)):
        parents = {it.parent for it in steps if it in homes}
        return read_headings(document, [it for it in steps if it.parent in parents], is_asked=False)
    phases = phase_headings(document, is_asked=False)
    # Ticked checklists beside open criteria do not make a story or a ticket done.
    is_ticket = _is_story(document) or (
        document.title and any(it.is_open for it in document.boxes) and not any(it.is_open for it in plain)
    )
    is_todo = re.search(_TODO, f"{file.stem} {document.title.text if document.title else ''}")
    bullets = checklists.plain_bullets(document) if is_todo else []
    if plain and not ((phases or is_ticket) and all(map(is_note, plain))):
        items = [*plain, *_bullets_among(plain, bullets), *_phases_without_boxes(document, phases)]
        return checklists.read_plain(document, sorted(items, key=lambda it: it.line))
    if phases:
        held = set(phases)
        outside = [it for it in bullets if not it.heading or held.isdisjoint(it.heading.path())]
        # Bare numbers, such as versions, do not outweigh a TODO list's own items.
        is_bare = not any((label_of(it.text) or ("",))[0] for it in phases)
        is_unclear = is_bare and 2 * len(outside) >= len(bullets) > 0
        return None if is_unclear else read_headings(document, phases, is_asked=False)
    if document.boxes and document.title:
        return _read_as_one_task(document, document.title)
    # Under a heading and a paragraph, they are as likely that task's details or alternatives.
    details = [it for it in bullets if it.heading is not document.title and len(it.label) >= 60]
    if 2 * len(details) >= len(bullets):
        return None
    homes = {it.heading for it in document.items}
    prose = [
        it
        for it in document.headings
        if it not in homes and not it.children and document.text(it.line + 1, it.end).strip("-= \n")
    ]
    if len(prose) > len(homes):  # The sections themselves may be the tasks.
        return None
    for section in prose:
        cause = "A section has no items, while those beside it do, so it is taken as a note."
        document.problems.warn(section.line, cause, "Begin a line with `-` to run it.")
    return checklists.read_plain(document, bullets)


def _read_as(document: Document, name: str) -> TaskList | None:
    if name == "spec-kit" and any(map(checklists.has_id, document.boxes)):
        return checklists.read_with_ids(document, is_asked=True)
    if name in ("kiro", "openspec") and checklists.numbered_boxes(document):
        return checklists.read_numbered(document, name)
    if name == "bmad":
        section = _story_tasks(document)
        return _read_story(document, section) if section else None
    if name in ("todo", "kiro", "openspec"):
        items = checklists.plain_boxes(document) or checklists.plain_bullets(document)
        return checklists.read_plain(document, items) if items else None
    headings = task_headings(document) or phase_headings(document, is_asked=True)
    return read_headings(document, headings, is_asked=True) if headings else None


def _ids_repeat_headings(document: Document) -> bool:
    """As under `### T001: Add it`, whose boxes are `T001.1` and `T001.2`."""
    boxes = list(filter(checklists.has_id, document.boxes))
    homes = (label_of(it.heading.text) if it.heading else None for it in boxes)
    return all(
        home and box.text.lower().lstrip("*").startswith(f"{home[1]}.")
        for box, home in zip(boxes, homes, strict=True)
    )


def _is_story(document: Document) -> bool:
    return bool(document.title and re.match(r"(?i)\W*story\b", document.title.text))


def _story_tasks(document: Document) -> Heading | None:
    names = {wording(it.text): it for it in reversed(document.headings)}
    sections = (
        it
        for name, it in reversed(names.items())
        if re.match("tasks (?:and )?sub ?tasks", name) or (_is_story(document) and name == "tasks")
    )
    return next(sections, None)


def _read_story(document: Document, section: Heading) -> TaskList | None:
    """BMAD's. Its status counts for more than its boxes."""
    boxes = [it for it in checklists.plain_boxes(document) if section.line < it.line < section.end]
    headings = [it for it in task_headings(document) if section.line < it.line < section.end]
    if headings:
        found = read_headings(document, headings, is_asked=True)
    elif boxes:
        found = checklists.read_plain(document, boxes)
    else:
        return None
    if status_is_over(document.text(1, section.line)):
        for entry in found.entries:
            entry.done = True
    found.format = "bmad"
    return found


def _read_as_one_task(document: Document, title: Heading) -> TaskList:
    """All its boxes are criteria, as in a ticket."""
    entry = Entry(title.line, title.text, document.text(1, document.end, [title.line]).strip())
    entry.marks = [tick(it.line) for it in document.boxes if it.is_open]
    entry.done = not entry.marks or status_is_over(entry.text[:1000])
    return TaskList("ticket", [entry])


def _bullets_among(boxes: list[Item], bullets: list[Item]) -> list[Item]:
    """An item that only lacks its box is work too. One like `Note: …`, or that holds boxes, describes them."""
    lists = {(it.heading, it.label) for it in boxes if not it.parent}
    beside = (it for it in bullets if (it.heading, it.label) in lists and not any(it.boxes_below()))
    return [it for it in beside if not re.search(r":\W*$|^\W*[\w ]{1,20}\W*:", it.text)]


def _phases_without_boxes(document: Document, phases: list[Heading]) -> list[Item]:
    """Each is one task, if the phases beside it have boxes. A section with a bare number may be a note."""
    holding = {heading for box in document.boxes if box.heading for heading in box.heading.path()}
    parents, found = {it.parent for it in phases if it in holding}, []
    for phase in (it for it in phases if parents and it not in holding):
        if phase.parent in parents and (label_of(phase.text) or ("",))[0]:
            found.append(Item(phase.line, phase.end, phase.text, None, False, False, phase.parent, None, ""))
        else:
            cause = "A section has no boxes, while those beside it do, so it is taken as a note."
            document.problems.warn(phase.line, cause, "Give it one, or pass `--format headings`.")
    return found
