"""From a file, however an editor saved it, to text with plain line feeds."""

import codecs
import os
import re

from bernstein.config.reader.report import Report

MAX_BYTES = 16 * 1024 * 1024

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_SAVE_AS_UTF8 = "Save it as UTF-8."
_QUOTED = r"""(?<![\w\\])(?:"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""


def read_text(path: str | os.PathLike[str], report: Report) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        cause = f"The file cannot be read: {error.strerror}."
        raise report.fatal(None, cause, "Check its path and permissions.") from None
    _check_size(len(data), report)
    return tidy(_decode(data, report), report)


def tidy(text: str, report: Report) -> str:
    _check_size(len(text), report)
    text = text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if unreadable := re.search("[\0\ud800-\udfff]", text):
        line = text.count("\n", 0, unreadable.start()) + 1
        raise report.fatal(line, "This is not plain text.", _SAVE_AS_UTF8)
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[0-9;]*[mK]", "", text)  # Colours, in text copied from a terminal.
    if "\ufeff" in text or "\u200b" in text:
        text = re.sub("(?m)^[\ufeff\u200b]+", "", text)  # Invisible, where two files were joined.
    if "\xa0" in text:
        # Text pasted from a web page has no-break spaces for spaces. Only in quotes may they be meant.
        text = re.sub(rf"({_QUOTED})|\xa0", lambda found: found[1] or " ", text)
    return text


def _check_size(size: int, report: Report) -> None:
    if size > MAX_BYTES:
        raise report.fatal(None, f"It is larger than the limit of {MAX_BYTES >> 20} MB.", "Split it.")


def _decode(data: bytes, report: Report) -> str:
    declared = _evident_encoding(data)
    try:
        return data.decode(declared or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    if declared is None and (text := _as_western(data)) is not None:
        report.warn(line, "The file is not UTF-8, so it was read as Windows-1252.", _SAVE_AS_UTF8)
        return text
    raise report.fatal(line, f"This line is not valid {(declared or 'utf-8').upper()}.", _SAVE_AS_UTF8)


def _evident_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:200]
    for offset, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if head[offset::2].count(0) > len(head) / 4:
            return encoding
    return None


def _as_western(data: bytes) -> str | None:
    """Windows' Western code page, unless the bytes look like damaged UTF-8 or another alphabet."""
    if not data.decode("utf-8", "ignore").isascii() or re.search(rb"[\xc0-\xff]{4}", data):
        return None
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        return None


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
