"""Checking, before a run starts or resumes, that its permission mode can be kept."""

from collections.abc import Callable, Iterator, Sequence

from bernstein.adapters.contract import Profile
from bernstein.config.model import Settings
from bernstein.config.sandbox import NO_SANDBOX
from bernstein.errors import InputError
from bernstein.plan.model import Task

_CAN = "claude, codex, gemini, acp:gemini, acp:opencode, acp:generic, openai or ollama"


def check_agent(settings: Settings, profile: Profile) -> None:
    if (mode := settings.permissions.in_force) and not profile.capabilities.approvals:
        raise InputError(
            f"{profile.name} cannot be held to the permission mode `{mode}`: it is not run in a way that asks "
            f"before each tool call. Use {_CAN}, or remove `permissions` and use a sandbox."
        )


def check(settings: Settings, tasks: Sequence[Task], which: Callable[[str], str | None]) -> Iterator[str]:
    """Yields warnings."""
    from bernstein.permissions.sensitive import is_sensitive

    roles = ("", *settings.sandbox.roles)
    for name in sorted(set(map(settings.sandbox.for_role, roles)) - {NO_SANDBOX}):
        _check_sandbox(name, which)
    for path in (*settings.context_files, *(file for task in tasks for file in task.context_files)):
        if is_sensitive(settings.permissions.sensitive, path):
            yield f"The context file {path} is sensitive, so agents go without it."
    if settings.permissions.ask and settings.permissions.in_force == "bypass":
        yield "The mode `bypass` asks nothing, so `permissions.ask` has no effect."


def _check_sandbox(name: str, which: Callable[[str], str | None]) -> None:
    from bernstein.sandboxes.registry import backend_named

    backend = backend_named(name)
    if not backend.shares_files:
        raise InputError(
            f"`permissions` cannot be kept in the {name} sandbox: it shares no files, so there is no telling "
            "where a path leads. Remove one of them."
        )
    if not backend.shares_programs and not which("python3"):
        raise InputError(f"`permissions` needs `python3` in the {name} sandbox's image, to run its hook.")


def check_same_mode(recorded: Settings, settings: Settings) -> None:
    """Its agents were started, and its work was done, under the recorded one."""
    before, now = (it.permissions.in_force or "none" for it in (recorded, settings))
    if before != now:
        raise InputError(
            f"This run began with the permission mode `{before}` and cannot go on with `{now}`. Put the mode "
            "back, or start a new run with `bernstein run`, which skips what has landed."
        )
