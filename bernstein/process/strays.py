"""Finding a job's descendants, even those that left its process group and lost their parent."""

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from bernstein.process.identity import Identity

MARKER = "BERNSTEIN_JOB"
_UNREADABLE = (OSError, SystemError, RuntimeError)
"""What psutil lets through on macOS, for a process that is protected or is just starting or ending."""


def descendants(leader: Identity) -> list[Identity]:
    if leader.alive:  # It seldom is, so psutil is seldom loaded.
        import psutil

        with contextlib.suppress(psutil.Error, *_UNREADABLE):
            return _identify(child.pid for child in psutil.Process(leader.pid).children(recursive=True))
    return []


def marked(token: str, folder: Path, leader: Identity, *, is_recent: bool) -> list[Identity]:
    """Processes that inherited the job's token or its output files. Never matched by name or directory.

    `is_recent` says that the job started so lately that pids cannot have wrapped round.
    """
    if sys.platform == "win32":
        return []  # Nothing can leave its wrapper's Job Object.
    if sys.platform == "linux":
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        if is_recent and int(Path("/proc/loadavg").read_text().split()[-1]) >= leader.pid:
            pids = [pid for pid in pids if pid > leader.pid]
        found = [pid for pid in pids if _belongs(pid, token, folder)]
    else:
        import psutil

        found = [pid for pid in psutil.pids() if _belongs_by_psutil(pid, token, folder, leader)]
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


def _belongs_by_psutil(pid: int, token: str, folder: Path, leader: Identity) -> bool:
    import psutil

    with contextlib.suppress(psutil.Error, *_UNREADABLE):
        process = psutil.Process(pid)
        with contextlib.suppress(psutil.Error, *_UNREADABLE):
            if process.environ().get(MARKER) == token:
                return True
        # macOS hides the environment of its own programs. Listing files is slow, so the old are passed over.
        if (identity := Identity.of(pid)) and not identity.is_older_than(leader):
            return any(it.fd in (1, 2) and it.path.startswith(f"{folder}/") for it in process.open_files())
    return False
