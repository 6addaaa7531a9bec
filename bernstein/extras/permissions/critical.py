"""What no mode, rule or answer allows."""

import re

from bernstein.core.paths import matches_any
from bernstein.extras.permissions.actions import UNKNOWN, Action, Place, is_under, program_of
from bernstein.extras.permissions.git_calls import git_call

_AS_ROOT = re.compile(r"sudo|su|doas|pkexec|shutdown|reboot|halt|poweroff|mkfs(\..*)?")
_AGENT_SETTINGS = (
    *(".claude/settings*.json", ".claude.json", ".mcp.json", ".codex", ".gemini/settings.json"),
    *(".gemini/policies", ".opencode", "opencode.json*", ".config/opencode"),
)
_START_UP = (".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".gitconfig", ".config/git")
_CREDENTIALS = (
    *(".ssh", ".aws", ".gnupg", ".netrc", ".git-credentials", ".config/gh", ".config/gcloud", ".kube"),
    *(".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".npmrc", ".pypirc"),
)


def objection(action: Action, place: Place) -> str | None:
    if action.unclear:
        return None
    if action.kind == "shell":
        return _to_command(action.words)
    if action.kind in ("read", "write") and (why := _to_looking(action.target, place)):
        return why
    return _to_writing(action, place) if action.kind == "write" else None


def is_own_tool(words: tuple[str, ...], place: Place) -> bool:
    """The command that every agent's prompt tells it to use."""
    return words[0] in ("bernstein", place.variables.get("BERNSTEIN_COMMAND")) and words[1:2] == (
        "knowledge",
    )


def hides_subcommand(words: tuple[str, ...]) -> bool:
    return program_of(words) == "git" and UNKNOWN in git_call(words).command


def _to_command(words: tuple[str, ...]) -> str | None:
    name = program_of(words)
    if _AS_ROOT.fullmatch(name):
        return "no agent acts as root or on the machine itself"
    if name == "bernstein" and words[1:2] not in ((), ("knowledge",), ("--help",), ("--version",)):
        return "no agent steers its own run or answers its own cards"
    if name == "git" and git_call(words).changes_what_is_shared:
        return "no agent pushes, or changes git's refs, stash or settings"
    return None


def _to_looking(path: str, place: Place) -> str | None:
    if any(is_under(path, own) for own in (place.worktree, place.signals, place.scratch)):
        return None
    if is_under(path, f"{place.checkout}/.sdd") or any(is_under(path, it) for it in place.secrets):
        return "the run's records and keys are closed to agents"
    if is_under(path, place.home) and matches_any(_CREDENTIALS, path[len(place.home) :].lower()):
        return "the user's credentials are closed to agents"
    return None


def _to_writing(action: Action, place: Place) -> str | None:
    path = action.target
    if is_under(path, place.worktree):
        inside = path[len(place.worktree) :].lower()
        if ".git" in inside.split("/"):
            return "no agent writes to git's own files"
        if matches_any((*_AGENT_SETTINGS, "bernstein.y*ml"), inside):
            return "no agent changes the settings that hold it"
        return None
    if path == f"{place.signals}/HEARTBEAT":
        return None
    if any(is_under(path, it) for it in (place.checkout, place.signals, place.scratch)):
        return "no agent writes to the user's checkout or to the run's files"
    if any(is_under(it, path) for it in (place.checkout, place.worktree, place.home)) or is_under(
        path, "/dev"
    ):
        return "no agent overwrites a device, HOME, or a folder that holds the checkout"
    if is_under(path, place.home) and matches_any(
        (*_AGENT_SETTINGS, *_START_UP), path[len(place.home) :].lower()
    ):
        return "no agent changes the settings that hold it"
    return None
