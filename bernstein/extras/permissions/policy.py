"""Allow, ask or deny. A call gets the strictest decision of its parts, and some are critical: nothing allows them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bernstein.config.permissions import Mode, Permissions
from bernstein.core.paths import matches_any
from bernstein.extras.permissions.actions import UNKNOWN, Action, Place, command, is_under, program_of
from bernstein.extras.permissions.patterns import PermissionRule
from bernstein.extras.permissions.programs import git_call, is_harmless

Behavior = Literal["allow", "ask", "deny"]
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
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


@dataclass(frozen=True)
class PermissionDecision:
    behavior: Behavior
    rule: str = ""
    """What decided it, for a person."""
    parts: tuple[Action, ...] = ()
    """Those that got it."""


class PermissionPolicy:
    def __init__(
        self, permissions: Permissions, place: Place, *, earned: bool = False, read_only: bool = False
    ) -> None:
        """`read_only` is for planners and reviewers, who get no more than `plan` gives, in any mode."""
        self._mode: Mode = permissions.in_force or "auto"
        self._place, self._read_only = place, read_only
        self._allow = list(
            map(PermissionRule.of, (*permissions.allow, *(permissions.earned.allow if earned else ())))
        )
        self._ask = [] if self._mode == "bypass" else list(map(PermissionRule.of, permissions.ask))
        self._deny = list(map(PermissionRule.of, permissions.deny))
        self._sensitive = [
            PermissionRule(kind, it) for it in permissions.sensitive for kind in ("read", "write")
        ]

    def __call__(self, actions: Sequence[Action]) -> PermissionDecision:
        decided = [(action, *self._one(action)) for action in actions]
        for strictest in ("deny", "ask"):
            if found := [(action, rule) for action, behavior, rule in decided if behavior == strictest]:
                rule = next((it for _, it in found if not it.startswith("mode")), found[0][1])
                return PermissionDecision(strictest, rule, tuple(action for action, _ in found))
        return PermissionDecision("allow")

    def _one(self, action: Action) -> tuple[Behavior, str]:
        place = self._place
        if why := _why_critical(action, place):
            return "deny", f"critical: {why}"
        if rule := self._restricting(self._sensitive, action):
            return "deny", f"sensitive: {rule.pattern}"
        if rule := self._restricting(self._deny, action):
            return "deny", f"deny {rule}"
        reads = self._only_reads(action)
        if not reads and action.kind in ("shell", "write") and (self._read_only or self._mode == "plan"):
            return "deny", "this agent only reads" if self._read_only else "mode plan"
        if rule := self._restricting(self._ask, action):
            return "ask", f"ask {rule}"
        if why := self._doubt(action):
            # Nobody is asked in these two modes, and the agent can put it more plainly.
            return "deny" if self._mode in ("bypass", "plan") else "ask", why
        if reads or self._mode == "bypass" or self._is_allowed(action):
            return "allow", ""
        if self._mode == "auto" and self._stays_at_home(action):
            return "allow", ""
        return "deny" if self._mode == "plan" else "ask", f"mode {self._mode}"

    def _restricting(self, rules: list[PermissionRule], action: Action) -> PermissionRule | None:
        return next((rule for rule in rules if rule.restricts(action, self._place)), None)

    def _doubt(self, action: Action) -> str | None:
        if action.kind == "shell" and action.words == (UNKNOWN,) and action.target != UNKNOWN:
            return f"unclear: {action.target}"
        if action.kind == "shell" and (action.unclear or _hides_subcommand(action.words)):
            return "unclear: what it runs is known only once it runs"
        rules = (*self._sensitive, *self._deny, *self._ask)
        if rule := next((it for it in rules if it.might_restrict(action)), None):
            return f"unclear: it may fall under {rule}"
        return None

    def _only_reads(self, action: Action) -> bool:
        if action.kind == "shell" and not action.unclear:
            own = _is_own_tool(action.words, self._place)
            return own or bool(action.part_of) or is_harmless(action.words)
        return action.kind == "read"

    def _is_allowed(self, action: Action) -> bool:
        if any(rule.allows(action, self._place) for rule in self._allow):
            return True
        # `shell(rm)` does not reach outside the worktree.
        covered = action.part_of and (action.kind != "write" or self._stays_at_home(action))
        return bool(covered) and any(it.allows(command(action.part_of), self._place) for it in self._allow)

    def _stays_at_home(self, action: Action) -> bool:
        place, path = self._place, action.target
        if action.kind != "write" or action.unclear:
            return action.kind == "shell" or (action.kind == "network" and path in _THIS_MACHINE)
        if is_under(path, place.checkout):  # What is not its own there has been denied already.
            return True
        temporary = [it for it in place.temporary if is_under(path, it) and path != it]
        in_home = is_under(path, place.home) and not any(is_under(it, place.home) for it in temporary)
        return is_under(path, place.worktree) or (bool(temporary) and not in_home)


def _why_critical(action: Action, place: Place) -> str | None:
    """What no mode, rule or answer allows."""
    if action.unclear:
        return None
    if action.kind == "shell":
        return _critical_command(action.words)
    if action.kind in ("read", "write") and (why := _critical_read(action.target, place)):
        return why
    return _critical_write(action, place) if action.kind == "write" else None


def _is_own_tool(words: tuple[str, ...], place: Place) -> bool:
    """The command that every agent's prompt tells it to use."""
    return words[0] in ("bernstein", place.variables.get("BERNSTEIN_COMMAND")) and words[1:2] == (
        "knowledge",
    )


def _hides_subcommand(words: tuple[str, ...]) -> bool:
    return program_of(words) == "git" and UNKNOWN in git_call(words).command


def _critical_command(words: tuple[str, ...]) -> str | None:
    name = program_of(words)
    if _AS_ROOT.fullmatch(name):
        return "no agent acts as root or on the machine itself"
    if name == "bernstein" and words[1:] and words[1] not in ("knowledge", "check", "--help", "--version"):
        return "no agent steers its own run or answers its own cards"
    if name == "git" and git_call(words).changes_what_is_shared:
        return "no agent pushes, or changes git's refs, stash or settings"
    return None


def _critical_read(path: str, place: Place) -> str | None:
    if any(is_under(path, own) for own in (place.worktree, place.signals, place.scratch)):
        return None
    if is_under(path, f"{place.checkout}/.sdd") or any(is_under(path, it) for it in place.secrets):
        return "the run's records and keys are closed to agents"
    if is_under(path, place.home) and matches_any(_CREDENTIALS, path[len(place.home) :].lower()):
        return "the user's credentials are closed to agents"
    return None


def _critical_write(action: Action, place: Place) -> str | None:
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
