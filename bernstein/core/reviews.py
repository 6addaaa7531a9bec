"""A change that has passed its gates goes to each reviewer in turn, and then back to the queue."""

from bernstein.core import asking, choosing, retries
from bernstein.core import events as ev
from bernstein.core.decision import Decision
from bernstein.core.model import RunState, SessionState, TaskState
from bernstein.core.routing import reviewers_for, same_model
from bernstein.core.states import TaskStatus
from bernstein.core.values import Failure, FailureKind, Purpose, Turn
from bernstein.errors import FreshContextViolation


def is_needed(run: RunState, task: TaskState) -> bool:
    if task.carried.undoes and task.work == task.carried.work:
        return False  # The user asked for exactly this diff.
    return task.work is not None and task.reviews_passed < len(reviewers_for(run.settings, task.spec))


def request(decision: Decision, task: TaskState) -> None:
    reviewer = reviewers_for(decision.run.settings, task.spec)[task.reviews_passed]
    sessions = (decision.run.sessions[name] for name in task.sessions)
    # Pinned models were compared before the run. A CLI's default is only known once it has spoken.
    unpinned = [s for s in sessions if s.turn.purpose is not Purpose.REVIEW and s.route and not s.route.model]
    if any(same_model(session.model, reviewer.model) for session in unpinned):
        message = f"its reviewer, {reviewer}, is the model that wrote it. Set another under `review`"
        decision.move(task, TaskStatus.BLOCKED, failure=Failure(FailureKind.NO_VERDICT, message))
    else:
        decision.owe(task, Turn(Purpose.REVIEW, charged=False, work=task.work), "waiting for review")


def check_fresh(run: RunState, review: SessionState) -> None:
    others = (session.conversation for session in run.sessions.values() if session is not review)
    if review.turn.conversation or (review.conversation and review.conversation in others):
        raise FreshContextViolation("FreshContextViolation: the reviewer's conversation had been used before")


def ended(decision: Decision, task: TaskState, session: SessionState, fact: ev.AgentEnded) -> None:
    try:
        check_fresh(decision.run, session)
    except FreshContextViolation as violation:
        decision.move(task, TaskStatus.BLOCKED, failure=Failure(FailureKind.NO_VERDICT, str(violation)))
        return
    verdict = fact.verdict
    if fact.failure or verdict is None:
        cause = fact.failure.message if fact.failure else "its answer held no readable verdict"
        failure = Failure(FailureKind.NO_VERDICT, f"the review did not finish: {cause}")
        if session.turn.failure:
            decision.move(task, TaskStatus.BLOCKED, failure=failure)
        else:
            decision.owe(task, Turn(Purpose.REVIEW, charged=False, work=task.work, failure=failure))
    elif verdict.decision == "pass":
        accept(decision, task)
    elif verdict.decision == "fail":
        choosing.judge(decision, choosing.author(decision.run, task.work), FailureKind.REVIEW)
        retries.fail(decision, task, _as_failure("the reviewer rejected it", verdict.text), task.work)
    else:
        decision.move(
            task, TaskStatus.PENDING_APPROVAL, failure=_as_failure("the reviewer asks", verdict.text)
        )
        decision.ask(asking.change_card("review", decision.run, task, decision.now))


def accept(decision: Decision, task: TaskState) -> None:
    decision.emit(ev.ReviewPassed(task.id))
    decision.queue(task, task.work)


def _as_failure(what: str, text: str) -> Failure:
    return Failure(FailureKind.REVIEW, f"{what}: {' '.join(text.split())[:300]}", text)
