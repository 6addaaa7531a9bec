"""What every format is read into."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import groupby

Mark = Callable[[str], str]
"""Given the file's text as it is stored, it returns that text with one thing marked as done."""

DONE_WORDS = r"done|complete(?:d)?|closed|finished|implemented|merged|shipped|resolved|released"
CANCELLED_WORDS = (
    r"cancell?ed|skipped|dropped|removed|obsolete|superseded|rejected|abandoned|duplicate|archived|descoped"
    r"|n/a|not needed|won'?t ?(?:do|fix)"
)
DEFERRED_WORDS = r"deferred|postponed|on hold"

_PARTLY = re.compile(
    r"(?i)\b(?:partial\w*|partly|mostly|almost|except|in progress|pending|remaining|not (?:yet|started|done)"
    r"|ready (?:for|to) (?:impl|dev|exec|start)\w*)\b|\b\d\d?%"
)
_OPTIONAL = re.compile(r"(?i)[(\[]\s*optional\b[^)\]]*[)\]]|^\W*optional(?:ly)?\W*[:,]")
_ONLY_CHECKS = re.compile(
    r"(?i)(?:\w+ )?checkpoint\b(?! [a-z]| \d++(?!\W*(?:$|ensure|verify|confirm|run)))"
    r"|final (?:verification|validation|checks?|review)\b|self-review\b"
    r"|(?:full |end-to-end |e2e )?(?:verification|validation checklist)(?: checklist| steps)?\W*(?:$|\()"
    r"|full validation\W*$"
    r"|(?:gate\W+)?(?:verify|confirm) (?:that|all|no|each|every|end-to-end)\b"
    r"|perform\b.{0,30}\btest(?:s|ing)?\b"
    r"|(?:test|validate) (?:and|&) (?:validate|verify)\b"
    r"|(?:re-?run|run|execute)\b.*\b(?:tests?|suite|lint\w*|build|\w*checks?|validat(?:e|ion)|verif\w+)\b"
    r"|(?:verify|confirm)\b.*\b(?:is|are|can|works?|still|correctly)\b"
    r"|(?:verify|confirm|ensure|check|make sure)\b.*\b(?:(?:tests?|suite|build|lint\w*|CI|checks)\b.*\b"
    r"(?:pass(?:es|ing)?|green|succeeds?)|no regressions?|acceptance criteria)\b"
)
_CHECKING_SECTION = re.compile(r"(?i)\b(?:verification|validation|review|QA)\b")
_MAY_CHECK = re.compile(r"(?i)(?:verify|confirm|check|search|review|test|run)\b")
_BARE_CHECKING_SECTION = re.compile(r"(?i)[\W\d]*verification\s*(?:$|\()")
_COMMAND = re.compile(r"[\d. ]*`[^` ]+ ")
_MANUAL_SECTION = re.compile(r"(?i)manual (?:qa|verification|validation|test(?:ing|s)|checks|steps)\W*$")
_CHANGES = re.compile(
    r"(?i)\b(?:add|write|update|create|implement|document|record|save|store|support|generate|to build)\b"
)
_NEEDS_A_PERSON = re.compile(
    r"(?i)[(\[]\s*(?:manual|human|user action)"
    r"(?: (?:step|task|only|action|required|test(?:ing)?|verification|check))*\s*[)\]]"
    r"|^(?:manual(?: (?:step|task|action))?|human|user action(?: required)?|owner action)(?: \([^)]*\))?\W{0,3}:"
    r"|^(?:manually (?:test|verify|check|confirm|run|validate|inspect|review)"
    r"|manual (?:qa|verification|validation|smoke|check|test(?:ing|s)?)\b(?! (?:doc|script|plan|guide)))"
    r"|^(?:get|obtain|await|wait for|request)\b.{0,40}\b(?:approval|sign-?off)\b"
    r"|\buser manual verification\b|^(?:conduct )?(?:user|user acceptance|usability) testing\b"
)
_LABEL = re.compile(r"(?i)^\W*(?:(?:task|step|phase|iteration|subtask) )?(?:\d+[a-z]?(?:\.\d+)*\b\W*)?")


@dataclass(eq=False)
class Entry:
    """One task of a list."""

    line: int
    title: str
    text: str = ""
    id: str | None = None
    """Without one, it is made from the title."""
    section: str = ""
    """The key of the notes that it shares with its neighbours."""
    done: bool = False
    """Or cancelled."""
    deferred: bool = False
    """It is left out of the run, with all that needs it."""
    optional: bool = False
    by_hand: bool = False
    """Whatever its title says."""
    parallel: bool = False
    alone: bool = False
    story: str | None = None
    priority: int | None = None
    needs: list["Entry | str"] = field(default_factory=list)
    """What the file says that it waits for."""
    after: Sequence["Entry"] = ()
    """What it waits for by its place in the file."""
    marks: list[Mark] = field(default_factory=list)

    def read_title(self) -> None:
        """People also say in the title that a task is cancelled, deferred or optional."""
        self.done |= is_struck(self.title) or has_tag(self.title, CANCELLED_WORDS)
        has_reason = re.search(rf"(?i)\s[-–—]\s(?:{DEFERRED_WORDS}):", self.title)
        self.deferred |= not self.done and bool(has_reason or has_tag(self.title, DEFERRED_WORDS))
        self.optional |= is_optional(self.title)

    @property
    def only_checks(self) -> bool:
        by_place = _CHECKING_SECTION.search(self.section) and _MAY_CHECK.match(self._wording)
        # Under a heading that says nothing else, a command is one to run.
        by_place = by_place or (_BARE_CHECKING_SECTION.match(self.section) and _COMMAND.match(self.title))
        return bool(by_place or _ONLY_CHECKS.match(self._wording)) and not _CHANGES.search(self.title)

    @property
    def needs_a_person(self) -> bool:
        by_place = _MANUAL_SECTION.match(_LABEL.sub("", self.section)) and not _CHANGES.search(self.title)
        return self.by_hand or bool(by_place) or is_for_a_person(self.title)

    @property
    def is_open(self) -> bool:
        return not (self.done or self.deferred)

    @property
    def _wording(self) -> str:
        return _LABEL.sub("", self.title[:500])


@dataclass
class TaskList:
    format: str
    entries: list[Entry]
    title: str | None = None
    notes: dict[str, str] = field(default_factory=dict)
    """By section. Those under the empty key are for every task."""
    groups: list[tuple[list[Entry], Mark]] = field(default_factory=list)
    """Parents that are no tasks themselves, and are marked once these are done."""


def is_optional(title: str) -> bool:
    return bool(_OPTIONAL.search(title[:500]) or _OPTIONAL.search(_LABEL.sub("", title[:500])))


def is_for_a_person(title: str) -> bool:
    return bool(_NEEDS_A_PERSON.search(title) or _NEEDS_A_PERSON.search(_LABEL.sub("", title[:500])))


def is_tagged_done(title: str) -> bool:
    """`Show ✅ on success` is not, and neither is `Oven ✅ (partly)`."""
    tick = re.search(rf"^[^a-z]*?[✅✔✓☑]|[✅✔✓☑](?!\ufe0f? (?!{DONE_WORDS})[a-z])|\d\W*[✅✔✓☑]", title[:500])
    if tick:
        return not _PARTLY.match(re.sub(r"^\W+", "", title[tick.end() : 500]))
    return has_tag(title, DONE_WORDS) and not _PARTLY.search(title[:500].partition("(")[2])


def status_is_over(text: str) -> bool:
    """By its first line such as `Status: Done`. `Completed phase 1` speaks of a part only."""
    status = re.search(r"(?im)^[^\w\n]*status(?:[*_ ]*[:|–—-][^\w\n]*|[*_:]*$\W*)(\w.*)", text)
    over = status and re.match(
        rf"(?i)(?:{DONE_WORDS}|{CANCELLED_WORDS})\b(?!\W*(?:phase|step|task)s? \d)", status[1]
    )
    return bool(status and over and not _PARTLY.search(status[1]))


def has_tag(title: str, words: str) -> bool:
    """In capitals or in brackets, at either end. `Remove cancelled orders` and `(done, failed)` have none."""
    # A remark after the word may be wrapped, and close on a later line.
    bracketed = rf"[(\[]\W*(?i:{words})\b(?!(?:, [a-z_]+)+\))(?:\s*[:;,—–-][^)\]]*(?:[)\]]|$)|\W*[)\]])"
    capitals = rf"(?:{words.upper()})\b"
    wording = title[:500] if title[0:1] in "([" else re.sub(r"^[^:.]{0,20}\d[:.]? +", "", title[:500])
    at_start = re.match(rf"[^\w(\[]*(?:{bracketed}|{capitals}\W*?[:—–-])", wording)
    return bool(at_start or re.search(rf"(?:{bracketed}|[^\w\s`'\"]\W*{capitals})[^\w`'\"]*$", title[-500:]))


def is_struck(title: str) -> bool:
    title = re.sub(r"</?(?:s|del|strike)>", "~~", title[:1000])
    return bool(re.match(r"[\W\d]*?~~[^~]{3,}~~(?:\W*$|[\s_*]*[(—–:→-])", title))


def keep_written_order(entries: Iterable[Entry], barriers: Sequence[Entry] = ()) -> None:
    """From top to bottom, with parallel neighbours side by side unless one of `barriers` starts a new group.

    Only an optional task waits for an optional one.
    """
    starts, run = set(barriers), 0

    def group_of(entry: Entry) -> object:
        nonlocal run
        run += entry in starts
        return run if entry.parallel else entry

    # Nothing waits for a finished task, so one would be a gap in the chain.
    numbered = [(group_of(entry), entry) for entry in _after_their_needs(list(entries))]
    before: Sequence[Entry] = ()
    required: Sequence[Entry] = ()
    for _, together in groupby((it for it in numbered if it[1].is_open), lambda it: it[0]):
        group = [entry for _, entry in together]
        for entry in group:
            entry.after = before if entry.optional else required
        before, required = group, [entry for entry in group if not entry.optional] or required


def _after_their_needs(entries: list[Entry]) -> list[Entry]:
    """One that needs a later one moves down to just below it. A cycle is reported later, by its own links."""
    if not any(it.needs for it in entries):
        return entries
    place = {key: at for at, it in enumerate(entries) if it.is_open for key in (it, it.id)}
    waiting: dict[int, list[int]] = {}
    for at, entry in enumerate(entries):
        for need in (it for it in entry.needs if it in place):
            waiting.setdefault(place[need], []).append(at)
    left = Counter(at for others in waiting.values() for at in others)
    ready, order = [at for at in range(len(entries)) if not left[at]], []
    while ready:
        order.append(entries[at := heappop(ready)])
        for other in waiting.get(at, ()):
            left[other] -= 1
            if not left[other]:
                heappush(ready, other)
    return order


def replace_on_line(number: int, pattern: str, replacement: str) -> Mark:
    def mark(text: str) -> str:
        pieces = re.split(r"(\r\n|\r|\n)", text, maxsplit=number)
        pieces[2 * number - 2] = re.sub(pattern, replacement, pieces[2 * number - 2], count=1)
        return "".join(pieces)

    return mark
