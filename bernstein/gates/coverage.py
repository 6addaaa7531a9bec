"""The gate that keeps test coverage from falling."""

import re
from dataclasses import dataclass, replace

from bernstein.config.model import GateSpec, QualityGates
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.catalog import time_limit
from bernstein.gates.command import found_no_tests, judge
from bernstein.gates.contract import Candidate, Judges, ShellResult, Tree
from bernstein.gates.failed_tests import plain

_NUMBER = r"(?<![\d.])(\d{1,3}(?:\.\d+)?)"
_TOTALS = (
    rf"^TOTAL .*?{_NUMBER}%",  # coverage.py, cargo llvm-cov
    rf"^(?:[#ℹ] )?[Aa]ll files +\| +{_NUMBER}",  # Istanbul, c8, node --test
    rf"^total:\s+\(statements\)\s+{_NUMBER}%",  # Go
    rf"(?i)^.*?(?:coverage|statements|lines)\b.*?{_NUMBER} ?%",
    rf"^{_NUMBER}%?\s*\Z",
)


def total_coverage(output: str) -> float | None:
    text = plain(output)
    for pattern in _TOTALS:
        if found := re.findall(pattern, text, re.MULTILINE):
            return float(found[-1])
    return None


@dataclass(frozen=True)
class CoverageGate:
    spec: GateSpec
    config: QualityGates
    judges: Judges = Judges.CHANGE

    async def _measure(self, tree: Tree) -> ShellResult:
        assert self.spec.command
        # A checkout of its own, since the test gate may write the same data files.
        return await tree.shell(self.spec.command, timeout=time_limit(self.spec, self.config), edits={})

    async def run(self, candidate: Candidate) -> GateResult:
        measured = await self._measure(candidate.tree)
        if found_no_tests("", measured):
            return GateResult(self.spec.name, GateStatus.SKIPPED, "there are no tests yet", measured.output)
        result = replace(judge(self.spec, self.config, measured), failed_tests=None)
        if result.status is not GateStatus.PASSED:
            return result
        after = total_coverage(measured.output)
        if after is None:
            summary = "no total in the output; coverage_delta_command must end by printing a percentage"
            return replace(result, status=GateStatus.COULD_NOT_RUN, summary=summary)
        baseline = await self._measure(candidate.base)
        before = total_coverage(baseline.output)
        if baseline.exit_code is None:
            return replace(result, status=GateStatus.COULD_NOT_RUN, summary="measuring the target timed out")
        if before is None:
            return replace(result, summary=f"{after:g}%; the target has no figure to compare with")
        allowed = self.config.max_coverage_drop
        if round(before - after, 6) > allowed:
            summary = f"fell from {before:g}% to {after:g}%; quality_gates.max_coverage_drop is {allowed:g}"
            return replace(result, status=GateStatus.FAILED, summary=summary)
        return replace(result, summary=f"{before:g}% before, {after:g}% after")
