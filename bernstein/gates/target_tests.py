"""The gate that runs the target's tests on the new code, when a change has altered them or their harness."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from bernstein.config.model import GateSpec
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.altered_tests import Causes, affected, dropped_checks, set_outcomes
from bernstein.gates.changed_tests import ChangedFile, ChangedTests, changed_tests
from bernstein.gates.checks.check import Objection, Waivers
from bernstein.gates.checks.weakened_tests import weakened_tests
from bernstein.gates.contract import Candidate, Edits, Judges
from bernstein.gates.suites import Suite, SuiteRun, run_all


@dataclass(frozen=True)
class _Verdict:
    status: GateStatus
    summary: str
    output: str = ""
    objections: Sequence[Objection] = ()


@dataclass(frozen=True)
class TargetTests:
    spec: GateSpec
    suites: Sequence[Suite]
    waivers: Waivers
    judges: Judges = Judges.CHANGE

    async def run(self, candidate: Candidate) -> GateResult:
        name, tests = self.spec.name, await changed_tests(candidate)
        files = [file for file in tests.files if affected(file) != []]
        suites = [suite for suite in self.suites if any(suite.reaches(file.old_path) for file in files)]
        if not suites:
            return GateResult(name, GateStatus.SKIPPED, "the change alters no existing test")
        # On unchanged code, the old tests can fail only if the target is red.
        if not tests.changes_code and not Causes(tests.files).removed_checks():
            return GateResult(name, GateStatus.SKIPPED, "the change alters only tests, and removes no check")
        verdicts = await run_all(self.spec, [partial(_judge, it, tests, candidate) for it in suites])
        objections = [objection for verdict in verdicts for objection in verdict.objections]
        objections += set_outcomes(files)
        reported = {it.path for it in objections}
        if objections := objections + [it for it in dropped_checks(tests.files) if it.path not in reported]:
            result = self.waivers.result(name, objections)
            outputs = [result.output, *(verdict.output for verdict in verdicts if verdict.objections)]
            return replace(result, output="\n\n".join(outputs))
        verdict = next((it for it in verdicts if it.status is not GateStatus.PASSED), verdicts[0])
        return GateResult(name, verdict.status, verdict.summary, verdict.output)


async def _failure(
    suite: Suite, command: str, edits: Edits, candidate: Candidate, *, is_likely: bool
) -> tuple[SuiteRun, SuiteRun] | None:
    """A run on the new code and one on the target, if the tests fail twice on the new code."""
    on_new_code = partial(suite.run, candidate.tree, command, edits)
    on_the_target = partial(suite.run, candidate.base, command)
    if is_likely:  # The runs that would confirm it start at once.
        first, second, control = await run_all(suite.spec, [on_new_code, on_new_code, on_the_target])
    elif (first := await on_new_code()).passed:
        return None
    else:
        second, control = await run_all(suite.spec, [on_new_code, on_the_target])
    if first.passed or second.passed:
        return None
    if command != suite.command and not control.passed:  # These tests may need the others to have run.
        return await _failure(suite, suite.command, edits, candidate, is_likely=True)
    return replace(first, failed=first.failed & second.failed), control


async def _command(suite: Suite, files: Sequence[ChangedFile], candidate: Candidate) -> str:
    each = [affected(file) for file in files]
    return await suite.only(
        [] if None in each else [it for some in each for it in some or ()], candidate.base
    )


async def _judge(suite: Suite, tests: ChangedTests, candidate: Candidate) -> _Verdict:
    files = [file for file in tests.files if suite.reaches(file.old_path)]
    command = await _command(suite, files, candidate)
    is_likely = command != suite.command and any(file.edited for file in files)
    failure = await _failure(suite, command, tests.onto_new_code, candidate, is_likely=is_likely)
    if not failure:
        return _Verdict(GateStatus.PASSED, "the target's tests pass on the new code")
    run, control = failure
    reported = {(it.path, it.evidence.partition("\0")[0]) for it in await weakened_tests(candidate)}
    causes = Causes(files, run.failed, run.output, reported)
    if control.passed and run.is_conclusive:
        return _Verdict(
            GateStatus.SKIPPED, "only tests that it deletes or skips fail", run.output, causes.all()
        )
    # Mending a test that was red changes no expectation that held, but gutting it is still no fix.
    found = {it.path: it for it in causes.removed_checks()}
    if control.failed and (newly := run.failed - control.failed):
        found = {it.path: it for it in replace(causes, failed=newly).all()} | found
    why = "fail on the target too" if run.is_conclusive else f"gave no result: {run.summary}"
    return _Verdict(GateStatus.SKIPPED, f"the target's tests {why}", run.output, list(found.values()))
