"""From a file, however an editor saved it, to text with plain line feeds."""

import json
import os
import re

from bernstein.config.reader.problems import Problems
from bernstein.text import strip_ansi

MAX_BYTES = 16 * 1024 * 1024

_SAVE_AS_UTF8 = "Save it as UTF-8."
_QUOTED = r"""(?<![\w\\])(?:"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""


def read_text(path: str | os.PathLike[str], problems: Problems) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        cause = f"The file cannot be read: {error.strerror}."
        raise problems.fatal(None, cause, "Check its path and permissions.") from None
    _check_size(len(data), problems)
    try:
        return tidy(data.decode(json.detect_encoding(data)), problems)  # UTF-8, UTF-16 or UTF-32.
    except UnicodeDecodeError as error:
        cause = f"This line is not valid {error.encoding.upper()}."
        raise problems.fatal(data.count(b"\n", 0, error.start) + 1, cause, _SAVE_AS_UTF8) from None


def tidy(text: str, problems: Problems) -> str:
    _check_size(len(text), problems)
    text = text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if unreadable := re.search("[\0\ud800-\udfff]", text):
        line = text.count("\n", 0, unreadable.start()) + 1
        raise problems.fatal(line, "This is not plain text.", _SAVE_AS_UTF8)
    text = strip_ansi(text)  # Colours, in text copied from a terminal.
    if "\ufeff" in text or "\u200b" in text:
        text = re.sub("(?m)^[\ufeff\u200b]+", "", text)  # Invisible, where two files were joined.
    if "\xa0" in text:
        # Text pasted from a web page has no-break spaces for spaces. Only in quotes may they be meant.
        text = re.sub(rf"({_QUOTED})|\xa0", lambda found: found[1] or " ", text)
    return text


def _check_size(size: int, problems: Problems) -> None:
    if size > MAX_BYTES:
        raise problems.fatal(None, f"It is larger than the limit of {MAX_BYTES >> 20} MB.", "Split it.")


def unfence(text: str, *, amid_prose: bool = False) -> str:
    """What a Markdown code block around the text holds, with its line numbers kept."""
    opening = re.search(r"(?mi)^```(?:ya?ml|json)? *$", text) if "```" in text else None
    closing = opening and re.compile(r"(?m)^``` *$").search(text, opening.end())
    if not (opening and closing):
        return text
    before, after = text[: opening.start()], text[closing.end() :]
    if "```" in after or ((before + after).strip() and not amid_prose):
        return text
    return "\n" * before.count("\n") + text[opening.end() : closing.start()]


def split_front_matter(text: str) -> tuple[str, str]:
    """A Markdown file's YAML header and its body. Both keep their line numbers."""
    found = re.match(r"(?s)(\s*+)---[ \t]*(\n(?:.*?\n)??)(?:---|\.\.\.)[ \t]*(?=\n|\Z)", text)
    if not found:
        return "", text
    return "\n" * found[1].count("\n") + found[2], "\n" * found[0].count("\n") + text[found.end() :]
