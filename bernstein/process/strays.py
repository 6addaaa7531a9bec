"""Finding a job's descendants, even those that left its process group and lost their parent."""

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import psutil

from bernstein.process.identity import Identity

MARKER = "BERNSTEIN_JOB"


def descendants(leader: Identity) -> list[Identity]:
    with contextlib.suppress(psutil.Error):
        if leader.alive:
            return _identify(child.pid for child in psutil.Process(leader.pid).children(recursive=True))
    return []


def marked(token: str, folder: Path, *, younger_than: int = 0) -> list[Identity]:
    """Processes that inherited the job's token or its output files. Never matched by name or directory.

    `younger_than` is the job's pid, where it started so recently that pids cannot have wrapped round.
    """
    pids = [pid for pid in psutil.pids() if pid != os.getpid()]
    if sys.platform == "linux" and younger_than:
        newest = int(Path("/proc/loadavg").read_text().split()[-1])
        pids = [pid for pid in pids if pid > younger_than or newest < younger_than]
    return _identify(pid for pid in pids if _belongs(pid, token, folder))


def _identify(pids: Iterable[int]) -> list[Identity]:
    return [identity for pid in pids if (identity := Identity.of(pid))]


def _belongs(pid: int, token: str, folder: Path) -> bool:
    with contextlib.suppress(OSError, psutil.Error):
        if sys.platform == "linux":
            with open(f"/proc/{pid}/environ", "rb") as environment:
                if f"{MARKER}={token}".encode() in environment.read():
                    return True
            return any(os.readlink(f"/proc/{pid}/fd/{stream}").startswith(f"{folder}/") for stream in (1, 2))
        return psutil.Process(pid).environ().get(MARKER) == token
    return False
