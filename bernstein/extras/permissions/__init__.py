"""Judging agents' tool calls. Nothing else here is imported unless a mode or a rule is set."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from bernstein.errors import InputError
from bernstein.extension import GROUP, Extension, PromptFilter, SessionWatcher
from bernstein.plugins import BrokenPlugin

if TYPE_CHECKING:
    from collections.abc import Sequence

    from bernstein.adapters.contract import Profile
    from bernstein.config.model import Settings
    from bernstein.runtime.ports import World
    from bernstein.runtime.preflight.checks import ProposedRun
    from bernstein.runtime.session.watchdog import RunningAgent

_CAN = "claude, codex, gemini, acp:gemini, acp:opencode, acp:generic, openai or ollama"


class PermissionsExtension(Extension):
    enforces_permissions = True

    async def preflight(self, run: ProposedRun) -> Sequence[str]:
        settings, permissions = run.settings, run.settings.permissions
        if run.resuming:
            _check_same_mode(run.resuming.settings, settings)
        if not permissions.in_force:
            return ()
        try:  # Now, and not once an agent has been paid for and waits for its first answer.
            import_module(f"{__name__}.approver")
        except ImportError as error:
            raise BrokenPlugin(GROUP, "permissions", error) from error
        from bernstein.extras.permissions.sensitive import is_sensitive

        warnings = [
            f"The context file {path} is sensitive, so agents go without it."
            for path in (
                *settings.context_files,
                *(file for task in run.tasks for file in task.context_files),
            )
            if is_sensitive(permissions.sensitive, path)
        ]
        if permissions.ask and permissions.in_force == "bypass":
            warnings.append("The mode `bypass` asks nothing, so `permissions.ask` has no effect.")
        return warnings

    def check_agent(self, settings: Settings, profile: Profile) -> None:
        if (mode := settings.permissions.in_force) and not profile.capabilities.approvals:
            raise InputError(
                f"{profile.name} cannot be held to the permission mode `{mode}`: it is not run in a way that "
                f"asks before each tool call. Use {_CAN}, or remove `permissions` and use a sandbox."
            )

    async def prompt_filter(self, world: World, commit: str) -> PromptFilter | None:
        if not world.settings.permissions.sensitive:
            return None
        from bernstein.extras.permissions.sensitive import SensitiveFilter

        return await SensitiveFilter.at(world, commit)

    async def watch_session(self, agent: RunningAgent) -> SessionWatcher | None:
        if not agent.job.note.hook:
            return None
        from bernstein.extras.permissions.approver import ToolCallApprover

        return await ToolCallApprover.of(agent)


def _check_same_mode(recorded: Settings, settings: Settings) -> None:
    """Its agents were started, and its work was done, under the recorded one."""
    before, now = (it.permissions.in_force or "none" for it in (recorded, settings))
    if before != now:
        raise InputError(
            f"This run began with the permission mode `{before}` and cannot go on with `{now}`. Put the mode "
            "back, or start a new run with `bernstein run`, which skips what has landed."
        )


extension = PermissionsExtension()
