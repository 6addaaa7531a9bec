"""What we post. Text from others cannot ping, close or link anything in it, or pass for one of our markers."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from bernstein.errors import BernsteinError
from bernstein.text import clean, one_line

FORMAT_VERSION = 1
_BREAK = "\u200b"
_MARKER = re.compile(r"<!-- bernstein v([0-9]{1,9}) ([a-z-]+)((?: [a-z]+=[\w.,-]*)*) -->", re.ASCII)
# The gaps in a mention, in a reference (#1, !1, GH-1, ENG-1, ~label, %milestone, &1, $1), and in an address.
_LIVE = re.compile(r"(?<=[@#!~%&$])(?=\S)|(?<=[A-Za-z]-)(?=\d)|(?<=:)(?=/)|(?<=[wW]{3})(?=\.)|^(?=/)")


@dataclass(frozen=True)
class Marker:
    """The last line of what we post. It is how any process, on any machine, knows what has been done."""

    kind: str
    fields: Mapping[str, str]

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    def number(self, name: str) -> int:
        return int(self[name][:18]) if self[name].isdecimal() else 0

    def but(self, **fields: str) -> "Marker":
        return Marker(self.kind, {**self.fields, **fields})

    def __str__(self) -> str:
        fields = "".join(f" {name}={value}" for name, value in self.fields.items())
        line = f"<!-- bernstein v{FORMAT_VERSION} {self.kind}{fields} -->"
        assert _MARKER.fullmatch(line), line
        return line


def marker_of(body: str) -> Marker | None:
    """Believe it only in what we wrote."""
    found = _MARKER.fullmatch(body.rstrip().rpartition("\n")[2])
    if found and int(found[1]) > FORMAT_VERSION:
        raise BernsteinError(
            "A newer version of Bernstein has posted here. Upgrade, or it might be done twice."
        )
    return Marker(found[2], dict(field.split("=") for field in found[3].split())) if found else None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def visible(text: str) -> str:
    """Without the characters that a model reads and a person does not see."""

    def kept(found: re.Match[str]) -> str:
        hidden = unicodedata.category(found[0]) in ("Cf", "Cs") or "\U000e0100" <= found[0] <= "\U000e01ef"
        return "" if hidden else found[0]

    return re.sub(r"[^\x00-\x7f]", kept, clean(text))


def shortened(text: str, size: int) -> str:
    return text if len(text) <= size else text[: size - 1] + "…"


def inert(text: str, size: int = 200) -> str:
    """One line of Markdown that shows as this text, and does nothing."""
    broken = _LIVE.sub(_BREAK, shortened(one_line(visible(text)), size))
    return re.sub(r"[\\`*_\[\]<>|~&]|^[#+=-]", r"\\\g<0>", broken)


def fenced(text: str, language: str = "") -> str:
    """In a fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def subject(text: str) -> str:
    """A title. It becomes a commit's subject, where `Fix #1` closes an issue and `[skip ci]` is obeyed."""
    line = re.sub(r"(?i)(?:[#!]+|\bGH-)(?=\d)", " no. ", one_line(visible(text)))
    line = re.sub(r"@(?=\S)", "@ ", line.replace("://", ": ")).replace("[", "(").replace("]", ")")
    line = re.sub(r"(?<=[A-Z]{2})-(?=\d)(?<!UTF-)(?<!SHA-)(?<!ISO-)", " ", line)
    return shortened(one_line(line), 200) or "Untitled"
