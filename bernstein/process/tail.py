"""Reading a file that a job is still writing, in bounded memory and disk."""

import contextlib
import mmap
import os
from pathlib import Path

CHUNK = 1 << 16
LONGEST_LINE = 16 << 20
LONGEST_BACKLOG = 32 << 20
"""A job that gets this far ahead is flooding: only the end of what it wrote is read."""
KEPT_OF_A_FLOOD = 1 << 20
FREED_AT_A_TIME = 32 << 20


class Tail:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._freed = 0

    def read(self) -> bytes:
        """The next piece, or nothing."""
        try:
            size = os.stat(self._path).st_size
        except OSError:
            return b""
        if size <= self._offset:
            return b""
        skipped = b""
        if size - self._offset > LONGEST_BACKLOG:
            skipped = b"\n[%d bytes of output were skipped]\n" % (size - KEPT_OF_A_FLOOD - self._offset)
            self._offset = size - KEPT_OF_A_FLOOD
        with open(self._path, "r+b", buffering=0) as file:
            file.seek(self._offset)
            data = file.read(CHUNK)
            self._offset += len(data)
            if self._offset - self._freed >= FREED_AT_A_TIME:
                self._free(file.fileno())
        return skipped + data

    def _free(self, descriptor: int) -> None:
        """Give back the disk that holds what has been read."""
        end = self._offset - self._offset % mmap.ALLOCATIONGRANULARITY
        if remove := getattr(mmap, "MADV_REMOVE", None):
            with (
                contextlib.suppress(OSError),
                mmap.mmap(descriptor, end - self._freed, offset=self._freed) as part,
            ):
                part.madvise(remove)
                self._freed = end
                return
        # With no way to punch a hole, start the file again once we have caught up. The job appends.
        if os.fstat(descriptor).st_size == self._offset:
            os.ftruncate(descriptor, 0)
            self._offset = self._freed = 0


class Lines:
    """Cuts pieces into lines. What a line has beyond the limit is dropped."""

    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *whole, rest = data.split(b"\n")
        if whole and self._partial:
            whole[0] = bytes(self._partial + whole[0])[:LONGEST_LINE]
            self._partial.clear()
        self._partial += rest[: LONGEST_LINE - len(self._partial)]
        return whole

    def finish(self) -> list[bytes]:
        return self.feed(b"\n") if self._partial else []
