"""Which agents may take a turn."""

from collections.abc import Sequence

from bernstein.config.model import AgentChoice, Overrides, Settings
from bernstein.core.state import RunState, role_for
from bernstein.core.values import OUTSIDE, ModelOption, Purpose, Route
from bernstein.plan.model import Task


def route_for(settings: Settings, overrides: Overrides, task: Task, purpose: Purpose = Purpose.WORK) -> Route:
    """The most specific pin wins: a flag, the resolver's or tester's role, the step, the task's role, the settings."""
    return pinned(settings, *_pins(settings, overrides, task, purpose))


def _pins(settings: Settings, overrides: Overrides, task: Task, purpose: Purpose) -> list[AgentChoice | None]:
    pins = [settings.roles.get(task.role), AgentChoice(cli=task.cli, model=task.model, effort=task.effort)]
    if purpose in (Purpose.RESOLVE, Purpose.TEST):
        pins.append(settings.roles.get(role_for(task, purpose)))
    return [*pins, AgentChoice(cli=overrides.cli, model=overrides.model)]


def options_for(run: RunState, task: Task, purpose: Purpose) -> list[Route]:
    """What the router chooses from, weakest first. There is nothing for an outside worker's task."""
    pin = route_for(run.settings, run.overrides, task, purpose)
    usable = [it for it in run.candidates if not it.removed and str(it.route) not in run.unknown_models]
    fitting = candidates_for(run.settings, run.overrides, usable, task, purpose) if usable else []
    if fitting or pin.cli == OUTSIDE:
        return [it.route for it in fitting]
    if not pin.model and run.settings.model_policy.has_ceiling:
        # The agent's own default could cost anything, so the refused candidates are all that there is.
        allowed = [it for it in run.candidates if not it.removed]
        return [it.route for it in candidates_for(run.settings, run.overrides, allowed, task, purpose)][:1]
    return [pin]


def candidates_for(
    settings: Settings, overrides: Overrides, candidates: Sequence[ModelOption], task: Task, purpose: Purpose
) -> list[ModelOption]:
    """Those that respect every pin, and that are not the task's reviewer."""
    pins = _pins(settings, overrides, task, purpose)
    pin = pinned(settings, *pins)
    if pin.model or pin.base_url or pin.cli == OUTSIDE:
        return []
    any_agent = not any(it and it.cli not in (None, "auto") for it in pins)
    listed = {pinned(settings, choice).arm for choice in settings.routing.candidates} if any_agent else None
    pinned_too = {name: value for name in ("effort", "api_key_env") if (value := getattr(pin, name))}
    reviewers = named_reviewers(settings, task)
    found = {}
    for it in candidates:
        fits = it.route.arm in listed if listed else it.route.cli == pin.cli
        if fits and not any(same_model(it.route.model, reviewer.model) for reviewer in reviewers):
            own = pinned_too if it.route.cli == pin.cli else {}
            route = it.route.model_copy(update=own) if own else it.route
            found[route] = ModelOption(route, it.removed)
    return list(found.values())


def is_checked(run: RunState, task: Task, passed: Sequence[str] | None = None) -> bool:
    """Whether a gate or a signal judges its work. `passed` narrows the gates to those that did run."""
    gates = (gate for gate in run.gates if gate.required and (passed is None or gate.name in passed))
    return any(gates) or len(task.signals) > len(review_instructions(task))


def pinned(settings: Settings, *pins: AgentChoice | None) -> Route:
    chosen: dict[str, str | None] = {"cli": settings.cli, "model": settings.model, "effort": settings.effort}
    for pin in filter(None, pins):
        if pin.cli not in (None, "auto", chosen["cli"]):
            # A model or an endpoint means nothing to another vendor's CLI.
            chosen = {"cli": pin.cli}
        chosen |= {name: getattr(pin, name) for name in _DETAILS if getattr(pin, name)}
    return Route.model_validate(chosen)


_DETAILS = ("model", "effort", "base_url", "api_key_env")


def fallbacks(settings: Settings) -> list[Route]:
    return [pinned(settings, choice) for choice in settings.fallback]


def wants_review(settings: Settings, task: Task) -> bool:
    return settings.review.in_force != "off" or bool(review_instructions(task))


def named_reviewers(settings: Settings, task: Task) -> list[Route]:
    return [pinned(settings, it) for it in settings.review.reviewers] if wants_review(settings, task) else []


def review_instructions(task: Task) -> list[str]:
    return [signal.value for signal in task.signals if signal.type in ("llm_review", "llm_judge")]


def same_model(first: str | None, second: str | None) -> bool:
    """Also true of an alias and its full name, such as `sonnet` and `claude-sonnet-4-6`."""
    if not first or not second:
        return False
    alias, full = sorted((name.lower().rpartition("/")[2] for name in (first, second)), key=len)
    return alias == full or (alias.isalpha() and alias in full.split("-"))
