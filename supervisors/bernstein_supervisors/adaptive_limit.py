"""A concurrency limit that halves under strain and climbs back one step at a time."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class LimitChange:
    limit: int
    reason: str


@dataclass
class AdaptiveLimit:
    """Call `record` for each outcome and `evaluate` regularly. Times are in seconds."""

    ceiling: int
    window: float = 600.0
    min_sample: int = 5
    max_error_rate: float = 0.5
    max_cpu_pressure: float = 3.0
    cpu_patience: float = 30.0
    min_memory_free: float = 0.05
    settle_time: float = 60.0  # after a change, before load may cut again or calm may add one

    limit: int = 0  # 0 starts at the ceiling
    outcomes: list[tuple[float, bool]] = field(default_factory=list)
    cpu_high_since: float | None = None
    last_cut: float | None = None
    calm_since: float | None = None

    def __post_init__(self) -> None:
        if self.ceiling < 1 or self.min_sample < 1 or self.limit < 0:
            raise ValueError("an adaptive limit needs ceiling >= 1, min_sample >= 1 and limit >= 0")
        self.limit = min(self.limit or self.ceiling, self.ceiling)

    def record(self, now: float, ok: bool) -> None:
        self._forget_old_outcomes(now)
        self.outcomes.append((now, ok))

    def evaluate(self, now: float, *, cpu_pressure: float, memory_free: float) -> LimitChange | None:
        """`cpu_pressure` is the load per core; `memory_free` is a fraction from 0 to 1."""
        if self.limit > self.ceiling:
            return self._change(self.ceiling, "the ceiling was lowered")
        if cpu_pressure < self.max_cpu_pressure:
            self.cpu_high_since = None
        elif self.cpu_high_since is None:
            self.cpu_high_since = now

        self._forget_old_outcomes(now)
        sample, failed = len(self.outcomes), sum(not ok for _, ok in self.outcomes)
        if sample >= self.min_sample and failed / sample > self.max_error_rate:
            self.outcomes.clear()  # each failure is answered once
            return self._cut(now, f"{failed} of the last {sample} outcomes were failures")
        if memory_free < self.min_memory_free:
            return self._cut_for_load(now, f"only {memory_free:.0%} of memory is free")
        if self.cpu_high_since is None:
            return self._recover(now)
        if now - self.cpu_high_since >= self.cpu_patience:
            return self._cut_for_load(now, f"CPU load has stayed high, now {cpu_pressure:.1f} per core")
        return None

    def _forget_old_outcomes(self, now: float) -> None:
        self.outcomes = [(at, ok) for at, ok in self.outcomes if now - at <= self.window]

    def _cut_for_load(self, now: float, reason: str) -> LimitChange | None:
        # Load lags behind the limit, so the last cut gets time to show.
        if self.last_cut is not None and now - self.last_cut < self.settle_time:
            self.calm_since = now
            return None
        return self._cut(now, reason)

    def _cut(self, now: float, reason: str) -> LimitChange | None:
        self.last_cut = self.calm_since = now
        return self._change(max(1, self.limit // 2), reason)

    def _recover(self, now: float) -> LimitChange | None:
        if self.calm_since is not None and now - self.calm_since < self.settle_time:
            return None
        if self.limit == self.ceiling:
            return None
        self.calm_since = now
        return self._change(self.limit + 1, "errors, CPU load and memory are back to normal")

    def _change(self, limit: int, reason: str) -> LimitChange | None:
        if limit == self.limit:
            return None
        self.limit = limit
        return LimitChange(limit, reason)
