"""A coding task with hidden tests, a suite of them, and the file that lists them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from bernstein.config.fields import (
    CONTROL_CHARACTER,
    Duration,
    Keyword,
    Model,
    Name,
    RepoPath,
    ValueParser,
    parse_path,
)
from bernstein.config.model import Settings, WorktreeSetup
from bernstein.config.permissions import ApprovalSettings
from bernstein.config.reader.models import ModelReader, ValueReader
from bernstein.config.reader.node import INVALID, Node
from bernstein.config.reader.parse import VERSION, check_version, parse
from bernstein.config.reader.problems import BadValue, Problems, quote
from bernstein.config.reader.suggest import did_you_mean, nearest
from bernstein.config.reader.syntax import UNREAD, FileSyntax
from bernstein.config.reader.text import read_text
from bernstein.core.values import fingerprint
from bernstein.errors import InputError
from bernstein.plan.model import Complexity, Plan, Scope, Signal, Task, Trust

GOLDEN = "golden"
GOLDEN_FILE = Path(__file__).with_name("golden.yaml")
MOST_CASES = 10_000
_COMMAND_GATES = ("lint", "type_check", "tests", "build", "security_scan", "dep_audit", "coverage_delta")


class CaseDefaults(Model):
    """What a suite may say once for all of its cases."""

    role: Keyword = "backend"
    scope: Scope = "small"
    complexity: Complexity = "medium"
    trust: Trust = "operator"
    repository: str | None = None
    commit: str | None = None
    start: dict[str, str] = Field(default_factory=dict)
    """Files by path, written over the repository's."""
    gate: str | None = None
    """The check that agents see, in place of the configuration's commands."""
    hidden: dict[str, str] = Field(default_factory=dict)
    test_command: str | None = None
    """Runs the hidden tests. Without one, a case is not graded."""
    expect: str | None = None
    """What its output must hold, so that work which exits early does not pass."""
    timeout_s: Duration = Field(default=300, gt=0, le=86400)


class Case(CaseDefaults):
    """A coding task with hidden tests."""

    id: str
    title: str
    description: str = ""
    files: tuple[RepoPath, ...] = ()
    signals: tuple[Signal, ...] = ()
    hidden_patch: str = ""
    reference: dict[str, str] = Field(default_factory=dict)
    reference_patch: str = ""

    @property
    def fingerprint(self) -> str:
        """Results are paired only if they are for the very same task and tests."""
        apart = {"repository", "reference", "reference_patch"}
        return fingerprint([self.model_dump(mode="json", exclude=apart, exclude_defaults=True)])[:16]

    @property
    def has_reference(self) -> bool:
        return bool(self.reference or self.reference_patch)

    @property
    def task(self) -> Task:
        return Task(**{name: getattr(self, name) for name in Task.model_fields if name in Case.model_fields})

    @property
    def plan(self) -> Plan:
        return Plan(name=self.title, tasks=(self.task,))

    def adapt(self, settings: Settings) -> Settings:
        """Commands and files that were chosen for the user's own project mean nothing in another."""
        # Nobody is there to answer, so nothing waits for leave to land, and any other question expires.
        timeouts = settings.timeouts.model_copy(update={"approval": 0.001})
        settings = settings.model_copy(update={"approvals": ApprovalSettings(), "timeouts": timeouts})
        if self.gate:
            off = dict.fromkeys(_COMMAND_GATES, False) | {f"{it}_command": None for it in _COMMAND_GATES}
            del off["tests_command"]
            own = {"tests": True, "test_command": self.gate, "pipeline": ()}
            own |= {"mutation_testing_command": None}
            gates = settings.quality_gates.model_copy(update=off | own)
            settings = settings.model_copy(update={"quality_gates": gates})
        if not self.repository:
            settings = settings.model_copy(update={"worktree_setup": WorktreeSetup(), "context_files": ()})
        return settings


@dataclass(frozen=True)
class EvalSuite:
    name: str
    cases: tuple[Case, ...]
    share_lessons: bool = False
    """Each case starts with the lessons that those before it taught."""
    warnings: tuple[str, ...] = ()


def _files(node: Node, problems: Problems) -> dict[str, str]:
    files = {}
    for key, entry in node.entries().items():
        try:
            path = file_path(key)
        except BadValue as error:
            Node(None, entry.line, node.key).reject(error, problems)
            continue
        files[path] = "" if entry.value is None else entry.read(_TEXT.read, problems, "")
    return files


def file_path(text: str) -> str:
    parts = [part for part in parse_path(text).split("/") if part not in ("", ".")]
    if not parts or text.endswith("/") or {".git", ".sdd"} & {part.lower() for part in parts}:
        raise BadValue(f"{quote(text)} cannot be a file of a case.", "Name a file outside .git and .sdd.")
    return "/".join(parts)


def case_id(text: str) -> str:
    if not 0 < len(text := text.strip()) <= 200 or CONTROL_CHARACTER.search(text):
        raise BadValue(f"{quote(text)} cannot be an id.", "Give one line of at most 200 characters.")
    return text


_ALIASES = {"repo": "repository", "base_commit": "commit", "timeout": "timeout_s", "hidden_tests": "hidden"}
_TEXT = ValueReader(str, {})
_Files = Annotated[dict[str, str], FileSyntax(read=_files)]
_SHARED = {"start": _Files, "hidden": _Files, "repository": Name, "commit": Name}
_OF_A_CASE = {"id": Annotated[str, ValueParser(case_id)], "title": Name, "reference": _Files}
_OF_A_SUITE = {
    "version": VERSION,
    "name": Name,
    "share_lessons": bool,
    "cases": Annotated[list[Case], UNREAD],
}
_CASE = ModelReader(Case, FileSyntax(_ALIASES | {"name": "id"}, _SHARED | _OF_A_CASE))
_SUITE = ModelReader(CaseDefaults, FileSyntax(_ALIASES, _SHARED | _OF_A_SUITE))


def load_suite(source: str) -> EvalSuite:
    """`source` is a path, or the name of the bundled suite."""
    bundled = source == GOLDEN and not os.path.isfile(source)
    path = GOLDEN_FILE if bundled else Path(source)
    problems = Problems(source)
    if not os.path.lexists(path) and nearest(source, [GOLDEN]) and not path.suffix:
        raise problems.fatal(None, "There is no such file.", f"The bundled suite is called `{GOLDEN}`.")
    return parse_suite(read_text(path, problems), path, problems)


def parse_suite(text: str, path: Path, problems: Problems) -> EvalSuite:
    root = parse(text, problems)
    check_version(root, problems)
    try:
        shared = _SUITE.values(root, problems)
    except BadValue as error:
        raise problems.fatal(root.line, error.cause, "A suite has a list under `cases`.") from None
    name, sharing = shared.pop("name", path.stem), shared.pop("share_lessons", False)
    if _SUITE.build(shared, root, problems) is INVALID:
        raise problems.failure()
    listed = shared.pop("cases").items() if "cases" in shared else []
    if not 0 < len(listed) <= MOST_CASES:
        fix = f"List from 1 to {MOST_CASES:,} under `cases`."
        raise problems.fatal(root.line, f"The suite has {len(listed):,} cases.", fix)
    cases, lines = [], dict[str, int]()
    for node in listed:
        if (case := node.read(partial(_case, shared, path.parent), problems)) is INVALID:
            continue
        if case.id in lines:
            problems.error(
                node.line, f"The id {quote(case.id)} is on line {lines[case.id]} too.", "Change one."
            )
        lines[case.id] = node.line
        cases.append(case)
    problems.raise_errors()
    return EvalSuite(name, tuple(cases), sharing, problems.warnings)


def _case(shared: dict[str, Any], folder: Path, node: Node, problems: Problems) -> Any:
    own = _CASE.values(node, problems)
    values = shared | own
    if any(value is INVALID for value in values.values()):
        return INVALID
    values |= {key: shared[key] | own[key] for key in ("start", "hidden") if key in shared and key in own}
    if "repository" in values:
        values["repository"] = str((folder / os.path.expanduser(values["repository"])).absolute())
    case: Case = _CASE.build(values, node, problems)
    if case is INVALID:
        return INVALID
    for wrong, cause, fix in (
        (not case.test_command, "has no `test_command`", "Give the command that runs its hidden tests."),
        (case.repository and not case.commit, "has no `commit`", "Say where in the repository it starts."),
        (case.commit and not case.repository, "has a commit but no `repository`", "Give its path."),
        (case.commit and not re.fullmatch(r"[^-\s]\S*", case.commit), "has an odd `commit`", "Give a hash."),
    ):
        if wrong:
            problems.error(node.line, f"The case {quote(case.id)} {cause}.", fix)
    return case


def narrowed(suite: EvalSuite, patterns: Sequence[str]) -> EvalSuite:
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
