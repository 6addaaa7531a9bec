"""What gate results mean for a task: why it failed, what shows that it was done, and which findings may go
to a reviewer instead of blocking.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import get_args

from bernstein.core.tasks import TaskState
from bernstein.core.values import Evidence, Failure, FailureKind, Work
from bernstein.core.verdicts import SHOWN_OF_EACH_GATE, Finding, GateResult, GateStatus, Proof
from bernstein.text import clip

DISPUTE = "tests_first"
"""The check whose finding says that the author changed a test that it was given."""


def failure_of(results: Sequence[GateResult]) -> Failure | None:
    """What the agent can mend comes before what only the user can."""
    for status, kind, words in (
        (GateStatus.FAILED, None, "failed"),
        (GateStatus.COULD_NOT_RUN, FailureKind.GATE_BROKEN, "could not run"),
        (GateStatus.ALREADY_RED, FailureKind.TARGET_RED, "already fails on the target"),
    ):
        if found := [result for result in results if result.blocks and result.status is status]:
            return Failure(
                kind or _kind(found[0]),
                "; ".join(f"{it.gate} {words}" + (f": {it.summary}" if it.summary else "") for it in found)[
                    :600
                ],
                "\n\n".join(
                    f"[{it.gate}] {it.summary}\n{clip(it.output, SHOWN_OF_EACH_GATE)}" for it in found[:8]
                ),
                findings=tuple(finding for result in found for finding in result.findings)[:500],
                gate=found[0].gate,
            )
    return None


def _kind(result: GateResult) -> FailureKind:
    if result.gate.startswith("signal"):
        return FailureKind.SIGNAL
    return FailureKind.FINDING if result.findings else FailureKind.GATE


def with_proof(evidence: Evidence, found: Iterable[Proof | None]) -> Evidence:
    shown = {*evidence.proof, *found}
    return replace(evidence, proof=tuple(it for it in get_args(Proof) if it in shown))


def after_gates(evidence: Evidence, work: Work | None, results: Sequence[GateResult]) -> Evidence:
    """The evidence of work that has passed with these results."""
    set_aside = any(it.gate.startswith("signal:") and it.status is not GateStatus.PASSED for it in results)
    found = [it.proves for it in results if not (set_aside and it.proves == "signal")]
    found += ["tests_first"] if work and work.holds_tests else []
    findings = (*evidence.findings, *(it for result in results for it in result.findings))
    distinct = tuple({it.fingerprint: it for it in findings}.values())
    decisive = evidence.decisive or (not set_aside and any(it.decisive for it in results))
    return replace(with_proof(evidence, found), decisive=decisive, examined=True, findings=distinct)


def is_unproven(task: TaskState) -> bool:
    """A revert that the user asked for needs no proof."""
    return task.commit is not None and not (task.proof or task.prior_work.undoes)


def open_findings(task: TaskState) -> list[Finding]:
    settled = {*task.evidence.accepted, *task.waived}
    return [it for it in task.evidence.findings if it.fingerprint not in settled]


def deferred(result: GateResult, *, has_reviewer: bool) -> GateResult:
    """A check does not block if a reviewer will judge all its findings, or they only need listing."""
    passable = ("mention", "judgement") if has_reviewer else ("mention",)
    if result.findings and result.blocks and all(it.needs in passable for it in result.findings):
        return replace(result, status=GateStatus.NOTED)
    return result


def in_words(proof: Sequence[Proof]) -> str:
    return ", ".join(proof) or "none"
