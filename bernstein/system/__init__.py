"""What differs between POSIX and Windows: file locks, ending process trees, and the wrapper of a job."""

import sys

if sys.platform == "win32":
    from bernstein.system.windows import KILL, lock, send_signal, start_wrapper, try_lock
else:
    from bernstein.system.posix import KILL, lock, send_signal, start_wrapper, try_lock

__all__ = ["KILL", "lock", "send_signal", "start_wrapper", "try_lock"]
