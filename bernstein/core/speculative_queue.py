"""The speculative merge queue.

Changes stand in a line, each built on those ahead of it, and are gated at once. Only the front of the line lands.
An entry that fails is stepped over, so those behind it are rebuilt without it. No failure is final until all that
its entry was built on has landed: until then, the fault may lie with a change ahead.

A change is gated apart from the line, where it can unseat nothing, if:

- it will wait for a review or an approval;
- it is a suspect: a gate has failed on it once, and is being run again;
- changes fail so often that a run this deep in the line would probably be wasted;
- it touches only some of the gates. It is then built on the last change that shares one with it.

One that passes there joins the line, and the gates whose inputs are still the same are not run again.

In batch mode only the last entry of each batch is gated in full, and the entries before it land on its word.
When it fails, its batch is split until the culprit stands alone.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from math import prod
from typing import Generic, TypeVar

from bernstein.config.model import GateSpec
from bernstein.core.gate_history import VERDICTS_REMEMBERED
from bernstein.core.landing import PendingChange
from bernstein.core.verdicts import Diff

_Report = TypeVar("_Report")
# These three were chosen with benches/queues.py.
LEAST_CHANCE = 0.4
"""A change is checked alone first if it is less likely than this that all those ahead of it will pass."""
LEAST_CHANCE_WITH_ROOM = 0.25
"""The same, while the window has room for every change."""
FAILURES_IN_A_ROUND = 0.5
"""Batches are sized so that those gated at once are expected to hold about this many bad changes."""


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
    after: set[int] = field(default_factory=set)
    """Of an entry apart: the changes in `onto` that have yet to land, by their queue numbers."""
    built: CandidateCommit | None = None
    gating: bool = False
    full: bool = False
    """Whether its gating includes the tree's gates, and not only the checks on its own change."""
    suspect: bool = False
    passed: bool | None = None
    report: _Report | None = None

    @property
    def number(self) -> int:
        return self.change.queue_number

    @property
    def is_out(self) -> bool:
        return self.passed is False or self.suspect


class SpeculativeQueue(Generic[_Report]):
    def __init__(
        self, tip: str, *, window: int, batch: int = 1, in_order: bool = False, verdicts: Iterable[bool] = ()
    ) -> None:
        """`in_order` lets no change overtake another. `verdicts` say whether recent changes passed their gates."""
        self.tip = tip
        self.window = window
        """How many changes may be gated at once."""
        self.entries: list[QueueEntry[_Report]] = []
        self.apart: list[QueueEntry[_Report]] = []
        self.passed_once: dict[int, _Report] = {}
        self._passed_on: dict[int, set[int]] = {}
        """For each of those, the changes that it stood on and that have yet to land."""
        self._largest_batch, self._in_order = batch, in_order
        self._changes: list[PendingChange] = []
        self._touched: Mapping[int, frozenset[str]] = {}
        self._split: dict[int, int] = {}
        """For the changes of a batch that failed, how many are now gated as one."""
        self._is_full = False
        """More changes wait than there is room for, so a batch need not end short."""
        self._verdicts = {-place: passed for place, passed in enumerate(verdicts, 1)}

    def set_changes(self, changes: list[PendingChange], touched: Mapping[int, frozenset[str]] = {}) -> None:
        """Take the whole queue, in order. `touched` has each change's gates, where changes may have none in common."""
        self._changes, self._touched = changes, touched
        numbers = {it.queue_number for it in changes}
        self.passed_once = {number: it for number, it in self.passed_once.items() if number in numbers}
        self._passed_on = {number: self._passed_on[number] for number in self.passed_once}
        self._split = {number: size for number, size in self._split.items() if number in numbers}

    @property
    def failure_rate(self) -> float:
        # One early failure must not count for too much.
        return sum(not it for it in self._verdicts.values()) / max(
            len(self._verdicts) + 2, self._largest_batch
        )

    @property
    def _batch(self) -> int:
        rate = self.failure_rate
        fitting = round(FAILURES_IN_A_ROUND / (rate * self.window)) if rate else self._largest_batch
        return max(1, min(self._largest_batch, fitting))

    def arrange(self) -> list[QueueEntry[_Report]]:
        """Drop the entries that stand on the wrong parent, and fill the window. Returns the entries to build."""
        self._keep_apart()
        return [*self._check_alone(), *self._fill(self._keep_line())]

    def _check_alone(self) -> list[QueueEntry[_Report]]:
        """One that has failed a quick gate need not wait for the slow gates of those that it was built on."""
        failed = (it for it in self.apart if it.built and it.passed is False)
        early = [it for it in failed if not it.after <= self.passed_once.keys()][: self._room()]
        self.apart = [it for it in self.apart if it not in early]
        return [new for entry in early for new in self._set_apart(entry.change, None)]

    def _room(self) -> int:
        return max(self.window - self._busy_apart() - sum(it.passed is None for it in self.entries), 0)

    def _keep_apart(self) -> None:
        sound = {it.queue_number for it in self._changes}
        queued = set(sound)
        sound -= {entry.number for entry in (*self.entries, *self.apart) if entry.is_out}
        for entry in list(self.apart):
            if entry.number not in queued or not entry.after <= sound:
                self.apart.remove(entry)
                self.passed_once.pop(entry.number, None)
            elif entry.is_out and entry.after <= self.passed_once.keys():
                self._note(entry, False)

    def _keep_line(self) -> list[PendingChange]:
        """Returns the changes that have no entry, those that are likely to pass first."""
        busy = {it.number for it in self.apart if not it.passed}
        held = busy | {it.number for it in self.apart if it.after & busy}
        waiting = [it for it in self._changes if not it.will_wait and it.queue_number not in held]
        if not self._in_order:
            places = {entry.number: place for place, entry in enumerate(self.entries)}
            waiting.sort(key=lambda it: (places.get(it.queue_number, len(places)), not self._is_safe(it)))
        known: dict[tuple[int, str | None], QueueEntry[_Report]]
        known = {(entry.number, entry.onto): entry for entry in (*self.apart, *self.entries)}
        self.entries = []
        while waiting and (entry := known.get((waiting[0].queue_number, self._end()))):
            entry.change = waiting.pop(0)  # Its evidence grows if it has passed once and did not land.
            self._join_line(entry)
        return (
            waiting
            if self._in_order
            else sorted(waiting, key=lambda it: (not self._is_safe(it), it.queue_number))
        )

    def _fill(self, waiting: list[PendingChange]) -> list[QueueEntry[_Report]]:
        new: list[QueueEntry[_Report]] = []
        batch, survival = self._batch, 1 - self.failure_rate
        in_line = [it for it in self.entries if it.passed is None or (batch > 1 and it.passed)]
        room = (self.window - self._busy_apart()) * batch - len(in_line)
        chance = prod(survival for it in in_line if not (it.passed or self._is_safe(it.change)))
        least_chance = LEAST_CHANCE if len(waiting) > room else LEAST_CHANCE_WITH_ROOM
        least_chance = 0 if self._in_order or batch > 1 else least_chance
        if self._split:  # Whatever stood behind the culprit would fail too.
            waiting = [it for it in waiting if it.queue_number in self._split]
        self._is_full = room < len(waiting) and not self._split
        for change in waiting:
            if room <= 0:
                break
            room, is_safe = room - 1, self._is_safe(change)
            if change.queue_number in self._touched and change.queue_number not in self.passed_once:
                new += self._set_apart(change, self._last_to_share_a_gate(change))
            elif chance < least_chance and not is_safe:
                new += self._set_apart(change, None)
            else:
                chance *= 1 if is_safe else survival
                if (end := self._end()) is not None:  # Otherwise its place is kept until that is built.
                    new.append(self._join_line(QueueEntry(change, end)))
        taken = {entry.number for entry in self.apart}
        rest = [it for it in self._changes if it.will_wait and it.queue_number not in taken]
        for change in rest[: max(room // batch, 0)]:
            new += self._set_apart(change, None)
        return new

    def _is_safe(self, change: PendingChange) -> bool:
        """It has passed its gates before, on another parent."""
        return change.evidence.examined or change.queue_number in self.passed_once

    def _standing(self) -> list[QueueEntry[_Report]]:
        return [entry for entry in self.entries if entry.passed is not False]

    def _end(self) -> str | None:
        """The commit that the line's next entry is built on. None while that is being built."""
        last = next((entry for entry in reversed(self.entries) if entry.passed is not False), None)
        return self.tip if last is None else last.built.commit if last.built else None

    def _join_line(self, entry: QueueEntry[_Report]) -> QueueEntry[_Report]:
        self.apart = [other for other in self.apart if other.number != entry.number]
        entry.after = set()
        self.entries.append(entry)
        return entry

    def _built_on(self, entry: QueueEntry[_Report]) -> set[int]:
        if entry in self.apart:
            return entry.after
        return {it.number for it in takewhile(lambda it: it is not entry, self._standing())}

    def _last_to_share_a_gate(self, change: PendingChange) -> QueueEntry[_Report] | None:
        own = self._touched[change.queue_number]
        others = (
            it
            for it in reversed((*self.entries, *self.apart))
            if not (it.is_out or it.change.will_wait or change.queue_number in it.after)
        )
        return next((it for it in others if own & self._touched.get(it.number, own)), None)

    def _set_apart(self, change: PendingChange, on: QueueEntry[_Report] | None) -> list[QueueEntry[_Report]]:
        if on is None:
            self.apart.append(QueueEntry(change, self.tip, full=True))
        elif on.built:
            self.apart.append(
                QueueEntry(change, on.built.commit, {*self._built_on(on), on.number}, full=True)
            )
        else:
            return []
        return self.apart[-1:]

    def _busy_apart(self) -> int:
        return sum(entry.passed is None for entry in self.apart)

    def to_gate(self) -> list[QueueEntry[_Report]]:
        """The entries whose gating should start now. Call it after `arrange`."""
        standing = self._standing()
        built = [entry for entry in standing if entry.built]
        # A batch ends before a failed entry, whose task must have its verdict before any behind it lands.
        ends = [entry for entry, behind in pairwise(self.entries) if behind.passed is False]
        ends += built[-1:] if len(built) == len(standing) and not self._is_full else []
        last_full = max((place for place, entry in enumerate(built) if entry.full), default=-1)
        starting, ungated, batch = [], 0, self._batch
        room = self.window - self._busy_apart() - sum(entry.full and entry.gating for entry in built)
        for place, entry in enumerate(built):
            ungated = 0 if entry.full else ungated + 1
            is_whole = place > last_full and ungated >= min(self._split.get(entry.number, batch), batch)
            if not entry.full and (is_whole or entry in ends):
                if room <= 0:
                    break
                entry.full, entry.passed, entry.gating, ungated, room = True, None, False, 0, room - 1
            if entry.passed is None and not entry.gating:
                starting.append(entry)
        starting += [it for it in self.apart if it.built and it.passed is None and not it.gating]
        for entry in starting:
            entry.gating = True
        return starting

    def still_shown(self, entry: QueueEntry[_Report]) -> _Report | None:
        """Its earlier pass, unless that stood on a change which it has lost: its proof and findings may differ now."""
        report = self.passed_once.get(entry.number)
        return report if report and self._passed_on[entry.number] <= self._built_on(entry) else None

    def suspected(self, entry: QueueEntry[_Report]) -> None:
        """A gate has failed on it once. Those behind it do not wait to hear whether that was a flake."""
        if entry in self.entries and len(batch := self._batch_ending_at(entry)) > 1:
            self._split_up(batch)  # Gating the parts is the second run.
        elif entry in self.apart:
            entry.suspect = True
        elif entry in self.entries and not self._in_order and entry.number not in self.passed_once:
            entry.suspect, entry.after = True, self._built_on(entry)
            self.entries.remove(entry)
            self.apart.append(entry)
            self._split = {}

    def judged(
        self, entry: QueueEntry[_Report], passed: bool, report: _Report, *, own_fault: bool = True
    ) -> None:
        """Without `own_fault`, the tree is red, and any ungated entry just ahead may be the cause."""
        entry.gating = False
        batch = self._batch_ending_at(entry) if entry in self.entries else [entry]
        if not (passed or own_fault or len(batch) == 1):
            self._split_up(batch)
            return
        entry.passed, entry.report, entry.suspect = passed, report, False
        if entry not in (*self.entries, *self.apart):
            return
        if passed and entry.full:
            self.passed_once[entry.number] = report
            self._passed_on[entry.number] = set(self._built_on(entry))
            self._note(entry, True)
            if entry.number in self._split:  # The culprit is among the rest.
                rest = [it.number for it in self.entries if it.number in self._split]
                self._split = self._parts(rest[rest.index(entry.number) + 1 :])
        elif not (passed or own_fault):
            self._split = {}  # The culprit is found, so those behind it are a whole batch again.

    def _split_up(self, batch: list[QueueEntry[_Report]]) -> None:
        last = batch[0]
        last.full, last.passed, last.gating = False, None, False
        del self.entries[self.entries.index(last) + 1 :]  # Whatever is built on it fails too.
        self._split = self._parts([entry.number for entry in batch])

    def _parts(self, numbers: list[int]) -> dict[int, int]:
        return dict.fromkeys(numbers, max(1, len(numbers) // max(2, self.window)))

    def _note(self, entry: QueueEntry[_Report], passed: bool) -> None:
        if entry.built and not entry.change.evidence.examined:
            self._verdicts[entry.number] = passed
            if len(self._verdicts) > VERDICTS_REMEMBERED:
                del self._verdicts[next(iter(self._verdicts))]

    def to_land(self) -> list[QueueEntry[_Report]]:
        """The entries at the front that have passed, up to the last that was gated in full."""
        front = list(takewhile(lambda entry: entry.passed, self.entries))
        while front and not front[-1].full:
            front.pop()
        return front

    def baseline(self, entry: QueueEntry[_Report]) -> str:
        """The nearest commit behind an entry that is gated in full."""
        return entry.onto if entry in self.apart else self._batch_ending_at(entry)[-1].onto

    def to_hand_back(self) -> QueueEntry[_Report] | None:
        """One whose failure is final, or that has passed and will wait."""
        for entry in (*self.entries[:1], *self.apart):
            if not entry.after and (entry.passed is False or (entry.passed and entry.change.will_wait)):
                return entry
        return None

    def landed(self, entry: QueueEntry[_Report], commit: str) -> None:
        """`commit` has the entry's tree, and its final message. Those that were built on the entry stand on it now."""
        assert entry.built and entry.onto == self.tip
        self.tip = commit
        for other in (*self.entries, *self.apart):
            other.onto = commit if other.onto == entry.built.commit else other.onto
            other.after.discard(entry.number)
        for numbers in self._passed_on.values():
            numbers.discard(entry.number)
        self.leave(entry)

    def leave(self, entry: QueueEntry[_Report]) -> None:
        self._note(entry, entry.passed is not False)
        self.set_changes([it for it in self._changes if it.queue_number != entry.number], self._touched)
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
