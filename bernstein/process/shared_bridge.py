"""One bridge process for many jobs, which then have no process of their own. Both sides work through a job's folder.

    followed      locked by the bridge that has the job, so no two do, and the death of one shows
    terminated    the job is asked to end
    killed        the job is no longer wanted
    exit          the bridge has seen it to its end
    wake          a FIFO, written to when the bridge lets go of the job

The bridge reads folders from its standard input, and stays until that has closed and its jobs are over. Handing
it a job again is harmless, and is how a job goes on after its bridge was killed.
"""

import contextlib
import os
import subprocess
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import anyio

from bernstein import system
from bernstein.folders import nameless_file

FOLLOWED, TERMINATED, KILLED, EXIT, WAKE = "followed", "terminated", "killed", "exit", "wake"
CHECK_SECONDS = 2
COULD_NOT_RUN = 126
"""The shell's exit code for it, which blames neither the agent nor the change."""


class SharedBridge:
    """The orchestrator's side."""

    def __init__(self, argv: Sequence[str], cwd: Path, environment: Mapping[str, str]) -> None:
        self.argv, self._cwd, self._environment = argv, cwd, environment
        self._process: subprocess.Popen[bytes] | None = None
        self._errors: IO[bytes] | None = None
        self._given: set[Path] = set()

    def start(self) -> "subprocess.Popen[bytes]":
        """Unless it runs."""
        if self._process and self._process.poll() is not None:
            if self._process.returncode > 0:  # It was not killed, so another would fail in the same way.
                self._fail_its_jobs()
            self.close()
        if not self._process:
            self._errors = nameless_file()
            self._process = subprocess.Popen(
                self.argv, cwd=self._cwd, env=self._environment, bufsize=0, start_new_session=True,
                stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=self._errors,
            )  # fmt: skip
            assert self._process.stdin
            os.set_blocking(self._process.stdin.fileno(), False)
        return self._process

    def hand_over(self, folder: Path) -> None:
        """Unless some bridge has the job."""
        if not is_followed(folder):
            pipe = self.start().stdin
            assert pipe
            self._given.add(folder)
            with contextlib.suppress(BlockingIOError, BrokenPipeError):  # `wait` tries again.
                os.write(pipe.fileno(), os.fsencode(folder) + b"\0")

    async def wait(self, folder: Path, is_due: Callable[[], bool]) -> None:
        """Until a bridge lets go of the job, or nothing is left to do for it."""
        with _wake_up_call(folder) as wake:
            while is_due():
                self.hand_over(folder)
                with anyio.move_on_after(CHECK_SECONDS):
                    await (anyio.sleep_forever() if wake is None else anyio.wait_readable(wake))
                    break
        self._given.discard(folder)

    def close(self) -> None:
        """The bridge goes once its jobs are over."""
        for file in (self._process and self._process.stdin, self._errors):
            if file:
                file.close()
        self._process = self._errors = None
        self._given.clear()

    def _fail_its_jobs(self) -> None:
        assert self._errors
        self._errors.seek(0)
        said = self._errors.read().strip().rpartition(b"\n")[2]
        for folder in self._given:
            with contextlib.suppress(OSError), FollowedJob(folder) as job:
                if not job.has(EXIT):
                    job.append("stderr", b"The bridge failed: %s\n" % said)
                    job.put(EXIT, f"{COULD_NOT_RUN}\n")


@contextlib.contextmanager
def _wake_up_call(folder: Path) -> Iterator[int | None]:
    """None if the caller has to poll. Waiting jobs must not use up the files that we may have open."""
    import resource  # Windows has none.

    with contextlib.suppress(OSError):
        os.mkfifo(folder / WAKE)
    wake, most = None, resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    with contextlib.suppress(OSError):
        wake = os.open(folder / WAKE, os.O_RDWR | os.O_NONBLOCK)
    if wake is not None and 0 < most < 2 * wake:
        os.close(wake)
        wake = None
    try:
        yield wake
    finally:
        if wake is not None:
            anyio.notify_closing(wake)
            os.close(wake)


def is_followed(folder: Path) -> bool:
    with contextlib.suppress(OSError), open(folder / FOLLOWED, "rb", buffering=0) as file:
        return not system.try_lock(file.fileno(), shared=True)
    return False


class FollowedJob:
    """The bridge's side. Making one raises OSError if another bridge has the job."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = os.open(folder / FOLLOWED, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            if not system.try_lock(self._lock):
                raise BlockingIOError(f"Another bridge has {folder}.")
        except OSError:
            os.close(self._lock)
            raise
        self._identity = os.fstat(self._lock)

    def __enter__(self) -> "FollowedJob":
        return self

    def __exit__(self, *_: object) -> None:
        is_in_place = self.is_in_place
        os.close(self._lock)
        if is_in_place:
            with contextlib.suppress(OSError):  # No one waits.
                wake = os.open(self.folder / WAKE, os.O_WRONLY | os.O_NONBLOCK)
                with open(wake, "wb", buffering=0) as fifo:
                    fifo.write(b"\n")

    @property
    def is_in_place(self) -> bool:
        """False once its folder is deleted or put aside. Another job may then have that path, so nothing is written."""
        try:
            return os.path.samestat(self._identity, os.stat(f"{self.folder}/{FOLLOWED}"))
        except OSError:
            return False

    def has(self, name: str) -> bool:
        return os.access(f"{self.folder}/{name}", os.F_OK)

    def size(self, name: str) -> int:
        return (self.folder / name).stat().st_size if self.has(name) else 0

    def touch(self, name: str) -> None:
        if self.is_in_place:
            (self.folder / name).touch()

    def put(self, name: str, text: str) -> None:
        if self.is_in_place:
            (draft := self.folder / f".{name}").write_text(text)
            draft.replace(self.folder / name)

    def append(self, name: str, data: bytes) -> None:
        if data and self.is_in_place:
            with open(self.folder / name, "ab") as file:
                file.write(data)

    def remove(self, name: str) -> None:
        if self.is_in_place:
            (self.folder / name).unlink(missing_ok=True)


async def handed_over() -> AsyncIterator[Path]:
    """In the bridge: each job's folder, until the orchestrator has gone."""
    rest = b""
    while True:
        await anyio.wait_readable(0)
        if not (data := os.read(0, 1 << 16)):
            return
        *folders, rest = (rest + data).split(b"\0")
        for folder in folders:
            yield Path(os.fsdecode(folder))
