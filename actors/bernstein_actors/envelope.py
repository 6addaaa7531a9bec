"""Mail that needs attention at the moment when an actor takes it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

M = TypeVar("M")


@dataclass(slots=True)
class Envelope(Generic[M]):
    """Wraps asks, timers and exit notices. Plain messages travel bare."""

    open: Callable[[], M]
    withdrawn: bool = False
