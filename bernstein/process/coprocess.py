"""A helper that stays up and answers requests, which is far cheaper than a process for each."""

import os
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

import anyio

from bernstein.folders import nameless_file

TIMEOUT = 120


class CoprocessDied(Exception):
    """Its argument is what the helper wrote to standard error."""


class Coprocess:
    def __init__(self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> None:
        self._parcel: IO[bytes] | None = None
        self._argv, self._cwd, self._env = argv, cwd, env
        self._process: subprocess.Popen[bytes] | None = None
        self._buffer = bytearray()
        self._said = ""
        self._turn = anyio.Lock(fast_acquire=True)

    @asynccontextmanager
    async def exchange(self) -> AsyncIterator[None]:
        """One caller at a time. An exchange that breaks off ends the helper, and the next starts another."""
        async with self._turn:
            if self._process is None or self._process.poll() is not None:
                self._start()
            try:
                # `fail_after` costs twice as much, and every task has a dozen exchanges.
                with anyio.CancelScope(deadline=anyio.current_time() + TIMEOUT, shield=True) as limit:
                    yield
                if limit.cancelled_caught:
                    raise TimeoutError
            except BaseException:
                self.close()
                raise

    async def send(self, data: bytes) -> None:
        assert self._process and self._process.stdin
        pipe = self._process.stdin.fileno()
        while data:
            try:
                data = data[os.write(pipe, data) :]
            except BlockingIOError:
                await anyio.wait_writable(pipe)
            except BrokenPipeError:
                raise CoprocessDied(self._complaint()) from None

    def parcel(self, data: bytes) -> bytes:
        """A path at which the helper can read this data during the exchange. It costs no file on disk."""
        assert self._parcel
        self._parcel.truncate(0)
        self._parcel.seek(0)
        while data:
            data = data[self._parcel.write(data) :]
        self._parcel.seek(0)
        return b"/dev/fd/%d" % self._parcel.fileno()

    async def line(self) -> bytes:
        while (end := self._buffer.find(b"\n")) < 0:
            await self._fill()
        return (await self.take(end + 1))[:-1]

    async def take(self, count: int) -> bytes:
        while len(self._buffer) < count:
            await self._fill()
        data = bytes(self._buffer[:count])
        del self._buffer[:count]
        return data

    def close(self) -> None:
        process, self._process = self._process, None
        self._buffer.clear()
        if self._parcel:
            self._parcel.close()
        if process:
            process.terminate()
            with process:  # Closes its pipes and reaps it.
                pass

    def _start(self) -> None:
        self.close()
        pipe, self._parcel = subprocess.PIPE, nameless_file()
        self._process = process = subprocess.Popen(
            self._argv, cwd=self._cwd, env=self._env, bufsize=0, start_new_session=True,
            stdin=pipe, stdout=pipe, stderr=pipe, pass_fds=[self._parcel.fileno()],
        )  # fmt: skip
        for stream in (process.stdin, process.stdout, process.stderr):
            assert stream
            os.set_blocking(stream.fileno(), False)

    async def _fill(self) -> None:
        assert self._process and self._process.stdout
        pipe = self._process.stdout.fileno()
        try:
            data = os.read(pipe, 1 << 16)
        except BlockingIOError:
            self._complaint()  # Unread warnings would fill their pipe and stall it.
            await anyio.wait_readable(pipe)
            return
        if not data:
            raise CoprocessDied(self._complaint())
        self._buffer += data

    def _complaint(self) -> str:
        assert self._process and self._process.stderr
        with suppress(BlockingIOError):
            self._said = (
                os.read(self._process.stderr.fileno(), 1 << 16).decode(errors="replace") or self._said
            )
        return self._said
