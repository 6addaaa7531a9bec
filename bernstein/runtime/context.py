"""What the actors of a run say to each other, and what each is given: the world, and the others' addresses.

What an actor says only to itself is in its own file.
"""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar, cast

import anyio

from bernstein.core.decision import Refused
from bernstein.core.events import InputEvent, Record, SessionOpened
from bernstein.core.gate_history import GateHistory
from bernstein.core.landing import PendingChange
from bernstein.core.state import RunState, State
from bernstein.core.values import Failure
from bernstein.core.verdicts import GateResult
from bernstein.journal.feed import Feed
from bernstein.journal.log import Entry
from bernstein.runtime.ports import AwakeClock, World
from bernstein_actors import Ref, Reply
from bernstein_supervisors import SupervisorMessage

ASK_TIMEOUT = 300
"""An actor that takes this long is wedged, and a crash of the asker is the way out."""
_T = TypeVar("_T")
CACHED_RESULTS = 512
GateKey = tuple[str, str]


# To the journal


@dataclass
class LoadState:
    reply: Reply[State]


@dataclass
class AppendEntries:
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
class ChooseRoute:
    opened: SessionOpened
    try_signals: bool = False


# To workspaces

Packages = Literal["tree", "commit", "none"]
"""Whose manifests a workspace's packages are installed from."""


@dataclass
class AcquireWorkspace:
    holder: str
    pool: Literal["agent", "gate"]
    commit: str
    tree: str | None
    prefer: str | None
    packages: Packages
    reply: Reply[str]


@dataclass
class ReleaseWorkspace:
    holder: str


@dataclass
class DropRefs:
    refs: Sequence[str]


@dataclass
class InspectCheckout:
    """Answered with the paths in the user's checkout that have changed since the run began."""

    reply: Reply[list[str]]


WorkspaceMessage = AcquireWorkspace | ReleaseWorkspace | DropRefs | InspectCheckout


# To the merge queue


@dataclass
class QueueContents:
    changes: list[PendingChange]
    version: int
    """The later of two lists has the higher version."""
    branch: str


@dataclass
class GateReport:
    """What all the gates said of one commit."""

    failure: Failure | None = None
    gates: tuple[GateResult, ...] = ()
    files: tuple[str, ...] = ()
    own_fault: bool = True
    """False where only the tree's gates objected, so that a change ahead of it may be the cause."""


@dataclass
class GatesFinished:
    runner: str
    report: GateReport


# To a session


@dataclass
class StopAgent:
    pass


@dataclass
class Steer:
    message: str


# To an observer


@dataclass
class Drain:
    """Answered once it has seen every record so far."""

    reply: Reply[None]


class GateCache:
    """What a run has learnt of its gates: results by tree, which are flaky, and the locks that runners share."""

    def __init__(self) -> None:
        self.exclusive = anyio.Lock()
        self.flaky: set[str] = set()
        """Gates that have both failed and passed on the target."""
        self.excused: set[str] = set()
        """Gates whose failure has been let pass, because the target fails them too."""
        self.without_result: dict[str, set[str]] = {}
        """By command, the tests that print no result on the target either."""
        self.history = GateHistory()
        self.steady: set[GateKey] = set()
        """Gates that passed time after time on these trees."""
        self._results: dict[GateKey, GateResult] = {}
        self._running: dict[GateKey, anyio.Event] = {}

    def get(self, key: GateKey) -> GateResult | None:
        return self._results.get(key)

    def put(self, key: GateKey, result: GateResult) -> None:
        self._results[key] = result
        if len(self._results) > CACHED_RESULTS:
            del self._results[next(iter(self._results))]

    @asynccontextmanager
    async def running(self, key: GateKey) -> AsyncIterator[None]:
        """Wait for whoever is running this gate on this tree, so that it is not run twice."""
        while key in self._running:
            await self._running[key].wait()
        self._running[key] = anyio.Event()
        try:
            yield
        finally:
            self._running.pop(key).set()


class ReadState(Protocol):
    async def __call__(self, read: Callable[[State], _T]) -> _T: ...


def _ref(name: str) -> Callable[[], Ref[_T]]:
    return partial(Ref, name, capacity=4096)


@dataclass
class Context:
    """It outlives any one incarnation of an actor, as refs do."""

    world: World
    run: str
    feed: Feed
    clock: AwakeClock
    """The coordinator's. It runs from before the opening record, so no sleep since then goes unnoticed."""

    root: Ref[SupervisorMessage] = field(default_factory=_ref("root"))
    journal: Ref[LoadState | AppendEntries] = field(default_factory=_ref("journal"))
    coordinator: Ref[Submit | Query] = field(default_factory=_ref("coordinator"))
    workspaces: Ref[WorkspaceMessage] = field(default_factory=_ref("workspaces"))
    router: Ref[ChooseRoute] = field(default_factory=_ref("router"))
    merge_queue: Ref[QueueContents | GatesFinished] = field(default_factory=_ref("merge-queue"))
    gate_runners: Ref[SupervisorMessage] = field(default_factory=_ref("gate-runners"))
    sessions: Ref[SupervisorMessage] = field(default_factory=_ref("agent-sessions"))

    leases: dict[str, str] = field(default_factory=dict)
    """Which worktree each holder has."""
    commands: dict[str, Path] = field(default_factory=dict)
    last_queue: list[PendingChange] = field(default_factory=list)
    backlog_read: set[str] = field(default_factory=set)
    """The dropped files that the control actor has dealt with."""
    gate_cache: GateCache = field(default_factory=GateCache)
    numbers: Iterator[int] = field(default_factory=lambda: count(1))

    async def report(self, event: InputEvent) -> None:
        await self.coordinator.tell(Submit([event]))

    async def submit(self, *events: InputEvent) -> list[Refused | None]:
        """Returns once the inputs are on disk, with the refusal of each that was not taken."""
        return await self.coordinator.ask(partial(Submit, events), timeout=ASK_TIMEOUT)

    async def read_run(self, read: Callable[[RunState], _T]) -> _T:
        """`read` runs inside the coordinator, on what is on disk. It should copy what is needed: the rest moves on."""
        return await self.read_state(lambda state: read(cast(RunState, state.run)))

    async def read_state(self, read: Callable[[State], _T]) -> _T:
        """Like `read_run`, with what earlier runs left too."""
        answer: _T = await self.coordinator.ask(partial(Query, read), timeout=ASK_TIMEOUT)
        return answer
