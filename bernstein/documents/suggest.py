"""The known name that a mistyped one most likely meant."""

import heapq
from collections.abc import Collection

from bernstein.documents.report import quote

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
