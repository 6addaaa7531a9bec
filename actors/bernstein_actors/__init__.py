"""Typed actors for asyncio and trio."""

from bernstein_actors.actor import Actor
from bernstein_actors.exits import ActorDied, AskTimeout, Exit, ExitReason
from bernstein_actors.incarnation import Incarnation
from bernstein_actors.ref import Ref
from bernstein_mailbox import Reply

__all__ = ["Actor", "ActorDied", "AskTimeout", "Exit", "ExitReason", "Incarnation", "Ref", "Reply"]
