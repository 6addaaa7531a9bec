"""Lists in which a box is a task: ours and spec-kit's, Kiro's, OpenSpec's, a BMAD story, and a plain TODO list."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import orjson

from bernstein.config.reader.problems import quote
from bernstein.extras.task_lists.markdown import BULLET, Document, Heading, Item, tick, without_comment
from bernstein.extras.task_lists.model import (
    Entry,
    Mark,
    TaskList,
    is_for_a_person,
    is_optional,
    is_tagged_done,
    keep_written_order,
)
from bernstein.extras.task_lists.sections import (
    is_criterion,
    is_listed_as_done,
    is_note,
    is_set_aside,
    joined,
    label_of,
    share_notes,
    warn_of_open_boxes,
    wording,
)

_RUN_IT_OR_NOT = "Write it like `- [ ] T001 …` to run it. Otherwise tick it, or remove its box."
_ID = r"[Tt][0-9]+[\w-]*(?:\.[0-9]+[a-z]?)*"
_IS_ID = re.compile(_ID).fullmatch
_MARKER = re.compile(
    rf"(?i)[*`]*\\?\[\s*(?:(?P<id>{_ID})|(?P<parallel>P)|(?P<story>US[0-9]+))\s*\\?\][*`]*:?\s*"
)
_BARE_ID = re.compile(rf"[*`]*(?P<id>{_ID})[*`]*(?:[:.][*`]*(?:\s+|$)|\s+(?:[-–—]\s+)?|$|(?=\[))")
_ARROW = re.compile(r"[-=]{1,2}(?:\\?>|&gt;)|[→⟶⇒➔➜]")
_SEPARATORS = re.compile(r"(?:[\s,;\[\]\\`*&]|\band\b)+")
_IN_WORDS = re.compile(r"(?i)\(depends on:? ([^()]*+)\)")
_NUMBER = re.compile(
    r"[*~]*([0-9]+[a-z]?(?:\.[0-9]+[a-z]?)*)(?:[.)]|(?<=\.\d)|(?<=\.\d\d)|(?<=\.\d[a-z]))[*:]*\s"
)
_ORDER = re.compile(r"(?i)\b(?:(before|blocks?|then)|depends? on|blocked by|after|requires?|needs?)\b|(→|->)")
_NAMED = re.compile(r"\bT\d+[a-z]?(?:\.\d+)*")


class _Checklist:
    """The entries of some items, and the text around them."""

    def __init__(self, document: Document, items: Sequence[Item]) -> None:
        self.document, self.problems = document, document.problems
        self.has_arrows = False
        self._taken: set[int] = set()
        self.entries: dict[Item, Entry] = {}
        for item in reversed(items):  # So that a task within another is no part of that one's text.
            self.entries[item] = self._entry(item)
            self._taken.update(range(item.line, item.end))
        self.entries = dict(reversed(self.entries.items()))
        for item, heading in sections_of(document, items).items():
            self.entries[item].text = joined(
                [self.entries[item].text, document.text(heading.line + 1, heading.end)]
            )
            self._taken.update(range(heading.line, heading.end))
        self._read_places()

    def _read_places(self) -> None:
        """What the headings, labels and plain items above a task say of it."""
        homes = {it.heading for it in self.entries}
        aside = set(filter(is_set_aside, homes))
        optional = {home for home in homes if home and any(is_optional(it.text) for it in home.path()[-2:])}
        labels = Counter(heading for heading, _ in {(it.heading, it.label) for it in self.entries})
        for item, entry in self.entries.items():
            entry.deferred |= item.heading in aside and not entry.done
            # spec-kit's template heads its tests `(OPTIONAL …)`, and yet wants them written first.
            if entry.id is None:
                entry.optional |= item.heading in optional
                above = [item.label] * (labels[item.heading] > 1 and item.has_label)
                above += [item.parent.text] if item.parent and item.parent.box is None else []
                entry.text = joined([entry.text, *(f"It is listed under: {it}" for it in above)])

    def finish(self, name: str, parents: Sequence[Item] = ()) -> TaskList:
        """The text of `parents` is shared by their subtasks. Most are no tasks themselves."""
        own = {
            it: joined([it.text, self.entries[it].text])
            if it in self.entries
            else self.document.text(it.line, it.end, self._taken)
            for it in parents
        }
        self._taken |= _lines_of(parents)
        warn_of_open_boxes(self.document, self._taken)
        notes = share_notes(
            self.document, {entry: it.heading for it, entry in self.entries.items()}, self._taken
        )
        numbered = {_number(it): it for it in parents}
        members: dict[Item, list[Entry]] = {it: [] for it in parents}
        for item, entry in self.entries.items():
            if above := [numbered[it] for it in _numbers_above(item) if it in numbered]:
                notes.setdefault(
                    above[-1].text,
                    joined([notes[entry.section] * bool(entry.section), *map(own.__getitem__, above)]),
                )
                entry.section = above[-1].text
            for parent in above:
                entry.optional |= parent.starred
                members[parent] += [entry] * (parent.starred or not entry.optional)
        groups: list[tuple[list[Entry], Mark]] = [
            (members[it], tick(it.line)) for it in parents if it.is_open and it not in self.entries
        ]
        return TaskList(name, list(self.entries.values()), notes=notes, groups=groups)

    def keep_written_order(self) -> None:
        if not self.has_arrows:
            keep_written_order(self.entries.values(), self._barriers())

    def _barriers(self) -> list[Entry]:
        """Parallel tasks run together only within one list, and not if one is said to come after another."""
        follows, found, start = self._said_to_follow(), [], 0
        for at, (one, item) in enumerate(pairwise(self.entries), 1):
            is_apart = (one.heading, one.label) != (item.heading, item.label)
            if is_apart or not self.entries[one].parallel or follows.get(at, -1) >= start:
                found.append(self.entries[item])
                start = at
        return found

    def _said_to_follow(self) -> dict[int, int]:
        """By their places in the list: the last task that each comes after, as in `T001 blocks T002`."""
        entries, follows = list(self.entries.values()), dict[int, int]()
        place = {entry.id: at for at, entry in enumerate(entries) if entry.id}
        if not place:
            return follows

        def named(text: str) -> list[int]:
            return [place[it] for it in _NAMED.findall(text) if it in place]

        for at, entry in enumerate(entries):
            if entry.parallel and "parallel" not in (text := f"{entry.title} {entry.text}"):
                follows[at] = max((it for it in named(text) if it < at), default=-1)
        notes = ((number, line) for number, line in self.document.prose() if number not in self._taken)
        for number, clause in ((n, it) for n, line in notes for it in re.split(r"[;|]|\. ", line[:500])):
            parts = _ORDER.split(clause)
            for left, word, arrow, right in zip(
                parts[::3], parts[1::3], parts[2::3], parts[3::3], strict=False
            ):
                first, then = map(named, (left, right) if word or arrow else (right, left))
                for at in then if first else ():
                    if max(first) < at:
                        follows[at] = max(follows.get(at, -1), *first)
                    elif min(first) > at and not arrow and entries[at].is_open and entries[first[0]].is_open:
                        late, early = entries[first[0]].id, entries[at].id
                        cause = f"This seems to say that {early} waits for {late}, which is below it and runs later."
                        self.problems.warn(number, cause, f"If so, add `(depends on {late})` to {early}.")
                        break
        return follows

    def _entry(self, item: Item) -> Entry:
        entry = Entry(item.line, "", done=item.ticked, optional=item.starred)
        if item.box is not None and not item.has_known_box:
            self.problems.error(
                item.line, f"The box [{item.box}] is neither empty nor ticked.", "Write [ ] or [x]."
            )
        first, *wrapped = self._first_paragraph(item)
        entry.title = self._take_dependencies(_take_markers(first, entry), entry, is_title=True).lstrip()
        if entry.id is None:
            entry.title = re.sub(r"^\*\*([^*]+)\*\*", r"\1", entry.title)
        if not entry.title:
            self.problems.error(item.line, "This task does not say what to do.", "Add its text.")
        rest = self.document.text(max(item.paragraph_end, item.line + 1), item.end, self._taken)
        lines = [*(self._take_dependencies(line, entry) for line in wrapped), rest]
        entry.text = textwrap.dedent("\n".join(lines)).strip()
        below = [it for it in item.boxes_below() if it.is_open and it.line not in self._taken]
        if item.ticked and (left := [it for it in below if not (is_criterion(it) or it.starred)]):
            entry.by_hand = all(is_for_a_person(it.text) for it in left)
            self.problems.warn(
                left[0].line, "A task is ticked, and this box in it is open, so the task will run."
            )
            entry.done = False
        entry.marks = [tick(it.line) for it in (item, *below) if it.is_open and not entry.done]
        entry.done |= item.box is None and is_tagged_done(entry.title)
        entry.parallel |= bool(re.match(r"[\d.]+ [(\[]P[)\]]", entry.title))
        entry.read_title()
        return entry

    def _first_paragraph(self, item: Item) -> list[str]:
        """A line of nothing but ids goes on with an arrow that was wrapped."""
        lines = [[item.text]]
        for line in map(without_comment, self.document.lines[item.line + 1 : item.paragraph_end]):
            if _ids_in(line) and (len(lines[-1]) > 1 or _ids_in(f"{_ARROW.split(lines[-1][0])[-1]} {line}")):
                lines[-1].append(line.strip())
            else:
                lines.append([line])
        return [" ".join(pieces) for pieces in lines]

    def _take_dependencies(self, text: str, entry: Entry, *, is_title: bool = False) -> str:
        names = [name for listed in _IN_WORDS.findall(text) for name in _ids_in(listed)]
        if arrows := list(_ARROW.finditer(text)):
            before, after = text[: arrows[-1].start()], text[arrows[-1].end() :]
            # Any other arrow is prose, as in "Rename a -> b".
            if listed := _ids_in(after):
                text, names, self.has_arrows = before, names + listed, True
            elif is_title and not entry.done and re.match(rf"[\s\[]*{_ID}", after):
                cause = f"{quote(after.strip())} is not a list of task ids."
                self.problems.error(entry.line, cause, "End the line like `-> T001, T002`.")
        entry.needs += dict.fromkeys("T" + name[1:] for name in names)
        return text.rstrip()


def has_id(box: Item) -> bool:
    _take_markers(box.text, entry := Entry(0, ""))
    return entry.id is not None


def numbered_boxes(document: Document) -> list[Item]:
    """Within a box, `2.1` is a task of its own, and `2.1.1` only a step of one."""
    return [it for it in document.boxes if _number(it) and (not it.outer_box or len(_numbers_above(it)) == 1)]


def plain_boxes(document: Document) -> list[Item]:
    """Beside boxes with a bullet, one without is a legend or a note."""
    boxes = [it for it in document.boxes if it.has_bullet] or document.boxes
    return [it for it in boxes if it.text and not (it.outer_box or is_criterion(it))]


def plain_bullets(document: Document) -> list[Item]:
    return [it for it in document.items if not (it.parent or it.box is not None or is_criterion(it))]


def sections_of(document: Document, items: Sequence[Item]) -> dict[Item, Heading]:
    """For a checklist whose items are spelled out under headings of their own."""
    by_wording = {wording(it.text): it for it in reversed(document.headings) if wording(it.text)}
    by_label = {label: it for it in reversed(document.headings) if (label := label_of(it.text)) and label[0]}
    found = (
        (it, by_wording.get(wording(it.text)) or by_label.get(label_of(it.text) or ("", ""))) for it in items
    )
    return {
        item: heading
        for item, heading in found
        if heading and not heading.line <= item.line < heading.end and heading.level > 1
    }


def read_with_ids(document: Document, *, is_asked: bool) -> TaskList:
    """`- [ ] T003 [P] [US1] Wire it in -> T001, T002`."""
    items = list(filter(has_id, document.boxes))
    checklist = _Checklist(document, items)
    inside = _lines_of(items) | _lines_of(sections_of(document, items).values())
    homes = {it.heading for it in items}
    for box in (
        it for it in document.boxes if it.is_open and it.line not in inside and it.text and it.has_bullet
    ):
        if not (is_asked or is_criterion(box) or (is_note(box) and (box.label or box.heading not in homes))):
            fix = f"{_RUN_IT_OR_NOT} With `--format spec-kit`, such boxes are notes."
            document.problems.error(box.line, "This item has no id, and others in the list do.", fix)
    caseless = {entry.id.upper(): entry.id for entry in checklist.entries.values() if entry.id}
    for entry in checklist.entries.values():
        entry.needs = [caseless.get(str(name).upper(), name) for name in entry.needs]
        entry.alone = not (entry.parallel or entry.optional)
    _check_nothing_is_missed(document, set(caseless), items)
    checklist.keep_written_order()
    return checklist.finish("spec-kit")


def read_numbered(document: Document, name: str) -> TaskList:
    """`- [ ] 2.1 Add it`. One with numbered subtasks is only their parent, unless it has work of its own."""
    items, waves = _with_plain_boxes(document, numbered_boxes(document)), _waves(document)
    below: dict[str | None, list[Item]] = {}
    for item in items:
        for number in _numbers_above(item):
            below.setdefault(number, []).append(item)
    parents = [it for it in items if _number(it) in below]
    in_waves = {number for wave in waves for number in wave}
    with_steps = [it for it in parents if _steps_of(it)]
    working = {it for it in parents if _has_own_work(it, below[_number(it)])}
    if 2 * len(working.intersection(with_steps)) > len(with_steps):  # A file keeps to one style.
        working.update(with_steps)
    groups = {
        it
        for it in parents
        if (it.starred or not all(child.starred for child in below[_number(it)]))
        and not (_number(it) in in_waves if waves else it in working)
    }
    checklist = _Checklist(document, [it for it in items if it not in groups])
    for parent in (it for it in parents if it not in groups):
        entry, numbers = (
            checklist.entries[parent],
            ", ".join(str(_number(it)) for it in below[_number(parent)]),
        )
        entry.text = joined([entry.text, f"Its subtasks ({numbers}) are separate tasks, which follow it."])
    _check_nothing_is_missed(document, set(), items)
    listed = checklist.finish(name, parents)
    if not _follow_waves(waves, {_number(item): entry for item, entry in checklist.entries.items()}):
        checklist.keep_written_order()
    return listed


def read_plain(document: Document, items: Sequence[Item], name: str = "todo") -> TaskList:
    inside = _lines_of(sections_of(document, items).values())
    checklist = _Checklist(document, [it for it in items if it.line not in inside])
    for item, entry in checklist.entries.items():
        entry.alone = not (entry.parallel or entry.optional)
        entry.done |= item.box is None and is_listed_as_done(item)
    _check_nothing_is_missed(document, set(), items)
    checklist.keep_written_order()
    return checklist.finish(name)


def _with_plain_boxes(document: Document, numbered: list[Item]) -> list[Item]:
    """Those without a number are tasks too, unless their section is one of notes."""
    inside = _lines_of(sections_of(document, numbered).values())
    others = (it for it in plain_boxes(document) if not is_note(it))
    return sorted({it for it in (*numbered, *others) if it.line not in inside}, key=lambda it: it.line)


def _steps_of(parent: Item) -> list[Item]:
    return [it for it in parent.children if it.box is None and not re.match(r"\W*Requirements", it.text)]


def _has_own_work(parent: Item, subtasks: Sequence[Item]) -> bool:
    """Kiro often puts the code in a task, and only its tests or a sequel in the subtasks.

    One that only sums them up has no more steps than subtasks.
    """
    return len(_steps_of(parent)) > len(subtasks) or (
        all(re.search(r"(?i)\b(?:write|add)\b.*\btests?\b", it.text) for it in subtasks)
        and not re.search(r"(?i)\btest", parent.text)
    )


def _waves(document: Document) -> list[list[str]]:
    """Kiro's own graph, if the file has one."""
    graph = re.search(
        r'(?s)\{\s*"waves"\s*:.*?\}(?=\s*```)', "\n".join(document.lines[n] for n in sorted(document.code))
    )
    try:
        return [list(map(str, wave["tasks"])) for wave in orjson.loads(graph[0] if graph else "")["waves"]]
    except (ValueError, LookupError, TypeError):
        return []


def _follow_waves(numbers: list[list[str]], by_number: dict[str | None, Entry]) -> bool:
    """False unless they cover the tasks. They leave checkpoints out."""
    if not numbers:
        return False
    waves = [[by_number[it] for it in wave if it in by_number] for wave in numbers]
    listed = [entry for wave in waves for entry in wave]
    rest = set(by_number.values()).difference(listed)
    if len(set(listed)) < len(listed) or any(
        it.is_open and not (it.only_checks or it.optional) for it in rest
    ):
        return False
    for entry in listed:
        entry.parallel = True
    keep_written_order(listed, [wave[0] for wave in waves if wave])
    above: list[Entry] = []
    for entry in (it for it in by_number.values() if it.is_open):
        if entry in rest:
            entry.after = above
        if not entry.optional:
            above = [entry] if entry in rest else [*above, entry]
    return True


def _check_nothing_is_missed(document: Document, ids: set[str], items: Sequence[Item]) -> None:
    """A run without a task that was written in another form would look complete."""
    boxes = {it.line for it in document.boxes}
    inside = {
        line for it in items for line in range(it.line + 1, it.end) if document.lines[line][:1].isspace()
    }
    for number, line in document.prose():
        if number in boxes or number in inside or re.match(r"[\W\d]{0,20}\[[xX✓✔]\]", line):
            continue
        name = re.match(rf"\W{{1,20}}({_ID})", line)
        if name and ids and not {name[1].upper(), name[1].upper().partition("-")[0]} & ids:
            fix = f"Begin the line with `- [ ] {name[1]}` to run it, or put it in a <!-- comment -->."
            document.problems.error(number, f"{name[1]} is not written as a task.", fix)
        elif re.match(rf"\s*(?:[>|#][\s>|#]*+{BULLET}?|{BULLET})\s*+\[ ?\][*\s]++\w", line) and not (
            name and ids
        ):
            document.problems.error(number, "This box is in a quotation, table or heading.", _RUN_IT_OR_NOT)


def _lines_of(parts: Iterable[Item | Heading]) -> set[int]:
    return {line for it in parts for line in range(it.line, it.end)}


def _take_markers(text: str, entry: Entry) -> str:
    while (marker := _MARKER.match(text) or _BARE_ID.match(text)) and not getattr(
        entry, marker.lastgroup or ""
    ):
        if marker.lastgroup == "parallel":
            entry.parallel = True
        elif marker.lastgroup == "story":
            entry.story = marker["story"].upper()
        else:
            entry.id = "T" + marker["id"][1:]
        text = text[marker.end() :]
    return text


def _ids_in(text: str) -> list[str]:
    """The ids in a text that is nothing but a list of them."""
    words = [word for word in _SEPARATORS.split(text.removesuffix(".")) if word]
    return words if all(map(_IS_ID, words)) else []


def _number(box: Item) -> str | None:
    found = _NUMBER.match(box.text)
    return found[1] if found else None


def _numbers_above(box: Item) -> list[str]:
    """`2.1.3` gives `2` and `2.1`."""
    parts = (_number(box) or "").split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts))]
