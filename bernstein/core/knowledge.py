"""What tasks leave for later ones: lessons, and the facts that their agents publish."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bernstein.core.values import Failure, FailureKind, fingerprint
from bernstein.plan.model import Task, Trust
from bernstein.redaction import publishable

MOST_SETBACKS = 12
MOST_FACTS, MOST_POSTS = 5000, 200
LONGEST_FACT = 2000
ROOT = "folder:."

# These say something about the repository. A crash or a timeout says something about an agent.
INSTRUCTIVE = frozenset({FailureKind.GATE, FailureKind.SIGNAL, FailureKind.FINDING, FailureKind.REVIEW})


@dataclass(frozen=True)
class FailedAttempt:
    """An attempt that did not land."""

    attempt: int
    agent: str
    said: str
    failure: Failure


@dataclass(frozen=True)
class Lesson:
    id: str
    text: str
    tags: tuple[str, ...]
    trust: Trust
    source: str
    """The run and task that taught it, or `user`, or `synthesis`."""
    at: float


@dataclass
class SharedFact:
    hash: str
    text: str
    tags: tuple[str, ...]
    run: str
    task: str
    """Empty if the user published it."""
    at: float
    trust: Trust
    landed: bool
    """Whether the work that it came from is on the target."""
    poster: str = ""
    """Set for what a client has posted, which comes from no task."""


def folder_tags(paths: Iterable[str]) -> list[str]:
    """Two levels deep. A folder that a task owns stands for itself, and a file for the one that holds it."""
    tags = set()
    for path in paths:
        parts = re.split(r"[^/]*[*?\[]", path, maxsplit=1)[0].split("/")
        is_file = "." in parts[-1] or not parts[-1] or (len(parts) == 1 and parts[0][:1].isupper())
        tags.add("folder:" + ("/".join(parts[: -1 if is_file else None][:2]) or "."))
    return sorted(tags)[:8]


def task_tags(spec: Task, touched: Iterable[str] = (), gates: Iterable[str | None] = ()) -> tuple[str, ...]:
    named = (signal.value for signal in spec.signals if signal.type in ("path_exists", "file_contains"))
    # What was touched is a file, even where its name could be a folder's, as `bin/tool` could.
    folders = folder_tags([*spec.files, *named, *(f"{path.rpartition('/')[0]}/" for path in touched)])
    return (f"role:{spec.role}", *folders, *sorted({f"gate:{gate}" for gate in gates if gate}))


def lesson_from(
    source: str,
    spec: Task,
    failed_attempts: Iterable[FailedAttempt],
    fix: str,
    files: Iterable[str],
    trust: Trust,
    at: float,
) -> Lesson | None:
    """For a task that has landed. The failure that it last overcame is the one that the fix is known to mend."""
    failure = next(
        (it.failure for it in reversed(list(failed_attempts)) if it.failure.kind in INSTRUCTIVE), None
    )
    if failure is None:
        return None
    files = list(files)
    tags = task_tags(spec, files, [failure.gate or failure.kind.value])
    changed = f" It changed {', '.join(files[:6])}." if files else ""
    text = f'An attempt at "{_short(spec.title, 100)}" failed: {_short(failure.message, 300)}. '
    said = _short(fix, 500) or "nothing"
    text += f"The one that passed said: {said}{'' if said[-1] in '.!?…' else '.'}{changed}"
    # Counts, timings and paths differ from one time to the next, where the lesson is the same.
    return Lesson(
        fingerprint([tags, re.sub(r"\S*/\S*|\d+", "0", failure.message)])[:10], text, tags, trust, source, at
    )


def fact_hash(text: str, tags: Iterable[str]) -> str:
    return fingerprint([text, sorted(tags)])


def _short(text: str, size: int) -> str:
    text = " ".join(publishable(text).split())
    return text if len(text) <= size else text[: size - 3] + "..."
