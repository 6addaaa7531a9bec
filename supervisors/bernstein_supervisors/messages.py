"""What a supervisor receives."""

from dataclasses import dataclass
from typing import Any

from bernstein_actors import Incarnation, Reply
from bernstein_supervisors.child import Child


@dataclass(frozen=True)
class StartChild:
    """Replies True once the child has started, or False if one of that name is running or restarting.

    A child whose first start fails is not restarted, and the reply fails with `StartFailed`.
    """

    child: Child
    reply: Reply[bool] | None = None


@dataclass(frozen=True)
class StopChild:
    """Replies True once the child has stopped, or False if there was none to stop."""

    name: str
    reply: Reply[bool] | None = None


@dataclass(frozen=True)
class ChildExited:
    """Internal."""

    incarnation: Incarnation[Any]


@dataclass(frozen=True)
class RestartDue:
    """Internal. No name means every child that awaits a restart."""

    name: str | None


SupervisorMessage = StartChild | StopChild | ChildExited | RestartDue
