"""Judging the calls of an agent whose disk is not the run's: in a sandbox, or on a worker."""

from collections.abc import Callable, Iterable
from typing import Any

import orjson

from bernstein.adapters import hook_program
from bernstein.extras.permissions.actions import UNKNOWN
from bernstein.redaction import MASK

MOST_LOOK_UP_BYTES = 300_000
"""For one call. With their answers they must fit in a signal."""


class ReportedDisk:
    """What the agent's hook has looked up so far. The rest is guessed, so that one round can ask for it all.

    A decision stands only if nothing was `missing` on the way to it.
    """

    def __init__(self, seen: Iterable[tuple[str, str, Any]]) -> None:
        self._seen = {(kind, path): answer for kind, path, answer in seen}
        self.missing: dict[tuple[str, str], None] = {}

    def __call__(self, kind: str, path: str) -> Any:
        if (kind, path) in self._seen:
            return self._seen[kind, path]
        if UNKNOWN in path:  # No disk has such a name.
            return hook_program.look_up(kind, path)
        self.missing[kind, path] = None
        return {"real": path, "is_folder": True, "matches": [], "home": "/home/unknown"}[kind]

    @property
    def is_too_much(self) -> bool:
        return len(orjson.dumps([*self._seen, *self.missing])) > MOST_LOOK_UP_BYTES


def without_keys(signal: str, redact: Callable[[str], str]) -> str:
    """A signal as it may leave a worker. A call that is no longer the one to be made is marked `masked`."""
    if (redacted := redact(signal)) == signal:
        return signal
    try:
        request = orjson.loads(signal)
        if request["kind"] != hook_program.KIND:
            return redacted
        # No rule looks at what is written to a file.
        request["arguments"] |= {key: MASK for key in hook_program.CONTENTS if key in request["arguments"]}
        signal = orjson.dumps(request).decode()
        if (redacted := redact(signal)) == signal:
            return signal
        return orjson.dumps(orjson.loads(redacted) | {"masked": True}).decode()
    except (ValueError, KeyError, TypeError):
        return redacted
