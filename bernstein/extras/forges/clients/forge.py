"""What a forge does for us. Nothing here merges, closes or deletes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from bernstein.forges.contract import Comment, Thread, Tracker, User


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    body: str
    author: User
    head: str
    commit: str
    base: str
    state: Literal["open", "closed", "merged"]
    labels: tuple[str, ...] = ()


CheckState = Literal["pending", "passed", "failed", "stopped"]
"""`stopped` gave no verdict, and needs a person: it was cancelled, never started, or waits for approval."""


@dataclass(frozen=True)
class CiCheck:
    name: str
    state: CheckState
    summary: str = ""
    job: str | None = None
    """What the forge finds its log by."""


def protected(branch: str, *, exists: bool) -> str:
    other = "" if exists else ", or set forge.branch_prefix to one that no rule covers"
    return f"A rule on the forge keeps this login from pushing to {branch}. Allow it there{other}."


class Forge(Protocol):
    """One repository. Pull requests from forks are never listed."""

    async def me(self) -> User: ...

    async def clock(self) -> float:
        """The forge's own time, in whole seconds."""

    async def git_login(self) -> tuple[str, str] | None: ...

    async def default_branch(self) -> str: ...

    async def may_write(self, user: User) -> bool: ...

    async def missing_access(self) -> str | None:
        """Why the token cannot push or open pull requests, with the fix. None if it can, or if the forge does not say."""

    async def protection(self, branch: str, *, exists: bool, signed: bool) -> str | None:
        """The same, for a rule that would refuse our push to this branch. `signed` is about our commits."""

    def issue(self, number: int) -> Tracker: ...

    async def thumbs_up(self, issue: int, comment: Comment) -> list[Comment]:
        """Each as a comment with no text."""

    async def pull(self, number: int) -> Pull | None: ...

    async def open_pulls(self) -> list[Pull]: ...

    async def pulls_from(self, head: str) -> list[Pull]:
        """In any state."""

    async def open_pull(self, head: str, base: str, title: str, body: str, *, draft: bool) -> Pull: ...

    async def describe(self, pull: Pull, body: str) -> None: ...

    async def label(self, pull: Pull, labels: Sequence[str]) -> None: ...

    def conversation(self, pull: Pull) -> Thread: ...

    async def review_comments(self, pull: Pull) -> list[Comment]:
        """Those on lines, and the text of reviews that do not approve. Drafts are left out."""

    async def checks(self, pull: Pull) -> list[CiCheck]: ...

    async def log(self, check: CiCheck) -> str:
        """Its end, or nothing if the forge has none."""
