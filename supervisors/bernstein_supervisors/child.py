"""What a supervisor needs to know about a child."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any, TypeVar

from bernstein_actors import Actor, Exit, Ref

M = TypeVar("M")


class Restart(StrEnum):
    PERMANENT = "permanent"  # after any exit
    TRANSIENT = "transient"  # after a crash or a kill
    TEMPORARY = "temporary"  # never

    def follows(self, exit: Exit) -> bool:
        return self is Restart.PERMANENT or (self is Restart.TRANSIENT and exit.abnormal)


class Child:
    """`shutdown` is in seconds, and 0 kills at once. The default is 5, or no limit for a supervisor."""

    def __init__(
        self,
        ref: Ref[M],
        factory: Callable[[], Actor[M]],
        restart: Restart = Restart.PERMANENT,
        shutdown: float | None = None,
        significant: bool = False,
    ) -> None:
        self.ref: Ref[Any] = ref
        self.factory: Callable[[], Actor[Any]] = factory
        self.restart = Restart(restart)
        self.shutdown = shutdown
        self.significant = significant
        if not callable(factory):
            raise TypeError(f"{self.name}: factory must be a callable that makes a new actor")
        if shutdown is not None and not shutdown >= 0:
            raise ValueError(f"{self.name}: shutdown must be 0 or more seconds, not {shutdown}")
        if significant and self.restart is Restart.PERMANENT:
            raise ValueError(f"{self.name}: a permanent child cannot be significant")

    @property
    def name(self) -> str:
        return self.ref.name

    def __repr__(self) -> str:
        return f"Child({self.name!r}, {self.restart})"
