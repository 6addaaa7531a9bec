"""When the user must be asked, what the card then says, and how long it stands.

Only a tool call cannot wait for ever: it is denied in time. `requests.answer` has what follows from an answer.
"""

import shlex
from collections.abc import Sequence

from bernstein.core import events as ev
from bernstein.core.decision import Decision, Refused, on
from bernstein.core.paths import matches_any
from bernstein.core.state import RunState, State
from bernstein.core.statuses import SessionStatus, TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import Card, CardKind, fingerprint
from bernstein.plan.model import UNTRUSTED
from bernstein.redaction import publishable

STILL_AWAITED = "your answer is still awaited for"


def plan_waits(run: RunState) -> bool:
    return run.settings.approvals.plan and not run.plan_approved


def landing_waits(run: RunState, task: TaskState) -> bool:
    if task.work is None or task.work.unchanged or task.work.commit in task.approved:
        return False
    approvals = run.settings.approvals
    guarded = any(matches_any(approvals.landing_paths, path) for path in task.files)
    return task.spec.approval_required or approvals.landings or guarded


def was_done_by_hand(task: TaskState) -> bool:
    return task.spec.needs_a_person and task.needs_no_change and task.spec.fingerprint in task.approved


def why_start_waits(run: RunState, task: TaskState) -> str | None:
    if task.approved and task.spec.fingerprint in task.approved:
        return None
    if task.spec.needs_a_person:
        return "it needs a person"
    if _could_leak(run, task):
        return "it joins private data, untrusted input and an open network"
    return "it was not in the plan" if run.settings.approvals.plan and not task.in_the_plan else None


def _could_leak(run: RunState, task: TaskState) -> bool:
    """Private data, text that a stranger wrote and a way out are together all that a leak needs."""
    exposed = run.settings.permissions.private_data and task.trust in UNTRUSTED
    return exposed and run.settings.sandbox.is_network_open(task.spec.role)


def plan_card(run: RunState, now: float) -> Card:
    specs = [
        task.spec for task in run.tasks.values() if task.in_the_plan and not (task.commit or task.spec.done)
    ]
    files = sorted({path for spec in specs for path in spec.files})
    reach = listing(files) if all(spec.files for spec in specs) else "any file"
    budget = f"up to ${run.settings.budget:.2f}" if run.settings.budget else "no budget"
    return Card(
        "plan",
        run.id,
        "",
        action=f"Run {run.plan.name}: {listing([spec.title for spec in specs])}",
        reason=publishable(run.plan.description)[:1000],
        blast_radius=f"{len(specs)} tasks onto {run.target}, changing {reach}, with {budget}",
        way_back=f"`bernstein undo TASK` reverts a task. {run.target} is now at {run.base[:8]}",
        subject=fingerprint([spec.model_dump(mode="json", exclude_defaults=True) for spec in specs]),
        asked_at=now,
        expires_at=now + run.settings.timeouts.approval,
    )


def start_card(run: RunState, task: TaskState, now: float) -> Card:
    action, reach = f'Start "{task.spec.title}"', f"changes {listing(task.spec.files) or 'any file'}"
    way_back = f"`bernstein undo {shlex.quote(task.id)}`"
    if task.spec.needs_a_person:
        action, reach = (
            f'"{task.spec.title}" is for a person. Approve it once it has been done',
            "changes nothing",
        )
        way_back = "reject it, and the tasks that wait for it do not run"
    elif _could_leak(run, task):
        action += f", on {task.trust} input, with private data and an open network"
        reach = "whatever the agent can read could be sent anywhere"
        way_back = "none for what has been sent. A sandbox with a closed network needs no approval"
    return Card(
        "task",
        run.id,
        task.id,
        action=action,
        reason=publishable(task.spec.description)[:1000],
        blast_radius=reach,
        way_back=way_back,
        subject=task.spec.fingerprint,
        asked_at=now,
        expires_at=now + run.settings.timeouts.approval,
    )


def change_card(kind: CardKind, run: RunState, task: TaskState, now: float, *, expires: bool = True) -> Card:
    despite = f", although {task.failure.message}" if task.failure and kind != "landing" else ""
    files = task.files or sorted({it.path for it in task.failure.findings} if task.failure else ())
    waiting = run.task_index.dependents(task.id)
    what = f'Land "{task.spec.title}" on {run.branch}'
    if task.needs_no_change:
        what = f'Close "{task.spec.title}" with no change'
    return Card(
        kind,
        run.id,
        task.id,
        action=what + despite,
        reason=(task.author_summary if task.is_exact else task.summary)[:1000],
        blast_radius=f"changes {listing(files) or 'nothing'}"
        + (f"; {listing(waiting)} will build on it" if waiting else ""),
        way_back=f"`bernstein undo {shlex.quote(task.id)}`",
        subject=task.work.commit if task.work else task.spec.fingerprint,
        asked_at=now,
        expires_at=now + run.settings.timeouts.approval if expires else None,
    )


def tool_card(run: RunState, held: ev.ToolCallHeld, now: float) -> Card:
    return Card(
        "tool",
        run.id,
        held.task,
        action=held.action,
        reason=held.reason,
        blast_radius=held.blast_radius,
        way_back=held.way_back,
        subject=held.subject,
        asked_at=now,
        expires_at=now + run.settings.timeouts.approval,
        session=held.session,
        call=held.call,
    )


def ask(decision: Decision, card: Card) -> None:
    decision.emit(ev.ApprovalRequested(card.task, card))


@on(ev.ApprovalRequested)
def _approval_requested(state: State, run: RunState, event: ev.ApprovalRequested, at: float) -> None:
    run.cards[event.card.digest] = event.card
    if event.card.expires_at is not None:
        run.card_deadlines[event.card.digest] = event.card.expires_at


def listing(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (", and more" if len(names) > most else "")


def why_waiting(names: list[str]) -> str:
    return f"{STILL_AWAITED} {listing(names, 5)}"


def pending(run: RunState, now: float) -> list[Card]:
    """The cards that an answer would apply to, the oldest first."""
    return [card for card in run.cards.values() if _stands(run, card) and not _has_expired(run, card, now)]


def awaited(run: RunState, now: float) -> list[str]:
    """What the run waits, or waited, to have answered and still has no answer for."""
    return [card.task or "the plan" for card in pending(run, now) if card.digest in run.card_deadlines]


def ask_for_plan(decision: Decision) -> None:
    run = decision.run
    if plan_waits(run) and not any(card.kind == "plan" for card in pending(run, decision.now)):
        settle(decision)
        ask(decision, plan_card(run, decision.now))


def tool_call_held(decision: Decision, event: ev.ToolCallHeld) -> None:
    run = decision.run
    session = run.sessions.get(event.session)
    asked = any(card.session == event.session and card.call == event.call for card in run.cards.values())
    if session is None or session.status is SessionStatus.ENDED or asked or event.call in session.answers:
        raise Refused("That tool call has been asked about, or its agent has ended.")
    decision.emit(event)
    ask(decision, tool_card(run, event, decision.now))


@on(ev.ToolCallDenied)
def _tool_call_denied(state: State, run: RunState, event: ev.ToolCallDenied, at: float) -> None:
    task = run.tasks[event.task]
    task.was_denied = True
    state.streaks.pop(run.sessions[event.session].role(task.spec), None)


def settle(decision: Decision) -> None:
    for card in list(decision.run.cards.values()):
        if not _stands(decision.run, card):
            decision.emit(ev.ApprovalClosed(card.task, card.digest, "withdrawn"))
        elif _has_expired(decision.run, card, decision.now):
            decision.emit(ev.ApprovalClosed(card.task, card.digest, "expired"))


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


def deadlines(run: RunState, now: float) -> list[float]:
    """Until when the run waits for answers. A card that it no longer waits for stays open."""
    return [
        time for digest, time in run.card_deadlines.items() if time > now or run.cards[digest].kind == "tool"
    ]


def _has_expired(run: RunState, card: Card, now: float) -> bool:
    return card.kind == "tool" and run.card_deadlines[card.digest] <= now


def _stands(run: RunState, card: Card) -> bool:
    if card.kind == "plan":
        return plan_waits(run)
    if card.session:
        return run.sessions[card.session].status is not SessionStatus.ENDED
    task = run.tasks[card.task]
    status = TaskStatus.FAILED if card.expires_at is None else TaskStatus.PENDING_APPROVAL
    return task.status is status and task.since == card.asked_at
