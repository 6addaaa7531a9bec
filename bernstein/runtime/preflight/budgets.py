"""What a route's tokens cost, and whether the budgets that are set could count them."""

import time
from collections.abc import Mapping

from bernstein.adapters.contract import Account, Profile
from bernstein.config.model import Price, Settings
from bernstein.core.budget import BUDGETS, LIVE_BUDGETS
from bernstein.core.values import Route
from bernstein.errors import InputError
from bernstein.runtime import prices
from bernstein.runtime.preflight.model_policy import is_local


def rates_for(
    settings: Settings,
    profile: Profile,
    account: Account,
    route: Route,
    environment: Mapping[str, str],
    reported: str | None = None,
    *,
    listed: bool = True,
) -> Price | None:
    """`reported` is the model that the agent says it used. Loading the listed prices takes a quarter of a second."""
    models = [name for name in (reported, route.model) if name] or [account.model or ""]
    for name in (*models, profile.name):
        if rate := prices.rates(name, settings.prices, time.time(), listed=False):
            return rate
    # What its maker charges says nothing of a model on the user's own machine.
    at_home = (route.cli == "ollama" or route.base_url) and is_local(profile, route, environment)
    if at_home or not listed:
        return None
    return next(filter(None, (prices.rates(name, {}, time.time()) for name in models)), None)


def check_countable(
    settings: Settings,
    profile: Profile,
    account: Account,
    route: Route,
    environment: Mapping[str, str],
    *,
    on_workers: bool,
) -> None:
    for budget in (name for name in BUDGETS if getattr(settings, name) is not None):
        live = budget in LIVE_BUDGETS
        says = profile.streams if live else profile.reports
        if live and account.log and (on_workers or _sandbox_copies_files(settings)):
            says = "nothing"  # Its log is out of reach.
        its_own = not route.model or route.model in profile.tiers
        if says in (None, "cost") or (says == "known_cost" and not route.base_url):
            continue
        if says == "tokens" and profile.reports == "cost" and its_own and not route.base_url:
            continue
        rate = rates_for(settings, profile, account, route, environment, listed=says != "nothing")
        if rate is None or (says == "nothing" and (rate.input or rate.output)):
            cause = _cause(profile, route.model or account.model, silent=says == "nothing")
            raise InputError(f"The {budget} cannot be counted, so nothing was started: {cause}")


def _cause(profile: Profile, model: str | None, *, silent: bool) -> str:
    free = f"If it costs you nothing more, put `prices: {{{profile.name}: {{input: 0, output: 0}}}}` in bernstein.yaml."
    if silent and profile.reports == "nothing":
        return f"{profile.name} does not say what it uses. Remove the limit, or choose another agent. {free}"
    if silent:
        return f"{profile.name} says what it used only when it ends. Use `budget` or `task_budget` instead."
    if model is None:
        return (
            f"the model that {profile.name} would use is not known. Name one with `model:` or --model. {free}"
        )
    return (
        f"no price is known for {model}. Put `prices: {{{model}: {{input: USD, output: USD}}}}` "
        "in bernstein.yaml, in dollars for a million tokens."
    )


def _sandbox_copies_files(settings: Settings) -> bool:
    if settings.sandbox.is_default:
        return False
    from bernstein.sandboxes.registry import backend_named

    backends = {settings.sandbox.backend, *settings.sandbox.roles.values()} - {"worktree"}
    return not all(backend_named(name).shares_files for name in backends)
