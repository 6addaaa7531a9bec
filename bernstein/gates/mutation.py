"""The gate that asks whether the tests would notice a bug in the changed lines."""

import shlex
from dataclasses import dataclass

import anyio

from bernstein.config.model import GateSpec, QualityGates
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.catalog import time_limit
from bernstein.gates.command import found_no_tests, judge, timeout_summary
from bernstein.gates.contract import Candidate, Judges
from bernstein.gates.files import belongs_to_tests
from bernstein.gates.mutants import Mutant, mutants

_LONGEST_FILE_LIST = 50_000


@dataclass(frozen=True)
class MutationCommand:
    """The user's own mutation tool. It rewrites files, so it gets a checkout to itself."""

    spec: GateSpec
    config: QualityGates
    judges: Judges = Judges.CHANGE

    async def run(self, candidate: Candidate) -> GateResult:
        changed = "\n".join(change.path for change in candidate.diff if change.status != "deleted")
        listed = shlex.quote(changed if len(changed) < _LONGEST_FILE_LIST else ".")
        command = f"export BERNSTEIN_CHANGED_FILES={listed}; {self.spec.command}"
        result = await candidate.tree.shell(command, timeout=time_limit(self.spec, self.config), edits={})
        return judge(self.spec, self.config, result)


@dataclass(frozen=True)
class PythonMutation:
    spec: GateSpec
    config: QualityGates
    test_command: str
    judges: Judges = Judges.CHANGE

    async def _sample(self, candidate: Candidate) -> list[Mutant]:
        """Spread evenly over the change, and the same every time."""
        found = []
        for change in candidate.diff:
            if change.path.endswith(".py") and change.added and not belongs_to_tests(change.path):
                source = await candidate.tree.read(change.path) or b""
                found += mutants(change.path, source, {number for number, _ in change.added})
        count = min(len(found), self.config.max_mutants)
        return [found[index * len(found) // count] for index in range(count)]

    async def run(self, candidate: Candidate) -> GateResult:
        name, limit = self.spec.name, time_limit(self.spec, self.config)
        sample = await self._sample(candidate)
        if not sample:
            return GateResult(name, GateStatus.SKIPPED, "no changed Python line can be mutated")
        # Cached bytecode goes by size and whole seconds, so one mutant could pass for the next.
        command = f"export PYTHONDONTWRITEBYTECODE=1; {self.test_command}"
        started = anyio.current_time()
        untouched = await candidate.tree.shell(command, timeout=limit, edits={})
        if untouched.exit_code != 0 and not found_no_tests(command, untouched):
            return GateResult(name, GateStatus.SKIPPED, "the tests fail without a mutant", untouched.output)
        patience = min(limit, 10 + 5 * (anyio.current_time() - started))
        survivors = []
        for mutant in sample:
            if anyio.current_time() - started > limit:
                return GateResult(name, GateStatus.COULD_NOT_RUN, timeout_summary(self.spec, self.config))
            # A mutant that makes the tests hang has been noticed.
            result = await candidate.tree.shell(command, timeout=patience, edits={mutant.path: mutant.source})
            if result.exit_code == untouched.exit_code:
                survivors.append(mutant)
        caught, wanted = len(sample) - len(survivors), self.config.min_mutation_score
        summary = f"the tests caught {caught} of {len(sample)} mutants"
        output = "".join(f"No test failed when {mutant}\n" for mutant in survivors)
        if caught / len(sample) >= wanted:
            return GateResult(name, GateStatus.PASSED, summary, output)
        summary += f"; quality_gates.min_mutation_score is {wanted:g}"
        return GateResult(name, GateStatus.FAILED, summary, output)
