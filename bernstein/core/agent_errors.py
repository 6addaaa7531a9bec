"""The errors that an agent's CLI can report."""

from enum import StrEnum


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


PROVIDER_TROUBLE = frozenset(
    {AgentErrorKind.LOGIN, AgentErrorKind.LIMIT, AgentErrorKind.MODEL_LIMIT, AgentErrorKind.OVERLOAD}
)
