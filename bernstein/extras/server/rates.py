"""A token bucket for each caller."""

BURST_SECONDS = 5
_MOST_CALLERS = 10_000


class Rates:
    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._full_at: dict[str, float] = {}

    def wait(self, caller: str, now: float) -> float:
        """Takes from the caller's bucket and returns 0, or else the seconds until it could."""
        if not self._rate:
            return 0
        full_at = max(self._full_at.get(caller, now), now)
        if (early := full_at - now - BURST_SECONDS) >= 0:
            return early + 1 / self._rate
        self._full_at.pop(caller, None)
        if len(self._full_at) >= _MOST_CALLERS:
            del self._full_at[next(iter(self._full_at))]
        self._full_at[caller] = full_at + 1 / self._rate
        return 0
