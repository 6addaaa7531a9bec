"""Finding a job's descendants, even those that left its process group and lost their parent."""

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from bernstein.process.identity import Identity

MARKER = "BERNSTEIN_JOB"


def descendants(leader: Identity) -> list[Identity]:
    if leader.alive:  # It seldom is, so psutil is seldom loaded.
        import psutil

        with contextlib.suppress(psutil.Error):
            return _identify(child.pid for child in psutil.Process(leader.pid).children(recursive=True))
    return []


def marked(token: str, folder: Path, *, younger_than: int = 0) -> list[Identity]:
    """Processes that inherited the job's token or its output files. Never matched by name or directory.

    `younger_than` is the job's pid, where it started so recently that pids cannot have wrapped round.
    """
    if sys.platform == "linux":
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        if younger_than and int(Path("/proc/loadavg").read_text().split()[-1]) >= younger_than:
            pids = [pid for pid in pids if pid > younger_than]
        found = [pid for pid in pids if _belongs(pid, token, folder)]
    else:
        import psutil

        everyone = psutil.process_iter(["environ"])
        found = [it.pid for it in everyone if (it.info["environ"] or {}).get(MARKER) == token]
    return _identify(pid for pid in found if pid != os.getpid())


def _identify(pids: Iterable[int]) -> list[Identity]:
    return [identity for pid in pids if (identity := Identity.of(pid))]


def _belongs(pid: int, token: str, folder: Path) -> bool:
    try:
        with open(f"/proc/{pid}/environ", "rb", buffering=0) as environment:
            if f"{MARKER}={token}".encode() in environment.read():
                return True
        return any(os.readlink(f"/proc/{pid}/fd/{stream}").startswith(f"{folder}/") for stream in (1, 2))
    except OSError:
        return False
