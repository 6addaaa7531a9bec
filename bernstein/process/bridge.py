"""What bridges share. A bridge drives a job whose command runs elsewhere: in a sandbox, or on a worker.

Workers' jobs have one between them: see `shared_bridge`. A sandbox's is its job's own program, with these verbs:

    run       send the command there, pass on output and signals, bring changes back, and free what it held
    release   do the last two for a bridge that was killed
    attach    go on where a killed bridge left off, if it has left the file DETACHED

All start in the job's folder. Being the job, the bridge outlives the orchestrator as any agent does.
"""

import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Protocol, Self

import orjson

from bernstein.errors import BernsteinError
from bernstein.process.jobs import JobSpec, Stream

FORMAT_VERSION = 1
FETCH_EVERY = 60
TERM_GRACE = 2
MOST_SIGNALS = 1000
CHARACTERS_AT_A_TIME = 256 << 10
PIECES_AT_A_TIME = 256
LONGEST_LINE = 1 << 20


def through_bridge(
    job: JobSpec, module: str, folder: Path, environment: Mapping[str, str], files: Mapping[str, str]
) -> JobSpec:
    """The job with that module as its program, which gets `run`, or `release` for one that was killed."""
    program = (sys.executable, "-P", "-m", module)
    return replace(
        job,
        argv=(*program, "run"),
        cwd=folder,  # Not the worktree, where a relative entry of PATH or PYTHONPATH would find an agent's code.
        environment=environment,
        files=files,
        stdin=None,
        release=(*program, "release"),
    )


def error_line(error: BaseException) -> str:
    """A backend or an SDK may raise anything, and its user needs a line, not a traceback."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, BernsteinError | OSError) else repr(error)


@dataclass(frozen=True)
class Versioned:
    """What a job tells its bridge, or a bridge the other side, which may be of another release."""

    def encode(self) -> bytes:
        return orjson.dumps({"version": FORMAT_VERSION, **asdict(self)}, default=str)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        fields = orjson.loads(data)
        if fields.pop("version", None) != FORMAT_VERSION:
            raise cls.other_version()
        return cls.from_fields(fields)

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)

    @staticmethod
    def other_version() -> BernsteinError:
        return BernsteinError("This job was started by a later Bernstein. Use that to end it.")


class SignalFolder(Protocol):
    def names(self) -> list[str]: ...
    def modified(self, name: str) -> object: ...
    def read(self, name: str) -> str | None: ...
    def put(self, name: str, text: str) -> None: ...
    def take(self, name: str) -> object: ...


class SignalMirror:
    """One side of keeping a job's signal folder the same in two places."""

    def __init__(
        self,
        box: SignalFolder,
        *,
        unsent: Collection[str] = (),
        redact: Callable[[str], str] = str,
        agreed: dict[str, object] | None = None,
    ) -> None:
        self._box, self._unsent, self._redact = box, unsent, redact
        self._agreed = {} if agreed is None else agreed
        """Each signal's stamp, when the other side last had the same."""

    def changes(self) -> dict[str, str | None]:
        """What the other side lacks. It is taken to have them from now on."""
        found: dict[str, str | None] = {}
        room, stamps = CHARACTERS_AT_A_TIME, {}
        for name in sorted({*self._box.names()[:MOST_SIGNALS], *self._agreed}):
            stamp = self._box.modified(name)
            if stamp != self._agreed.get(name) and room > 0 and name not in self._unsent and _is_plain(name):
                text = self._box.read(name)
                found[name], stamps[name] = text and self._redact(text), stamp
                room -= len(text or "")
        for name, stamp in stamps.items():  # Only now, since a connection may break on the way.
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
                # If it has been taken already, a stamp that nothing has will show that next.
                self._agree(name, self._box.modified(name) or -1)
            elif self._box.modified(name) == self._agreed.get(name):  # Not one that was written since.
                self._box.take(name)
                self._agree(name, None)

    def recall(self, changes: Mapping[str, str | None]) -> None:
        """These passed, one way or the other, before this mirror was made."""
        for name, text in changes.items():
            if _is_plain(name):
                is_as_sent = text is not None and self._box.read(name) == text
                self._agree(name, self._box.modified(name) if is_as_sent else None if text is None else -1)

    def _agree(self, name: str, stamp: object) -> None:
        if stamp is None:
            self._agreed.pop(name, None)
        else:
            self._agreed[name] = stamp


def _is_plain(name: str) -> bool:
    return name.isprintable() and name[:1] not in ("", ".") and "/" not in name


class _Source(Protocol):
    def read(self, stream: Stream) -> bytes: ...


class OutputRelay:
    """Passes a command's output on as the job's own, each byte once."""

    def __init__(
        self,
        stream: Stream,
        rename: Callable[[bytes], bytes] | None,
        sink: BinaryIO | None = None,
        written: int = 0,
    ) -> None:
        """An earlier bridge has `written` that many bytes of it."""
        self._stream, self._rename, self._to_skip = stream, rename, written
        self._sink = sink or getattr(sys, stream).buffer
        self._passed = self._read = 0
        self._partial = b""

    def pass_on(self, process: _Source) -> bool:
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

    @property
    def passed(self) -> int:
        return self._passed

    def rewind(self) -> None:
        """The process will be read from the top again."""
        self._read = 0

    def finish(self) -> None:
        self._write(len(self._partial))

    def _write(self, count: int) -> None:
        data, self._partial = self._partial[:count], self._partial[count:]
        data = self._rename(data) if self._rename else data
        self._sink.write(data[self._to_skip :])
        self._to_skip = max(self._to_skip - len(data), 0)
        self._sink.flush()
