"""Plain output. What users and agents wrote is shown as text, never obeyed by the terminal."""

import contextlib
import os
import sys
from collections.abc import Iterable, Sequence

import click
import orjson

from bernstein.text import clean as clean
from bernstein.text import counted as counted
from bernstein.text import duration as duration
from bernstein.text import money as money
from bernstein.text import one_line as one_line

WIDEST_COLUMN = 40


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
    _write_json(value, orjson.OPT_INDENT_2)


def say_json_line(value: object) -> None:
    """One of a stream of values."""
    _write_json(value, 0)


def _write_json(value: object, option: int) -> None:
    def plain(model: object) -> object:
        return model.model_dump(mode="json")  # type: ignore[attr-defined]

    sys.stdout.flush()
    sys.stdout.buffer.write(orjson.dumps(value, default=plain, option=option) + b"\n")
    sys.stdout.buffer.flush()


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        say(f"warning: {message}", error=True, colour="yellow")


def columns(
    rows: Sequence[Sequence[str]], indent: str = "  ", widest_first: int = WIDEST_COLUMN
) -> list[str]:
    """A first cell that is too wide for its column gets a line of its own."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    if widths[1:]:
        widths[0] = max((len(row[0]) for row in cells if len(row[0]) <= widest_first), default=2)
    lines = []
    for first, *rest in cells:
        above = f"{indent}{first}\n" if len(first) > widest_first and rest else ""
        lines.append(
            above + (indent + "  ".join(map(str.ljust, ["" if above else first, *rest], widths))).rstrip()
        )
    return lines
