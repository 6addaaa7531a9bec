"""Which agents may take a turn."""

from bernstein.config.model import AgentChoice, Overrides, Settings
from bernstein.core.model import role_for
from bernstein.core.values import Purpose, Route
from bernstein.plan.model import Task


def route_for(settings: Settings, overrides: Overrides, task: Task, purpose: Purpose = Purpose.WORK) -> Route:
    """The most specific pin wins: a flag, the resolver's role, the step, the task's role, the settings."""
    pins = [settings.roles.get(task.role), AgentChoice(cli=task.cli, model=task.model, effort=task.effort)]
    if purpose is Purpose.RESOLVE:
        pins.append(settings.roles.get(role_for(task, purpose)))
    return pinned(settings, *pins, AgentChoice(cli=overrides.cli, model=overrides.model))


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


def reviewers_for(settings: Settings, task: Task) -> list[Route]:
    if settings.review.signals_only and not review_instructions(task):
        return []
    return [pinned(settings, choice) for choice in settings.review.reviewers]


def review_instructions(task: Task) -> list[str]:
    return [signal.value for signal in task.signals if signal.type in ("llm_review", "llm_judge")]


def same_model(first: str | None, second: str | None) -> bool:
    """Also true of an alias and its full name, such as `sonnet` and `claude-sonnet-4-6`."""
    if not first or not second:
        return False
    alias, full = sorted((name.lower().rpartition("/")[2] for name in (first, second)), key=len)
    return alias == full or (alias.isalpha() and alias in full.split("-"))
