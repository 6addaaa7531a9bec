"""Where pull requests go, and where tickets come from."""

from typing import Literal

from pydantic import Field

from bernstein.config.reader.schema import Model

ForgeKind = Literal["github", "gitlab", "gitea"]
MergeStrategy = Literal["direct", "pr"]
Grouping = Literal["run", "story"]


class ForgeSettings(Model):
    remote: str = "origin"
    kind: ForgeKind | None = None
    """Needed for a self-hosted forge."""
    url: str | None = None
    """The forge's web address, where the remote's does not give it."""
    repository: str | None = None
    """OWNER/NAME, where the remote's address does not give it."""
    base: str | None = None
    """The branch that pull requests ask to be merged into."""
    branch_prefix: str = "bernstein/"
    draft: bool = False
    per: Grouping = "run"
    max_fixes: int = Field(default=3, ge=0, le=100)
    """How often `autofix` tries on one pull request."""
    trackers: dict[str, str] = Field(default_factory=dict)
    """The address of each tracker, by name. Its token is sent nowhere else."""
