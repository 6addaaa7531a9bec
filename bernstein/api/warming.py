"""What a run needs only later is loaded while its first agents work, so that it delays neither them nor a landing."""

import contextlib
from importlib import import_module

import anyio
import anyio.to_thread

AFTER_SECONDS = 0.4
_NEEDED_LATER = ("bernstein.gates.pipeline", "bernstein.gates.proof", "bernstein.extras.audit.receipts")


async def warm_up() -> None:
    await anyio.sleep(AFTER_SECONDS)
    for name in _NEEDED_LATER:
        with contextlib.suppress(Exception):  # Whoever needs it will meet the error, and report it.
            await anyio.to_thread.run_sync(import_module, name)
