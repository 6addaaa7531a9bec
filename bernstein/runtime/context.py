"""What every actor of a run is given: the world, and the others' addresses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

from bernstein.core.decision import Refused
from bernstein.core.events import InputEvent
from bernstein.core.landing import Change
from bernstein.core.state import RunState, State
from bernstein.journal.feed import Feed
from bernstein.runtime import messages as msg
from bernstein.runtime.clock import AwakeClock
from bernstein.runtime.gate_cache import GateCache
from bernstein.runtime.ports import World
from bernstein_actors import Ref
from bernstein_supervisors import SupervisorMessage

ASK_TIMEOUT = 300
"""An actor that takes this long is wedged, and a crash of the asker is the way out."""

_T = TypeVar("_T")


class ReadState(Protocol):
    async def __call__(self, read: Callable[[State], _T]) -> _T: ...


def _ref(name: str) -> Callable[[], Ref[Any]]:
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
    journal: Ref[Any] = field(default_factory=_ref("journal"))
    coordinator: Ref[Any] = field(default_factory=_ref("coordinator"))
    workspaces: Ref[Any] = field(default_factory=_ref("workspaces"))
    router: Ref[Any] = field(default_factory=_ref("router"))
    merge_queue: Ref[Any] = field(default_factory=_ref("merge-queue"))
    gate_runners: Ref[SupervisorMessage] = field(default_factory=_ref("gate-runners"))
    sessions: Ref[SupervisorMessage] = field(default_factory=_ref("agent-sessions"))

    leases: dict[str, str] = field(default_factory=dict)
    """Which worktree each holder has."""
    commands: dict[str, Path] = field(default_factory=dict)
    last_queue: list[Change] = field(default_factory=list)
    gate_cache: GateCache = field(default_factory=GateCache)
    numbers: Iterator[int] = field(default_factory=lambda: count(1))

    async def report(self, event: InputEvent) -> None:
        await self.coordinator.tell(msg.Submit([event]))

    async def submit(self, *events: InputEvent) -> list[Refused | None]:
        """Returns once the facts are on disk, with the refusal of each that was not taken."""
        return await self.coordinator.ask(partial(msg.Submit, events), timeout=ASK_TIMEOUT)

    async def read_run(self, read: Callable[[RunState], _T]) -> _T:
        return await self.read_state(lambda state: read(cast(RunState, state.run)))

    async def read_state(self, read: Callable[[State], _T]) -> _T:
        """Like `read_run`, with what earlier runs left too."""
        answer: _T = await self.coordinator.ask(partial(msg.Query, read), timeout=ASK_TIMEOUT)
        return answer
