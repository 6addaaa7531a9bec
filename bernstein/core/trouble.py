"""The errors that an agent's CLI can report."""

from enum import StrEnum


class TroubleKind(StrEnum):
    LOGIN = "login"
    LIMIT = "limit"
    OVERLOAD = "overload"
    """Also a server error or an unreachable endpoint."""
    CONTEXT_FULL = "context_full"
    PERMISSION_DENIED = "permission_denied"
    UNKNOWN_MODEL = "unknown_model"
    CONVERSATION_LOST = "conversation_lost"
    """The conversation to continue was not found."""
    REFUSED = "refused"
    OTHER = "other"
