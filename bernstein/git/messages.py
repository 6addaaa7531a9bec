"""The message of a commit that lands."""

import re
import textwrap
from collections.abc import Mapping

from bernstein.git.repository import TASK_TRAILER
from bernstein.text import clean

LONGEST_BODY = 4000
LONGEST_PART = 1500
WIDTH = 72
"""Within the limit of every common commit-msg hook."""

# Forges act on these wherever they stand: they skip CI, close or link an issue, or ping someone.
_REWORDED = (
    (r"(?i)\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]", r"(\1)"),
    (r"(?i)\b((?:clos|fix|resolv|implement)\w*:?\s+)(?=https?://)", r"\1issue "),
    (r"(?i) ?(?:[#!]|\bGH-)(?=\d+\b)", " no. "),
    (r"(?<![\w.])@(?=\w)", "@ "),
)


def commit_message(
    title: str, trailers: Mapping[str, str], own: str = "", *, asked: str = "", done: str = ""
) -> str:
    """`own` is the agent's message. Lines of it that could forge our trailers, or hide them, are left out."""
    lines = [line.rstrip() for line in clean(own).split("\n")]
    first, *rest = [line for line in lines if not re.match(r"(?i)\s*bernstein-|#|---", line)] or [""]
    subject = " ".join((first or title).split())
    subject = subject if len(subject) <= 100 else subject[:99] + "…"
    if first and title.strip() != subject and not asked.startswith(title):
        asked = f"{title}\n{asked}"
    parts = [subject or trailers[TASK_TRAILER], _quoted("Asked", asked), _quoted("Done", done)]
    ours = "".join(f"{key}: {value}\n" for key, value in trailers.items())
    return "\n\n".join(filter(None, [*parts, "\n".join(rest).strip()[:LONGEST_BODY], ours]))


def _quoted(heading: str, text: str) -> str:
    """Indented, so that no line of it is a trailer or a comment. A long one keeps its end, where caveats are."""
    text = re.sub(r"(?m)^[`*]*BERNSTEIN:(COMMIT.*|[A-Z]+\b[`*: ]*)", "", clean(text)).strip()
    for pattern, replacement in _REWORDED:
        text = re.sub(pattern, replacement, text)
    if len(text) > LONGEST_PART:
        text = f"{text[: LONGEST_PART // 2]} […] {text[-LONGEST_PART // 2 :]}"
    lines = [
        textwrap.fill(line, WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
        for line in text.split("\n")
        if line.strip()
    ]
    return "\n".join([f"{heading}:", *lines]) if lines else ""
