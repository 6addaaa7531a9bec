"""What agents may do, and what waits for the user."""

import re
import shlex
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from bernstein.config.fields import Model, Name, RepoPath
from bernstein.config.reader.problems import BadValue, quote

Mode = Literal["bypass", "plan", "auto", "default"]
KINDS = ("shell", "write", "read", "network", "mcp", "tool")
_KIND_OF = {
    **{kind: kind for kind in KINDS},
    **dict.fromkeys(("bash", "command", "commands"), "shell"),
    **dict.fromkeys(("edit", "multiedit"), "write"),
    **dict.fromkeys(("webfetch", "net"), "network"),
}
_HOST = re.compile(r"[\w*.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*")


def split_rule(rule: str) -> tuple[str, str]:
    """A rule's kind and pattern. Claude Code's spellings are read too. Raises ValueError."""
    if rule.startswith("mcp__"):
        return "mcp", rule.removeprefix("mcp__").replace("__", "/", 1)
    found = re.fullmatch(r"(\w+)\s*(?:\((.+)\))?", rule.strip(), re.DOTALL)
    kind = _KIND_OF.get(found[1].lower()) if found else None
    if not (found and kind):
        raise ValueError(f"it must be one of {', '.join(KINDS)}, with any pattern in brackets")
    pattern = "*" if found[2] is None else found[2].strip()
    if not pattern:
        raise ValueError("its pattern is empty")
    if kind == "shell":
        pattern = pattern.removesuffix(":*")
        words = shlex.split(pattern)
        if not words or {"|", "||", "&&", ";", ">", ">>"} & set(words):
            raise ValueError("each command of a list or pipe is judged alone, so name one command")
    elif kind == "network":
        pattern = pattern.removeprefix("domain:").lower()
        if not _HOST.fullmatch(pattern):
            raise ValueError("name a host, without a scheme, port or path")
    elif kind in ("read", "write") and (".." in pattern.split("/") or pattern.startswith("!")):
        raise ValueError("a path may not hold `..` or begin with `!`")
    return kind, pattern


def _check_rule(rule: str) -> str:
    try:
        split_rule(rule := rule.strip())
    except ValueError as error:
        fix = "Write it like `shell(git commit)`, `write(src/**)` or `network(example.com)`."
        raise BadValue(f"{quote(rule)} is not a rule: {str(error).lower()}.", fix) from None
    return rule


def _check_path(path: str) -> str:
    try:
        split_rule(f"read({path})")
    except ValueError as error:
        fix = "Write it like `.env` or `secrets/`."
        raise BadValue(f"{quote(path)} cannot be used: {error}.", fix) from None
    return path


Rule = Annotated[str, AfterValidator(_check_rule)]


class ApprovalSettings(Model):
    """What waits for the user."""

    plan: bool = False
    """Nothing starts until the plan is approved."""
    landings: bool = False
    """Every change waits, once it has passed its gates."""
    landing_paths: tuple[RepoPath, ...] = ()
    """A change that touches one of these waits."""


class EarnedPermissions(Model):
    """What a role may do once it has a clean record."""

    after: int = Field(default=5, ge=1)
    """How many of a role's tasks must have landed in a row, with no failed attempt and no call refused."""
    allow: tuple[Rule, ...] = ()
    """Rules that such a role gains."""


class Permissions(Model):
    mode: Mode | None = None
    """What happens to a tool call that no rule names. With rules and no mode, it is `auto`."""
    allow: tuple[Rule, ...] = ()
    """Rules for the tool calls that are made without asking."""
    ask: tuple[Rule, ...] = ()
    """Rules for those that wait for you. They win over `allow`."""
    deny: tuple[Rule, ...] = ()
    """Rules such as `shell(git commit)`, `write(src/**)`, `network(example.com)` or `mcp(server/tool)`."""
    sensitive: tuple[Annotated[Name, AfterValidator(_check_path)], ...] = ()
    """Files that stay out of prompts, and that agents may neither read nor write."""
    earned: EarnedPermissions = Field(default_factory=EarnedPermissions)
    private_data: bool = False
    """The repository must not leak, so untrusted text and an open network together need approval."""

    @property
    def in_force(self) -> Mode | None:
        """None if no tool call is checked."""
        has_rules = self.allow or self.ask or self.deny or self.sensitive or self.earned.allow
        return self.mode or ("auto" if has_rules else None)
