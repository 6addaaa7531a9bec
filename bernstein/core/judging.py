"""From gate results to what they mean for a task."""

from collections.abc import Sequence
from dataclasses import replace

from bernstein.core.values import Failure, FailureKind
from bernstein.core.verdicts import GateResult, GateStatus

SHOWN_OF_EACH_GATE = 8000
CHANGED_BY_THE_GATE = (
    "The gate changed these tracked files. Make the same changes, so that it has none left to make:"
)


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


def clip(text: str, size: int) -> str:
    """The start and the end, which is where tools say what went wrong."""
    if len(text) <= size:
        return text
    return f"{text[: size // 4]}\n[... {len(text) - size} characters left out ...]\n{text[-(size - size // 4) :]}"
