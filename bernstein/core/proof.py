"""What shows that a task was done, and which findings may go to a reviewer instead of blocking."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import get_args

from bernstein.core.routing import route_for
from bernstein.core.state import RunState, TaskState
from bernstein.core.values import OUTSIDE, Evidence, Work
from bernstein.core.verdicts import Finding, GateResult, GateStatus, Proof

DISPUTE = "tests_first"
"""The check whose finding says that the author changed a test that it was given."""


def tests_first(run: RunState, task: TaskState) -> bool:
    """Whether a tester goes before its author."""
    wanted = run.settings.tests_first if task.spec.tests_first is None else task.spec.tests_first
    return (
        wanted
        and not task.carried.undoes
        and route_for(run.settings, run.overrides, task.spec).cli != OUTSIDE
    )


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
    return task.commit is not None and not (task.proof or task.carried.undoes)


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
