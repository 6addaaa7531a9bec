"""Settings that are code cannot be evaluated, so their lines are judged by their words."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

_FILES = (
    r"(?:eslint|jest|vite|vitest|playwright)\.config\.[cm]?[jt]s|\.(?:eslintrc|mocharc)(?:\.(?:[cm]?js|ya?ml))?"
    r"|\.golangci\.\w+|\.semgrep\.ya?ml|\.(?:eslint|semgrep)ignore"
)
_EXCUSES = r"(?i)ignore|exclu[ds]|disable|passWithNoTests|test(?:Match|Regex|Name)|\b(?:off|warn)\b|: 0$"
_DEMANDS = r"(?i)\berror\b|threshold|strict|recommended|extends|enable|include"
_LONE_PATTERN = r"""(?:- )?["'][^"'\n]*[/*][^"'\n]*["']"""
_LIST_ITEM = r"""- |["'][^"']*["']$"""
_KEY = r"""(?:- )?["']?([\w-]+)["']?\s*[:=]"""
_LONGEST_LINE = 1000
_DEEPEST = 32


class _Line(NamedTuple):
    under: tuple[str, ...]
    """The keys that it is indented below."""
    text: str

    def is_item_of(self, key: str) -> bool:
        return bool(self.under and re.search(key, self.under[-1]) and re.match(_LIST_ITEM, self.text))


def is_such_a_file(path: str) -> bool:
    return bool(re.fullmatch(_FILES, posixpath.basename(path)))


def may_loosen(path: str, before: str, after: str | None) -> bool:
    """`after` is None if the file is gone."""
    old, new = set(_lines(before)), set(_lines(after or ""))
    if posixpath.basename(path).startswith("vite.config."):  # The rest of that file is about the build.
        old, new = set(filter(_is_about_tests, old)), set(filter(_is_about_tests, new))
        if not old:
            return False
    if after is None:
        return True
    old_texts, new_texts = {line.text for line in old}, {line.text for line in new}
    gained, lost = new_texts - old_texts, old_texts - new_texts
    if path.endswith("ignore"):
        return bool(gained)
    return (
        any(re.search(_EXCUSES, text) or re.fullmatch(_LONE_PATTERN, text) for text in gained)
        or _count_demands(lost) > _count_demands(gained)
        or any(line.is_item_of(_EXCUSES) for line in new - old)
        or any(line.is_item_of("^enable$") for line in old - new)
    )


def _lines(text: str) -> Iterator[_Line]:
    headings: list[tuple[int, str]] = []
    for line in text.splitlines():
        words = line[:_LONGEST_LINE].strip(" \t,")
        if not words or words.startswith(("//", "#", "*", "/*")):
            continue
        # YAML lets a list stand level with its key.
        indent = len(line) - len(line.lstrip()) + words.startswith("- ")
        while headings and headings[-1][0] >= indent:
            headings.pop()
        yield _Line(tuple(key for _, key in headings), words)
        if (key := re.match(_KEY, words)) and len(headings) < _DEEPEST:
            headings.append((indent, key[1]))


def _is_about_tests(line: _Line) -> bool:
    return "test" in line.under or bool(re.search(r"""\btest["']?\s*:""", line.text))


def _count_demands(texts: set[str]) -> int:
    return sum(len(re.findall(_DEMANDS, text)) for text in texts)
