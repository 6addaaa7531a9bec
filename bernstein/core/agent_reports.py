"""What an agent's CLI reports, whichever it is: tokens, dollars and errors."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    """Without the cached ones."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None
    """None is unknown, which is not zero."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            round(sum(costs), 9) if costs else None,
        )


class AgentErrorKind(StrEnum):
    LOGIN = "login"
    LIMIT = "limit"
    MODEL_LIMIT = "model_limit"
    """A usage limit or a lack of capacity that leaves the provider's other models usable."""
    OVERLOAD = "overload"
    """Also a server error or an unreachable endpoint."""
    CONTEXT_FULL = "context_full"
    PERMISSION_DENIED = "permission_denied"
    UNKNOWN_MODEL = "unknown_model"
    """Also one that this account may not use."""
    CONVERSATION_LOST = "conversation_lost"
    """The conversation to continue was not found."""
    REFUSED = "refused"
    OTHER = "other"


PROVIDER_ERRORS = frozenset(
    {AgentErrorKind.LOGIN, AgentErrorKind.LIMIT, AgentErrorKind.MODEL_LIMIT, AgentErrorKind.OVERLOAD}
)
