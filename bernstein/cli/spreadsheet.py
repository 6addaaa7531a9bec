"""Printing CSV in which no text is taken for a formula."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence

from bernstein.cli.text import one_line


def say_csv(rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([inert_cell(cell) for cell in row] for row in rows)
    sys.stdout.write(text.getvalue())
    sys.stdout.flush()


def inert_cell(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula, and some split cells at a semicolon too."""
    if isinstance(cell, float):
        return f"{cell:.9f}".rstrip("0").removesuffix(".")
    if not isinstance(cell, str):
        return cell
    return re.sub(r"""(^|;)(?=[ "]*[-=+@＝＋－＠])""", r"\1'", one_line(cell))
