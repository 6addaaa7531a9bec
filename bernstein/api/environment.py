"""What can be said of a folder that need not be a repository: its settings, and the agents within reach."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from bernstein.adapters.registry import Registry, Which
from bernstein.config.model import Settings
from bernstein.errors import BernsteinError, InputError
from bernstein.process.environment import path_for_agents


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
