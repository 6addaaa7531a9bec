"""A job's wrapper on Windows. It writes the same files as the shell in posix.py, and imports nothing of ours.

It has the only handle of a Job Object that holds all its descendants, so however it ends, they end too.
"""

import sys

assert sys.platform == "win32"

import contextlib
import ctypes
import os
import shutil
import struct
import subprocess
import threading
from ctypes import wintypes
from pathlib import Path

_ACCOUNTING, _EXTENDED_LIMITS = 1, 9
_KILL_ON_JOB_CLOSE = 0x2000
_TERMINATED = 143
"""What a shell reports after SIGTERM."""
_kernel = ctypes.WinDLL("kernel32", use_last_error=True)


def _enter_job_object() -> wintypes.HANDLE:
    _kernel.CreateJobObjectW.restype = wintypes.HANDLE
    job, this_process = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None)), wintypes.HANDLE(-1)
    # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with nothing set but LimitFlags.
    limits = struct.pack("16xI", _KILL_ON_JOB_CLOSE).ljust(144 if sys.maxsize > 2**32 else 112, b"\0")
    if not (
        _kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))
        and _kernel.AssignProcessToJobObject(job, this_process)
    ):
        raise ctypes.WinError(ctypes.get_last_error())
    return job


def _cpu_seconds(job: wintypes.HANDLE) -> float:
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION begins with the user's and the kernel's time, in units of 100 ns."""
    found = ctypes.create_string_buffer(48)
    _kernel.QueryInformationJobObject(job, _ACCOUNTING, found, len(found), None)
    return float(sum(struct.unpack_from("qq", found))) / 1e7


def _wait(child: "subprocess.Popen[bytes]", limit: int) -> int | None:
    """In steps, so that however long the machine is paused, it costs one step."""
    for left in range(limit, 0, -30):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return child.wait(min(left, 30))
    return None


def _end_with_input() -> None:
    while os.read(0, 1):
        pass
    os._exit(_TERMINATED)


def main(folder: Path, limit: str, stdin: str, stderr: str, program: str, *arguments: str) -> None:
    if (word := sys.stdin.readline()) not in ("go\n", "go tied\n"):
        return
    with (
        open(stdin, "rb") as given,
        open(folder / "stdout", "ab") as out,
        open(folder / stderr, "ab") as apart,
    ):
        # Two handles of one file would write over each other.
        errors = out if stderr == "stdout" else apart
        try:
            job = _enter_job_object()
            argv = [shutil.which(program) or program, *arguments]
            child = subprocess.Popen(argv, stdin=given, stdout=out, stderr=errors)
        except OSError as error:
            errors.write(f"{program}: {error.strerror}\n".encode())
            (folder / "exit").write_text("127\n" if isinstance(error, FileNotFoundError) else "126\n")
            return
    if "tied" in word:
        threading.Thread(target=_end_with_input, daemon=True).start()
    if (code := _wait(child, int(limit))) is None:
        (folder / "overdue").touch()
    ending = f"{_TERMINATED} signalled" if code is None else code
    (folder / "exit").write_text(f"{ending}\n0m{_cpu_seconds(job):.3f}s\n")


if __name__ == "__main__":
    main(Path(sys.argv[2]), *sys.argv[3:])
