"""When a supervisor has restarted too often."""

from collections import deque


class Intensity:
    """Tolerates `max_restarts` in any sliding window of `within` seconds, both ends included."""

    def __init__(self, max_restarts: int, within: float) -> None:
        if not (max_restarts >= 0 and within > 0):
            raise ValueError("a supervisor needs max_restarts >= 0 and within > 0")
        self.max_restarts = max_restarts
        self.within = within
        self._restarts: deque[float] = deque()

    def admits(self, now: float) -> bool:
        """Count one more restart and say whether it is within the limit."""
        self._restarts.append(now)
        while now - self._restarts[0] > self.within:
            self._restarts.popleft()
        return len(self._restarts) <= self.max_restarts
