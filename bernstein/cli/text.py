"""Plain output. What users and agents wrote is shown as text, never obeyed by the terminal."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Sequence

import click
import orjson

_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)?)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def clean(text: str) -> str:
    return _CONTROLS.sub("", _ESCAPES.sub("", text))


def one_line(text: str) -> str:
    return " ".join(clean(text).split())


def say(text: str = "", *, error: bool = False, colour: str | None = None) -> None:
    """A reader that has gone away, or a closed terminal, does not stop the work."""
    text = clean(text)
    try:
        click.echo(
            click.style(text, fg=colour) if colour and not os.environ.get("NO_COLOR") else text, err=error
        )
    except OSError:
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if error else sys.stdout).fileno())


def say_json(value: object) -> None:
    def plain(model: object) -> object:
        return model.model_dump(mode="json")  # type: ignore[attr-defined]

    sys.stdout.flush()
    sys.stdout.buffer.write(orjson.dumps(value, default=plain, option=orjson.OPT_INDENT_2) + b"\n")
    sys.stdout.buffer.flush()


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        say(f"warning: {message}", error=True, colour="yellow")


def columns(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 40) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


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
