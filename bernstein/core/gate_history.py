"""How long each gate takes, how many cores it uses and how often it fails, and what follows for running it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from bernstein.core.verdicts import GateResult, GateStatus

VERDICTS_REMEMBERED = 32
RUNS_REMEMBERED = 8
GATES_REMEMBERED = 1000
WIDEST_WINDOW = 16
TOO_QUICK_TO_MATTER = 0.5
FULL_LOAD = 0.7


@dataclass
class CpuUse:
    """Of one run of a gate."""

    cpu_seconds: float = 0.0
    seconds: float = 0.0
    others: int = 0
    """The most commands that were seen to run beside it."""

    def add(self, cpu_seconds: float, seconds: float, others: int) -> None:
        self.cpu_seconds += cpu_seconds
        self.seconds += seconds
        self.others = max(self.others, others)

    def cores_needed(self, cores: int) -> float | None:
        """None if it and the others may have filled the machine, so that it got less than it needs."""
        used = self.cpu_seconds / self.seconds if self.seconds > TOO_QUICK_TO_MATTER else 0
        return None if self.others and used * (self.others + 1) > FULL_LOAD * cores else round(used, 2)


@dataclass
class GateRuns:
    """Of one gate, the latest last."""

    seconds: list[float] = field(default_factory=list)
    cores: list[float] = field(default_factory=list)
    failed: list[bool] = field(default_factory=list)
    was_crowded: bool = False
    """Until it has been measured, it is then taken to need every core. That lets its next run go alone."""


@dataclass
class GateHistory:
    gates: dict[str, GateRuns] = field(default_factory=dict)
    verdicts: list[bool] = field(default_factory=list)
    """Whether each recent change passed when it was first gated."""

    def add(self, result: GateResult) -> None:
        if result.cached or result.gate.startswith("signal:"):
            return
        runs = self.gates[result.gate] = self.gates.pop(result.gate, GateRuns())
        runs.failed = [*runs.failed, result.status is GateStatus.FAILED][-VERDICTS_REMEMBERED:]
        if result.status is GateStatus.PASSED:  # A failure may have ended early.
            runs.seconds = [*runs.seconds, result.seconds][-RUNS_REMEMBERED:]
            runs.cores = [*runs.cores, *([] if result.cores is None else [result.cores])][-RUNS_REMEMBERED:]
        if len(self.gates) > GATES_REMEMBERED:
            del self.gates[next(iter(self.gates))]

    def add_verdict(self, passed: bool) -> None:
        self.verdicts = [*self.verdicts, passed][-VERDICTS_REMEMBERED:]

    def seconds(self, gate: str) -> float:
        """0 while it is unknown."""
        return min(self.gates.get(gate, GateRuns()).seconds, default=0)

    def note_crowded(self, gate: str) -> None:
        self.gates.setdefault(gate, GateRuns()).was_crowded = True

    def cores(self, gate: str) -> float | None:
        """The most that it has used, since on a busy machine it gets less than it could use."""
        runs = self.gates.get(gate, GateRuns())
        return max(runs.cores, default=math.inf if runs.was_crowded else None)

    def seconds_to_find_a_failure(self, gate: str) -> float:
        """The gate with the least goes first."""
        failed = self.gates.get(gate, GateRuns()).failed
        return self.seconds(gate) * (len(failed) + 4) / (sum(failed) + 1)

    def window(self, gates: Iterable[str], cores: int) -> int:
        """How many changes the machine can gate at once without slowing each down."""
        used = [self.cores(gate) for gate in gates]
        if not used:
            return WIDEST_WINDOW
        widest = min(max(2 * cores, 4), WIDEST_WINDOW)
        known = [it for it in used if it is not None]
        most = widest if len(known) == len(used) else widest // 2
        return max(1, min(most, round(cores / max([*known, 0.01]))))
