"""Reads a table of which model solved which task at what cost, however a spreadsheet saved it."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.config.reader.text import read_text

MAX_TASKS = 20_000
MAX_MODELS = 32
_MAX_PROBLEMS = 10
_HEADER_WITHIN, _SNIFFED = 50, 500
_SEPARATORS = "\t;|,"
"""The comma comes last, since it also stands inside the cells of the other kinds."""
_COLUMNS = {
    "task": ("task", "taskid", "instance", "instanceid"),
    "class": ("class", "category", "repo", "repository"),
    "model": ("model", "modelname"),
    "solved": ("solved", "resolved", "passed", "success"),
    "cost_usd": ("costusd", "cost", "usd", "costinusd"),
}
_HEADER = "task,class,model,solved,cost_usd"
_TRUTHS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "pass", "passed", "wahr", "vrai", "verdadero", "✓"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n", "fail", "failed", "falsch", "faux", "falso", "✗"), False),
}

_Row = tuple[int, dict[str, str]]


@dataclass(frozen=True)
class Outcome:
    """How one model did on one task."""

    solved: bool
    cost: float
    missed: bool = False
    """The answer is wrong, and the checks pass it."""

    @property
    def lands(self) -> bool:
        return self.solved or self.missed


@dataclass(frozen=True)
class RecordedTask:
    """One task, with the outcome of each model that was recorded on it."""

    kind: str
    outcomes: dict[str, Outcome] = field(default_factory=dict)


def read_outcomes(path: str | os.PathLike[str]) -> tuple[list[RecordedTask], tuple[str, ...]]:
    """The tasks in the file's order, and warnings."""
    problems = Problems(str(path))
    rows = _rows(read_text(path, problems), problems)
    mark = _decimal_mark([row["cost_usd"] for _, row in rows])
    cases: dict[str, RecordedTask] = {}
    for line, row in rows:
        try:
            _add(cases, row, mark)
        except BadValue as error:
            problems.error(line, error.cause, error.fix)
        if len(problems.errors) >= _MAX_PROBLEMS:
            break
    problems.raise_errors()
    models = {model for case in cases.values() for model in case.outcomes}
    if not cases:
        raise problems.fatal(
            None, "There are no rows under the header.", "Give a row for each task and model."
        )
    if len(cases) > MAX_TASKS or len(models) > MAX_MODELS:
        cause = f"It has {len(cases):,} tasks and {len(models):,} models."
        raise problems.fatal(None, cause, f"The limits are {MAX_TASKS:,} and {MAX_MODELS}.")
    if partial := [name for name, case in cases.items() if len(case.outcomes) < len(models)]:
        absent = min(models - cases[partial[0]].outcomes.keys())
        problems.warn(
            next(line for line, row in rows if row["task"] == partial[0]),
            f"{quote(partial[0])} has no row for {quote(absent)}. Tasks that lack a model: {len(partial):,}.",
            "A model is tried only where it has a row.",
        )
    return list(cases.values()), problems.warnings


def _add(cases: dict[str, RecordedTask], row: dict[str, str], mark: str | None) -> None:
    if empty := [name for name, cell in row.items() if not cell and name != "class"]:
        raise BadValue(f"This row has no {' and no '.join(empty)}.", "Fill it in, or delete the row.")
    solved = _TRUTHS.get(re.sub(r"[.,]0+$", "", row["solved"].lower()))
    if solved is None:
        raise BadValue(f"{quote(row['solved'])} does not say whether the task was solved.", "Write 1 or 0.")
    outcome, kind = Outcome(solved, _dollars(row["cost_usd"], mark)), row.get("class", "").casefold()
    case = cases.setdefault(row["task"], RecordedTask(kind))
    if kind not in ("", case.kind):
        cause = f"{quote(row['task'])} has the class {quote(kind)} here and {quote(case.kind)} above."
        raise BadValue(cause, "Give each task one class.")
    if case.outcomes.setdefault(row["model"], outcome) != outcome:
        cause = f"{quote(row['model'])} already has another outcome for {quote(row['task'])}."
        raise BadValue(cause, "Keep one row for each task and model.")


def _rows(text: str, problems: Problems) -> list[_Row]:
    lines = text.split("\n")
    start, separator, places = _header(lines[:_HEADER_WITHIN], problems)
    (_, header), *body = _records(lines, start, separator, problems)
    rows = []
    for line, cells in body:
        filled = [cell for cell in cells if cell]
        if cells == header or re.fullmatch(r"[-:= ]*", "".join(cells)):
            continue
        if len(filled) == 1 and filled[0].startswith("#"):
            continue
        row = {name: cells[place] if place < len(cells) else "" for name, place in places.items()}
        if any(cells[len(header) :]):
            fix = f"Put quotes around a cell that holds {quote(separator)}."
            raise problems.fatal(line, "This row has more cells than the header.", fix)
        if not row["model"] and (len(filled) == 1 or re.match(r"(?i)(grand |sub)?(total|sum)\b", filled[0])):
            problems.skip(line, "This row is not an outcome, so it was left out.")
        else:
            rows.append((line, row))
    return rows


def _records(
    lines: list[str], start: int, separator: str, problems: Problems
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO("\n".join(lines[start:])), delimiter=separator, skipinitialspace=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, [" ".join(unicodedata.normalize("NFKC", cell).split()) for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise problems.fatal(line, f"This row is not CSV: {error}.", "Check its quotes.") from None


def _header(lines: list[str], problems: Problems) -> tuple[int, str, dict[str, int]]:
    """The index of the header's line, the separator, and where each column is."""
    nearest: tuple[int, list[str]] = (0, [])
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    for index, line in enumerate(lines):
        try:
            separator = sniffer.sniff(line[:_SNIFFED], _SEPARATORS).delimiter
        except csv.Error:
            continue  # It has one cell, as a title does.
        _, cells = next(_records(lines, index, separator, problems))
        words = [re.sub("[^a-z]", "", cell.lower()) for cell in cells]
        found = {name: it for name, names in _COLUMNS.items() for it in reversed(names) if it in words}
        if found.keys() | {"class"} == _COLUMNS.keys():
            if twice := [name for name, word in found.items() if words.count(word) > 1]:
                raise problems.fatal(index + 1, f"There are two columns {twice[0]}.", "Delete one.")
            return index, separator, {name: words.index(word) for name, word in found.items()}
        if len(found) > len(nearest[1]):
            nearest = index, list(found)
    absent = [name for name in _COLUMNS if name not in (*nearest[1], "class")]
    cause = f"The header has no column {' or '.join(absent)}." if nearest[1] else "No header was found."
    raise problems.fatal(nearest[0] + 1, cause, f"Save it as CSV with the header {_HEADER}.")


def _digits(cell: str) -> str:
    return re.sub(r"(?i)^(us\$|usd|\$)|(usd|\$)$", "", re.sub("[ '’]", "", cell))


def _decimal_mark(cells: list[str]) -> str | None:
    """The mark that the column's unambiguous numbers use. `1,234` alone does not tell."""
    plain = (it for it in map(_digits, cells) if not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", it))
    marks = {found[0] for it in plain if (found := re.search(r"[.,](?=[^.,]*$)", it))}
    return marks.pop() if len(marks) == 1 else None


def _dollars(cell: str, mark: str | None) -> float:
    text = _digits(cell)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and mark is None:
        raise BadValue(f"The cost {quote(cell)} could be read in two ways.", "Write it like 1.234 or 1234.")
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", text) and mark != ",":
        text = text.replace(",", "")
    elif re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+,\d*", text):
        text = text.replace(".", "")
    try:
        dollars = float(text.replace(",", "."))
    except ValueError:
        dollars = math.nan
    if not 0 <= dollars < 1e12:
        raise BadValue(
            f"{quote(cell)} is not a cost in dollars.", "Write a number of 0 or more, such as 0.42."
        )
    return dollars
