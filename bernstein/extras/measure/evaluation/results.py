"""The results file: a heading, then a JSON line as each trial begins and ends. It is also the recording."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bernstein import system
from bernstein.config.model import Settings
from bernstein.config.reader.problems import Problems
from bernstein.core.values import FailureKind, Route
from bernstein.errors import BernsteinError, InputError

FORMAT_VERSION = 1

Agents = Literal["real", "scripted", "replayed"]


class _Line(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Heading(_Line):
    """The first line of a results file: what was evaluated."""

    suite: str
    agents: Agents
    label: str
    """Who did the work, as every output says it."""
    model_name: str
    share_lessons: bool
    judge: Route | None = None
    settings: dict[str, Any]
    """Those that differ from the defaults."""

    def recorded_settings(self) -> Settings:
        try:
            return Settings.model_validate(self.settings)
        except ValidationError as error:
            raise InputError(
                f"The recorded settings cannot be used ({_first(error)}). Pass --config."
            ) from None


class TrialStarted(_Line):
    case: str
    repeat: int
    fingerprint: str
    folder: str


class RecordedAttempt(_Line):
    """What one attempt's agent left behind."""

    task: str
    role: str
    attempt: int
    patch: str = ""
    reply: str = ""
    failure: FailureKind | None = None
    message: str = ""


class JudgeVerdict(_Line):
    verdict: Literal["pass", "fail", "questions", "none"]
    reason: str
    cost_usd: float | None = None


class Trial(_Line):
    """One case, run once and graded."""

    case: str
    repeat: int = Field(ge=1)
    fingerprint: str
    landed: bool
    solved: bool | None
    """It landed and passed the hidden tests. None if it landed and there were none to run."""
    failure: FailureKind | None = None
    reason: str | None = None
    output: str = ""
    attempts: int
    cost_usd: float | None
    seconds: float
    """From the run's start to its end, without grading or time in which it was interrupted."""
    routes: tuple[str, ...] = ()
    lessons_given: int = 0
    taught: str = ""
    """The lines that it added to the lessons."""
    opinion: JudgeVerdict | None = None
    as_recorded: bool | None = None
    """In a replay, whether it ended as the recording did."""
    patch: str = ""
    takes: tuple[RecordedAttempt, ...] = ()

    @property
    def spent(self) -> float:
        return (self.cost_usd or 0) + ((self.opinion and self.opinion.cost_usd) or 0)


@dataclass
class Results:
    """What a results file holds."""

    heading: Heading
    ended: dict[tuple[str, int], Trial] = field(default_factory=dict)
    unfinished: dict[tuple[str, int], TrialStarted] = field(default_factory=dict)

    @property
    def trials(self) -> list[Trial]:
        return list(self.ended.values())

    def add(self, line: TrialStarted | Trial) -> None:
        if isinstance(line, TrialStarted):
            self.unfinished[line.case, line.repeat] = line
        else:
            self.unfinished.pop((line.case, line.repeat), None)
            self.ended[line.case, line.repeat] = line


_KINDS: dict[str, type[Heading | TrialStarted | Trial]] = {
    "heading": Heading,
    "began": TrialStarted,
    "trial": Trial,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_IDENTITY = {"suite", "label", "share_lessons", "judge"}
_FIX = "Give a file that `bernstein eval run` wrote."


def read_results(path: Path) -> Results:
    try:
        with path.open("rb") as file:
            return _read(file, Problems(str(path)))[0]
    except OSError as error:
        raise Problems(str(path)).fatal(None, f"The file cannot be read: {error.strerror}.", _FIX) from None


def _read(file: IO[bytes], problems: Problems) -> tuple[Results, int]:
    """With the size of what is whole: a crash may have cut the last line short."""
    results, size = None, 0
    for number, text in enumerate(file, 1):
        try:
            line = _decode(text.removeprefix(codecs.BOM_UTF8), number, problems) if text.strip() else None
        except (ValueError, LookupError, TypeError) as error:
            if results and not text.endswith(b"\n"):
                break
            detail = f" ({_first(error)})" if isinstance(error, ValidationError) else ""
            raise problems.fatal(number, f"This is not a line of results{detail}.", _FIX) from None
        size += len(text)
        if isinstance(line, Heading) and results is None:
            results = Results(line)
        elif isinstance(line, TrialStarted | Trial) and results:
            results.add(line)
        elif line:
            raise problems.fatal(number, "Results have one heading, which comes first.", _FIX)
    if results is None:
        raise problems.fatal(None, "The file is empty.", _FIX)
    return results, size


def _decode(text: bytes, number: int, problems: Problems) -> Heading | TrialStarted | Trial:
    entry = orjson.loads(text)
    if entry["version"] > FORMAT_VERSION:
        cause = f"This is format version {entry['version']}, and this release reads version {FORMAT_VERSION}."
        raise problems.fatal(number, cause, "Upgrade Bernstein.")
    return _KINDS[entry["line"]].model_validate(entry)


def _first(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"


class ResultsFile:
    def __init__(self, file: IO[bytes], results: Results) -> None:
        self._file, self.results = file, results

    def add(self, line: TrialStarted | Trial) -> None:
        heading = self.results.heading
        for entry in [line] if os.fstat(self._file.fileno()).st_size else [heading, line]:
            about = {
                "version": FORMAT_VERSION,
                "line": _NAMES[type(entry)],
                "agents": heading.agents,
            }
            self._file.write(orjson.dumps(about | entry.model_dump(mode="json")) + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())
        self.results.add(line)


@contextmanager
def open_results(path: Path, heading: Heading) -> Iterator[ResultsFile]:
    """Goes on from what the file holds, if that is the same experiment."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file, so results could not be kept in it.")
    with path.open("a+b") as file:
        if not system.try_lock(file.fileno()):
            raise BernsteinError(f"Another evaluation is writing {path}. Give another --output.")
        results = Results(heading)
        if file.tell():
            file.seek(0)
            results, size = _read(file, Problems(str(path)))
            if differences := _differences(results.heading, heading):
                raise InputError(
                    f"{path} holds results that differ in: {differences}. Give another --output."
                )
            file.truncate(size)
            file.seek(size - 1)
            file.write(b"" if file.read(1) == b"\n" else b"\n")
        try:
            yield ResultsFile(file, results)
        finally:
            if not os.fstat(file.fileno()).st_size:
                path.unlink(missing_ok=True)


def _differences(one: Heading, other: Heading) -> str:
    first, second = (it.settings | it.model_dump(include=_IDENTITY) for it in (one, other))
    return ", ".join(key for key in first | second if first.get(key) != second.get(key))
