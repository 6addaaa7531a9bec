"""What the actors say to each other. What an actor says only to itself is in its own file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from bernstein.core.decision import Refused
from bernstein.core.events import InputEvent, Record, SessionOpened
from bernstein.core.landing import Change
from bernstein.core.state import State
from bernstein.core.values import Failure
from bernstein.core.verdicts import GateResult
from bernstein.journal.log import Entry
from bernstein_actors import Reply

# To the journal


@dataclass
class Load:
    reply: Reply[State]


@dataclass
class Append:
    entries: Sequence[Entry]
    reply: Reply[list[Record]]


# To the coordinator. It answers only once what it has decided is on disk.


@dataclass
class Submit:
    input_events: Sequence[InputEvent]
    reply: Reply[list[Refused | None]] | None = None


@dataclass
class Query:
    read: Callable[[State], Any]
    reply: Reply[Any]


# To the router


@dataclass
class Choose:
    opened: SessionOpened
    try_signals: bool = False


# To workspaces

Packages = Literal["tree", "commit", "none"]
"""Whose manifests a workspace's packages are installed from."""


@dataclass
class Acquire:
    holder: str
    pool: Literal["agent", "gate"]
    commit: str
    tree: str | None
    prefer: str | None
    packages: Packages
    reply: Reply[str]


@dataclass
class Release:
    holder: str


@dataclass
class DropRefs:
    refs: Sequence[str]


@dataclass
class InspectCheckout:
    """Answered with the paths in the user's checkout that have changed since the run began."""

    reply: Reply[list[str]]


# To the merge queue


@dataclass
class Queue:
    changes: list[Change]
    version: int
    """The later of two lists has the higher version."""
    branch: str


@dataclass
class Judgement:
    failure: Failure | None = None
    gates: tuple[GateResult, ...] = ()
    files: tuple[str, ...] = ()
    own_fault: bool = True
    """False where only the tree's gates objected, so that a change ahead of it may be the cause."""


@dataclass
class Judged:
    runner: str
    judgement: Judgement


# To a session


@dataclass
class Stop:
    pass


@dataclass
class Steer:
    message: str


# To an observer


@dataclass
class Drain:
    """Answered once it has seen every record so far."""

    reply: Reply[None]
