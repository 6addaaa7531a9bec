"""The orchestrator's own memory, CPU and disk."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benches.rig import Figure, independent, lab

MB = 1 << 20
SETTLING_SECONDS = 3


def crowd(quick: bool) -> Iterator[Figure]:
    (memory, cpu), (one_memory, one_cpu) = (_watch_idle(agents, 4 if quick else 8) for agents in (100, 1))
    yield Figure(
        "100 live agents",
        f"{memory:.0f} MB, {cpu:.1%} of a core",
        "80 MB, 3%",
        memory <= 80 and cpu <= 0.03,
        f"one agent {one_memory:.0f} MB, {one_cpu:.1%}",
    )


def flood(quick: bool) -> Iterator[Figure]:
    """Flat and bounded are taken to mean that ten times the output costs at most 1.25 and 2 times as much."""
    (memory, disk, kept), (less_memory, less_disk, _) = _watch_printing(1024), _watch_printing(102)
    yield Figure(
        "An agent that prints 1 GB",
        f"{memory:.0f} MB of memory; {disk:.0f} MB of disk at most, {kept:.1f} MB kept",
        "flat memory, bounded disk",
        memory <= 1.25 * less_memory and disk <= 2 * less_disk,
        f"at 0.1 GB, {less_memory:.0f} MB and {less_disk:.0f} MB",
    )


def _watch_idle(agents: int, seconds: float) -> tuple[float, float]:
    with lab(': >"$HOME/started/$BERNSTEIN_TASK_ID"; sleep 600') as here:
        (here.folder / "started").mkdir()
        with here.running(independent(agents), agents) as child:
            while len(os.listdir(here.folder / "started")) < agents:
                assert child.poll() is None, "the run ended early"
                time.sleep(0.1)
            time.sleep(SETTLING_SECONDS)
            process = psutil.Process(child.pid)
            before = sum(process.cpu_times()[:4])
            time.sleep(seconds)
            return process.memory_info().rss / MB, (sum(process.cpu_times()[:4]) - before) / seconds


def _watch_printing(megabytes: int) -> tuple[float, float, float]:
    """The most memory and disk that were seen, and the disk that is left in use."""
    memory = disk = 0.0
    with lab(f"yes 'A line of what an agent prints while it works.' | head -c {megabytes * MB}") as here:
        with here.running(independent(1), 1) as child:
            process = psutil.Process(child.pid)
            while child.poll() is None:
                with contextlib.suppress(psutil.Error):
                    memory = max(memory, process.memory_info().rss / MB)
                disk = max(disk, _disk_used(here.repo / ".sdd"))
                time.sleep(0.01)
        assert child.returncode == 0
        return memory, disk, _disk_used(here.repo / ".sdd")


def _disk_used(folder: Path) -> float:
    blocks = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                blocks += os.lstat(os.path.join(parent, name)).st_blocks
    return blocks * 512 / MB
