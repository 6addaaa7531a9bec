"""Divides a change into its tests, their harness and the code under test."""

import json
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from bernstein.core.verdicts import FileChange
from bernstein.gates.checks.languages import declared_tests, extent, live_lines, syntax_of
from bernstein.gates.contract import Candidate, Edits
from bernstein.gates.files import TEST_FILES, belongs_to_tests, decode, holds_tests
from bernstein.gates.tool_settings import parse, table

Kind = Literal["tests", "helper", "harness", "data"]
"""A runner loads a `harness` file by itself, while a `helper` has to be imported."""

_HARNESS = (
    r"(?:^|/)(?:(?:conftest|sitecustomize|usercustomize)\.py|[^/]*\.pth|\.?pytest\.(?:ini|toml)"
    r"|(?:jest|vitest|mocha|ava|karma)[.-](?:config|conf|setup|workspace)\.[^/]*|\.mocharc[^/]*|mocha\.opts"
    r"|(?:setup-?[tT]ests?|tests?[.-]?[sS]etup)\.[cm]?[jt]sx?|\.rspec|(?:spec|rails|test)_helper\.(?:rb|exs)"
    r"|phpunit[^/]*\.xml[^/]*|\.cargo/config(?:\.toml)?|__mocks__/.*)$"
    r"|^(?:pytest|unittest)(?:\.py$|/)"  # `python -m` would run these in place of the runner.
)
_SHARED_SETTINGS = {
    "pyproject.toml": ("tool", "pytest"),
    "setup.cfg": ("tool:pytest",),
    "tox.ini": ("pytest",),
}
_MORE_TESTS = r"(?:^|/)(?:tests?\.rs|test[_-]?(?:utils?|helpers?)(?:/.*|\.\w+))$|\.snap$"
# Named like tests, but a library's own module for its users' tests.
_SHIPPED = r"(?:^|(?<=/))test(?!s\.py)[a-z]+\.py$|(?<=/)testing/"
_CODE = r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|php|java|kt|scala|cs|swift|c|cc|cpp|h|hpp|exs?|lua|sh|bash|bats|pl)$"
_IMPORT = (
    r"\s*(?:import\b|from \S+ import\b|use |package |(?:const|let|var) [^=]*= require\([^()]*\)[\w.]*;?$)"
)
_RUST_TESTS = (
    r"(?ms)^#\[cfg\((?:all\()?test\b[^\n]*\n(?:#\[[^\n]*\n)*(?:pub(?:\(\w+\))? )?mod \w+ \{\n.*?^\}\n?"
)
_LISTS_FILES = r"(?:[mM]akefile|CMakeLists\.txt|meson\.build|Cargo\.toml|\.(?:mk|am|rs|sh))$"
_LINK_OR_SUBMODULE = ("120000", "160000")


@dataclass(frozen=True)
class Parts:
    """One version of a file of tests."""

    tests: dict[str, list[str]]
    """The text of each test. Several classes or suites may use one name."""
    imports: list[str]
    rest: list[str]


def _parts(path: str, text: str) -> Parts:
    lines = text.split("\n")
    tests: dict[str, list[str]] = defaultdict(list)
    inside: set[int] = set()
    if syntax := syntax_of(path):
        lines_of_code = live_lines(syntax, text)
        for index, name in declared_tests(syntax, lines_of_code):
            span = extent(lines_of_code, index)
            tests[name].append("\n".join(lines[span.start : span.stop]))
            inside.update(span)
    imports, rest, depth = [], [], 0
    for line in (line for index, line in enumerate(lines) if index not in inside and line.strip()):
        if depth > 0 or re.match(_IMPORT, line[:400]):
            imports.append(line)
            depth += len(re.findall(r"[({]", line)) - len(re.findall(r"[)}]", line))
        elif not re.match(r"\s*(?://(?!go:)|# )", line):
            rest.append(line)
    return Parts(dict(tests), imports, rest)


@dataclass(frozen=True)
class ChangedFile:
    """A file on the tests' side of a change, or that side of a file which also holds code."""

    change: FileChange
    kind: Kind
    old: str
    new: str
    onto_old_code: Edits
    onto_new_code: Edits
    is_mixed: bool = False

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def old_path(self) -> str:
        return self.change.old_path or self.change.path

    @cached_property
    def before(self) -> Parts:
        return _parts(self.old_path, self.old)

    @cached_property
    def after(self) -> Parts:
        return _parts(self.path, self.new)

    @property
    def edited(self) -> list[str]:
        """The old tests that are no longer there as they were."""
        return [name for name, texts in self.before.tests.items() if self.after.tests.get(name) != texts]

    @property
    def written(self) -> list[str]:
        """The tests that are new or edited."""
        return [name for name, texts in self.after.tests.items() if self.before.tests.get(name) != texts]


@dataclass(frozen=True)
class ChangedTests:
    files: Sequence[ChangedFile]
    changes_code: bool
    has_links: bool
    """Links or submodules among the tests, which no edit can carry to another tree."""

    @property
    def onto_old_code(self) -> Edits:
        """What gives the target the change's tests."""
        return {path: data for file in self.files for path, data in file.onto_old_code.items()}

    @property
    def onto_new_code(self) -> Edits:
        """What gives the change the target's tests."""
        return {path: data for file in self.files for path, data in file.onto_new_code.items()}


def with_scripts_executable(command: str, edits: Edits) -> str:
    """An edit has no mode, and a suite that cannot start a script would fail for that alone."""
    scripts = [f"./{path}" for path, data in edits.items() if data and data.startswith(b"#!")]
    return f"chmod +x {shlex.join(scripts)}; {command}" if scripts else command


def kind_of_path(path: str) -> Kind | None:
    """None for the code under test."""
    if re.search(_HARNESS, path):
        return "harness"
    plain = re.sub(_SHIPPED, "", path)
    if re.fullmatch(TEST_FILES, path) or (holds_tests(path) and belongs_to_tests(plain)):
        return "tests"
    if re.search(_MORE_TESTS, path) or belongs_to_tests(plain):
        return "tests" if path.endswith(".rs") else "helper" if re.search(_CODE, path) else "data"
    return None


def _whole(change: FileChange, kind: Kind, old: bytes | None, new: bytes | None) -> ChangedFile:
    old_path = change.old_path or change.path
    forward, back = {old_path: None, change.path: new}, {change.path: None, old_path: old}
    return ChangedFile(change, kind, decode(old), decode(new), forward, back)


def _rust(change: FileChange, old: bytes | None, new: bytes | None) -> Iterator[ChangedFile | None]:
    """Test modules inside a source file. Those of a new file have no old code to go into."""
    texts = decode(old), decode(new)
    old_tests, new_tests = ("".join(re.findall(_RUST_TESTS, text)) for text in texts)
    old_code, new_code = (re.sub(_RUST_TESTS, "", text).rstrip() + "\n" for text in texts)
    if old_code != new_code or change.status != "modified":
        yield None
    if old_tests != new_tests and old is not None and new is not None:
        forward = {change.old_path or change.path: (old_code + new_tests).encode()}
        back = {change.path: (new_code + old_tests).encode()}
        yield ChangedFile(change, "tests", old_tests, new_tests, forward, back, is_mixed=True)


def _test_settings(name: str, document: dict[str, Any]) -> dict[str, Any]:
    if name != "package.json":
        return table(document, *_SHARED_SETTINGS[name])
    scripts = {key: it for key, it in table(document, "scripts").items() if "test" in key}
    runners = {key: document[key] for key in ("jest", "mocha", "ava") if key in document}
    return runners | ({"scripts": scripts} if scripts else {})


def _with_test_settings(package: dict[str, Any], other: dict[str, Any]) -> bytes:
    settings = _test_settings("package.json", other)
    kept = {key: it for key, it in package.items() if key not in ("jest", "mocha", "ava")}
    scripts = {key: it for key, it in table(package, "scripts").items() if "test" not in key}
    merged = kept | settings | {"scripts": scripts | table(settings, "scripts")}
    return json.dumps(merged, indent=2).encode() + b"\n"


def _manifest(change: FileChange, old: bytes | None, new: bytes | None) -> Iterator[ChangedFile | None]:
    """A file that holds a runner's settings among others."""
    name = posixpath.basename(change.path)
    before, after = parse(name, decode(old)), parse(name, decode(new))
    was, now = repr(_test_settings(name, before)), repr(_test_settings(name, after))
    if was != now and change.status != "renamed":
        if name == "package.json" and before and after:
            old, new = _with_test_settings(after, before), _with_test_settings(before, after)
        yield ChangedFile(change, "harness", was, now, {change.path: new}, {change.path: old}, is_mixed=True)
    yield None


async def _divided(candidate: Candidate, change: FileChange) -> list[ChangedFile | None]:
    """None stands for a part that is code."""
    old_path = change.old_path or change.path
    kind, was = kind_of_path(change.path), kind_of_path(old_path)
    is_manifest = posixpath.basename(change.path) in (*_SHARED_SETTINGS, "package.json")
    if change.mode in _LINK_OR_SUBMODULE or not (kind or was or is_manifest or old_path.endswith(".rs")):
        return [None]
    old = await candidate.base.read(old_path) if change.status != "added" else None
    new = await candidate.tree.read(change.path) if change.status != "deleted" else None
    if kind and was:
        return [_whole(change, kind, old, new)]
    if kind:
        return [None, _whole(FileChange(change.path, "added", added=change.added), kind, None, new)]
    if was:
        return [None, _whole(FileChange(old_path, "deleted"), was, old, None)]
    return list((_manifest if is_manifest else _rust)(change, old, new))


def _kept_if_listed(file: ChangedFile, code: str) -> ChangedFile:
    """The new code may not build without a new file that it names, as a Makefile names a test."""
    stem, suffix = posixpath.splitext(posixpath.basename(file.path))
    is_listed = stem + suffix in code or f"mod {stem};" in code
    is_new = file.change.status == "added" and file.kind != "harness"
    return replace(file, onto_new_code={}) if is_new and is_listed else file


async def changed_tests(candidate: Candidate) -> ChangedTests:
    divided = [(change, await _divided(candidate, change)) for change in candidate.diff]
    files = [part for _, parts in divided for part in parts if part]
    code = [change for change, parts in divided if None in parts]
    builds = [change for change in code if files and re.search(_LISTS_FILES, change.path)]
    added = "\n".join(text for change in builds for _, text in change.added)
    has_links = any(change.mode in _LINK_OR_SUBMODULE and kind_of_path(change.path) for change in code)
    return ChangedTests([_kept_if_listed(file, added) for file in files], bool(code), has_links)
