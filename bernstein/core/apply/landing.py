"""Finished work on its way to the target."""

from dataclasses import replace

from bernstein.core import events as ev
from bernstein.core import proof
from bernstein.core.apply.reducers import on
from bernstein.core.history import (
    remember_landing,
    remember_lesson,
    remember_no_change,
)
from bernstein.core.state import RunState, State
from bernstein.core.values import Evidence, FailureKind, Purpose
from bernstein.core.verdicts import GateStatus


@on(ev.WorkOffered)
def _work_offered(state: State, run: RunState, event: ev.WorkOffered, at: float) -> None:
    run.tasks[event.task].offers.append(event.work)


@on(ev.ChangeQueued)
def _queued(state: State, run: RunState, event: ev.ChangeQueued, at: float) -> None:
    task = run.tasks[event.task]
    if event.work in task.offers:
        task.offers.remove(event.work)
        task.cut_by_budget += [turn for turn in task.turns if turn.purpose is Purpose.WORK]
        task.evidence, task.turns = Evidence(), []
        task.account = task.accounts.pop(event.work.commit, task.account) if event.work else task.account
    run.tickets += 1
    task.work, task.ticket, task.landing = event.work, run.tickets, False


@on(ev.ReviewPassed)
def _review_passed(state: State, run: RunState, event: ev.ReviewPassed, at: float) -> None:
    task = run.tasks[event.task]
    before = task.evidence
    task.evidence = replace(before, reviews=before.reviews + 1, accepted=(*before.accepted, *event.accepted))
    if before.verdict and before.verdict.decision == "pass":  # The user's approval is no proof.
        task.evidence = proof.with_proof(task.evidence, ["review"])


@on(ev.TestsWritten)
def _tests_written(state: State, run: RunState, event: ev.TestsWritten, at: float) -> None:
    task = run.tasks[event.task]
    task.tests, task.failure = event.work, None


@on(ev.ClosedUnchanged)
def _closed_unchanged(state: State, run: RunState, event: ev.ClosedUnchanged, at: float) -> None:
    run.tasks[event.task].offers = []
    remember_no_change(state, run.tasks[event.task], event.commit)


@on(ev.Verified)
def _verified(state: State, run: RunState, event: ev.Verified, at: float) -> None:
    task = run.tasks[event.task]
    task.landing, task.files = True, event.files
    task.evidence = proof.after_gates(task.evidence, task.work, event.gates)
    passed = (GateStatus.PASSED, GateStatus.FLAKY, GateStatus.TOLERATED)
    task.checked_by = tuple(it.gate for it in event.gates if it.required and it.status in passed)


@on(ev.Rejected)
def _rejected(state: State, run: RunState, event: ev.Rejected, at: float) -> None:
    if event.failure.kind is FailureKind.CONFLICT:
        run.tasks[event.task].conflicts.append(event.failure)
    run.tasks[event.task].sent_back += event.failure.kind is FailureKind.WORK_LOST


@on(ev.Landed)
def _landed(state: State, run: RunState, event: ev.Landed, at: float) -> None:
    task = run.tasks[event.task]
    task.commit, task.offers, run.target_failure = event.commit, [], None
    remember_lesson(state, run, task, at)
    remember_landing(state, run, task, event.commit)


@on(ev.TargetMoved)
def _target_moved(state: State, run: RunState, event: ev.TargetMoved, at: float) -> None:
    run.target_failure = None
    for task in run.tasks.values():
        task.landing = False


@on(ev.TargetFailed)
def _target_failed(state: State, run: RunState, event: ev.TargetFailed, at: float) -> None:
    run.target_failure, run.tries_to_mend = event.failure, 0


@on(ev.LandingDiverted)
def _diverted(state: State, run: RunState, event: ev.LandingDiverted, at: float) -> None:
    run.branch, run.diverted = event.branch, event.reason
