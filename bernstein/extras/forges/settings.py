"""Where pull requests go, and where tickets come from."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from bernstein.config.fields import Model, Name
from bernstein.config.model import MergeStrategy, Recorded

ForgeKind = Literal["github", "gitlab", "gitea"]
Grouping = Literal["run", "story"]


class ForgeSettings(Model):
    recorded: ClassVar[bool] = True

    remote: str = "origin"
    """The git remote that is pushed to."""
    kind: ForgeKind | None = None
    """Needed for a self-hosted forge."""
    url: Name | None = None
    """The forge's web address, where the remote's does not give it."""
    repository: str | None = None
    """OWNER/NAME, where the remote's address does not give it."""
    base: str | None = None
    """The branch that pull requests ask to be merged into."""
    branch_prefix: str = "bernstein/"
    """Begins the name of each branch that is made for a pull request."""
    draft: bool = False
    """Open pull requests as drafts."""
    per: Grouping = "run"
    """One pull request for the run, or one for each story."""
    max_fixes: int = Field(default=3, ge=0, le=100)
    """How often `autofix` tries on one pull request."""
    trackers: dict[str, str] = Field(default_factory=dict)
    """The address of each tracker, by name. Its token is sent nowhere else."""


_STRATEGY = "With `pr`, a run lands on a branch of its own, and `bernstein run` then opens a pull request."
SECTIONS = {
    "merge_strategy": Annotated[MergeStrategy, Field(default="direct", description=_STRATEGY), Recorded],
    "pr_labels": Annotated[tuple[str, ...], Field(description="Labels for each pull request."), Recorded],
    "forge": ForgeSettings,
}
