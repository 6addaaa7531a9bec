"""The agents within reach of a folder that need not be a repository, and the keys that they take."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from bernstein.adapters.registry import Registry, Which
from bernstein.config.model import Settings
from bernstein.errors import BernsteinError, InputError
from bernstein.git.private import MARKER
from bernstein.process.environment import path_for_agents
from bernstein.redaction import is_secret_name
from bernstein.runtime.keychain import ATTENDED_SECONDS, Keychain


@dataclass(frozen=True)
class AgentListing:
    name: str
    installed: bool
    verified: str
    provider: str | None = None
    program: str | None = None
    install: str = ""
    capabilities: Mapping[str, object] | None = None


def finder(root: Path, environment: Mapping[str, str]) -> Which:
    """Looks for an agent's program where its session will."""
    path = path_for_agents(root, environment)
    return lambda program: shutil.which(program, path=path)


def list_agents(settings: Settings, which: Which) -> list[AgentListing]:
    registry = Registry(settings)
    return [_listing(registry, name, which) for name in registry.names()]


def _listing(registry: Registry, name: str, which: Which) -> AgentListing:
    try:
        profile = registry.get(name).profile
    except InputError:  # One that wraps the user's command, and there is none.
        return AgentListing(name, False, "live", install="set generic.command in bernstein.yaml")
    except BernsteinError as broken_plugin:
        return AgentListing(name, False, "docs", install=str(broken_plugin))
    installed = registry.installed(name, which)
    abilities = asdict(profile.capabilities)
    return AgentListing(
        name, installed, profile.verified, profile.provider, profile.binary, profile.install, abilities
    )


PROVIDERS = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY", "CODEX_API_KEY"),
    "google": ("GEMINI_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY",),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "mistral": ("MISTRAL_API_KEY",),
    "groq": ("GROQ_API_KEY",),
    "xai": ("XAI_API_KEY",),
}


def key_variables(name: str) -> tuple[str, ...]:
    """`name` is a provider, an agent, or a variable such as `api_key_env` names."""
    if name.lower() in PROVIDERS:
        return PROVIDERS[name.lower()]
    # Only a name that sounds secret has its value redacted.
    if re.fullmatch(r"[A-Z_][A-Z0-9_]{0,99}", name) and is_secret_name(name):
        return (name,)
    try:
        variable = Registry(Settings()).get(name).profile.key_variable
    except InputError:
        variable = None
    if variable:
        return (variable,)
    # The name is not repeated, since it may be a key that was given by mistake.
    raise InputError(
        f"That is not a provider that takes a key. Name one of {', '.join(PROVIDERS)}, "
        "an agent that has a key of its own, or a variable such as MY_API_KEY."
    )


def user_keychain(environment: Mapping[str, str]) -> Keychain:
    """It waits long enough for a person to unlock it."""
    return Keychain(environment, ATTENDED_SECONDS)


def is_workspace(root: Path) -> bool:
    """Whether that repository is the private copy of an agent or a gate."""
    return (root / ".git" / MARKER).exists()


def provider_of(variable: str) -> str:
    """What to call it in `bernstein connect`."""
    return next((name for name, variables in PROVIDERS.items() if variable in variables), variable)
