"""Getting a file's bytes past every cache."""

import contextlib
import fcntl
import os


def flush(descriptor: int) -> None:
    """On macOS, `fsync` leaves them in the drive's cache."""
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        with contextlib.suppress(OSError):  # Not every file system has it.
            fcntl.fcntl(descriptor, full)
            return
    getattr(os, "fdatasync", os.fsync)(descriptor)
