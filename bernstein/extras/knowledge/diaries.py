"""One diary entry for each task that has ended: what was tried, what worked and what failed."""

import contextlib
from collections.abc import Callable
from dataclasses import asdict, dataclass

from pydantic import TypeAdapter, ValidationError

from bernstein.core.knowledge import task_tags
from bernstein.core.state import RunState, TaskState
from bernstein.core.statuses import TaskStatus
from bernstein.core.values import fingerprint
from bernstein.extras.knowledge import lines
from bernstein.journal.disk import Disk
from bernstein.plan.model import Trust


@dataclass(frozen=True)
class Entry:
    run: str
    task: str
    title: str
    status: str
    at: float
    tried: tuple[str, ...]
    worked: str | None
    failed: tuple[str, ...]
    rationale: str
    """What its last agent said of its work."""
    tags: tuple[str, ...]
    trust: Trust
    redaction_hash: str
    """Of the texts above as they are stored, with secrets masked."""


def entry_for(run: RunState, task: TaskState, redact: Callable[[str], str]) -> Entry:
    def kept(text: str) -> str:
        return redact(" ".join(text.split()))[:600]

    sessions = [run.sessions[name] for name in task.sessions]
    tried = tuple(f"attempt {it.attempt}: {it.turn.purpose} by {it.route}" for it in sessions if it.route)
    failed = tuple(kept(it.failure.message) for it in task.failed_attempts)
    landed = task.status is TaskStatus.CLOSED
    worked = kept(f"attempt {task.attempts} landed, changing {', '.join(task.files)}") if landed else None
    rationale = kept(task.summary)
    tags = task_tags(task.spec, task.files, (it.failure.gate for it in task.failed_attempts))
    digest = fingerprint([tried, worked, failed, rationale])
    return Entry(
        run.id, task.id, kept(task.spec.title), task.status, task.since, tried, worked, failed, rationale, tags,
        task.trust, digest,
    )  # fmt: skip


def file_of(run: str) -> str:
    return f"knowledge/diaries/{run}.jsonl"


def write(disk: Disk, entry: Entry) -> None:
    lines.append(disk, file_of(entry.run), asdict(entry))


def read(disk: Disk, run: str | None = None) -> list[Entry]:
    """Of one run or of all. A task that was tried again keeps only its latest."""
    reader, found = TypeAdapter(Entry), {}
    for file in (
        [file_of(run)] if run else (f"knowledge/diaries/{it}" for it in disk.names("knowledge/diaries"))
    ):
        for line in lines.entries(disk, file):
            with contextlib.suppress(ValidationError):
                entry = reader.validate_python(line)
                found[entry.run, entry.task] = entry
    return list(found.values())
