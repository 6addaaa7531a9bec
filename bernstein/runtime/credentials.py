"""Which keys an agent gets, and so who is billed."""

from collections.abc import Mapping
from pathlib import Path

from bernstein.adapters.contract import Profile
from bernstein.config.model import Settings
from bernstein.core.values import Route
from bernstein.process.environment import for_agent


def has_subscription(profile: Profile, environment: Mapping[str, str]) -> bool:
    home = environment.get("HOME")
    return home is not None and any((Path(home) / file).exists() for file in profile.subscription_files)


def has_key(profile: Profile, route: Route, environment: Mapping[str, str]) -> bool:
    return bool(environment.get(route.api_key_env or profile.key_variable or ""))


def uses_subscription(profile: Profile, route: Route, environment: Mapping[str, str]) -> bool:
    return not has_key(profile, route, environment) and has_subscription(profile, environment)


def agent_environment(
    settings: Settings, profile: Profile, route: Route, role: str, environment: Mapping[str, str]
) -> dict[str, str]:
    policy = settings.roles.get(role)
    variables = for_agent(
        environment, (*profile.variables, *settings.pass_env, *(policy.pass_env if policy else ()))
    )
    if profile.key_variable and route.api_key_env:
        variables[profile.key_variable] = environment.get(route.api_key_env, "")
    return variables
