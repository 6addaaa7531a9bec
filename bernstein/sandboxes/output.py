"""Passing a sandboxed command's output on as the job's own, each byte once."""

import sys
from collections.abc import Callable
from typing import BinaryIO, Protocol

from bernstein.sandboxes.contract import Stream

PIECES_AT_A_TIME = 256
LONGEST_LINE = 1 << 20


class Source(Protocol):
    def read(self, stream: Stream) -> bytes: ...


class Output:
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
