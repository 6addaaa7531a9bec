"""The speculative merge train.

Each change is built on those ahead of it, and all are gated at once. A car that fails is stepped over, so
those behind it are rebuilt without it. No verdict is final until its car is at the front and stands on the
real tip: until then, the fault may lie with a change ahead. The window grows by one with each landing and
halves with each failure.

A change that will wait for a review or an approval is gated apart, on the tip as it is then. Nothing is
built on it, so its leaving unseats no other. It is gated in its turn when it comes back.

In batch mode only the last car of each batch is gated in full, and the cars before it land on its word.
When it fails, its batch is halved until the culprit stands alone.
"""

from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Generic, TypeVar

from bernstein.config.model import GateSpec
from bernstein.core.diff import Diff
from bernstein.core.landing import Change

_Report = TypeVar("_Report")


@dataclass(frozen=True)
class Built:
    commit: str
    tree: str
    parent: str = ""
    message: str = ""
    diff: Diff = ()
    gates: tuple[GateSpec, ...] = ()
    """The run's, and those that this commit or one behind it has brought."""


@dataclass(eq=False)
class Car(Generic[_Report]):
    """One change on one parent. A rebuilt change gets a new car, so a late result finds its car gone."""

    change: Change
    onto: str
    built: Built | None = None
    gating: bool = False
    full: bool = False
    """Whether its gating includes the tree's gates, and not only the checks on its own change."""
    passed: bool | None = None
    report: _Report | None = None


class Train(Generic[_Report]):
    def __init__(self, tip: str, *, window: int, widest: int, adaptive: bool, batch: int = 1) -> None:
        self.tip = tip
        self.window = window
        self.cars: list[Car[_Report]] = []
        self.apart: list[Car[_Report]] = []
        self._widest = widest
        self._adaptive = adaptive
        self._batch = batch
        self._changes: list[Change] = []
        self._suspects: dict[int, int] = {}

    def board(self, changes: list[Change]) -> None:
        """Take the whole queue, in landing order."""
        self._changes = changes

    def arrange(self) -> Car[_Report] | None:
        """Drop the cars that stand on the wrong parent. Returns the car to build next, if there is one."""
        known = {(car.change.ticket, car.onto): car for car in self.cars}
        waiting = {change.ticket for change in self._changes if change.will_wait}
        self.apart = [car for car in self.apart if car.change.ticket in waiting]
        self.cars, onto, room = [], self.tip, self.window * self._batch - self._busy_apart()
        for change in (it for it in self._changes if not it.will_wait):
            car = known.get((change.ticket, onto))
            if car is None and room <= 0:
                break
            self.cars.append(car or Car(change, onto))
            if car is None:
                return self.cars[-1]
            car.change = change  # Its evidence grows if it has passed once and did not land.
            if car.passed is False:
                continue
            if car.built is None:
                break
            onto, room = car.built.commit, room - 1
        return None

    def set_apart(self) -> list[Car[_Report]]:
        """The cars to build for changes that are gated apart, in the room that `arrange` has left."""
        room = self.window - self._busy_apart() - sum(car.passed is None for car in self.cars)
        taken = {car.change.ticket for car in self.apart}
        waiting = [it for it in self._changes if it.will_wait and it.ticket not in taken]
        new: list[Car[_Report]] = [Car(change, self.tip, full=True) for change in waiting[: max(room, 0)]]
        self.apart += new
        return new

    def _busy_apart(self) -> int:
        return sum(car.passed is None for car in self.apart)

    def to_gate(self) -> list[Car[_Report]]:
        """The cars whose gating should start now. Call it after `arrange`."""
        standing = [car for car in self.cars if car.passed is not False]
        complete = all(car.built for car in standing)
        built = [car for car in standing if car.built]
        # A batch ends before a failed car, whose task must have its verdict before any behind it lands.
        ends = [car for car, behind in pairwise(self.cars) if behind.passed is False]
        ends += built[-1:] if complete else []
        starting, ungated, room = [], 0, self.window
        for car in built:
            if room <= 0:
                break
            size = self._suspects.get(car.change.ticket, self._batch)
            if not car.full and (ungated + 1 >= size or car in ends):
                car.full, car.passed, car.gating = True, None, False
            if car.passed is None and not car.gating:
                car.gating = True
                starting.append(car)
            ungated, room = (0, room - 1) if car.full else (ungated + 1, room)
        for car in self.apart:
            if car.built and car.passed is None and not car.gating:
                car.gating = True
                starting.append(car)
        return starting

    def judged(self, car: Car[_Report], passed: bool, report: _Report, *, own_fault: bool = True) -> None:
        """Without `own_fault`, the tree is red, and any ungated car just ahead may be the cause."""
        car.gating = False
        batch = self._batch_ending_at(car) if car in self.cars else [car]
        if passed or own_fault or len(batch) == 1:
            car.passed, car.report = passed, report
            if not passed and not own_fault and car in self.cars:
                # The culprit is found, so those behind it are a whole batch again.
                for other in self.cars[self.cars.index(car) + 1 :]:
                    self._suspects.pop(other.change.ticket, None)
            return
        car.full, car.passed = False, None
        for suspect in batch:
            self._suspects[suspect.change.ticket] = len(batch) // 2

    def to_land(self) -> list[Car[_Report]]:
        """The cars at the front that have passed, up to the last that was gated in full."""
        front = list(takewhile(lambda car: car.passed, self.cars))
        while front and not front[-1].full:
            front.pop()
        return front

    def baseline(self, car: Car[_Report]) -> str:
        """The nearest commit behind a car that is gated in full."""
        return car.onto if car in self.apart else self._batch_ending_at(car)[-1].onto

    def to_reject(self) -> Car[_Report] | None:
        return self.cars[0] if self.cars and self.cars[0].passed is False else None

    def judged_apart(self) -> Car[_Report] | None:
        return next((car for car in self.apart if car.passed is not None), None)

    def landed(self, car: Car[_Report], commit: str) -> None:
        """`commit` has the car's tree, and its final message. Those that were built on the car stand on it now."""
        assert car.built and car.onto == self.tip
        self.tip = commit
        for behind in self.cars:
            behind.onto = commit if behind.onto == car.built.commit else behind.onto
        self.leave(car)
        if self._adaptive:
            self.window = min(self.window + 1, self._widest)

    def rejected(self, car: Car[_Report]) -> None:
        self.leave(car)
        if self._adaptive:
            self.window = max(self.window // 2, 1)

    def leave(self, car: Car[_Report]) -> None:
        self._suspects.pop(car.change.ticket, None)
        self._changes = [change for change in self._changes if change.ticket != car.change.ticket]
        self.cars = [other for other in self.cars if other is not car]
        self.apart = [other for other in self.apart if other is not car]

    def _batch_ending_at(self, last: Car[_Report]) -> list[Car[_Report]]:
        batch = [last]
        for car in reversed(self.cars[: self.cars.index(last)]):
            if car.passed is False:
                continue
            if car.full:
                break
            batch.append(car)
        return batch
