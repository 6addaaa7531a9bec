"""The types that fields of settings and plans are declared with, and how a file may write each.

In Python they are plain numbers and strings: only the reader of files looks at a `ValueParser`.
"""

import math
import posixpath
import re
import unicodedata
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict

from bernstein.config.reader.problems import BadValue, quote

SWITCHES = {
    **dict.fromkeys(("true", "yes", "on", "y", "1", "enabled"), True),
    **dict.fromkeys(("false", "no", "off", "n", "0", "disabled"), False),
}
CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")

_NO_LIMIT = ("none", "null", "unlimited", "off", "no", "false")
_DECIMAL = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_UNITS = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
_LONGEST_NUMBER = 60


class Model(BaseModel):
    """The one form of something that a user wrote. The reader maps every other form onto it."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class ValueParser:
    """In `Annotated`, it turns a file's text into the field's value, or raises `BadValue`."""

    def __init__(self, parse: Callable[[str], Any], **json_schema: Any) -> None:
        self.parse = parse
        self.json_schema = json_schema or {"type": ["string", "number", "boolean"]}


def keyword(text: str) -> str:
    """A word from a known set, whatever its case, width or closing full stop."""
    word = unicodedata.normalize("NFKC", text).strip().lower()
    return word.rstrip(". ") or word


def parse_switch(text: str) -> bool:
    try:
        return SWITCHES[keyword(text)]
    except KeyError:
        raise BadValue(f"{quote(text)} is neither true nor false.", "Write true or false.") from None


def _number(text: str) -> float | None:
    if len(text) > _LONGEST_NUMBER:
        return None
    # A comma is taken only where it can be nothing but a thousands separator.
    if re.fullmatch(r"[1-9][0-9]{0,2}(?:[,_][0-9]{3})+(?:\.[0-9]*)?", text):
        text = text.replace(",", "").replace("_", "")
    if not re.fullmatch(rf"[-+]?{_DECIMAL}(?:[eE][-+]?[0-9]+)?", text):
        return None
    return number if math.isfinite(number := float(text)) else None


def parse_number(text: str) -> float:
    number = _number(text.strip())
    if number is None:
        raise BadValue(f"{quote(text)} is not a number.", "Write digits, with a point for decimals.")
    return number


def parse_whole_number(text: str) -> int:
    number = _number(text.strip())
    if number is None or not number.is_integer() or re.search(r"\.[0-9]{3}\s*$", text):
        raise BadValue(f"{quote(text)} is not a whole number.", "Write digits only.")
    return int(number)


def parse_money(text: str) -> float | None:
    """US dollars, or None for a word such as `none`. Zero stays zero."""
    written = text.strip().lower()
    if written in _NO_LIMIT:
        return None
    digits = written.removeprefix("usd").removeprefix("us").lstrip().removeprefix("$")
    for unit in ("usd", "dollars", "dollar", "$"):
        digits = digits.rstrip().removesuffix(unit)
    digits = digits.strip()
    if re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", digits):
        readings = f"{digits.replace('.', '')} or {digits}0"
        raise BadValue(f"{quote(text)} is ambiguous: the point may mark thousands.", f"Write {readings}.")
    amount = _number(digits)
    if amount is None or amount < 0:
        fix = 'Write it like 15, 12.50 or "$1,000", or `none` for no limit.'
        raise BadValue(f"{quote(text)} is not an amount in US dollars.", fix)
    return amount


def parse_duration(text: str, unit: float = 1.0) -> float:
    """Seconds, or that many `unit`s of seconds. A bare number is already in the unit."""
    written = text.strip().lower()
    if (number := _number(written)) is not None and number >= 0:
        return number
    part = rf"({_DECIMAL}) *([a-z]+) *"
    if len(written) <= _LONGEST_NUMBER and re.fullmatch(f"(?:{part})+", written):
        parts = re.findall(part, written)
        if all(name in _UNITS for _, name in parts):
            return sum(float(amount) * _UNITS[name] for amount, name in parts) / unit
    raise BadValue(f"{quote(text)} is not a length of time.", "Write it like 90s, 15m, 2h or 1h30m.")


def parse_url(text: str) -> str:
    """Without a scheme it would look like a provider that is down, and a run would wait for it."""
    if not re.fullmatch(r"(?i)https?://[^\s/]\S*", url := text.strip()):
        raise BadValue("This is not a web address.", "Begin it with http:// or https://.")
    try:
        _ = urlsplit(url).port
    except ValueError:
        raise BadValue(
            "The host or the port of this address is not valid.", "Write it as HOST:PORT."
        ) from None
    return url


def parse_path(text: str) -> str:
    """A path or glob inside the repository, with forward slashes."""
    path = text.strip().replace("\\", "/")
    if CONTROL_CHARACTER.search(path):
        fix = "Give one path per list item, with forward slashes."
        raise BadValue(f"The path {quote(text)} holds a line break or control character.", fix)
    if path.startswith(("“", "‘")) and path.endswith(("”", "’")):  # It would match, and protect, nothing.
        raise BadValue(f"The curly quotes of {quote(text)} are part of the path.", "Use straight quotes.")
    if ".." in path and ".." in path.split("/"):
        path = posixpath.normpath(path)
    if path.partition("/")[0] in ("", "..", "~", "$HOME") or path[1:3] == ":/":
        fix = "Write it relative to the repository's root."
        raise BadValue(f"The path {quote(text)} leaves the repository.", fix)
    return path


def parse_glob(text: str) -> str:
    """A path or glob, which a leading `!` turns into an exception."""
    sign = "!" if text.lstrip().startswith("!") else ""
    path = parse_path(text.lstrip().removeprefix(sign))
    if re.search(r"\{[^{}]*(?:,|$)", path):  # It would match nothing, and its files would go unchecked.
        raise BadValue(f"The glob {quote(text)} has braces.", "Give one glob for each choice in them.")
    return sign + path


_WITH_A_UNIT = ["number", "string"]

Effort = Literal["low", "normal", "medium", "high", "max"]
Money = Annotated[float, ValueParser(parse_money, type=_WITH_A_UNIT)]
Budget = Annotated[float, ValueParser(lambda text: parse_money(text) or None, type=_WITH_A_UNIT)]
"""Money, where 0 is no limit."""
Duration = Annotated[float, ValueParser(parse_duration, type=_WITH_A_UNIT)]
"""In seconds."""
Minutes = Annotated[float, ValueParser(partial(parse_duration, unit=60), type=_WITH_A_UNIT)]
Url = Annotated[str, ValueParser(parse_url, type="string")]
RepoPath = Annotated[str, ValueParser(parse_path)]
Glob = Annotated[str, ValueParser(parse_glob)]
Name = Annotated[str, ValueParser(str.strip)]
"""Unlike a plain `str`, which is prose, it is trimmed, and `a, b` is a list of two."""
Keyword = Annotated[str, ValueParser(keyword)]
"""A name in any letter case."""
