"""One run per repository. The kernel releases the lock when its holder dies, however it dies."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

import anyio

from bernstein import system
from bernstein.errors import BernsteinError

# Looking at a lock takes it for an instant, and so does a request made between runs.
PATIENCE = 0.5


class AlreadyRunning(BernsteinError):
    pass


async def acquire(*paths: Path) -> ExitStack:
    """Closing what it returns releases the lock."""
    with ExitStack() as files:
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = files.enter_context(open(path, "a+b", buffering=0))
            deadline = anyio.current_time() + PATIENCE
            while not system.try_lock(file.fileno()):
                if anyio.current_time() > deadline:
                    raise AlreadyRunning(
                        f"Another run is live in this repository (pid {path.read_text().strip() or 'unknown'}). "
                        "Watch it with `bernstein live`, or end it with `bernstein stop`."
                    )
                await anyio.sleep(0.02)
            with suppress(OSError):  # The pid is a courtesy, and `cleanup` needs the lock on a full disk.
                file.truncate(0)
                file.write(b"%d\n" % os.getpid())
        return files.pop_all()


def is_held(path: Path) -> bool:
    try:
        with open(path, "rb") as file:
            return not system.try_lock(file.fileno(), shared=True)
    except FileNotFoundError:
        return False
