"""What agents are told of earlier work."""

from typing import ClassVar

from pydantic import Field

from bernstein.config.fields import Model
from bernstein.config.model import AgentChoice


class KnowledgeSettings(Model):
    recorded: ClassVar[bool] = True

    lessons: bool = True
    """Whether prompts carry lessons from earlier tasks."""
    lesson_tokens: int = Field(default=800, ge=0)
    """The room in a prompt for lessons."""
    fact_tokens: int = Field(default=800, ge=0)
    """The room in a prompt for facts."""
    half_life_days: float = Field(default=30, gt=0)
    """A lesson that nothing confirms loses half of its confidence in this time."""
    carry_tokens: int = Field(default=16_000, ge=500)
    """The room in a prompt for a task's earlier attempts."""
    summarizer: AgentChoice | None = None
    """The agent that sums up earlier attempts once they fill 70% of that room. Without one, the oldest go."""
