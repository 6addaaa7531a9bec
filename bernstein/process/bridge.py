"""Keeping a job's signal folder the same on the coordinator and on the worker."""

import sys
from collections.abc import Callable, Collection, Mapping
from typing import BinaryIO, Protocol

from bernstein.process.jobs import Stream
from bernstein_mailbox import SignalBox

MOST_SIGNALS = 1000
CHARACTERS_AT_A_TIME = 256 << 10
PIECES_AT_A_TIME = 256
LONGEST_LINE = 1 << 20


class SignalMirror:
    """One side of it."""

    def __init__(
        self, box: SignalBox, *, unsent: Collection[str] = (), redact: Callable[[str], str] = str
    ) -> None:
        self._box, self._unsent, self._redact = box, unsent, redact
        self._agreed: dict[str, float] = {}
        """Each signal's time of writing, when the other side last had the same."""

    def changes(self) -> dict[str, str | None]:
        """What the other side lacks. It is taken to have them from now on."""
        found: dict[str, str | None] = {}
        room = CHARACTERS_AT_A_TIME
        for name in sorted({*self._box.names()[:MOST_SIGNALS], *self._agreed}):
            stamp = self._box.modified(name)
            if stamp != self._agreed.get(name) and room > 0 and name not in self._unsent and _is_plain(name):
                text = self._box.read(name)
                found[name] = text and self._redact(text)
                room -= len(text or "")
                self._agree(name, stamp)
        return found

    def has_new(self, prefix: str) -> bool:
        return any(name.startswith(prefix) and name not in self._agreed for name in self._box.names())

    def take(self, changes: Mapping[str, str | None]) -> None:
        # Removals first: a command that has read its answer may at once ask again.
        for name, text in sorted(changes.items(), key=lambda change: change[1] is not None):
            if not _is_plain(name):
                continue
            if text is not None:
                self._box.put(name, text)
                # If it has been taken already, a time that nothing has will show that next.
                self._agree(name, self._box.modified(name) or -1)
            elif self._box.modified(name) == self._agreed.get(name):  # Not one that was written since.
                self._box.take(name)
                self._agree(name, None)

    def _agree(self, name: str, stamp: float | None) -> None:
        if stamp is None:
            self._agreed.pop(name, None)
        else:
            self._agreed[name] = stamp


def _is_plain(name: str) -> bool:
    return name.isprintable() and name[:1] not in ("", ".") and "/" not in name


class Source(Protocol):
    def read(self, stream: Stream) -> bytes: ...


class OutputRelay:
    def __init__(
        self, stream: Stream, rename: Callable[[bytes], bytes] | None, sink: BinaryIO | None = None
    ) -> None:
        self._stream, self._rename = stream, rename
        self._sink = sink or getattr(sys, stream).buffer
        self._passed = self._read = 0
        self._partial = b""

    def pass_on(self, process: Source) -> bool:
        """Whether there is more."""
        for _ in range(PIECES_AT_A_TIME):
            if not (data := process.read(self._stream)):
                return False
            new = data[max(self._passed - self._read, 0) :]
            self._read += len(data)
            self._passed += len(new)
            self._partial += new
            # A path may be cut in two by the end of a piece, but not by the end of a line.
            waits = self._rename and len(self._partial) < LONGEST_LINE
            self._write(max(map(self._partial.rfind, b"\n\r")) + 1 if waits else len(self._partial))
        return True

    def rewind(self) -> None:
        """The process will be read from the top again."""
        self._read = 0

    def finish(self) -> None:
        self._write(len(self._partial))

    def _write(self, count: int) -> None:
        data, self._partial = self._partial[:count], self._partial[count:]
        self._sink.write(self._rename(data) if self._rename else data)
        self._sink.flush()
