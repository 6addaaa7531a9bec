"""The speculative merge queue.

Each change is built on those ahead of it, and all are gated at once. An entry that fails is stepped over, so
those behind it are rebuilt without it. No verdict is final until its entry is at the front and stands on the
real tip: until then, the fault may lie with a change ahead. The window grows by one with each landing and
halves with each failure.

A change that will wait for a review or an approval is gated apart, on the tip as it is then. Nothing is
built on it, so its leaving unseats no other. It is gated in its turn when it comes back.

In batch mode only the last entry of each batch is gated in full, and the entries before it land on its word.
When it fails, its batch is halved until the culprit stands alone.
"""

from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Generic, TypeVar

from bernstein.config.model import GateSpec
from bernstein.core.landing import PendingChange
from bernstein.core.verdicts import Diff

_Report = TypeVar("_Report")


@dataclass(frozen=True)
class CandidateCommit:
    """A change as the commit that would land."""

    commit: str
    tree: str
    parent: str = ""
    message: str = ""
    diff: Diff = ()
    gates: tuple[GateSpec, ...] = ()
    """The run's, and those that this commit or one behind it has brought."""


@dataclass(eq=False)
class QueueEntry(Generic[_Report]):
    """One change on one parent. A rebuilt change gets a new entry, so a late result finds its entry gone."""

    change: PendingChange
    onto: str
    built: CandidateCommit | None = None
    gating: bool = False
    full: bool = False
    """Whether its gating includes the tree's gates, and not only the checks on its own change."""
    passed: bool | None = None
    report: _Report | None = None


class SpeculativeQueue(Generic[_Report]):
    def __init__(self, tip: str, *, window: int, widest: int, adaptive: bool, batch: int = 1) -> None:
        self.tip = tip
        self.window = window
        self.entries: list[QueueEntry[_Report]] = []
        self.apart: list[QueueEntry[_Report]] = []
        self._widest = widest
        self._adaptive = adaptive
        self._batch = batch
        self._changes: list[PendingChange] = []
        self._suspects: dict[int, int] = {}

    def set_changes(self, changes: list[PendingChange]) -> None:
        """Take the whole queue, in landing order."""
        self._changes = changes

    def arrange(self) -> QueueEntry[_Report] | None:
        """Drop the entries that stand on the wrong parent. Returns the entry to build next, if there is one."""
        known = {(entry.change.queue_number, entry.onto): entry for entry in self.entries}
        waiting = {change.queue_number for change in self._changes if change.will_wait}
        self.apart = [entry for entry in self.apart if entry.change.queue_number in waiting]
        self.entries, onto, room = [], self.tip, self.window * self._batch - self._busy_apart()
        for change in (it for it in self._changes if not it.will_wait):
            entry = known.get((change.queue_number, onto))
            if entry is None and room <= 0:
                break
            self.entries.append(entry or QueueEntry(change, onto))
            if entry is None:
                return self.entries[-1]
            entry.change = change  # Its evidence grows if it has passed once and did not land.
            if entry.passed is False:
                continue
            if entry.built is None:
                break
            onto, room = entry.built.commit, room - 1
        return None

    def set_apart(self) -> list[QueueEntry[_Report]]:
        """The entries to build for changes that are gated apart, in the room that `arrange` has left."""
        room = self.window - self._busy_apart() - sum(entry.passed is None for entry in self.entries)
        taken = {entry.change.queue_number for entry in self.apart}
        waiting = [it for it in self._changes if it.will_wait and it.queue_number not in taken]
        new: list[QueueEntry[_Report]] = [
            QueueEntry(change, self.tip, full=True) for change in waiting[: max(room, 0)]
        ]
        self.apart += new
        return new

    def _busy_apart(self) -> int:
        return sum(entry.passed is None for entry in self.apart)

    def to_gate(self) -> list[QueueEntry[_Report]]:
        """The entries whose gating should start now. Call it after `arrange`."""
        standing = [entry for entry in self.entries if entry.passed is not False]
        complete = all(entry.built for entry in standing)
        built = [entry for entry in standing if entry.built]
        # A batch ends before a failed entry, whose task must have its verdict before any behind it lands.
        ends = [entry for entry, behind in pairwise(self.entries) if behind.passed is False]
        ends += built[-1:] if complete else []
        starting, ungated, room = [], 0, self.window
        for entry in built:
            if room <= 0:
                break
            size = self._suspects.get(entry.change.queue_number, self._batch)
            if not entry.full and (ungated + 1 >= size or entry in ends):
                entry.full, entry.passed, entry.gating = True, None, False
            if entry.passed is None and not entry.gating:
                entry.gating = True
                starting.append(entry)
            ungated, room = (0, room - 1) if entry.full else (ungated + 1, room)
        for entry in self.apart:
            if entry.built and entry.passed is None and not entry.gating:
                entry.gating = True
                starting.append(entry)
        return starting

    def judged(
        self, entry: QueueEntry[_Report], passed: bool, report: _Report, *, own_fault: bool = True
    ) -> None:
        """Without `own_fault`, the tree is red, and any ungated entry just ahead may be the cause."""
        entry.gating = False
        batch = self._batch_ending_at(entry) if entry in self.entries else [entry]
        if passed or own_fault or len(batch) == 1:
            entry.passed, entry.report = passed, report
            if not passed and not own_fault and entry in self.entries:
                # The culprit is found, so those behind it are a whole batch again.
                for other in self.entries[self.entries.index(entry) + 1 :]:
                    self._suspects.pop(other.change.queue_number, None)
            return
        entry.full, entry.passed = False, None
        for suspect in batch:
            self._suspects[suspect.change.queue_number] = len(batch) // 2

    def to_land(self) -> list[QueueEntry[_Report]]:
        """The entries at the front that have passed, up to the last that was gated in full."""
        front = list(takewhile(lambda entry: entry.passed, self.entries))
        while front and not front[-1].full:
            front.pop()
        return front

    def baseline(self, entry: QueueEntry[_Report]) -> str:
        """The nearest commit behind an entry that is gated in full."""
        return entry.onto if entry in self.apart else self._batch_ending_at(entry)[-1].onto

    def to_reject(self) -> QueueEntry[_Report] | None:
        return self.entries[0] if self.entries and self.entries[0].passed is False else None

    def judged_apart(self) -> QueueEntry[_Report] | None:
        return next((entry for entry in self.apart if entry.passed is not None), None)

    def landed(self, entry: QueueEntry[_Report], commit: str) -> None:
        """`commit` has the entry's tree, and its final message. Those that were built on the entry stand on it now."""
        assert entry.built and entry.onto == self.tip
        self.tip = commit
        for behind in self.entries:
            behind.onto = commit if behind.onto == entry.built.commit else behind.onto
        self.leave(entry)
        if self._adaptive:
            self.window = min(self.window + 1, self._widest)

    def rejected(self, entry: QueueEntry[_Report]) -> None:
        self.leave(entry)
        if self._adaptive:
            self.window = max(self.window // 2, 1)

    def leave(self, entry: QueueEntry[_Report]) -> None:
        self._suspects.pop(entry.change.queue_number, None)
        self._changes = [
            change for change in self._changes if change.queue_number != entry.change.queue_number
        ]
        self.entries = [other for other in self.entries if other is not entry]
        self.apart = [other for other in self.apart if other is not entry]

    def _batch_ending_at(self, last: QueueEntry[_Report]) -> list[QueueEntry[_Report]]:
        batch = [last]
        for entry in reversed(self.entries[: self.entries.index(last)]):
            if entry.passed is False:
                continue
            if entry.full:
                break
            batch.append(entry)
        return batch
