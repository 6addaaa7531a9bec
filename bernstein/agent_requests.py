"""How a process inside an agent's session asks the run for something: a file in its signal folder.

Files reach through every sandbox, and wait if the orchestrator is away. Tool hooks import this on every
call, so it uses the standard library alone.
"""

from __future__ import annotations  # An image may have Python 3.8.

import contextlib
import json
import os
import time
from typing import Any

FORMAT_VERSION = 1
ASK, REPLY = "ASK-", "REPLY-"
FOLDER_VARIABLE = "BERNSTEIN_SIGNAL_DIR"
PATIENCE = 20


def envelope(kind: str, **fields: object) -> dict[str, object]:
    return {"version": FORMAT_VERSION, "kind": kind, **fields}


def post(folder: str, kind: str, **fields: object) -> str:
    """Leave a request, and return its id."""
    name = f"{time.time_ns():x}{os.urandom(3).hex()}"
    draft = os.path.join(folder, f".{name}")
    with open(draft, "w", encoding="ascii") as file:
        json.dump(envelope(kind, **fields), file)
    os.replace(draft, os.path.join(folder, ASK + name))
    return name


def collect(folder: str, name: str, seconds: float) -> dict[str, Any] | None:
    """The reply, or None if none came in time. The request then still stands."""
    path, deadline = os.path.join(folder, REPLY + name), time.monotonic() + seconds
    while True:
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            reply: dict[str, Any] = json.load(file)
            os.unlink(path)
            return reply
        if time.monotonic() >= deadline:
            return None
        time.sleep(0.05)


def ask(folder: str, kind: str, **fields: object) -> dict[str, Any]:
    """The reply, for a command or a tool that an agent runs. It blocks, and raises `BernsteinError`."""
    from bernstein.errors import BernsteinError, InputError  # A hook's copy has no more than this file.

    try:
        reply = collect(folder, post(folder, kind, **fields), PATIENCE)
    except OSError as error:
        raise BernsteinError(
            f"The run cannot be asked from here: {error.strerror}. Go on without it."
        ) from None
    if reply is None:
        raise BernsteinError(
            "The run is not answering now. Go on without it: it takes the request when it is back."
        )
    if "error" in reply:
        raise InputError(reply["error"])
    return reply
