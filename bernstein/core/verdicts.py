"""What gates are shown of a candidate commit, and what they say about it."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal

Proof = Literal["signal", "tests_first", "tests", "review"]
"""What shows that a task was done. A check counts only if it fails without the change."""
Needs = Literal["user", "judgement", "mention"]
"""What lets a finding land. `user`: only the user's waiver. `judgement`: that, or a reviewer who accepts it.
`mention`: the same where there is a reviewer; where there is none it lands, and is listed."""
PROPOSED_SIGNAL = "proposed_signal"
"""The check whose finding says that a signal which an agent wrote has failed."""
SHOWN_OF_EACH_GATE = 8000
CHANGED_BY_THE_GATE = (
    "The gate changed these tracked files. Make the same changes, so that it has none left to make:"
)


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    status: Literal["added", "modified", "deleted", "renamed"]
    old_path: str | None = None
    mode: str = "100644"
    """Git's mode after the change: 120000 is a link, 160000 a submodule."""
    size: int = 0
    """Bytes after the change."""
    old_size: int = 0
    binary: bool = False
    added: tuple[tuple[int, str], ...] = ()
    """Line numbers with their text. Empty for a binary file."""
    removed: tuple[str, ...] = ()


Diff = tuple[FileChange, ...]


class GateStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    COULD_NOT_RUN = "could_not_run"
    SKIPPED = "skipped"
    # A gate gives one of the above. The rest come from running it again, or on the target.
    FLAKY = "flaky"
    ALREADY_RED = "already_red"
    TOLERATED = "tolerated"
    NOTED = "noted"
    """Its findings go to the reviewer, or are only listed."""


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that a check objects to and that the user may waive. It never holds a secret."""

    check: str
    path: str
    message: str
    fingerprint: str
    """Names this finding in an allow-list. It does not depend on the line number."""
    line: int | None = None
    needs: Needs = "user"

    @property
    def described(self) -> str:
        return f"{self.path}{f':{self.line}' if self.line else ''}: {self.message}"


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
    cores: float | None = field(default=None, kw_only=True)
    """How many its commands kept busy, where that could be measured."""
    proves: Proof | None = None
    """Set by a check that fails without the change and passes with it."""
    decisive: bool = False
    """That check rests on no test or script that the author wrote."""

    @property
    def blocks(self) -> bool:
        bad = (GateStatus.FAILED, GateStatus.COULD_NOT_RUN, GateStatus.ALREADY_RED)
        return self.required and self.status in bad


def against_target(result: GateResult, target: GateResult, *, tolerate: bool) -> GateResult:
    """What a gate's objection means, given what the same gate says without the change."""
    if result.status is GateStatus.COULD_NOT_RUN:
        # If it runs without the change, then the change broke it.
        return (
            result if target.status is GateStatus.COULD_NOT_RUN else replace(result, status=GateStatus.FAILED)
        )
    if target.status is not GateStatus.FAILED:
        return result
    if not tolerate or not result.failed_tests or not target.failed_tests:
        return replace(result, status=GateStatus.ALREADY_RED)
    if new := [test for test in result.failed_tests if test not in target.failed_tests]:
        return replace(result, summary=f"newly failing: {', '.join(new[:10])}")
    return replace(result, status=GateStatus.TOLERATED)
