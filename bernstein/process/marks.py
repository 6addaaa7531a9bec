"""Telling whether a process belongs to an agent or a gate of a given repository.

Such a job starts with its repository's mark in its wrapper's name and in its variables. On Linux the mark is
also its limit on file locks, which the kernel no longer enforces, and which every descendant inherits
whatever it does with its variables, its session and its parent.
"""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bernstein.process.strays import MARKER

if sys.platform == "linux":
    import resource

WRAPPER = "bernstein-job"
_RLIMIT_LOCKS = 10


def mark_of(git_folder: Path) -> int:
    digest = hashlib.sha256(os.fsencode(os.path.realpath(git_folder))).digest()
    return 1 << 30 | int.from_bytes(digest[:4]) >> 2


def put_on(pid: int, mark: int) -> None:
    """Before the process starts any other."""
    if sys.platform == "linux" and _has_limits():
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(pid, _RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))


def is_marked(pid: int, mark: int, known: dict[int, bool] | None = None) -> bool:
    """Whether it, an ancestor or the leader of one of their sessions has the mark."""
    known = {} if known is None else known
    if pid > 1 and pid not in known:
        known[pid] = False  # A session's leader is its own relative.
        known[pid] = _carries(pid, mark) or any(is_marked(it, mark, known) for it in _relatives(pid))
    return known.get(pid, False)


def owns_connection(mark: int, client_port: int, server_port: int) -> bool:
    """Whether a marked process has the client's end of a TCP connection. It looks at every process."""
    import psutil

    known: dict[int, bool] = {}
    for pid in psutil.pids():
        if is_marked(pid, mark, known):
            with contextlib.suppress(psutil.Error, OSError):
                for it in psutil.Process(pid).net_connections("tcp"):
                    if it.raddr and (it.laddr.port, it.raddr.port) == (client_port, server_port):
                        return True
    return False


@cache
def _has_limits() -> bool:
    """Some containers do not let that limit be set."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError, ValueError):
            resource.prlimit(0, _RLIMIT_LOCKS, (resource.getrlimit(_RLIMIT_LOCKS)[0], resource.RLIM_INFINITY))
            return True
    return False


def _carries(pid: int, mark: int) -> bool:
    if sys.platform == "linux" and _has_limits():
        try:
            return resource.prlimit(pid, _RLIMIT_LOCKS)[0] == mark
        except OSError:
            return False
    import psutil

    with contextlib.suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        # macOS hides the variables of its own programs, the wrapper's shell among them.
        is_wrapper = process.cmdline()[3:4] == [f"{WRAPPER}-{mark}"]
        return is_wrapper or process.environ().get(MARKER, "").startswith(f"{mark}-")
    return False


def _relatives(pid: int) -> Iterator[int]:
    """Its parent, and the leader of its session."""
    with contextlib.suppress(OSError, IndexError):
        if sys.platform == "linux":
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
                parent = int(stat.read().rpartition(b")")[2].split()[1])
            yield parent
        else:
            import psutil

            with contextlib.suppress(psutil.Error):
                yield psutil.Process(pid).ppid()
        yield os.getsid(pid)
