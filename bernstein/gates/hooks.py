"""The repository's own pre-commit and commit-msg hooks, as a gate."""

import shlex
from dataclasses import dataclass, replace

from bernstein.config.model import GateSpec, QualityGates
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.catalog import HOW_TO_WORD_IT, MESSAGE_FILE, checks_messages, time_limit
from bernstein.gates.command import judge
from bernstein.gates.contract import Candidate, Judges


@dataclass(frozen=True)
class HooksGate:
    """Its checkout has the change staged on its parent, as a hook expects."""

    spec: GateSpec
    config: QualityGates
    message: str
    judges: Judges = Judges.CHANGE

    async def run(self, candidate: Candidate) -> GateResult:
        command = f"printf %s {shlex.quote(self.message)} >{MESSAGE_FILE} && {self.spec.command}"
        done = await candidate.tree.shell(command, timeout=time_limit(self.spec, self.config))
        result = judge(self.spec, self.config, done)
        if result.status is GateStatus.FAILED and checks_messages([self.spec]):
            return replace(
                result, output=f"{result.output}\nThe message was:\n{self.message}\n{HOW_TO_WORD_IT}"
            )
        return result
