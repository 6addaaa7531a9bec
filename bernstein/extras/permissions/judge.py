"""Allow, ask or deny. A call gets the strictest verdict of its parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bernstein.config.permissions import Mode, Permissions
from bernstein.extras.permissions import critical
from bernstein.extras.permissions.actions import UNKNOWN, Action, Place, command, is_under
from bernstein.extras.permissions.harmless import is_harmless
from bernstein.extras.permissions.patterns import Rule

Answer = Literal["allow", "ask", "deny"]
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Verdict:
    answer: Answer
    rule: str = ""
    """What decided it, for a person."""
    parts: tuple[Action, ...] = ()
    """Those that got this answer."""


class Judge:
    def __init__(
        self, permissions: Permissions, place: Place, *, earned: bool = False, read_only: bool = False
    ) -> None:
        """`read_only` is for planners and reviewers, who get no more than `plan` gives, in any mode."""
        self._mode: Mode = permissions.in_force or "auto"
        self._place, self._read_only = place, read_only
        self._allow = list(map(Rule.of, (*permissions.allow, *(permissions.earned.allow if earned else ()))))
        self._ask = [] if self._mode == "bypass" else list(map(Rule.of, permissions.ask))
        self._deny = list(map(Rule.of, permissions.deny))
        self._sensitive = [Rule(kind, it) for it in permissions.sensitive for kind in ("read", "write")]

    def __call__(self, actions: Sequence[Action]) -> Verdict:
        judged = [(action, *self._one(action)) for action in actions]
        for strictest in ("deny", "ask"):
            if found := [(action, rule) for action, answer, rule in judged if answer == strictest]:
                rule = next((it for _, it in found if not it.startswith("mode")), found[0][1])
                return Verdict(strictest, rule, tuple(action for action, _ in found))
        return Verdict("allow")

    def _one(self, action: Action) -> tuple[Answer, str]:
        place = self._place
        if why := critical.objection(action, place):
            return "deny", f"critical: {why}"
        if rule := self._restricting(self._sensitive, action):
            return "deny", f"sensitive: {rule.pattern}"
        if rule := self._restricting(self._deny, action):
            return "deny", f"deny {rule}"
        looks = self._only_looks(action)
        if not looks and action.kind in ("shell", "write") and (self._read_only or self._mode == "plan"):
            return "deny", "this agent only reads" if self._read_only else "mode plan"
        if rule := self._restricting(self._ask, action):
            return "ask", f"ask {rule}"
        if why := self._doubt(action):
            # Nobody is asked in these two modes, and the agent can put it more plainly.
            return "deny" if self._mode in ("bypass", "plan") else "ask", why
        if looks or self._mode == "bypass" or self._is_allowed(action):
            return "allow", ""
        if self._mode == "auto" and self._stays_at_home(action):
            return "allow", ""
        return "deny" if self._mode == "plan" else "ask", f"mode {self._mode}"

    def _restricting(self, rules: list[Rule], action: Action) -> Rule | None:
        return next((rule for rule in rules if rule.restricts(action, self._place)), None)

    def _doubt(self, action: Action) -> str | None:
        if action.kind == "shell" and action.words == (UNKNOWN,) and action.target != UNKNOWN:
            return f"unclear: {action.target}"
        if action.kind == "shell" and (action.unclear or critical.hides_subcommand(action.words)):
            return "unclear: what it runs is known only once it runs"
        rules = (*self._sensitive, *self._deny, *self._ask)
        if rule := next((it for it in rules if it.might_restrict(action)), None):
            return f"unclear: it may fall under {rule}"
        return None

    def _only_looks(self, action: Action) -> bool:
        if action.kind == "shell" and not action.unclear:
            own = critical.is_own_tool(action.words, self._place)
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
