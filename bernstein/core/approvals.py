"""What follows from the user's answer to a card. Only a tool call cannot wait for ever: it is denied in time."""

from bernstein.core import asking, retries, reviews
from bernstein.core import events as ev
from bernstein.core.cards import Card
from bernstein.core.decision import Decision, Refused
from bernstein.core.state import RunState
from bernstein.core.statuses import SessionStatus, TaskStatus
from bernstein.core.values import Failure, FailureKind


def pending(run: RunState, now: float) -> list[Card]:
    """The cards that an answer would apply to, the oldest first."""
    return [card for card in run.cards.values() if _stands(run, card) and not _has_expired(run, card, now)]


def ask_for_plan(decision: Decision) -> None:
    run = decision.run
    if asking.plan_waits(run) and not any(card.kind == "plan" for card in pending(run, decision.now)):
        settle(decision)
        decision.ask(asking.plan_card(run, decision.now))


def tool_call_held(decision: Decision, event: ev.ToolCallHeld) -> None:
    run = decision.run
    session = run.sessions.get(event.session)
    asked = any(card.session == event.session and card.call == event.call for card in run.cards.values())
    if session is None or session.status is SessionStatus.ENDED or asked or event.call in session.answers:
        raise Refused("That tool call has been asked about, or its agent has ended.")
    decision.emit(event)
    decision.ask(asking.tool_card(run, event, decision.now))


def answer(decision: Decision, event: ev.Answered) -> None:
    card = next((it for it in pending(decision.run, decision.now) if it.digest == event.card), None)
    if card is None or card.task != event.task:
        raise Refused("That card has expired, or what it showed has changed. See `bernstein pending`.")
    decision.emit(event)
    decision.emit(ev.ApprovalClosed(card.task, card.digest, "approved" if event.approved else "rejected"))
    if event.approved:
        _go_ahead(decision, card)
    else:
        _turn_down(decision, card, event.note)


def settle(decision: Decision) -> None:
    for card in list(decision.run.cards.values()):
        if not _stands(decision.run, card):
            decision.emit(ev.ApprovalClosed(card.task, card.digest, "withdrawn"))
        elif _has_expired(decision.run, card, decision.now):
            decision.emit(ev.ApprovalClosed(card.task, card.digest, "expired"))


def deadlines(run: RunState, now: float) -> list[float]:
    """Until when the run waits for answers. A card that it no longer waits for stays open."""
    return [
        time for digest, time in run.card_deadlines.items() if time > now or run.cards[digest].kind == "tool"
    ]


def _has_expired(run: RunState, card: Card, now: float) -> bool:
    return card.kind == "tool" and run.card_deadlines[card.digest] <= now


def _stands(run: RunState, card: Card) -> bool:
    if card.kind == "plan":
        return asking.plan_waits(run)
    if card.session:
        return run.sessions[card.session].status is not SessionStatus.ENDED
    task = run.tasks[card.task]
    status = TaskStatus.FAILED if card.expires_at is None else TaskStatus.PENDING_APPROVAL
    return task.status is status and task.since == card.asked_at


def _go_ahead(decision: Decision, card: Card) -> None:
    """A plan and a tool call need nothing more than the closing of their card."""
    if card.kind == "task":
        decision.release(decision.run.tasks[card.task])
    elif card.kind == "review":
        reviews.accept(decision, decision.run.tasks[card.task])
    elif card.kind in ("landing", "findings"):
        task = decision.run.tasks[card.task]
        if card.kind == "findings" and task.failure and reviews.passed_but_for(task, task.failure.findings):
            reviews.accept(decision, task)
        else:
            decision.queue(task, task.work)


def _turn_down(decision: Decision, card: Card, note: str) -> None:
    if card.kind in ("plan", "tool") or card.expires_at is None:
        return
    task = decision.run.tasks[card.task]
    if note and card.kind != "task":
        asked = f"{task.failure.output}\n\n" if task.failure and card.kind == "review" else ""
        failure = Failure(FailureKind.REVIEW, f"rejected: {note}", f"{asked}The user's answer: {note}")
        retries.fail(decision, task, failure, task.work, waivable=False)
    else:
        message = "; ".join(filter(None, ["rejected by the user", note or task.reason]))
        decision.move(task, TaskStatus.FAILED, failure=Failure(FailureKind.NOT_APPROVED, message))
