"""The known name that a mistyped one most likely meant."""

import heapq
import re
from collections.abc import Collection

from bernstein.config.reader.problems import quote

_SHORTLIST = 200


def nearest(word: str, known: Collection[str]) -> str | None:
    from difflib import get_close_matches  # Only a faulty file pays for the import.

    word = word[:200].casefold()
    folded = {name.casefold(): name for name in known}
    # difflib is too slow for the ids of a large plan.
    pairs = [word[at : at + 2] for at in range(len(word) - 1)]
    shortlist = heapq.nlargest(_SHORTLIST, folded, key=lambda name: sum(map(name.__contains__, pairs)))
    matches = get_close_matches(word, shortlist, n=1, cutoff=0.6)
    return folded[matches[0]] if matches else None


class Suggester:
    """Words the fix for unknown names. It stops searching once a file has more than anyone would read."""

    def __init__(self, known: Collection[str], otherwise: str) -> None:
        self._known = known
        self._otherwise = otherwise
        self._fixes: dict[str, str] = {}

    def fix(self, word: str) -> str:
        if word not in self._fixes and len(self._fixes) < 20:
            self._fixes[word] = did_you_mean(word, self._known) or self._otherwise
        return self._fixes.get(word, self._otherwise)


def did_you_mean(word: str, known: Collection[str]) -> str | None:
    match = nearest(word, known)
    return None if match is None else f"Did you mean {quote(match)}?"


def near_miss(key: str, known: Collection[str]) -> str | None:
    """The known key that this one is a slip of the fingers for. Both are in snake case.

    It is stricter than `nearest`, since a near miss stops the run.
    """
    words, letters = sorted(key.split("_")), _letters(key)
    for slips in (0, 1, 2):
        for name in known:
            other = _letters(name)
            if (slips < 2 or len(other) >= 8) and (
                _within(slips, letters, other) or words == sorted(name.split("_"))
            ):
                return name
    return None


def _letters(key: str) -> str:
    return re.sub(r"[\W_]+", "", key[:200])


def _within(slips: int, typed: str, meant: str) -> bool:
    """Whether so many letters added, dropped, changed or swapped with a neighbour turn one into the other."""
    if abs(len(typed) - len(meant)) > slips:
        return False
    if typed == meant or not slips:
        return typed == meant
    same = next(at for at in range(len(typed) + 1) if typed[at : at + 1] != meant[at : at + 1])
    typed, meant = typed[same:], meant[same:]
    rests = [(typed[1:], meant), (typed, meant[1:]), (typed[1:], meant[1:])]
    if typed[:2] == meant[1::-1]:
        rests.append((typed[2:], meant[2:]))
    return any(_within(slips - 1, *rest) for rest in rests)
