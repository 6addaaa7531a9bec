"""One diary entry for each task that has ended: what was tried, what worked and what failed.

Entries that failed alike are gathered into themes, which takes no model.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import anyio.lowlevel
from pydantic import TypeAdapter, ValidationError

from bernstein.core import events as ev
from bernstein.core.knowledge import INSTRUCTIVE, Lesson, task_tags
from bernstein.core.routing import is_checked
from bernstein.core.state import RunState
from bernstein.core.statuses import TaskStatus
from bernstein.core.tasks import TaskState
from bernstein.core.values import fingerprint
from bernstein.extras.knowledge import lines
from bernstein.extras.knowledge.lessons import Lessons
from bernstein.journal.disk import Disk
from bernstein.plan.model import Trust, lowest_trust
from bernstein.runtime.context import Context

ALIKE = 0.5
FEWEST = 2
MOST_ENTRIES = 2000
_ENDS = (TaskStatus.CLOSED, TaskStatus.FAILED, TaskStatus.CANCELLED)


@dataclass(frozen=True)
class DiaryEntry:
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


def entry_for(run: RunState, task: TaskState, redact: Callable[[str], str]) -> DiaryEntry:
    def kept(text: str) -> str:
        return redact(" ".join(text.split()))[:600]

    sessions = [run.sessions[name] for name in task.sessions]
    tried = tuple(f"attempt {it.attempt}: {it.request.purpose} by {it.route}" for it in sessions if it.route)
    failed = tuple(kept(it.failure.message) for it in task.failed_attempts)
    landed = task.status is TaskStatus.CLOSED
    worked = kept(f"attempt {task.attempts} landed, changing {', '.join(task.files)}") if landed else None
    if landed and task.person:
        worked = kept(f"{task.person} finished it by hand")
    rationale = kept(task.summary)
    tags = task_tags(task.spec, task.files, (it.failure.gate for it in task.failed_attempts))
    digest = fingerprint([tried, worked, failed, rationale])
    return DiaryEntry(
        run.id, task.id, kept(task.spec.title), task.status, task.since, tried, worked, failed, rationale, tags,
        task.trust, digest,
    )  # fmt: skip


def file_of(run: str) -> str:
    return f"knowledge/diaries/{run}.jsonl"


def write(disk: Disk, entry: DiaryEntry) -> None:
    lines.append(disk, file_of(entry.run), asdict(entry))


def read(disk: Disk, run: str | None = None) -> list[DiaryEntry]:
    """Of one run or of all. A task that was tried again keeps only its latest."""
    reader, found = TypeAdapter(DiaryEntry), {}
    for file in (
        [file_of(run)] if run else (f"knowledge/diaries/{it}" for it in disk.names("knowledge/diaries"))
    ):
        for line in lines.entries(disk, file):
            with contextlib.suppress(ValidationError):
                entry = reader.validate_python(line)
                found[entry.run, entry.task] = entry
    return list(found.values())


@dataclass(frozen=True)
class Theme:
    lesson: Lesson
    tasks: tuple[str, ...]
    landed: int


class Clusters:
    """An entry joins the cluster whose first member's words and tags it shares most, if that is at least half."""

    def __init__(self) -> None:
        self.all: list[tuple[set[str], dict[tuple[str, str], DiaryEntry]]] = []

    def add(self, entry: DiaryEntry) -> list[DiaryEntry]:
        """Returns the members of its cluster."""
        traits = {*entry.tags, *re.findall(r"[^\W\d]{3,}", " ".join(entry.failed).lower())}
        shares = [len(traits & first) / len(traits | first) for first, _ in self.all]
        if shares and max(shares) >= ALIKE:
            members = self.all[shares.index(max(shares))][1]
        else:
            self.all.append((traits, members := {}))
        members[entry.run, entry.task] = entry
        return list(members.values())


def latest_failures(entries: Sequence[DiaryEntry]) -> list[DiaryEntry]:
    return sorted((it for it in entries if it.failed), key=lambda it: it.at)[-MOST_ENTRIES:]


def themes(entries: Sequence[DiaryEntry]) -> list[Theme]:
    clusters = Clusters()
    for entry in latest_failures(entries):
        clusters.add(entry)
    groups = (list(members.values()) for _, members in clusters.all if len(members) >= FEWEST)
    return list(map(theme_of, sorted(groups, key=len, reverse=True)))


def report(found: Sequence[Theme], entries: int) -> str:
    parts = [f"# Themes in {entries} diary entries"]
    for number, theme in enumerate(found, 1):
        parts.append(
            f"## {number}. {' '.join(theme.lesson.tags) or 'No common tag'}\n\n    {theme.lesson.text}\n\n"
            f"{theme.landed} of {len(theme.tasks)} landed in the end:\n\n    {', '.join(theme.tasks[-20:])}"
        )
    return "\n\n".join(parts if found else [*parts, "No two tasks failed alike."]) + "\n"


def theme_of(members: list[DiaryEntry]) -> Theme:
    counts = Counter(tag for entry in members for tag in entry.tags)
    tags = tuple(sorted(tag for tag, count in counts.items() if 2 * count > len(members)))
    ((failure, _),) = Counter(message for entry in members for message in entry.failed).most_common(1)
    mended = [entry for entry in members if entry.worked]
    text = f"{len(members)} tasks failed like this: {failure[:300]}."
    text += (
        f" The latest to get past it said: {mended[-1].rationale[:400]}" if mended else " None got past it."
    )
    trust = lowest_trust("first-party", *(entry.trust for entry in members))
    name = fingerprint([members[0].run, members[0].task])[:10]
    lesson = Lesson(name, text, tags, trust, "synthesis", members[-1].at)
    return Theme(lesson, tuple(entry.task for entry in members), len(mended))


class DiaryWriter:
    """Writes each task's entry as it ends, and files the lesson or theme that it taught or confirmed."""

    def __init__(self, context: Context) -> None:
        self._context, self._world = context, context.world
        self._clusters: Clusters | None = None

    async def __call__(self, record: ev.Record) -> None:
        match record.event:
            case ev.TaskMoved(task, target=target) if target in _ENDS:
                run = await self._context.read_run(lambda run: run)
                await self._write(run, run.tasks[task])
            case ev.RunResumed():  # A crash may have come between a task's end and its entry.
                run = await self._context.read_run(lambda run: run)
                written = {(entry.task, entry.at) for entry in read(self._world.disk, run.id)}
                for unwritten in [it for it in run.tasks.values() if (it.id, it.since) not in written]:
                    await self._write(run, unwritten)

    async def _write(self, run: RunState, task: TaskState) -> None:
        if task.status not in _ENDS or not task.attempts:
            return
        lessons = Lessons.of(self._world)
        if task.lesson:
            lessons.learn(task.lesson)
        elif (
            task.status is TaskStatus.CLOSED
            and not task.failed_attempts
            and is_checked(run, task.spec, task.checked_by)
        ):
            for name in task.lessons_given:
                lessons.confirm(name, f"{run.id}/{task.id}", task.since)
        entry = entry_for(run, task, self._world.redact)
        write(self._world.disk, entry)
        instructive = any(it.failure.kind in INSTRUCTIVE for it in task.failed_attempts)
        if entry.failed and len(alike := await self._cluster_of(entry)) >= FEWEST and instructive:
            lessons.revise(theme_of(alike).lesson, unless_forgotten=True)

    async def _cluster_of(self, entry: DiaryEntry) -> list[DiaryEntry]:
        if self._clusters is None:
            self._clusters = Clusters()
            for earlier in latest_failures(read(self._world.disk)):
                self._clusters.add(earlier)
                await anyio.lowlevel.checkpoint()  # Thousands of them take seconds.
        return self._clusters.add(entry)
