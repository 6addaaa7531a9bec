"""How an actor ends, and how an ask fails."""

from dataclasses import dataclass
from enum import StrEnum


class ExitReason(StrEnum):
    NORMAL = "normal"  # it called `stop`
    SHUTDOWN = "shutdown"  # it was asked to stop, or it is a supervisor that gave up
    CRASHED = "crashed"  # its code raised
    KILLED = "killed"  # it was cancelled before it had finished stopping


@dataclass(frozen=True)
class Exit:
    reason: ExitReason
    error: BaseException | None = None

    @property
    def abnormal(self) -> bool:
        return self.reason in (ExitReason.CRASHED, ExitReason.KILLED)


class AskTimeout(TimeoutError):
    """No answer came in time. The actor may still handle the request."""


class ActorDied(Exception):
    """No answer will come. If the actor crashed, its error is the `__cause__`."""
