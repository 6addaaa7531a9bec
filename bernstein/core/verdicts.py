"""What gates say about a candidate commit."""

from dataclasses import dataclass
from enum import StrEnum


class GateStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    COULD_NOT_RUN = "could_not_run"
    SKIPPED = "skipped"
    # A gate gives one of the above. The rest come from running it again, or on the target.
    FLAKY = "flaky"
    ALREADY_RED = "already_red"
    TOLERATED = "tolerated"


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that a check objects to and that the user may waive. It never holds a secret."""

    check: str
    path: str
    message: str
    fingerprint: str
    """Names this finding in an allow-list. It does not depend on the line number."""
    line: int | None = None


@dataclass(frozen=True, slots=True)
class GateResult:
    gate: str
    status: GateStatus
    summary: str = ""
    """One line for a person."""
    output: str = ""
    findings: tuple[Finding, ...] = ()
    failed_tests: tuple[str, ...] | None = None
    """Every failing test by name, or None where the output does not account for them all."""
    required: bool = True
    seconds: float = 0.0
    cached: bool = False

    @property
    def blocks(self) -> bool:
        bad = (GateStatus.FAILED, GateStatus.COULD_NOT_RUN, GateStatus.ALREADY_RED)
        return self.required and self.status in bad
