"""The model policy. What cannot be shown to comply does not."""

import ipaddress
import re
import time
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from bernstein.adapters.contract import Profile
from bernstein.config.model import ModelPolicy, Settings
from bernstein.core.values import Route
from bernstein.errors import InputError
from bernstein.runtime import prices

_MAKERS = {
    "anthropic": r"claude|haiku|sonnet|opus",
    "openai": r"gpt|o\d|codex",
    "google": r"gemini|gemma",
    "deepseek": r"deepseek",
    "mistral": r"mistral|codestral|devstral",
    "xai": r"grok",
    "alibaba": r"qwen",
}


def check_spelling(policy: ModelPolicy, agents: Iterable[str]) -> None:
    """A mistyped name would deny nothing. Any host or reseller may be named, so only near misses are caught."""
    from difflib import get_close_matches

    known, denied = {*_MAKERS, *agents}, {name.lower() for name in policy.denied_providers}
    for name in sorted(denied - known):
        if (near := get_close_matches(name, known, 1, 0.82)) and near[0] not in denied:
            raise InputError(
                f"model_policy.denied_providers has {name!r}, which does not deny {near[0]}. "
                f"Correct it, or list {near[0]!r} too."
            )


def objection(
    settings: Settings,
    profile: Profile,
    route: Route,
    environment: Mapping[str, str],
    *,
    fallback: bool = False,
) -> str | None:
    """Why the policy rules this route out."""
    policy = settings.model_policy
    host = endpoint_host(profile, route, environment)
    if why := _provider_objection(settings, profile, route, host):
        return why
    if policy.local_only and not is_local(profile, route, environment):
        return "local_only is set, and its model is not served from this machine or a private address"
    if policy.required_region and not (fallback and policy.allow_cross_region_fallback):
        regions = {name.lower(): region for name, region in policy.regions.items()}
        # With an endpoint of its own, where the agent's usual provider keeps data says nothing.
        names = [host] if host else [profile.name, profile.provider]
        region = next((regions[name] for name in names if name in regions), None)
        if region is None:
            return f"required_region is set, and model_policy.regions does not say where {names[0]} is"
        if region.lower() != policy.required_region.lower():
            return f"it is in {region}, not in {policy.required_region}"
    if policy.has_ceiling and not is_local(profile, route, environment):
        return _price_objection(settings, route)
    return None


def provider_is_allowed(settings: Settings, profile: Profile) -> bool:
    policy, names = settings.model_policy, {profile.provider, profile.name}
    allowed = policy.allowed_providers is None or not names.isdisjoint(
        map(str.lower, policy.allowed_providers)
    )
    return allowed and names.isdisjoint(map(str.lower, policy.denied_providers))


def endpoint_host(profile: Profile, route: Route, environment: Mapping[str, str]) -> str | None:
    """Where its requests go, if not to its provider."""
    prefix = (profile.key_variable or "").removesuffix("_API_KEY")
    url = route.base_url or environment.get(f"{prefix}_BASE_URL") or environment.get(f"{prefix}_HOST")
    if not url:
        return "localhost" if profile.provider == "ollama" else None
    try:
        return urlsplit(url if "//" in url else f"//{url}").hostname or "localhost"
    except ValueError:
        return url


def is_local(profile: Profile, route: Route, environment: Mapping[str, str]) -> bool:
    host = endpoint_host(profile, route, environment)
    if host is None or (route.model or "").endswith(("-cloud", ":cloud")):  # A local ollama forwards these.
        return False
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return host == "localhost"


def _provider_objection(settings: Settings, profile: Profile, route: Route, host: str | None) -> str | None:
    policy, model = settings.model_policy, (route.model or "").lower()
    *sellers, bare = model.split("/")
    behind = {*sellers, *(maker for maker, pattern in _MAKERS.items() if re.match(pattern, bare))}
    names = {profile.provider, profile.name, *behind, *filter(None, [host])}
    if denied := names.intersection(map(str.lower, policy.denied_providers)):
        return f"{min(denied)} is among the denied_providers"
    serving = {profile.provider, profile.name, *sellers[:1], *filter(None, [host])}
    if policy.allowed_providers is not None and serving.isdisjoint(map(str.lower, policy.allowed_providers)):
        return f"its provider, {profile.provider}, is not among the allowed_providers"
    # An agent that is named after no model's maker can be set up to use anyone's.
    if policy.denied_providers and not model and profile.provider == profile.name != "generic":
        return "denied_providers is set, and with no `model` it could use any provider"
    return None


def _price_objection(settings: Settings, route: Route) -> str | None:
    policy, rate = settings.model_policy, prices.rates(route.model, settings.prices, time.time())
    if rate is None:
        fix = "Give it under `prices`" if route.model else "Name a model"
        return f"a price ceiling is set, and its price is not known. {fix}"
    for kind, price, ceiling in (
        ("input", rate.input, policy.max_input_usd),
        ("output", rate.output, policy.max_output_usd),
    ):
        if ceiling is not None and price > ceiling:
            return f"a million {kind} tokens cost ${price:g}, above max_{kind}_usd (${ceiling:g})"
    return None
