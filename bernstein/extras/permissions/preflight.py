"""Checking, before a run starts or resumes, that its permission mode can be kept."""

from collections.abc import Iterator, Sequence

from bernstein.adapters.contract import Profile
from bernstein.config.model import Settings
from bernstein.errors import InputError
from bernstein.plan.model import Task

_CAN = "claude, codex, gemini, acp:gemini, acp:opencode, acp:generic, openai or ollama"


def check_agent(settings: Settings, profile: Profile) -> None:
    if (mode := settings.permissions.in_force) and not profile.capabilities.approvals:
        raise InputError(
            f"{profile.name} cannot be held to the permission mode `{mode}`: it is not run in a way that asks "
            f"before each tool call. Use {_CAN}, or remove `permissions` and use a sandbox."
        )


def warnings(settings: Settings, tasks: Sequence[Task]) -> Iterator[str]:
    from bernstein.extras.permissions.sensitive import is_sensitive

    for path in (*settings.context_files, *(file for task in tasks for file in task.context_files)):
        if is_sensitive(settings.permissions.sensitive, path):
            yield f"The context file {path} is sensitive, so agents go without it."
    if settings.permissions.ask and settings.permissions.in_force == "bypass":
        yield "The mode `bypass` asks nothing, so `permissions.ask` has no effect."


def check_same_mode(recorded: Settings, settings: Settings) -> None:
    """Its agents were started, and its work was done, under the recorded one."""
    before, now = (it.permissions.in_force or "none" for it in (recorded, settings))
    if before != now:
        raise InputError(
            f"This run began with the permission mode `{before}` and cannot go on with `{now}`. Put the mode "
            "back, or start a new run with `bernstein run`, which skips what has landed."
        )
