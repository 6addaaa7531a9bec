"""Reading a suite file."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from bernstein.config.reader.dialect import SWITCH, Dialect
from bernstein.config.reader.node import Node
from bernstein.config.reader.parse import parse
from bernstein.config.reader.records import Record, Spelling
from bernstein.config.reader.report import Misread, Report, quote
from bernstein.config.reader.shapes import (
    INVALID,
    TEXT,
    TRIMMED,
    JsonSchema,
    Raw,
    Scalar,
    Shape,
    complain,
    read,
)
from bernstein.config.reader.suggest import did_you_mean, nearest
from bernstein.config.reader.text import read_text
from bernstein.config.reader.values import CONTROL_CHARACTER, parse_path
from bernstein.config.reader.version import check_version
from bernstein.errors import InputError
from bernstein.extras.measure.evaluation.cases import Case, CaseDefaults, Suite

GOLDEN = "golden"
MOST_CASES = 10_000


class _Files:
    def read(self, node: Node, report: Report) -> dict[str, str]:
        files = {}
        for key, entry in node.entries().items():
            try:
                path = file_path(key)
            except Misread as error:
                complain(Node(None, entry.line, node.key), error, report)
                continue
            if (text := "" if entry.value is None else read(TEXT, entry, report)) is not INVALID:
                files[path] = text
        return files

    def schema(self) -> JsonSchema:
        return {"type": "object", "additionalProperties": {"type": ["string", "null"]}}


def file_path(text: str) -> str:
    parts = [part for part in parse_path(text).split("/") if part not in ("", ".")]
    if not parts or text.endswith("/") or {".git", ".sdd"} & {part.lower() for part in parts}:
        raise Misread(f"{quote(text)} cannot be a file of a case.", "Name a file outside .git and .sdd.")
    return "/".join(parts)


def case_id(text: str) -> str:
    if not 0 < len(text := text.strip()) <= 200 or CONTROL_CHARACTER.search(text):
        raise Misread(f"{quote(text)} cannot be an id.", "Give one line of at most 200 characters.")
    return text


_ALIASES = {"repo": "repository", "base_commit": "commit", "timeout": "timeout_s", "hidden_tests": "hidden"}
_SHAPES: dict[str, Shape] = {"start": _Files(), "hidden": _Files(), "repository": TRIMMED, "commit": TRIMMED}
_OWN: dict[str, Shape] = {"id": Scalar(case_id), "title": TRIMMED, "reference": _Files()}
_CASE = Dialect({Case: Spelling(_ALIASES | {"name": "id"}, _SHAPES | _OWN)}).record(Case)
_SUITE = Record(
    None,
    {name: _CASE.shapes[name] for name in CaseDefaults.model_fields}
    | {"version": Raw(), "name": TRIMMED, "share_lessons": SWITCH, "cases": Raw()},
    Spelling(_ALIASES),
)


def load_suite(source: str) -> Suite:
    """`source` is a path, or the name of the bundled suite."""
    bundled = source == GOLDEN and not os.path.isfile(source)
    path = Path(__file__).with_name("golden.yaml") if bundled else Path(source)
    report = Report(source)
    if not os.path.lexists(path) and nearest(source, [GOLDEN]) and not path.suffix:
        raise report.fatal(None, "There is no such file.", f"The bundled suite is called `{GOLDEN}`.")
    return parse_suite(read_text(path, report), path, report)


def parse_suite(text: str, path: Path, report: Report) -> Suite:
    root = parse(text, report)
    check_version(root, report)
    try:
        shared = _SUITE.values(root, report)
    except Misread as error:
        raise report.fatal(root.line, error.cause, "A suite has a list under `cases`.") from None
    name, sharing = shared.pop("name", path.stem), shared.pop("share_lessons", False)
    shared.pop("version", None)
    listed = shared.pop("cases").items() if "cases" in shared else []
    if not 0 < len(listed) <= MOST_CASES:
        fix = f"List from 1 to {MOST_CASES:,} under `cases`."
        raise report.fatal(root.line, f"The suite has {len(listed):,} cases.", fix)
    cases, lines = [], dict[str, int]()
    for node in listed:
        if (case := _case(node, shared, path.parent, report)) is None:
            continue
        if case.id in lines:
            report.error(
                node.line, f"The id {quote(case.id)} is on line {lines[case.id]} too.", "Change one."
            )
        lines[case.id] = node.line
        cases.append(case)
    report.raise_problems()
    return Suite(name, tuple(cases), sharing, report.warnings)


def _case(node: Node, shared: dict[str, Any], folder: Path, report: Report) -> Case | None:
    try:
        own = _CASE.values(node, report)
    except Misread as error:
        complain(node, error, report)
        return None
    values = shared | own
    if any(value is INVALID for value in values.values()):
        return None
    values |= {key: shared[key] | own[key] for key in ("start", "hidden") if key in shared and key in own}
    if "repository" in values:
        values["repository"] = str((folder / os.path.expanduser(values["repository"])).absolute())
    case: Case = _CASE.build(values, node.line, report)
    if case is INVALID:
        return None
    for wrong, cause, fix in (
        (not case.test_command, "has no `test_command`", "Give the command that runs its hidden tests."),
        (case.repository and not case.commit, "has no `commit`", "Say where in the repository it starts."),
        (case.commit and not case.repository, "has a commit but no `repository`", "Give its path."),
        (case.commit and not re.fullmatch(r"[^-\s]\S*", case.commit), "has an odd `commit`", "Give a hash."),
    ):
        if wrong:
            report.error(node.line, f"The case {quote(case.id)} {cause}.", fix)
    return case


def narrowed(suite: Suite, patterns: Sequence[str]) -> Suite:
    """To the cases whose ids match, in the suite's order."""

    def matches(name: str, pattern: str) -> bool:
        return name == pattern or fnmatchcase(name, pattern)

    names = [case.id for case in suite.cases]
    for pattern in patterns:
        if not any(matches(name, pattern) for name in names):
            hint = did_you_mean(pattern, names) or f"Its first is {quote(names[0])}."
            raise InputError(f"The suite has no case {quote(pattern)}. {hint}")
    wanted = (case for case in suite.cases if any(matches(case.id, it) for it in patterns))
    return replace(suite, cases=tuple(wanted)) if patterns else suite
