"""Feeding recorded inputs to the core again. It is pure: no agent, clock, disk or git is involved.

A step is one decision: the input that the core heard, which is its first record, and all that followed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from bernstein.core import events as ev
from bernstein.core.decide import apply, decide
from bernstein.core.state import State
from bernstein.journal import codec

Step = Sequence[ev.Record]


@dataclass(frozen=True)
class Divergence:
    step: int
    line: int
    """Of the journal."""
    heard: str
    recorded: str
    replayed: str

    def __str__(self) -> str:
        return (
            f"Step {self.step} (.sdd/audit.log:{self.line}) comes out differently.\n"
            f"  heard:     {self.heard}\n  recorded:  {self.recorded}\n  replayed:  {self.replayed}"
        )


@dataclass
class Replay:
    steps: int = 0
    records: int = 0
    divergence: Divergence | None = None
    state: State = field(default_factory=State)
    """After the last step. After a divergence it means nothing."""
    commit: str = ""
    """The tip of the branch that work was landing on, as far as the run had seen."""


def replay(steps: Iterable[Step], run: str | None = None) -> Replay:
    """Decide each step of a run again, or of every run, and stop at the first that differs."""
    result = Replay()
    for step in _steps_of(run, steps, result):
        result.divergence = _decide_again(result.state, step, result.steps)
        if result.divergence:
            break
    return result


def restore(steps: Iterable[Step], run: str, *, until: int | None = None) -> Replay:
    """The state as it was recorded, whatever today's core would decide."""
    result = Replay()
    for step in _steps_of(run, steps, result):
        _fold(result.state, step)
        if result.steps == until:
            break
    return result


def _steps_of(run: str | None, steps: Iterable[Step], result: Replay) -> Iterable[Step]:
    """Earlier runs are taken as recorded, since a run's decisions draw on their history."""
    for step in steps:
        if run in (None, step[0].run):
            result.steps += 1
            result.records += len(step)
            match step[0].event:
                case ev.RunStarted(base=commit) | ev.Landed(commit=commit) | ev.TargetMoved(commit=commit):
                    result.commit = commit
            yield step
        elif result.steps and isinstance(step[0].event, ev.RunStarted):
            return
        else:
            _fold(result.state, step)


def _fold(state: State, step: Step) -> None:
    for record in step:
        apply(state, record.event, record.at)


def _decide_again(state: State, step: Step, number: int) -> Divergence | None:
    first = step[0]

    def differs(index: int, recorded: str, replayed: str) -> Divergence:
        return Divergence(
            number, first.seq + min(index, len(step) - 1), _shown(first.event), recorded, replayed
        )

    if not isinstance(first.event, ev.InputEvent):
        return differs(0, _shown(first.event), "nothing: the step does not begin with an input")
    try:
        events = decide(state, first.event, first.at)
    except Exception as error:  # Whatever the core raises here, it did not raise then.
        return differs(0, _shown(first.event), f"{type(error).__name__}: {error}")
    for index, (then, now) in enumerate(zip_longest((record.event for record in step), events)):
        if then != now and (recorded := _shown(then)) != (replayed := _shown(now)):
            return differs(index, recorded, replayed)
    return None


def _shown(event: ev.Event | None) -> str:
    return f"{event.type} {codec.dumps(event).decode()}" if event else "nothing more"
