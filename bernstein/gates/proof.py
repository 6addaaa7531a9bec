"""The gates that show whether a change did something, beyond breaking nothing."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from bernstein.config.model import GateSpec, QualityGates
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.catalog import OWN_TESTS, TARGET_TESTS, kind_of
from bernstein.gates.changed_tests import ChangedFile, ChangedTests, changed_tests, kind_of_path
from bernstein.gates.checks.check import Waivers
from bernstein.gates.contract import Candidate, GatePlugin, Judges
from bernstein.gates.missing import missing_package
from bernstein.gates.suites import SelectedTests, Suite, SuiteOutcome, SuiteRun, run_all
from bernstein.gates.target_tests import TargetTests


def proof_gates(specs: Sequence[GateSpec], config: QualityGates, waived: Collection[str]) -> list[GatePlugin]:
    """None where the project has no test command."""
    suites = [Suite(spec, config) for spec in specs if kind_of(spec) == "tests" and spec.command]
    exclusive = any(suite.spec.exclusive for suite in suites)
    gates: list[GatePlugin] = []
    if suites:
        gates.append(OwnTests(GateSpec(name=OWN_TESTS, required=False, exclusive=exclusive), suites))
    if required := [suite for suite in suites if suite.spec.required]:
        spec = GateSpec(name=TARGET_TESTS, exclusive=exclusive)
        gates.append(TargetTests(spec, required, Waivers(config.allow, waived)))
    return gates


def _wanted(file: ChangedFile) -> list[SelectedTests] | None:
    """The tests that this file's change adds or edits. None if they may be any of the suite's."""
    if not file.new.strip() or (not file.change.added and not file.change.binary):
        return []
    if file.kind != "tests":
        return None if file.kind == "data" or file.old else []
    if file.before.rest != file.after.rest:  # Such as a table of cases.
        return [SelectedTests(file.path, list(file.after.tests))]
    return [SelectedTests(file.path, file.written)] if file.written else []


@dataclass(frozen=True)
class OwnTests:
    """Runs the change's tests on the old code."""

    spec: GateSpec
    suites: Sequence[Suite]
    judges: Judges = Judges.CHANGE

    async def run(self, candidate: Candidate) -> GateResult:
        tests = await changed_tests(candidate)
        files = [file for file in tests.files if file.kind != "harness" and _wanted(file) != []]
        suites = [suite for suite in self.suites if any(suite.reaches(file.path) for file in files)]
        if not suites:
            return self._no_proof("the change adds or edits no test")
        if not tests.changes_code:
            return self._no_proof("the change alters nothing but tests")
        if tests.has_links:
            return self._no_proof(
                "its tests come with a link or a submodule, which the old code cannot be given"
            )
        calls = [partial(self._try, suite, tests, files, candidate) for suite in suites]
        results = await run_all(self.spec, calls)
        return next((result for result in results if result.proves), results[0])

    def _no_proof(self, reason: str, run: SuiteRun | None = None) -> GateResult:
        return GateResult(
            self.spec.name, GateStatus.SKIPPED, reason, run.output if run else "", required=False
        )

    async def _try(
        self, suite: Suite, tests: ChangedTests, files: list[ChangedFile], candidate: Candidate
    ) -> GateResult:
        each = [_wanted(file) for file in files if suite.reaches(file.path)]
        wanted = [it for some in each for it in some or ()]
        # New data is most likely for the tests that come with it.
        is_open = any(_wanted(file) is None and file.old for file in files)
        command = await suite.only([] if is_open else wanted, candidate.tree)
        # Twice, so that a test which fails by chance is not taken for one that needs the change.
        on_old_code = partial(suite.run, candidate.base, command, tests.onto_old_code)
        on_new_code = partial(suite.run, candidate.tree, command)
        if command == suite.command:  # Its own gate is running it on the new code.
            first, second = await run_all(suite.spec, [on_old_code, on_old_code])
            with_it = None
        else:
            first, second, with_it = await run_all(suite.spec, [on_old_code, on_old_code, on_new_code])
        if doubt := await _doubt(first, second, candidate):
            return self._no_proof(doubt, first)
        with_it = with_it or await on_new_code()
        if not with_it.passed:
            return self._no_proof(f"its tests do not pass with it either: {with_it.summary}", with_it)
        target = await suite.run(candidate.base, suite.command)
        if not target.passed and not await _fails_anew(first, target, candidate):
            return self._no_proof(
                "the target's tests fail already, so a failure without the change shows nothing"
            )
        summary = f"its tests fail without it ({first.summary}) and pass with it"
        return GateResult(
            self.spec.name, GateStatus.PASSED, summary, first.output, required=False, proves="tests"
        )


async def _doubt(first: SuiteRun, second: SuiteRun, candidate: Candidate) -> str | None:
    """Why two runs on the old code do not show that the tests need the change."""
    if first.outcome is not second.outcome or first.failed != second.failed:
        return "its tests fail on the old code only now and then"
    if first.passed:
        return "its tests pass without it, or the suite does not run them"
    if first.outcome is not SuiteOutcome.FAILED:
        return f"its tests gave no result on the old code: {first.summary}"
    package = missing_package(first.output, await candidate.tree.paths())
    if package or re.search(r"no required module provides package|missing go\.sum entry", first.output):
        own = re.findall(r"provides package \S*/([^\s/;]+)", first.output)
        folders = {part for change in candidate.diff for part in change.path.split("/")[:-1]}
        if package or not own or not folders.issuperset(own):
            return f"its tests need {package or 'a package'}, which the old code does not install"
    return None


async def _fails_anew(run: SuiteRun, target: SuiteRun, candidate: Candidate) -> bool:
    if target.failed:
        return bool(run.failed - target.failed)
    # A suite without tests often fails, and is not red for that.
    has_tests = any(kind_of_path(path) == "tests" for path in await candidate.base.paths())
    return not has_tests and not target.shows_a_failing_test and run.shows_a_failing_test
