"""Words and figures for people. What users and agents wrote loses whatever a terminal would obey."""

import re
import shlex
from collections.abc import Sequence

_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)?)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def strip_ansi(text: str) -> str:
    return _ESCAPES.sub("", text)


def clean(text: str) -> str:
    return _CONTROLS.sub("", strip_ansi(text))


def one_line(text: str) -> str:
    return " ".join(clean(text).split())


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:.4f}" if 0 < dollars < 0.01 else f"${dollars:.2f}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s" if seconds < 10 else f"{seconds:.0f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02d}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02d}m"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def named_by_first(titles: Sequence[str]) -> str:
    """A name for a run that had no plan."""
    first = one_line(titles[0])
    return (
        first[:50].rstrip()
        + "…" * (len(first) > 50)
        + (f" and {len(titles) - 1:,} more" if len(titles) > 1 else "")
    )


def clip(text: str, size: int) -> str:
    """The start and the end, which is where tools say what went wrong."""
    if len(text) <= size:
        return text
    return f"{text[: size // 4]}\n[... {len(text) - size} characters left out ...]\n{text[-(size - size // 4) :]}"


def command(words: str, *arguments: str, flags: Sequence[str] = ()) -> str:
    """A `bernstein` command line, in which no argument can be taken for an option."""
    guard = ["--"] if any(it.startswith("-") for it in arguments) else []
    parts = [*flags, *guard, *arguments] if guard else [*arguments, *flags]
    return f"bernstein {words} {shlex.join(parts)}".rstrip()
