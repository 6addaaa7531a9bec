"""How busy the machine is."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Load:
    cpu_pressure: float
    """Runnable processes for each core."""
    memory_free: float
    """From 0 to 1."""


def cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


def measure() -> Load:
    import psutil  # Loading it at start would delay the first agents.

    memory = psutil.virtual_memory()
    return Load(psutil.getloadavg()[0] / (os.cpu_count() or 1), memory.available / memory.total)
