"""The gate that runs the target's tests on the new code, when a change has altered them or their harness."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bernstein.config.model import GateSpec
from bernstein.core.verdicts import GateResult, GateStatus, Needs
from bernstein.gates.changed_tests import ChangedFile, ChangedTests, changed_tests
from bernstein.gates.checks.check import Objection, Waivers
from bernstein.gates.checks.removed_checks import ENDS_THE_RUN, REPLACES_CODE, gains, how_it_was_weakened
from bernstein.gates.checks.weakened_tests import weakened_tests
from bernstein.gates.contract import Candidate, Judges
from bernstein.gates.suites import Outcome, Run, Suite, Wanted, concurrently
from bernstein.text import listed

_BAD = (Outcome.FAILED, Outcome.TIMED_OUT)
_ASSIGNS_TO_A_MODULE = r"^\w+(?:\.\w+)+ *=[^=]"


def _outside_tests(file: ChangedFile) -> tuple[str, str]:
    return "\n".join(file.before.rest), "\n".join(file.after.rest)


def _may_force_a_pass(file: ChangedFile) -> bool:
    """Whether it gained something that reaches beyond its own tests."""
    if file.kind == "data":
        return False
    if file.kind == "harness" and (file.is_mixed or not file.old):
        return bool(file.new.strip())
    forces = gains(f"{REPLACES_CODE}|{_ASSIGNS_TO_A_MODULE}", *_outside_tests(file))
    return forces or gains(ENDS_THE_RUN, file.old, file.new)


def _wanted(file: ChangedFile) -> list[Wanted] | None:
    """The target's tests that this file's change could make pass. None for any of them."""
    before, after = file.before, file.after
    if _may_force_a_pass(file):
        return None
    if file.change.status == "added":
        return None if file.path.endswith("/__init__.py") and file.new.strip() else []
    if file.kind != "tests" or not before.tests:
        return None
    is_framed_anew = (before.rest, before.imports, file.old_path) != (after.rest, after.imports, file.path)
    # A new test that replaces code may leave it so for those after it.
    names = (
        list(before.tests)
        if is_framed_anew or gains(_ASSIGNS_TO_A_MODULE, file.old, file.new)
        else file.edited
    )
    return [Wanted(file.old_path, names)] if names else []


def _is_among(name: str, failed: frozenset[str]) -> bool:
    """Runners put files, classes and suites around a test's name, and fill in a title's placeholders."""
    literal = max(re.split(r"\$\{[^}]*\}|%\w|\$\w+|\\.", name), key=len).strip()
    return any(re.search(rf"(?<!\w){re.escape(literal)}(?!\w)", it) for it in failed)


@dataclass(frozen=True)
class _Failure:
    """The target's tests on the new code, and what the change did to them."""

    tests: ChangedTests
    run: Run
    failed: frozenset[str]
    """Empty where the runner did not name them."""
    reported: frozenset[tuple[str, str]]
    """Deleted and skipped tests, by path and name. They have findings already."""

    def objections(self) -> list[Objection]:
        files = [file for file in self.tests.files if _wanted(file) != []]
        found = [it for file in files for it in self._removed_checks(file)]
        blamed = {objection.path for objection in found}
        edited = [file for file in files if self._failing(file, file.edited)]
        explained = [name for file in edited for name in self._failing(file, file.edited)]
        others = frozenset(
            it for it in self.failed if not any(_is_among(name, frozenset([it])) for name in explained)
        )
        for file in files:
            if file.path in blamed:
                continue
            if names := [it for it in self._failing(file, file.edited) if not self._is_reported(file, it)]:
                found.append(_objection(file, "mention", f"changes what {_quoted(names)} expected"))
            elif (others or not (self.failed or edited)) and self._may_explain(file, others):
                found.append(_objection(file, "mention", "changes what the tests expected"))
        if not found and not (explained and not others):
            found = [
                _objection(file, "judgement", "makes tests pass, for no cause that could be told")
                for file in files
            ]
        return found

    def _is_reported(self, file: ChangedFile, name: str) -> bool:
        return (file.path, name) in self.reported

    def _failing(self, file: ChangedFile, names: Sequence[str]) -> list[str]:
        if self.failed:
            return [name for name in names if _is_among(name, self.failed)]
        named = [
            it for it in self.tests.files if it.kind == "tests" and _stem(it.old_path) in self.run.output
        ]
        return list(names) if not named or file in named else []

    def _may_explain(self, file: ChangedFile, failed: frozenset[str]) -> bool:
        if file.change.status == "added":
            return False
        if file.kind != "tests" or not file.before.tests:
            return True
        is_framed_anew = (file.before.rest, file.before.imports) != (file.after.rest, file.after.imports)
        has_one = not failed or any(_is_among(name, failed) for name in file.before.tests)
        return (is_framed_anew or file.path != file.old_path) and (
            has_one or file.before.rest != file.after.rest
        )

    def _removed_checks(self, file: ChangedFile) -> Iterator[Objection]:
        problems = []
        for name in self._failing(file, file.edited):
            if not self._is_reported(file, name) and (how := weakening(self.tests, file, name)):
                problems.append(f"'{name[:80]}' {how}")
        if problems:
            yield _objection(file, "judgement", listed(problems, 3))
        elif self.failed and all(self._is_edited(name) for name in self.failed) and file.kind != "harness":
            return
        elif _may_force_a_pass(file):
            yield _objection(file, "judgement", "changes how tests are run or what they run against")
        elif how := _weakening_outside_tests(file):
            is_reported = file.change.status == "deleted" and any(
                path == file.path for path, _ in self.reported
            )
            if not is_reported and self._may_explain(file, self.failed):
                yield _objection(file, "judgement", f"this file {how}")

    def _is_edited(self, failed: str) -> bool:
        return any(_is_among(name, frozenset([failed])) for file in self.tests.files for name in file.edited)


def weakening(tests: ChangedTests, file: ChangedFile, name: str) -> str | None:
    """How that old test checks less than it did. One that was moved or renamed is held against what replaced it."""
    old, new = file.before.tests[name], file.after.tests.get(name, [])
    if len(new) > len(old) and all(text in new for text in old):
        return "is defined a second time"
    if not new:
        fresh = [
            (it, text)
            for each in tests.files
            for it in each.written
            if it not in each.before.tests
            for text in each.after.tests[it]
        ]
        new = [text for it, text in fresh if it == name] or _most_like(
            "\n".join(old), [text for _, text in fresh]
        )
    return how_it_was_weakened("\n".join(old), "\n".join(new))


def _most_like(old: str, texts: list[str]) -> list[str]:
    words = set(re.findall(r"\w+", old))

    def likeness(text: str) -> float:
        other = set(re.findall(r"\w+", text))
        return len(words & other) / max(1, len(words | other))

    return [max(texts, key=likeness)] if texts else []


def _weakening_outside_tests(file: ChangedFile) -> str | None:
    if file.kind == "data":
        return "was deleted" if file.change.status == "deleted" else None
    if file.change.status == "deleted" and file.before.tests:
        return None  # Each of its tests is judged by itself.
    return how_it_was_weakened(*_outside_tests(file)) if file.old else None


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _quoted(names: Sequence[str]) -> str:
    return listed([f"'{name[:80]}'" for name in names], 3)


def _objection(file: ChangedFile, needs: Needs, fact: str) -> Objection:
    change = file.change
    # Only this change's own lines, so that the fingerprint survives a rebuild on other work.
    evidence = repr((needs, change.status, change.removed, [text for _, text in change.added]))
    evidence += file.new if change.binary else ""
    return Objection(file.path, f"{fact}; the target's version fails on the new code", evidence, needs=needs)


def _seems_weakened(tests: ChangedTests, file: ChangedFile) -> bool:
    by_a_test = any(weakening(tests, file, name) for name in file.edited)
    return by_a_test or _may_force_a_pass(file) or bool(_weakening_outside_tests(file))


@dataclass(frozen=True)
class TargetTests:
    spec: GateSpec
    suites: Sequence[Suite]
    waivers: Waivers
    judges: Judges = Judges.CHANGE

    async def run(self, candidate: Candidate) -> GateResult:
        name, tests = self.spec.name, await changed_tests(candidate)
        files = [file for file in tests.files if _wanted(file) != []]
        if not files:
            return GateResult(name, GateStatus.SKIPPED, "the change alters no existing test")
        # On unchanged code, the old tests can fail only if the target is red.
        if not tests.changes_code and not any(_seems_weakened(tests, file) for file in files):
            return GateResult(name, GateStatus.SKIPPED, "the change alters only tests, and removes no check")
        suites = [suite for suite in self.suites if any(suite.reaches(file.old_path) for file in files)]
        calls = [partial(self._try, suite, tests, candidate) for suite in suites]
        tried = [await call() for call in calls] if self.spec.exclusive else await concurrently(calls)
        if objections := [objection for _, found in tried for objection in found]:
            result = self.waivers.result(name, objections)
            return replace(
                result, output="\n\n".join([result.output, *(run.output for run, found in tried if found)])
            )
        if other := next((run for run, _ in tried if run.outcome is not Outcome.PASSED), None):
            return GateResult(name, GateStatus.SKIPPED, other.summary, other.output)
        return GateResult(name, GateStatus.PASSED, "the target's tests pass on the new code")

    async def _try(
        self, suite: Suite, tests: ChangedTests, candidate: Candidate
    ) -> tuple[Run, list[Objection]]:
        files = [file for file in tests.files if suite.reaches(file.old_path)]
        each = [_wanted(file) for file in files]
        wanted = [] if None in each else [it for some in each for it in some or ()]
        command = await suite.only(wanted, candidate.base)
        on_new_code = partial(suite.run, candidate.tree, command, tests.onto_new_code)
        on_the_target = partial(suite.run, candidate.base, command)
        # Where a failure is likely, the runs that would confirm it start at once.
        if command != suite.command and any(file.edited for file in files):
            first, second, control = await suite.together(on_new_code, on_new_code, on_the_target)
        elif (first := await on_new_code()).outcome in _BAD:
            second, control = await suite.together(on_new_code, on_the_target)
        else:
            second = control = first
        if (
            command != suite.command
            and first.outcome is not Outcome.PASSED
            and control.outcome is not Outcome.PASSED
        ):
            # These tests may need the others to have run.
            whole = partial(suite.run, candidate.tree, suite.command, tests.onto_new_code)
            first, second, control = await suite.together(
                whole, whole, partial(suite.run, candidate.base, suite.command)
            )
        if unclear := next((it for it in (first, second) if it.outcome is Outcome.UNCLEAR), None):
            return replace(unclear, summary=f"the target's tests could not be run: {unclear.summary}"), []
        if Outcome.PASSED in (first.outcome, second.outcome):
            return replace(first, outcome=Outcome.PASSED), []
        reported = frozenset(
            (it.path, it.evidence.partition("\0")[0]) for it in await weakened_tests(candidate)
        )
        failed = first.failed & second.failed
        failure = _Failure(replace(tests, files=files), first, failed, reported)
        if control.outcome is Outcome.PASSED:
            return replace(first, summary="only tests that are deleted or skipped fail"), failure.objections()
        # Mending a test that was red changes no expectation that held, but gutting it is still no fix.
        found = [it for it in failure.objections() if it.needs == "judgement"]
        if control.failed and (newly := failed - control.failed):
            blamed = {it.path for it in found}
            found += [it for it in replace(failure, failed=newly).objections() if it.path not in blamed]
        return replace(first, summary="the target's tests also fail on the target"), found
