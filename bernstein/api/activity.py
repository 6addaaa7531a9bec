"""What the latest run's records say and its state does not keep: times, notes, goals and gate results."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from bernstein.api.project import Project
from bernstein.core import events as ev
from bernstein.core.states import TaskStatus
from bernstein.core.verdicts import GateResult
from bernstein.journal import layout
from bernstein.journal.log import Follower, Reader
from bernstein.plan.model import Trust


@dataclass
class Story:
    """One task's."""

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
class Goal:
    id: str
    text: str
    trust: Trust
    accepted_at: float
    labels: dict[str, Any]
    steps: dict[str, str] = field(default_factory=dict)
    """The id of the task that each step of its plan became."""
    settled: bool = False
    error: str | None = None


@dataclass
class HoldTimes:
    created_at: float
    ttl: float
    renewed_at: float | None = None


@dataclass
class Annals:
    """It is shared, so read it and leave it as it is."""

    started_at: float = 0
    records: list[ev.Record] = field(default_factory=list)
    stories: dict[str, Story] = field(default_factory=dict)
    goals: dict[str, Goal] = field(default_factory=dict)
    holds: dict[str, HoldTimes] = field(default_factory=dict)
    bulletin: list[tuple[float, ev.Posted]] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    """Of records, by type."""

    @property
    def last(self) -> int:
        return self.records[-1].seq if self.records else 0

    def story(self, task: str) -> Story:
        if task not in self.stories:
            self.stories[task] = Story(self.started_at)
        return self.stories[task]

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
                self.stories[spec.id] = Story(at, labels)
                if goal := self.goals.get(labels.get("goal", "")):
                    goal.steps[labels["step"]] = spec.id
            case ev.TaskMoved(task, target=target):
                self.story(task).version += 1
                self.story(task).reached[target] = at
            case ev.TaskEdited(task):
                self.story(task).version += 1
            case ev.Progressed(task) as progress:
                self.story(task).progress.append((at, progress))
            case ev.Verified(task, gates=gates):
                self.story(task).gates = gates
            case ev.Rejected(task, failure=failure, gates=gates):
                # The journal keeps the failing gates' output once, with the failure.
                self.story(task).gates = tuple(
                    replace(it, output=failure.output, findings=failure.findings)
                    if it.gate == failure.gate
                    else it
                    for it in gates
                )
            case ev.Claimed(task, worker=worker, ttl=ttl):
                self.story(task).worker, self.story(task).lease_seconds = worker, ttl
            case ev.SessionOpened(task, session):
                self.story(task).worker = session
            case ev.HoldTaken(hold, ttl=ttl):
                earlier = self.holds.get(hold)
                self.holds[hold] = HoldTimes(earlier.created_at, ttl, at) if earlier else HoldTimes(at, ttl)
            case ev.HoldReleased(hold):
                self.holds.pop(hold, None)
            case ev.Posted() as post:
                self.bulletin.append((at, post))
            case ev.GoalAccepted(name, text, trust, labels):
                self.goals[name] = Goal(name, text, trust, at, labels)
            case ev.GoalSettled(name, error) if name in self.goals:
                self.goals[name].settled, self.goals[name].error = True, error


class Activity:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._reader: Reader | None = None
        self._annals = Annals()

    def now(self) -> Annals:
        """Up to the newest record. When there is nothing new, it costs one `stat`."""
        disk = self._project.disk
        size = disk.size(layout.LOG)
        if self._reader and size < self._reader.position.offset:  # The chain was restarted.
            self._reader, self._annals = None, Annals()
        if size and self._reader is None:
            key = self._project.key()
            self._reader = Reader(disk, key, Follower(disk, key).position.run_start)
        if self._reader and size > self._reader.position.offset:
            for record in self._reader.records():
                if isinstance(record.event, ev.RunStarted):
                    self._annals = Annals(record.at)
                self._annals.take(record)
        return self._annals
