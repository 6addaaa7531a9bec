"""A process is its pid together with its start time. A pid alone may by now be someone else's."""

import contextlib
import math
import os
import sys
from dataclasses import dataclass
from functools import cache

import anyio

from bernstein import system

POLL_SECONDS = 0.05
_UNADJUSTED = "unadjusted/"


@dataclass(frozen=True)
class Identity:
    pid: int
    started: str

    @staticmethod
    def of(pid: int) -> "Identity | None":
        """None if there is no such process, or it has exited."""
        started = _start_time(pid)
        return Identity(pid, started) if started else None

    @property
    def alive(self) -> bool:
        now = _start_time(self.pid)
        return now is not None and (now == self.started or _is_adjusted(self.started, now))

    def is_older_than(self, other: "Identity") -> bool:
        """False where the two cannot be compared."""
        if self.started.startswith(_UNADJUSTED) and other.started.startswith(_UNADJUSTED):
            return _seconds(self.started) < _seconds(other.started)
        return False

    def signal(self, number: int, *, group: bool = False) -> None:
        if self.alive:
            system.send_signal(self.pid, number, group=group)

    async def exited(self) -> None:
        """Works for any process, not only a child."""
        if self.alive:
            await wait_for_exit(self.pid)
        while self.alive:
            await anyio.sleep(POLL_SECONDS)


async def wait_for_exit(pid: int) -> None:
    """Wakes as the process exits. Where the system cannot say, it returns early, so check and poll."""
    if sys.platform == "linux":
        try:
            handle = os.pidfd_open(pid)
        except (OSError, AttributeError):
            return
        try:
            await anyio.wait_readable(handle)
        finally:
            anyio.notify_closing(handle)
            os.close(handle)


def _start_time(pid: int) -> str | None:
    if sys.platform == "linux":
        # Ticks since boot, with the boot's id: unlike a wall-clock time, no clock change moves them.
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
            fields = stat.read().rpartition(b")")[2].split()
            return None if fields[0] in b"ZX" else f"{_boot_id()}/{int(fields[19])}"
    else:
        import psutil

        with contextlib.suppress(OSError, psutil.Error):
            process = psutil.Process(pid)
            # psutil moves `create_time()` whenever the clock is corrected. Its own identity has the kernel's value.
            started = process._ident[1]  # type: ignore[attr-defined]
            if started and process.status() != psutil.STATUS_ZOMBIE:
                return f"{_UNADJUSTED}{started!r}"
    return None


def _seconds(started: str) -> float:
    return float(started.removeprefix(_UNADJUSTED))


def _is_adjusted(stored: str, now: str) -> bool:
    """A stored bare number is `create_time()`: the kernel's microseconds, moved by some whole seconds."""
    with contextlib.suppress(ValueError):
        return now.startswith(_UNADJUSTED) and abs(math.remainder(float(stored) - _seconds(now), 1)) < 5e-7
    return False


@cache
def _boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id") as boot:
        return boot.read().strip()
