"""What is left of an unresolved merge."""

import re
from collections import Counter
from collections.abc import Sequence

from bernstein.core.verdicts import FileChange
from bernstein.gates.checks.check import Objection
from bernstein.gates.contract import Candidate
from bernstein.gates.files import decode, is_prose

_STARTS = ("<<<<<<<", ">>>>>>>", "|||||||", "=======")
_LABELLED = r"(?:<{7,}|>{7,}|\|{7,}) [^<>|]*$|<{7}$|>{7}$"
_DIVIDER = "======="
_LARGEST_UNDIFFED = 20_000_000


def _marks_a_title(lines: list[str], number: int) -> bool:
    """Docstrings underline and overline titles, such as `Returns`, with exactly the same line."""
    beside = lines[max(0, number - 2) : number + 1]
    return any(re.fullmatch(r"[A-Z][\w .:-]{2,6}", line.strip()) for line in beside)


async def _added_lines(candidate: Candidate, change: FileChange) -> Sequence[tuple[int, str]]:
    """Git shows no lines for a file marked `-diff`, as lock files often are, but still merges it as text."""
    if not change.binary or change.status != "modified" or change.size > _LARGEST_UNDIFFED:
        return change.added
    content = await candidate.tree.read(change.path) or b""
    if b"\0" in content[:8000]:
        return ()
    old = set(decode(await candidate.base.read(change.path)).split("\n"))
    return [(number, text) for number, text in enumerate(decode(content).split("\n"), 1) if text not in old]


async def conflict_markers(candidate: Candidate) -> list[Objection]:
    objections = []
    moved: Counter[str] | None = None
    for change in candidate.diff:
        labelled, dividers = [], []
        for number, text in await _added_lines(candidate, change):
            if not text.startswith(_STARTS):
                continue
            if moved is None:
                moved = Counter(line.rstrip() for other in candidate.diff for line in other.removed)
            text = text.rstrip()
            moved[text] -= 1
            if moved[text] < 0 and re.match(_LABELLED, text):
                labelled.append(number)
            elif moved[text] < 0 and text == _DIVIDER:
                dividers.append(number)
        if labelled:
            message = "conflict marker; keep what both sides meant and remove the markers"
            objections.append(
                Objection(change.path, message, "marker", labelled[0], waived_only_by_path=True)
            )
        elif dividers and not is_prose(change.path):
            lines = decode(await candidate.tree.read(change.path)).split("\n")
            objections += [
                Objection(change.path, "this looks like the middle line of a conflict", "divider", number)
                for number in dividers
                if not _marks_a_title(lines, number)
            ]
    return objections
