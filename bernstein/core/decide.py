"""The one decision point."""

from collections.abc import Callable
from typing import Any

from bernstein.core import approvals, choosing, claims, goals, landing, lifecycle, requests, sessions
from bernstein.core import events as ev
from bernstein.core.decision import Decision
from bernstein.core.state import State

# A handler checks its fact, emits it, and then emits what follows. Any other fact is just recorded.
_HANDLERS: dict[type[ev.InputEvent], Callable[[Decision, Any], None]] = {
    ev.RunStarted: lifecycle.start,
    ev.RunResumed: lifecycle.resume,
    ev.StopRequested: lifecycle.stop,
    ev.HoldReleased: lifecycle.release_hold,
    ev.Noticed: lambda decision, event: decision.warn(event.message),
    ev.TaskAdded: requests.add,
    ev.BatchAdded: requests.add,
    ev.TaskEdited: requests.edit,
    ev.CancelRequested: requests.cancel,
    ev.SuspendRequested: requests.suspend,
    ev.RetryRequested: requests.retry,
    ev.FactPublished: requests.publish,
    ev.Steered: requests.steer,
    ev.GoalAccepted: goals.accept,
    ev.GoalCancelRequested: goals.cancel,
    ev.PlannerEnded: goals.planned,
    ev.GoalChecked: goals.checked,
    ev.Answered: approvals.answer,
    ev.ToolCallHeld: approvals.tool_call_held,
    ev.Claimed: claims.claim,
    ev.ClaimEnded: claims.end,
    ev.SignalsTried: choosing.signals_tried,
    ev.Routed: sessions.routed,
    ev.AgentStarted: sessions.started,
    ev.UsageReported: sessions.usage_reported,
    ev.AgentEnded: sessions.ended,
    ev.Verified: landing.verified,
    ev.Rejected: landing.rejected,
    ev.Landed: landing.landed,
    ev.TargetMoved: landing.target_moved,
    ev.TargetFailed: landing.target_failed,
}


def decide(state: State, event: ev.InputEvent, now: float) -> list[ev.Event]:
    """Advance the state by one fact, and return the fact with all that follows from it.

    Raises `Refused`, leaving the state as it was, for a fact that is stale or cannot apply.
    """
    decision = Decision(state, now)
    _HANDLERS.get(type(event), Decision.emit)(decision, event)
    if decision.events and not isinstance(event, ev.OUTSIDE_A_RUN) and decision.run.state == "running":
        lifecycle.settle(decision)
    return decision.events
