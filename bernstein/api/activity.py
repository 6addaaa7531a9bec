"""What the latest run's records say and its state does not keep: times, notes and gate results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from bernstein.core import events as ev
from bernstein.core.statuses import TaskStatus
from bernstein.core.verdicts import GateResult
from bernstein.journal import entries, layout
from bernstein.journal.log import Follower, Reader
from bernstein.runtime.project import Project


@dataclass
class TaskActivity:
    created_at: float
    labels: dict[str, Any] = field(default_factory=dict)
    version: int = 1
    """It goes up with each move and each edit."""
    reached: dict[TaskStatus, float] = field(default_factory=dict)
    """When it last came to each status."""
    progress: list[tuple[float, ev.Progressed]] = field(default_factory=list)
    gates: tuple[GateResult, ...] = ()
    """On its latest change."""
    worker: str | None = None
    lease_seconds: float = 0


@dataclass
class HoldTimes:
    created_at: float
    ttl: float
    renewed_at: float | None = None


@dataclass
class Activity:
    """It is shared, so read it and leave it as it is."""

    started_at: float = 0
    records: list[ev.Record] = field(default_factory=list)
    tasks: dict[str, TaskActivity] = field(default_factory=dict)
    holds: dict[str, HoldTimes] = field(default_factory=dict)
    bulletin: list[tuple[float, ev.Posted]] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    """Of records, by type."""

    @classmethod
    def of(cls, records: Sequence[ev.Record]) -> Self:
        """Of a whole run."""
        activity = cls(records[0].at)
        for record in records:
            activity.take(record)
        return activity

    @property
    def last(self) -> int:
        return self.records[-1].seq if self.records else 0

    def task(self, name: str) -> TaskActivity:
        if name not in self.tasks:
            self.tasks[name] = TaskActivity(self.started_at)
        return self.tasks[name]

    def after(self, seq: int, most: int) -> list[ev.Record] | None:
        """None if they begin before this run."""
        index = seq + 1 - (self.records[0].seq if self.records else 1)
        return self.records[index : index + most] if index >= 0 else None

    def take(self, record: ev.Record) -> None:
        self.records.append(record)
        self.counts[record.type] += 1
        at = record.at
        match record.event:
            case ev.TaskAdded(spec, labels=labels):
                self.tasks[spec.id] = TaskActivity(at, labels)
            case ev.TaskMoved(task, target=target):
                self.task(task).version += 1
                self.task(task).reached[target] = at
            case ev.TaskEdited(task):
                self.task(task).version += 1
            case ev.Progressed(task) as progress:
                self.task(task).progress.append((at, progress))
            case ev.Verified(task, gates=gates):
                self.task(task).gates = gates
            case ev.Rejected(task, failure=failure, gates=gates):
                # The journal keeps the failing gates' output once, with the failure.
                self.task(task).gates = tuple(
                    replace(it, output=failure.output, findings=failure.findings)
                    if it.gate == failure.gate
                    else it
                    for it in gates
                )
            case ev.Claimed(task, worker=worker, ttl=ttl):
                self.task(task).worker, self.task(task).lease_seconds = worker, ttl
            case ev.SessionOpened(task, session):
                self.task(task).worker = session
            case ev.HoldTaken(hold, ttl=ttl):
                earlier = self.holds.get(hold)
                self.holds[hold] = HoldTimes(earlier.created_at, ttl, at) if earlier else HoldTimes(at, ttl)
            case ev.HoldReleased(hold):
                self.holds.pop(hold, None)
            case ev.Posted() as post:
                self.bulletin.append((at, post))


def journal_lines(project: Project) -> Iterator[entries.Line]:
    return entries.lines(project.disk, project.key()) if project.disk.size(layout.LOG) else iter(())


class ActivityReader:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._reader: Reader | None = None
        self._activity = Activity()

    def now(self) -> Activity:
        """Up to the newest record. When there is nothing new, it costs one `stat`."""
        disk = self._project.disk
        size = disk.size(layout.LOG)
        if self._reader and size < self._reader.position.offset:  # The chain was restarted.
            self._reader, self._activity = None, Activity()
        if size and self._reader is None:
            key = self._project.key()
            self._reader = Reader(disk, key, Follower(disk, key, landings=False).position.run_start)
        if self._reader and size > self._reader.position.offset:
            for record in self._reader.records():
                if isinstance(record.event, ev.RunStarted):
                    self._activity = Activity(record.at)
                self._activity.take(record)
        return self._activity

    def records_after(self, seq: int) -> Iterator[ev.Record]:
        """Of any run. It reads the whole file, so call it from a thread."""
        return (line.record() for line in journal_lines(self._project) if line.seq > seq)
