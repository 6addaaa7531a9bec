"""Cards and their answers."""

from bernstein.core import events as ev
from bernstein.core.apply.reducers import on
from bernstein.core.state import RunState, State


@on(ev.ApprovalRequested)
def _approval_requested(state: State, run: RunState, event: ev.ApprovalRequested, at: float) -> None:
    run.cards[event.card.digest] = event.card
    if event.card.expires_at is not None:
        run.card_deadlines[event.card.digest] = event.card.expires_at


@on(ev.Answered)
def _answered(state: State, run: RunState, event: ev.Answered, at: float) -> None:
    run.answered_since_end = run.state != "running"
    if (card := run.cards.get(event.card)) and card.session and card.call:
        run.sessions[card.session].answer_notes[card.call] = event.note


@on(ev.ToolCallDenied)
def _tool_call_denied(state: State, run: RunState, event: ev.ToolCallDenied, at: float) -> None:
    task = run.tasks[event.task]
    task.was_denied = True
    state.streaks.pop(run.sessions[event.session].role(task.spec), None)


@on(ev.ApprovalClosed)
def _approval_closed(state: State, run: RunState, event: ev.ApprovalClosed, at: float) -> None:
    card, approved = run.cards.pop(event.card), event.outcome == "approved"
    run.card_deadlines.pop(event.card, None)
    if card.kind == "plan":
        run.plan_approved = approved
    elif card.session and card.call:
        run.sessions[card.session].answers[card.call] = approved
    elif approved:
        task = run.tasks[card.task]
        task.approved += [card.subject] if card.kind in ("task", "landing") else []
        if card.kind == "findings" and task.failure:
            task.waived += [finding.fingerprint for finding in task.failure.findings]
