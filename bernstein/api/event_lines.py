"""A plain line for each event that a person would want to know of."""

import time

from bernstein.api.client import SEND_HOLD
from bernstein.core import events as ev
from bernstein.core.statuses import GoalStatus, TaskStatus
from bernstein.core.values import Card, Purpose
from bernstein.core.verdicts import GateResult, GateStatus
from bernstein.gates.catalog import CHECKS, PROOF_GATES
from bernstein.text import counted, duration, listed, money, one_line

_LONGEST_TEXT = 300
_TURNS = {
    Purpose.WORK: "gets another attempt",
    Purpose.RESOLVE: "goes to a resolver",
    Purpose.REVIEW: "goes to review",
    Purpose.TEST: "goes to a tester",
}
_MOVES = {
    TaskStatus.FAILED: "FAILED",
    TaskStatus.BLOCKED: "blocked",
    TaskStatus.CANCELLED: "cancelled",
    TaskStatus.WAITING_FOR_SUBTASKS: "waits for its subtasks",
}


def line_for(record: ev.Record) -> str | None:
    text = _about_task(record.event) if record.task else _about_run(record.event)
    if text is None:
        return None
    repo = f"[{record.repo}] " if record.repo else ""
    return f"{_clock(record.at)} " + one_line(repo + (f"{record.task}: {text}" if record.task else text))


def is_headline(record: ev.Record) -> bool:
    """Whether the line is worth keeping above the live view."""
    return not isinstance(
        record.event, ev.AgentStarted | ev.Routed | ev.Verified | ev.SessionRequested | ev.StartedAhead
    ) and not (
        isinstance(record.event, ev.AgentEnded) and not (record.event.failure or _objects(record.event))
    )


def is_setback(record: ev.Record) -> bool:
    """Whether a recap mentions it."""
    match record.event:
        case ev.Verified(gates=gates):
            return any(
                gate.status not in (GateStatus.PASSED, GateStatus.SKIPPED, GateStatus.NOTED) for gate in gates
            )
        case ev.AgentEnded(failure=failure):
            return failure is not None or _objects(record.event)
    kinds = (
        ev.Rejected,
        ev.RunResumed,
        ev.ProviderPaused,
        ev.LimitChanged,
        ev.BudgetReached,
        ev.LandingDiverted,
    )
    return isinstance(record.event, kinds)


def _objects(review: ev.AgentEnded) -> bool:
    return review.verdict is not None and review.verdict.decision != "pass"


def _clock(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at))


def _about_run(event: ev.Event) -> str | None:
    match event:
        case ev.RunStarted():
            tasks = counted(len(event.plan.tasks) + len(event.backlog), "task")
            skipped = sum(bool(it.landed) for it in event.carried.values())
            note = (
                f" Skipping {skipped} that landed in an earlier run (--fresh redoes them)." if skipped else ""
            )
            agents = counted(event.settings.max_agents, "agent")
            return f"Run {event.run}: {tasks} onto {event.target}, up to {agents}. {_gates(event)}{note}"
        case ev.RunResumed(only_to_stop=False):
            return f"Resuming the run onto {event.branch}. {_gates(event)}"
        case ev.Noticed(message):
            return f"warning: {message}"
        case ev.StopRequested(hard):
            return (
                "Stopping: saving the agents' work."
                if hard
                else "Stopping once the agents at work have finished."
            )
        case ev.LimitChanged(limit, reason):
            return f"Now running up to {counted(limit, 'agent')}: {reason}."
        case ev.ProviderPaused(_, reason, until):
            when = time.strftime("%a %H:%M:%S", time.localtime(until)) if until else "the run is resumed"
            return f"Paused until {when}, at no cost in attempts: {reason}."
        case ev.ProviderResumed(provider):
            return f"Trying {provider} again."
        case ev.BudgetReached():
            return _budget(event)
        case ev.ApprovalRequested() | ev.ApprovalClosed():
            return _approval(event)
        case ev.TargetMoved(commit):
            return f"The branch is now at {commit[:8]}, so waiting changes are gated on that."
        case ev.LandingDiverted(branch, reason):
            return f"warning: {reason}, so work lands on {branch} from here on."
        case ev.TaskAdded(spec):
            return f"{spec.id}: added ({spec.title})"
        case ev.GoalAccepted(goal, text):
            return f"{goal}: received ({text[:_LONGEST_TEXT]})"
        case ev.GoalSettled(goal, error) if error:
            return f"{goal}: cancelled" if error == GoalStatus.CANCELLED else f"{goal}: not planned: {error}"
        case ev.GoalCheckOpened(goal, route=route):
            return f"{goal}: its tasks have landed, so {route} checks it as a whole"
        case ev.GoalMoved(goal, status, reason) if reason:
            said = "not met yet" if status is GoalStatus.OPEN else status.replace("_", " ")
            return f"{goal}: {said}: {reason[:_LONGEST_TEXT]}"
        case ev.HoldTaken(hold, reason, ttl) if not hold.startswith(SEND_HOLD):
            return f"Held open for {duration(ttl)}: {reason}"
    return None


def _budget(event: ev.BudgetReached) -> str:
    return f"warning: {event.percent}% of the {event.setting} is spent ({money(event.spent)} of {money(event.budget)})."


def _approval(event: ev.ApprovalRequested | ev.ApprovalClosed) -> str | None:
    if isinstance(event, ev.ApprovalClosed):
        return None if event.outcome == "withdrawn" else f"card {event.card[:8]}: {event.outcome}"
    card = event.card
    return f"waits for `bernstein approve {card.id}` or `reject`: {card.action}" if card.expires_at else None


def card_facts(card: Card) -> dict[str, str]:
    """What every front end shows under a card's action."""
    return {
        "Stated reason": card.reason or "none given",
        "Blast radius": card.blast_radius,
        "Way back": card.way_back,
    }


def expiry(card: Card, now: float) -> str:
    if card.kind != "tool" or card.expires_at is None:
        return "never"
    return f"in {duration(max(card.expires_at - now, 0))}, which means no"


def _gates(event: ev.RunStarted | ev.RunResumed) -> str:
    shown = [f"{gate.name} (`{gate.command}`)" if gate.command else gate.name for gate in event.gates]
    return f"Gates: {', '.join(shown) or 'NONE'}."


def _about_task(event: ev.Event) -> str | None:
    match event:
        case ev.Routed(route=route):
            return f"starting {route}"
        case ev.AgentStarted(adopted=True, pid=pid):
            return f"adopted its agent (pid {pid})"
        case ev.AgentEnded(interrupted=True):
            return "agent stopped" + (", with its work saved" if event.work else "")
        case ev.AgentEnded(failure=None):
            cost = "" if event.usage.cost_usd is None else f" for {money(event.usage.cost_usd)}"
            who = f"review: {event.verdict.decision}," if event.verdict else "agent finished"
            why = f": {event.verdict.text[:_LONGEST_TEXT]}" if event.verdict and _objects(event) else ""
            return f"{who} in {duration(event.seconds)}{cost}{why}"
        case ev.AgentEnded(failure=failure, trouble=None) | ev.Rejected(failure=failure) if failure:
            return f"did not land: {failure.message}"
        case ev.SessionRequested(turn=turn) if turn.purpose is not Purpose.WORK or (
            turn.failure and turn.charged
        ):
            return _TURNS[turn.purpose]
        case ev.StartedAhead(on=on):
            return f"starts ahead, on the work of {listed(list(on))}"
        case ev.AheadSettled(kept=False, reason=reason):
            return f"its early start is given up, at no cost in attempts: {reason}"
        case ev.TestsWritten(work=work) if work:
            return "its tests are written, and fail on the target"
        case ev.ClosedUnchanged():
            return "needs no change"
        case ev.Verified(gates=gates):
            passed = ", ".join(map(_gate, filter(_is_notable, gates))) or "the built-in checks"
            found = [it.described for gate in gates for it in gate.findings]
            asides = [f"proof: {gate.proves}" for gate in gates if gate.proves] + (
                [f"found {listed(found, 2)}"] if found else []
            )
            return "; ".join([f"passed {passed}", *asides])
        case ev.Landed(commit=commit):
            return f"landed as {commit[:8]}"
        case ev.TaskMoved(target=target, reason=reason) if target in _MOVES:
            word = _MOVES[target]
            return reason if reason and reason.startswith(word) else word + (f": {reason}" if reason else "")
        case ev.BudgetReached():
            return _budget(event)
        case ev.ApprovalRequested() | ev.ApprovalClosed():
            return _approval(event)
        case ev.ToolCallDenied(action=action, rule=rule):
            return f"was denied {action} ({rule})"
        case ev.Claimed(worker=worker):
            return f"claimed by {worker}"
        case ev.Submitted(work=work):
            return f"submitted by {work.by}"
        case ev.MarkedDone(by=by):
            return f"marked as done elsewhere by {by}, and not verified"
        case ev.Steered(message=message):
            return f"told: {message}"
    return None


def _is_notable(result: GateResult) -> bool:
    return result.gate not in (*CHECKS, *PROOF_GATES) and result.status is not GateStatus.NOTED


def _gate(result: GateResult) -> str:
    if result.status is GateStatus.PASSED:
        return result.gate
    return f"{result.gate} ({'' if result.required else 'optional, '}{result.status.replace('_', ' ')})"
