"""A supervisor's notes on one child."""

from dataclasses import dataclass, field
from typing import Any

from bernstein_actors import Incarnation, Reply
from bernstein_supervisors.child import Child
from bernstein_supervisors.messages import StartChild, StopChild


@dataclass(eq=False)
class Slot:
    child: Child
    declared: bool = False  # given to the constructor, so it comes back when the supervisor restarts
    incarnation: Incarnation[Any] | None = None  # set until the supervisor has dealt with its exit
    launched_at: float = 0.0
    failures: int = 0  # in a row, for the back-off
    awaits_restart: bool = False
    dismissed: bool = False  # stopped by request
    first_start: StartChild | None = None  # the request that made the current incarnation
    stop_replies: list[Reply[bool]] = field(default_factory=list)
    held: list[StartChild | StopChild] = field(default_factory=list)  # until an ending child is gone

    @property
    def active(self) -> bool:
        return self.incarnation is not None or self.awaits_restart
