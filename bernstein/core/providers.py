"""An error at a provider pauses that provider, or just the one model. It is never the task's fault."""

from bernstein.core import events as ev
from bernstein.core.agent_reports import AgentErrorKind
from bernstein.core.decision import Decision, on
from bernstein.core.state import ProviderHealth, RunState, State
from bernstein.core.statuses import SessionStatus
from bernstein.core.values import Route

# Clocks differ a little, and asking a moment before the reset would only be refused again.
RESET_MARGIN = 1.0


def pause(decision: Decision, route: Route, ended: ev.AgentEnded | ev.GoalChecked) -> None:
    name = route.model_at_provider if ended.trouble is AgentErrorKind.MODEL_LIMIT else route.provider
    # A check of the goal may be the provider's first use.
    provider = decision.run.providers.get(name) or ProviderHealth()
    reason = ended.failure.message if ended.failure else str(ended.trouble)
    until = None
    if ended.trouble is not AgentErrorKind.LOGIN:
        known = ended.reset_at is not None and ended.reset_at > decision.now
        until = (ended.reset_at or 0) + RESET_MARGIN if known else provider.breaker.retry_at or decision.now
        if provider.waited_by(until, decision.now) > decision.run.settings.timeouts.provider:
            until, reason = None, f"{reason} (longer than timeouts.provider allows a run to wait)"
    if provider.paused and (provider.until is None or (until is not None and until <= provider.until + 1)):
        return
    decision.emit(ev.ProviderPaused(name, reason, until))


@on(ev.ProviderPaused)
def _paused(state: State, run: RunState, event: ev.ProviderPaused, at: float) -> None:
    provider = run.providers.setdefault(event.provider, ProviderHealth())
    provider.waited = provider.waited_by(event.until or at, at)
    provider.paused, provider.until = event.reason, event.until


def resume_due(decision: Decision, *, user_is_back: bool = False) -> None:
    for name, provider in list(decision.run.providers.items()):
        if provider.paused and (user_is_back if provider.until is None else provider.until <= decision.now):
            decision.emit(ev.ProviderResumed(name))


@on(ev.ProviderResumed)
def _provider_resumed(state: State, run: RunState, event: ev.ProviderResumed, at: float) -> None:
    provider = run.providers[event.provider]
    if provider.until is None:
        run.providers[event.provider] = ProviderHealth()
    provider.paused = provider.until = None


def note_health(run: RunState, route: Route, event: ev.AgentEnded | ev.GoalChecked, at: float) -> None:
    failing, working = [], []
    if event.trouble is AgentErrorKind.MODEL_LIMIT:
        failing, working = [route.model_at_provider], [route.provider]
    elif event.trouble in (AgentErrorKind.LIMIT, AgentErrorKind.OVERLOAD):
        failing = [route.provider]
    elif not event.trouble and not event.interrupted:
        working = [route.provider, route.model_at_provider]
    for name in failing:
        provider = run.providers.setdefault(name, ProviderHealth())
        if (event.reset_at or at) <= at:
            provider.breaker.record_failure(at, event.jitter)
    for provider in filter(None, map(run.providers.get, working)):
        provider.waited = 0.0
        provider.breaker.record_success()


def is_available(run: RunState, route: Route, now: float) -> bool:
    for provider in _records(run, route):
        if provider.paused or not provider.breaker.allows(now):
            return False
        # A half-open breaker lets one probe through, and a session that awaits its route may be that probe.
        probing = provider.breaker.retry_at is not None
        if probing and any(run.sessions[name].status is SessionStatus.ROUTING for name in run.live):
            return False
    return True


def available_at(run: RunState, route: Route) -> float | None:
    """When it is worth looking again, or None if only the user can help."""
    records = _records(run, route)
    if any(it.paused and it.until is None for it in records):
        return None
    return max(filter(None, (it.until if it.paused else it.breaker.retry_at for it in records)), default=None)


def _records(run: RunState, route: Route) -> list[ProviderHealth]:
    return [
        run.providers[name] for name in (route.provider, route.model_at_provider) if name in run.providers
    ]
