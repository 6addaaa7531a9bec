"""How long to wait after repeated failures."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Backoff:
    """Capped exponential delays. A child that stays up for `reset_after` seconds starts over."""

    initial: float
    maximum: float
    factor: float = 2.0
    jitter: float = 0.2
    reset_after: float = 60.0

    def __post_init__(self) -> None:
        if not 0 <= self.initial <= self.maximum < math.inf:
            raise ValueError("back-off needs 0 <= initial <= maximum, both finite")
        if not (self.factor >= 1 and 0 <= self.jitter <= 1 and self.reset_after >= 0):
            raise ValueError("back-off needs factor >= 1, jitter from 0 to 1 and reset_after >= 0")

    def delay(self, failures: int, draw: float = 0.5) -> float:
        """Seconds to wait after so many failures in a row. `draw` in [0, 1) is the jitter; 0.5 is none."""
        if self.initial == 0:
            return 0.0
        try:
            plain = min(self.initial * math.pow(self.factor, max(failures, 1) - 1), self.maximum)
        except OverflowError:
            plain = self.maximum if self.factor > 1 else self.initial
        return min(plain * (1 + self.jitter * (2 * draw - 1)), self.maximum)
