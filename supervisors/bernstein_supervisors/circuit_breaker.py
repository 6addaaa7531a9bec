"""Stop using something that keeps failing, and find out cheaply when it is back."""

from dataclasses import dataclass
from enum import StrEnum

from bernstein_supervisors.backoff import Backoff


class BreakerState(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    HALF_OPEN = "half_open"


@dataclass
class CircuitBreaker:
    """Opens after `threshold` failures in a row, then lets one probe through after each back-off delay."""

    threshold: int
    backoff: Backoff
    probe_window: float = 30.0

    failures: int = 0
    trips: int = 0
    open_until: float | None = None
    probe_until: float | None = None

    def __post_init__(self) -> None:
        if not (self.threshold >= 1 and self.probe_window >= 0):
            raise ValueError("a circuit breaker needs threshold >= 1 and probe_window >= 0")

    @property
    def retry_at(self) -> float | None:
        """When `allows` next turns true; None while closed."""
        return self.open_until if self.probe_until is None else self.probe_until

    def state(self, now: float) -> BreakerState:
        if self.open_until is None:
            return BreakerState.CLOSED
        return BreakerState.OPEN if now < self.open_until else BreakerState.HALF_OPEN

    def allows(self, now: float) -> bool:
        return self.retry_at is None or now >= self.retry_at

    def admit(self, now: float) -> None:
        """Note that something is starting. When half-open, it takes the one probe."""
        if self.state(now) is BreakerState.HALF_OPEN and self.allows(now):
            self.probe_until = now + self.probe_window

    def record_success(self) -> None:
        self.failures = self.trips = 0
        self.open_until = self.probe_until = None

    def record_failure(self, now: float, draw: float = 0.5) -> None:
        if self.state(now) is BreakerState.OPEN:
            return  # work that began before the breaker opened says nothing new
        self.failures += 1
        if self.failures >= self.threshold:
            self.trips += 1
            self.open_until = now + self.backoff.delay(self.trips, draw)
            self.probe_until = None
