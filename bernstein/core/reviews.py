"""Which changes are reviewed, by whom, and what follows from a verdict.

A change that has passed its gates goes to each reviewer in turn, and then back to the queue.
"""

from collections.abc import Sequence
from dataclasses import replace

from bernstein.core import approvals, attempts, proof, routing
from bernstein.core import events as ev
from bernstein.core.decision import Decision, on
from bernstein.core.routing import (
    fallbacks,
    named_reviewers,
    pinned,
    review_instructions,
    route_for,
    same_model,
    wants_review,
)
from bernstein.core.state import RunState, SessionState, State
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Failure, FailureKind, Purpose, Route, SessionRequest
from bernstein.core.verdicts import Finding
from bernstein.errors import FreshContextViolation
from bernstein.text import listed


def reviewer_count(run: RunState, task: TaskState) -> int:
    """How many must pass its work, if it is reviewed."""
    if not wants_review(run.settings, task.spec) or approvals.was_done_by_hand(task):
        return 0
    if task.work and task.work.by and not _is_asked_for(run, task):
        return 0
    if task.prior_work.undoes and task.work == task.prior_work.work:
        return 0  # The user asked for exactly this diff.
    return len(named_reviewers(run.settings, task.spec)) or int(_own_agent(run, task) is not None)


def _is_asked_for(run: RunState, task: TaskState) -> bool:
    return run.settings.review.in_force == "always" or bool(review_instructions(task.spec))


def is_needed(run: RunState, task: TaskState) -> bool:
    count = reviewer_count(run, task)
    if count and proof.open_findings(task):
        return True
    return task.evidence.reviews < count and not (signal_suffices(run, task) and task.evidence.decisive)


def signal_suffices(run: RunState, task: TaskState) -> bool:
    """Whether a command that goes from red to green would spare the review. A subtask's is an agent's own."""
    kinds = {signal.type for signal in task.spec.signals}
    only_commands = "test_passes" in kinds and kinds.isdisjoint({"llm_review", "llm_judge"})
    return run.settings.review.in_force == "auto" and only_commands and not task.parent


def unchecked_claim(run: RunState, task: TaskState, words: str) -> Failure | None:
    """That nothing needs changing. A signal that only repeats a gate holds whether or not the task is done."""
    gates = {gate.command for gate in run.gates}
    signals = [it for it in task.spec.signals if not it.type.startswith("llm_") and it.value not in gates]
    asks_for_none = task.spec.only_checks or approvals.was_done_by_hand(task)
    if signals or asks_for_none or reviewer_count(run, task) or task.evidence.reviews:
        return None
    said = " ".join(words.split())[:300]
    return Failure(
        FailureKind.NO_CHANGE, f"no signal or reviewer can check that nothing needs changing: {said}"
    )


def reviewers_by_preference(run: RunState, task: TaskState) -> list[Route]:
    """For its next review. Unless the user named one, a stronger model comes first, and then the author's."""
    if named := named_reviewers(run.settings, task.spec):
        return [named[min(task.evidence.reviews, len(named) - 1)]]
    if (own := _own_agent(run, task)) is None:
        return []
    author = _author(run, task)
    model = own.model or (author.model if author and author.route == own else None)
    usual = () if own.base_url else run.review_agents[own.cli] or ()
    place = next((index for index, it in enumerate(usual) if same_model(it, model)), len(usual))
    others = [own.model_copy(update={"model": it, "effort": None}) for it in usual[place + 1 :]]
    if (role := run.settings.roles.get("reviewer")) and (role.cli or role.model):
        others.insert(0, pinned(run.settings, role))
    if task.pending_sessions and task.pending_sessions[0].failure:
        others = []  # The author's model is the one that is known to work.
    spare = [it for it in fallbacks(run.settings) if _can_review(run, it)]
    usable = [it for it in others if _can_review(run, it) and str(it) not in run.unknown_models]
    return [*usable, own, *spare]


def _author(run: RunState, task: TaskState) -> SessionState | None:
    sessions = (run.sessions[name] for name in reversed(task.sessions))
    return routing.credited(run, task) or next(
        (it for it in sessions if it.request.purpose is Purpose.WORK and it.route), None
    )


def _own_agent(run: RunState, task: TaskState) -> Route | None:
    """The author's. The run's own stands in for one that came later, and wherever the user asked for a review."""
    if not run.review_agents:
        return None
    author = _author(run, task)
    route = author.route if author and author.route else route_for(run.settings, run.overrides, task.spec)
    if _can_review(run, route):
        return route
    stand_in = (
        pinned(run.settings) if _is_asked_for(run, task) or route.cli not in run.review_agents else None
    )
    return stand_in if stand_in and _can_review(run, stand_in) else None


def _can_review(run: RunState, route: Route) -> bool:
    return run.review_agents.get(route.cli) is not None


def request(decision: Decision, task: TaskState) -> None:
    run = decision.run
    named = reviewers_by_preference(run, task) if named_reviewers(run.settings, task.spec) else []
    authors = (run.sessions[name] for name in task.sessions)
    # Pinned models were compared before the run. A CLI's default is only known once it has spoken.
    unpinned = [
        it
        for it in authors
        if it.request.purpose in (Purpose.WORK, Purpose.RESOLVE) and it.route and not it.route.model
    ]
    if named and any(same_model(session.model, named[0].model) for session in unpinned):
        message = f"its reviewer, {named[0]}, is the model that wrote it. Set another under `review`"
        decision.move(task, TaskStatus.BLOCKED, failure=Failure(FailureKind.NO_VERDICT, message))
    elif (verdict := task.evidence.verdict) and verdict.decision == "questions" and not task.evidence.reviews:
        _ask_the_user(decision, task, verdict.text)  # An earlier run has paid for these questions.
    else:
        decision.request_session(
            task, SessionRequest(Purpose.REVIEW, charged=False, work=task.work), "waiting for review"
        )


def check_fresh(run: RunState, review: SessionState) -> None:
    others = (session.conversation for session in run.sessions.values() if session is not review)
    if review.request.conversation or (review.conversation and review.conversation in others):
        raise FreshContextViolation("FreshContextViolation: the reviewer's conversation had been used before")


def ended(decision: Decision, task: TaskState, session: SessionState, event: ev.AgentEnded) -> None:
    try:
        check_fresh(decision.run, session)
    except FreshContextViolation as violation:
        decision.move(task, TaskStatus.BLOCKED, failure=Failure(FailureKind.NO_VERDICT, str(violation)))
        return
    verdict, findings = event.verdict, proof.open_findings(task)
    if event.failure or verdict is None:
        cause = event.failure.message if event.failure else "its answer held no readable verdict"
        failure = Failure(FailureKind.NO_VERDICT, f"the review did not finish: {cause}")
        if session.request.failure:
            decision.move(task, TaskStatus.BLOCKED, failure=failure)
        else:
            decision.request_session(
                task, SessionRequest(Purpose.REVIEW, charged=False, work=task.work, failure=failure)
            )
    elif verdict.decision == "questions":
        _ask_the_user(decision, task, verdict.text)
    elif verdict.decision == "fail":
        _send_back(decision, task, _as_failure("the reviewer rejected it", verdict.text, findings))
    elif refused := [it for it in findings if it.fingerprint not in verdict.accepts]:
        failure = Failure(
            FailureKind.FINDING,
            f"the reviewer did not accept {listed([it.described for it in refused], 2)}",
            "\n".join([*(it.described for it in refused), f"The reviewer said: {verdict.text}"]),
            findings=tuple(refused),
            gate=refused[0].check,
        )
        _send_back(decision, task, failure)
    else:
        accept(decision, task)


def accept(decision: Decision, task: TaskState) -> None:
    """A reviewer has passed it, or the user has in a reviewer's place."""
    is_last = task.evidence.reviews + 1 >= reviewer_count(decision.run, task)
    findings = tuple(it.fingerprint for it in proof.open_findings(task)) if is_last else ()
    decision.emit(ev.ReviewPassed(task.id, findings))
    decision.queue(task, task.work)


@on(ev.ReviewPassed)
def _review_passed(state: State, run: RunState, event: ev.ReviewPassed, at: float) -> None:
    task = run.tasks[event.task]
    before = task.evidence
    task.evidence = replace(before, reviews=before.reviews + 1, accepted=(*before.accepted, *event.accepted))
    if before.verdict and before.verdict.decision == "pass":  # The user's approval is no proof.
        task.evidence = proof.with_proof(task.evidence, ["review"])


def passed_but_for(task: TaskState, findings: Sequence[Finding]) -> bool:
    """Whether its reviewer passed it, and only left these unaccepted."""
    verdict = task.evidence.verdict
    return bool(verdict and verdict.decision == "pass") and set(findings) <= set(task.evidence.findings)


def _ask_the_user(decision: Decision, task: TaskState, questions: str) -> None:
    failure = _as_failure("the reviewer asks", questions, proof.open_findings(task))
    decision.move(task, TaskStatus.PENDING_APPROVAL, failure=failure)
    approvals.ask(decision, approvals.change_card("review", decision.run, task, decision.now))


def _send_back(decision: Decision, task: TaskState, failure: Failure) -> None:
    routing.record_outcome(decision, routing.author(decision.run, task.work), FailureKind.REVIEW)
    attempts.fail(decision, task, failure, task.work)


def _as_failure(what: str, text: str, findings: list[Finding]) -> Failure:
    """It names the findings, since approving the change in spite of the reviewer accepts them."""
    also = f" (findings: {listed([it.described for it in findings], 3)})" if findings else ""
    return Failure(FailureKind.REVIEW, f"{what}: {' '.join(text.split())[:300]}{also}", text)
