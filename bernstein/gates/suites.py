"""A project's test command: how to make it run only some tests, and what a run of it showed."""

import posixpath
import re
import shlex
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeVar

import anyio

from bernstein.config.model import GateSpec, QualityGates
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.catalog import time_limit
from bernstein.gates.changed_tests import with_scripts_executable
from bernstein.gates.command import judge
from bernstein.gates.contract import Edits, Tree
from bernstein.gates.failed_tests import plain
from bernstein.gates.files import decode
from bernstein.gates.shell import steps, unwrapped, working_steps
from bernstein.gates.tool_settings import SOURCES, parse, table

T = TypeVar("T")

MOST_SELECTED = 200
_SCRIPT = r"\.[cm]?[jt]sx?$"
_A_TEST_FAILED = (
    r"(?m)\b[1-9]\d* (?:failed|failing|failures?|errors?)\b|^FAILED \(|^(?:--- )?FAIL\b(?! Required)|^ FAIL "
    r"|^[#ℹ] fail +[1-9]|^ *not ok |^error(?:\[E\d+\])?: (?!test failed)|^ *(?:\w+\.)*\w*Error\b.*: "
)
_TESTS_PASSED = r"(?m)\b[1-9]\d* (?:passed|passing)\b|^OK\b|^ok\s|^[#ℹ] pass +[1-9]|\b0 failures\b"
_COVERAGE = (
    r"(?i)required test coverage|coverage failure|ERROR: Coverage |coverage threshold|minimum coverage"
)
_NOTHING_RAN = (
    r"(?m)^(?:=+ )?(?:no tests ran|\d+ (?:deselected|warnings?)(?:, \d+ warnings?)?) in |^NO TESTS RAN"
    r"|^No test(?:s| files) found|^Error: No test files found"
)
# Runs that overlap can cause these, whatever the code.
_ACCIDENT = (
    r"(?i)address already in use|EADDRINUSE|No space left on device|Cannot allocate memory|\A\s*Killed\s*\Z"
)


class SuiteOutcome(Enum):
    PASSED = auto()
    FAILED = auto()
    TIMED_OUT = auto()
    UNCLEAR = auto()
    """It ran no test, or failed for a reason that says nothing of the code."""


@dataclass(frozen=True)
class SuiteRun:
    outcome: SuiteOutcome
    summary: str
    output: str
    failed: frozenset[str]
    """Empty where the output does not name every failing test."""

    @property
    def passed(self) -> bool:
        return self.outcome is SuiteOutcome.PASSED

    @property
    def is_conclusive(self) -> bool:
        return self.outcome is not SuiteOutcome.UNCLEAR

    @property
    def shows_a_failing_test(self) -> bool:
        return bool(self.failed or re.search(_A_TEST_FAILED, self.output))


def is_an_accident(output: str) -> bool:
    return re.search(_ACCIDENT, output) is not None


def _read(result: GateResult, *, timed_out: bool = False) -> SuiteRun:
    output = plain(result.output)
    names, outcome = frozenset(result.failed_tests or ()), SuiteOutcome.FAILED
    by_a_test = names or re.search(_A_TEST_FAILED, re.sub(rf"{_COVERAGE}.*", "", output))
    if timed_out:
        outcome = SuiteOutcome.TIMED_OUT
    elif result.status is GateStatus.PASSED:
        outcome = SuiteOutcome.PASSED
    elif (
        result.status in (GateStatus.COULD_NOT_RUN, GateStatus.FLAKY)
        or is_an_accident(output)
        or (re.search(_NOTHING_RAN, output) and not names)
    ):
        outcome = SuiteOutcome.UNCLEAR
    elif re.search(_COVERAGE, output) and not by_a_test:
        outcome = SuiteOutcome.PASSED  # Part of a suite seldom reaches the whole one's coverage.
    elif re.search(_TESTS_PASSED, output) and not by_a_test:
        outcome = SuiteOutcome.UNCLEAR  # A later step failed.
    return SuiteRun(outcome, result.summary, output, names)


@dataclass(frozen=True)
class SelectedTests:
    """Tests in one file."""

    path: str
    names: Sequence[str]


Selector = Callable[[Sequence[str], list[str], list[str]], list[str] | None]
"""From a runner's arguments, the tests' names and their files: more arguments, or None to run everything.

They only ever filter what the command would run anyway, so a test that the suite leaves out stays out.
"""


def _has(arguments: Sequence[str], pattern: str) -> bool:
    return any(re.match(pattern, argument) for argument in arguments)


def _any_of(texts: list[str]) -> str:
    return "|".join(re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text) for text in texts)


def _pytest(arguments: Sequence[str], names: list[str], files: list[str]) -> list[str] | None:
    return ["-k", " or ".join(names)] if names and not _has(arguments, r"-\w*k|--$") else None


def _unittest(arguments: Sequence[str], names: list[str], files: list[str]) -> list[str] | None:
    return [word for name in names for word in ("-k", name)] if not _has(arguments, "-k") else None


def _go(arguments: Sequence[str], names: list[str], files: list[str]) -> list[str] | None:
    return ["-run", f"^({_any_of(names)})$"] if names and not _has(arguments, r"--?(?:run|args)") else None


def _cargo(arguments: Sequence[str], names: list[str], files: list[str]) -> list[str] | None:
    return ["--", *names] if names and not _has(arguments, r"[^-]|--$") else None


def _mocha(arguments: Sequence[str], names: list[str], files: list[str]) -> list[str] | None:
    is_literal = names and not any(re.search(r"\$\{|\\", name) or not name for name in names)
    is_filtered = _has(arguments, r"-[gfi]$|--(?:f?grep|invert)")
    return [f"--grep=(?:{_any_of(names)})"] if is_literal and not is_filtered else None


def _names_no_files(arguments: Sequence[str]) -> bool:
    """More paths would add to those that the command names."""
    takes_a_value = r"-c|--(?:config|env|environment|reporter|format|import|require|test-reporter)"
    pairs = zip(["", *arguments], arguments, strict=False)
    return all(it.startswith("-") or it == "run" or re.fullmatch(takes_a_value, last) for last, it in pairs)


def _jest(arguments: Sequence[str], names: list[str], files: list[str]) -> list[str] | None:
    # An option that takes a list would swallow the pattern.
    is_plain = _names_no_files(arguments) and not _has(arguments, r"--(?:test[-P]|projects|select|reporters)")
    return [_any_of(files)] if is_plain else None


def _vitest(arguments: Sequence[str], names: list[str], files: list[str]) -> list[str] | None:
    is_plain = _names_no_files(arguments) and not _has(arguments[-1:], r"--(?!run$|globals$)[^=]*$")
    return files if is_plain else None


def _node(arguments: Sequence[str], names: list[str], files: list[str]) -> list[str] | None:
    found_by_default = r"(?:(?:.*/)?test/.*|(?:.*/)?(?:test(?:-[^/]*)?|[^/]*[._-]test))\.[cm]?js"
    are_found = all(
        re.fullmatch(found_by_default, file) and not re.search(r"(?:^|/)\.", file) for file in files
    )
    return files if "--test" in arguments and _names_no_files(arguments) and are_found else None


def _rspec(arguments: Sequence[str], names: list[str], files: list[str]) -> list[str] | None:
    are_found = all(re.fullmatch(r"spec/.*_spec\.rb", file) for file in files)
    return files if _names_no_files(arguments) and are_found and not _has(arguments, ".*pattern") else None


@dataclass(frozen=True)
class Runner:
    command: str
    files: str
    select: Selector
    settings: tuple[str, ...] = ()
    own_filter: str = ""
    """In those files, what a selection would replace."""

    @property
    def name(self) -> str:
        return self.select.__name__.lstrip("_")


_PYTHON = r"(?:python[\d.]*|coverage run)(?: -\S+| dev| error)*?"
_PYTEST_SETTINGS = tuple(source.partition("#")[0] for source in SOURCES["pytest"])
_MOCHA_SETTINGS = (
    "package.json",
    *(f".mocharc.{it}" for it in ("js", "cjs", "json", "jsonc", "yml", "yaml")),
)
_RUNNERS = (
    Runner(rf"(?:{_PYTHON} -m )?py\.?test", r"\.py$", _pytest, _PYTEST_SETTINGS, r"""[\s"'=]-k"""),
    Runner(rf"{_PYTHON} (?:-m unittest|manage\.py test)", r"\.py$", _unittest),
    Runner("go test", r"\.go$", _go),
    Runner("cargo test", r"\.rs$", _cargo),
    Runner("_?mocha", _SCRIPT, _mocha, _MOCHA_SETTINGS, r"""grep["']?\s*:"""),
    Runner("jest", _SCRIPT, _jest),
    Runner("vitest", _SCRIPT, _vitest),
    Runner("node(?= .*--test| --test)", _SCRIPT, _node),
    Runner("rspec", r"\.rb$", _rspec, (".rspec",), "pattern"),
)
_LAUNCHER = r"(?:(?:bundle|pnpm) exec |(?:c8|nyc|cross-env)(?: -\S+| \w+=\S*)* )*(?:\S*/)?"


def _last_words(command: str) -> tuple[str, ...]:
    """The step that more arguments would go to."""
    found = steps(command)
    is_open = found and found[-1].is_last and not re.search(r"[#`]|<<|[)}]\s*$", command)
    return unwrapped(found[-1].words) if is_open else ()


def find_runner(command: str, package_json: str) -> tuple[Runner, list[str], str] | None:
    """With its arguments, and what must come before any more of them."""
    words, separator = _last_words(command), ""
    if script := re.fullmatch(r"(npm|pnpm|yarn|bun(?= run)) (?:run )?(\S+)", " ".join(words)):
        line = str(table(parse("package.json", package_json), "scripts").get(script[2], ""))
        if any(step.folder != "." for step in steps(line)):
            return None
        words, separator = _last_words(line), " --" if script[1] == "npm" else ""
    for runner in _RUNNERS:
        if found := re.match(rf"{_LAUNCHER}(?:{runner.command})(?= |$)", " ".join(words)):
            return runner, list(words[len(found[0].split()) :]), separator
    return None


@dataclass(frozen=True)
class Suite:
    spec: GateSpec
    config: QualityGates

    @property
    def command(self) -> str:
        return self.spec.command or ""

    @property
    def folder(self) -> str:
        return next((step.folder for step in reversed(working_steps(self.command))), ".")

    async def _text(self, tree: Tree, name: str) -> str:
        path = posixpath.normpath(f"{self.folder}/{name}")
        return decode(await tree.read(path)) if path in await tree.paths() else ""

    async def _runner(self, tree: Tree) -> tuple[Runner, list[str], str] | None:
        return find_runner(self.command, await self._text(tree, "package.json"))

    def reaches(self, path: str) -> bool:
        """Whether that file may be one of this suite's. Only a folder of its own rules one out."""
        folders = {step.folder for step in working_steps(self.command)}
        return any(it.startswith((".", "/", "$")) or path.startswith(f"{it}/") for it in folders or ".")

    async def only(self, wanted: Collection[SelectedTests], tree: Tree) -> str:
        """A command for those tests. Where the runner cannot be told, the whole one."""
        if not wanted or not (found := await self._runner(tree)):
            return self.command
        runner, arguments, separator = found
        if not all(re.search(runner.files, it.path) for it in wanted):
            return self.command
        names = sorted({name for it in wanted for name in it.names}) if all(it.names for it in wanted) else []
        files = sorted({posixpath.relpath(f"/{it.path}", f"/{self.folder}") for it in wanted})
        if max(len(names), len(files)) > MOST_SELECTED or _has(files, r"-|\.\."):
            return self.command
        for name in runner.settings:
            if re.search(runner.own_filter, await self._text(tree, name)):
                return self.command
        more = runner.select(arguments, names, files)
        return f"{self.command.rstrip()}{separator} {shlex.join(more)}" if more else self.command

    async def run(self, tree: Tree, command: str, edits: Edits | None = None) -> SuiteRun:
        """Without edits, the whole suite is not run again where its gate has run it."""
        if edits is None and command == self.command and (known := await tree.known_result(self.spec)):
            return _read(known)
        limit, edits = time_limit(self.spec, self.config), edits or {}
        result = await tree.shell(with_scripts_executable(command, edits), timeout=limit, edits=edits)
        return _read(judge(self.spec, self.config, result), timed_out=result.exit_code is None)


async def run_all(spec: GateSpec, calls: Sequence[Callable[[], Awaitable[T]]]) -> list[T]:
    """At once, unless that gate must run alone."""
    if spec.exclusive:
        return [await call() for call in calls]
    results: dict[int, T] = {}
    errors: list[Exception] = []

    async def one(index: int) -> None:
        try:
            results[index] = await calls[index]()
        except (
            Exception
        ) as error:  # Callers know a failed setup or a full disk by its type, which a group hides.
            errors.append(error)
            group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        for index in range(len(calls)):
            group.start_soon(one, index)
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(calls))]
