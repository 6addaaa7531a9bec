"""The skills and MCP servers of the Agent Plugins that the settings name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Extension

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from pathlib import Path

    from bernstein.config.model import Settings
    from bernstein.extension import Skill
    from bernstein.runtime.preflight.checks import ProposedRun


class AgentPluginsExtension(Extension):
    def settings(self) -> Mapping[str, Any]:
        return {"agent_plugins": tuple[str, ...]}

    def complete_settings(self, root: Path, settings: Settings) -> Settings:
        if not settings.agent_plugins:
            return settings
        from bernstein.extras.agent_plugins.loading import with_plugins

        return with_plugins(root, settings)

    async def preflight(self, run: ProposedRun) -> Sequence[str]:
        if not run.settings.agent_plugins:
            return ()
        from bernstein.extras.agent_plugins.loading import warnings_for

        return warnings_for(run)

    def skills(self, root: Path, settings: Settings) -> Iterable[Skill]:
        if not settings.agent_plugins:
            return ()
        from bernstein.extras.agent_plugins.loading import load_plugins

        return [skill for plugin in load_plugins(root, settings) for skill in plugin.skills]


extension = AgentPluginsExtension()
