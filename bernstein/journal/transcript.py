"""The form of a session's transcript. People read it, and other processes learn from it what a live agent is doing."""

import re
import time
from typing import NamedTuple

_FIRST_LINE = re.compile(r"(\d\d:\d\d:\d\d) (\S+) +(.*)")


class Entry(NamedTuple):
    clock: str
    kind: str
    text: str


def formatted(at: float, kind: str, text: str) -> str:
    """Further lines are indented, so that none can pass for an entry."""
    clock = time.strftime("%H:%M:%S", time.localtime(at))
    return f"{clock} {kind:<8} " + text.replace("\n", "\n" + " " * 18) + "\n"


def parsed(line: str) -> Entry | None:
    """None unless the line begins an entry."""
    found = _FIRST_LINE.match(line)
    return Entry(*found.groups()) if found else None
