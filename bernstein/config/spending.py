"""Which models may be used, how one is chosen, and what they cost."""

from typing import Literal

from pydantic import Field

from bernstein.config.choice import AgentChoice
from bernstein.config.reader.schema import Model


class Routing(Model):
    mode: Literal["auto", "bandit", "static", "shadow", "off"] = "auto"
    """`auto` risks a weak model only where a check could prove its work, and `bandit` under any gate. `shadow` runs
    the static choice and records the bandit's. `off` leaves each agent its own default."""
    candidates: tuple[AgentChoice, ...] = Field(default=(), max_length=32)
    """Weakest first. Unset, they are the agent's usual models."""
    seed: int | None = None

    @property
    def follows_proof(self) -> bool:
        """Listing candidates allows every one of them, as `bandit` does."""
        return self.mode == "auto" and not self.candidates


class ModelPolicy(Model):
    allowed_providers: tuple[str, ...] | None = None
    denied_providers: tuple[str, ...] = ()
    prefer: str | None = None
    local_only: bool = False
    """Only models served from this machine or its private network."""
    required_region: str | None = None
    regions: dict[str, str] = Field(default_factory=dict)
    """Where each agent, provider or endpoint host keeps data. One that is not listed is in no region."""
    allow_cross_region_fallback: bool = False
    max_input_usd: float | None = Field(default=None, ge=0)
    """The dearest that a million input tokens may be. A model with no known price is refused."""
    max_output_usd: float | None = Field(default=None, ge=0)

    @property
    def has_ceiling(self) -> bool:
        return self.max_input_usd is not None or self.max_output_usd is not None


class Price(Model):
    """Dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)
