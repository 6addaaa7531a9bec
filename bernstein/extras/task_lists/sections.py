"""What a Markdown section is for, judged by its heading, and the text that tasks share."""

import re
from collections.abc import Collection, Iterable, Mapping

from bernstein.extras.task_lists.markdown import Document, Heading, Item
from bernstein.extras.task_lists.model import (
    CANCELLED_WORDS,
    DEFERRED_WORDS,
    DONE_WORDS,
    Entry,
    has_tag,
    is_struck,
    is_tagged_done,
)
from bernstein.text import listed

_CRITERIA = re.compile(
    r"(?i)\bcriteri(?:a|on)\b|\bdefinition of (?:done|ready)\b|\bDoD\b|\b(?:done|complete) when\b|\bsuccess metrics?\b"
    rf"|^\W*(?:acceptance|ACs?|{CANCELLED_WORDS})\W*$|\bout of scope\b|\bnon-goals?\b"
)
_NOTES = re.compile(
    r"(?i)check(?:list|point|s)\b|\b(?:verif|validat|accept|success|prereq|pre-req|post-|pre-|risk|metric|requirement|goal"
    r"|deliverable|question|future|progress|status|summar|sign-?off|gate|complet|review|quality|rollback|rollout|outcome"
    r"|complian|readiness|coverage|assumption|constraint|dependenc|legend|format|decision)|\b(?:done|ready|notes|qa)\b"
    r"|\btest(?:ing)? (?:plan|strategy)|\b(?:before|after) (?:you|start|merg|implement|complet|each)|\bmanual(?:ly)? test"
)
_DONE_SECTION = re.compile(
    rf"(?:already |recently )?(?:{DONE_WORDS}|fixed)(?: (?:tasks|items|features|work|issues|bugs|so far|in v?\d.*))?"
)
_DEFERRED_SECTION = rf"(?:{DEFERRED_WORDS})(?: tasks| work| items|(?: \w+)? (?:improvements|enhancements))?"
_LABEL = re.compile(
    r"(?i)[\W_]*(?:\[[ x]\]\W*)?(?:(?P<word>(?:sub-?)?task|iteration|(?:user )?story|ticket|step|phase|milestone|stage"
    r"|sprint|part|chunk|commit|unit|pr|us|todo)[\s#-]*"
    r"(?P<number>[A-Z]{0,2}-?\d+[a-z]?(?:[.-]\d+[a-z]?)*|(?<=\s)[A-Z](?=\W*[:.—–-]))"
    r"|(?P<id>T-?\d+[a-z]?(?:\.\d+)*)|(?P<bare>\d{1,3}[a-z]?(?:\.\d+[a-z]?)*)(?=[.):]|\s+[-–—]|(?<=\.\d)|(?<=\.\d\d)))(?![\w'’])"
)


def label_of(text: str) -> tuple[str, str] | None:
    """`Task 2: Ring` gives `task` and `2`, and `2. Ring` an empty word."""
    if not (found := _LABEL.match(text[:100])):
        # In another script, only the number shows that it is a task within a phase.
        foreign = re.match(r"[^\W\x00-\u024f]{2,12} ?(\d{1,3}[-.]\d{1,3})[:\uff1a]", text)
        return ("task", foreign[1]) if foreign else None
    word = "task" if found["id"] else (found["word"] or "").lower()
    return word, (found["number"] or found["id"] or found["bare"]).lower()


def wording(text: str) -> str:
    """Without its label, its formatting and its case."""
    return " ".join(re.findall(r"[^\W_]+", _LABEL.sub("", re.sub(r"\]\([^)]*\)", "", text), count=1).lower()))


def is_criterion(box: Item) -> bool:
    return _is_under(box, _CRITERIA)


def is_note(box: Item) -> bool:
    """Where the tasks are elsewhere, more kinds of section plainly hold none."""
    return is_criterion(box) or _is_under(box, _NOTES)


def is_set_aside(heading: Heading | None) -> bool:
    """Whether it, or one that it is under, says that its work is not for now."""
    return any(
        has_tag(it.text, f"{DEFERRED_WORDS}|{CANCELLED_WORDS}")
        or re.fullmatch(_DEFERRED_SECTION, wording(it.text))
        or is_struck(it.text)
        or re.match(r"\W*DEPRECATED\W*:", it.text)
        for it in (heading.path() if heading else ())
    )


def is_listed_as_done(item: Item) -> bool:
    """As under `## Recently completed` or `Done:`."""
    names = [it.text for it in (item.heading.path() if item.heading else ())] + [item.label] * item.has_label
    return any(is_tagged_done(it) or _DONE_SECTION.fullmatch(wording(it.partition("(")[0])) for it in names)


def _is_under(box: Item, pattern: re.Pattern[str]) -> bool:
    """The file's title, and a heading such as `Phase 2: Search criteria`, name work."""
    path = box.heading.path() if box.heading else []
    names = [it.text for it in path if (it.level > 1 or it.parent) and not _names_work(it)]
    names += [box.label] * box.has_label
    names += [box.parent.text] if box.parent and box.parent.box is None and len(box.parent.text) < 40 else []
    return any(map(pattern.search, names))


def _names_work(heading: Heading) -> bool:
    label = label_of(heading.text)
    return bool(label and label[0])


def share_notes(
    document: Document, homes: Mapping[Entry, Heading | None], taken: Collection[int]
) -> dict[str, str]:
    """Names each entry's section, and gives the text that is in no task: by section, or else for all."""
    title = document.title
    paths = {home: [it for it in home.path() if it is not title] for home in set(homes.values()) if home}
    holding = {heading for path in paths.values() for heading in path}
    texts: dict[Heading | None, list[str]] = {None: [document.text(1, _first_line(document), taken)]}
    for heading in document.headings:
        # A subsection without tasks, such as `Done when`, belongs to the section that it is in.
        owner = next((it for it in reversed(heading.path()) if it in holding), None)
        if heading is not title or heading.children or owner:
            texts.setdefault(owner, []).append(document.text(heading.line, heading.intro_end, taken))
        else:
            texts[None].append(document.text(heading.line + 1, heading.end, taken))
    notes, names = {"": joined(texts[None])}, dict[Heading, str]()
    for entry, home in homes.items():
        if home and paths[home]:
            if home not in names:
                names[home] = home.text if home.text not in notes else f"{home.text} (line {home.line})"
                notes[names[home]] = joined(text for it in paths[home] for text in texts[it])
            entry.section = names[home]
    return notes


def warn_of_open_boxes(document: Document, taken: Collection[int]) -> None:
    """Whether a section holds work or notes is a guess, so no box is left out in silence."""
    if left := [
        it
        for it in document.boxes
        if it.is_open and it.text and it.line not in taken and not is_criterion(it)
    ]:
        names = dict.fromkeys(repr(it.heading.text[:40]) for it in left if it.heading)
        where = f" under {listed(list(names))}" * bool(names)
        cause = f"The open boxes{where} are taken as notes, and will not run."
        document.problems.warn(left[0].line, cause, "To run one, write it as the tasks are written.")


def joined(texts: Iterable[str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join(texts)).strip()


def _first_line(document: Document) -> int:
    return document.headings[0].line if document.headings else document.end
