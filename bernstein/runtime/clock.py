"""Telling time that was spent from time that only passed, as under a closed lid or on a clock that was set."""

import math

from bernstein.runtime.ports import World

LATENESS = 2.0
"""A busy machine makes a timer this late. Anything later was not running at all."""
SMALLEST_JUMP = 1.0
RESOLUTION = 1e-6
"""Subtracting laps can leave a remainder too small to move the clock, and a wait for it would never end."""


class AwakeClock:
    def __init__(self, world: World, since: tuple[float, float] | None = None) -> None:
        """`since` is an earlier reading of the wall clock and the monotonic one."""
        self._world = world
        self._last = since or (world.now(), world.monotonic())

    def lap(self, expected: float = math.inf) -> tuple[float, float]:
        """The seconds spent since the last lap, and how much further than that the wall clock has moved.

        `expected` is the longest that the caller meant to wait.
        """
        (wall, steady), self._last = self._last, (self._world.now(), self._world.monotonic())
        spent = min(self._last[1] - steady, expected + LATENESS)
        jump = self._last[0] - wall - spent
        return spent, jump if abs(jump) >= SMALLEST_JUMP else 0.0
