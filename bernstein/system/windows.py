"""Windows: `msvcrt.locking`, and a wrapper that holds a Job Object. posix.py says what each function promises."""

import sys

assert sys.platform == "win32"

import contextlib
import errno
import msvcrt
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

KILL = signal.SIGTERM
"""Windows has no signal that asks a process to end."""

_LOCKED_AT = 2**31 - 1024
"""Nobody else can read a locked byte, so ours lie far beyond what the file holds."""
_SHARERS = 64
"""Every lock excludes. So a sharer takes one of this many bytes, and a sole holder takes them all."""


def lock(descriptor: int) -> None:
    while not try_lock(descriptor):
        time.sleep(0.02)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    try:
        for byte in range(_SHARERS if shared else 1):
            os.lseek(descriptor, _LOCKED_AT + byte, os.SEEK_SET)
            try:
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1 if shared else _SHARERS)
                return True
            except OSError as error:
                if error.errno not in (errno.EACCES, 0):  # Wine sets none.
                    raise
        return False
    finally:
        os.lseek(descriptor, position, os.SEEK_SET)


def send_signal(pid: int, number: int, *, group: bool = False) -> None:
    """Any signal ends it at once. A wrapper's end also ends those of its job that have lost their parent."""
    import psutil

    with contextlib.suppress(psutil.Error):
        leader = psutil.Process(pid)
        for process in [leader, *(leader.children(recursive=True) if group else ())]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def start_wrapper(
    name: str,
    job: Sequence[str],
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    pass_fds: Sequence[int],
) -> "subprocess.Popen[bytes]":
    if pass_fds:
        raise OSError("A job cannot inherit a socket on Windows.")
    # A virtualenv's python.exe only starts the real one, so its pid would not be the wrapper's.
    python = getattr(sys, "_base_executable", sys.executable)

    def start(flags: int) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [python, "-I", "-S", Path(__file__).with_name("windows_wrapper.py"), name, *job, *argv],
            cwd=cwd,
            env={"SYSTEMROOT": os.environ["SYSTEMROOT"], **env},  # Few programs start without it.
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            creationflags=flags | subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP,
        )

    try:
        return start(subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:  # We are in a Job Object that lets nothing out.
        return start(0)
