"""The sampler feeds outcomes and the machine's load to the root's limit on agents, and watches the disk."""

from dataclasses import dataclass

from bernstein.core import events as ev
from bernstein.core.agent_reports import AgentErrorKind
from bernstein.core.values import FailureKind
from bernstein.errors import DiskFull
from bernstein.journal.feed import Cursor
from bernstein.runtime.context import Context
from bernstein_actors import Actor
from bernstein_supervisors import AdaptiveLimit

SAMPLE_SECONDS = 5

# Failures that too many agents at once can cause or make worse.
_STRAIN = frozenset({FailureKind.AGENT_ERROR, FailureKind.TIMEOUT, FailureKind.STALLED, FailureKind.GATE})


@dataclass
class _Sample:
    pass


class Sampler(Actor[_Sample]):
    def __init__(self, context: Context, limit: AdaptiveLimit, cursor: Cursor) -> None:
        self._context, self._limit, self._cursor = context, limit, cursor

    async def on_start(self) -> None:
        self.send_every(SAMPLE_SECONDS, _Sample())
        if self._context.world.settings.adaptive_parallelism:
            self.spawn(self._count_outcomes)

    async def receive(self, message: _Sample) -> None:
        world = self._context.world
        if world.disk.is_nearly_full():
            raise DiskFull
        if world.settings.adaptive_parallelism:
            load = world.load()
            change = self._limit.evaluate(
                world.now(), cpu_pressure=load.cpu_pressure, memory_free=load.memory_free
            )
            if change:
                await self._context.report(ev.LimitChanged(change.limit, change.reason))

    async def _count_outcomes(self) -> None:
        async for record in self._cursor:
            match record.event:
                case ev.Landed():
                    self._limit.record(record.at, ok=True)
                case ev.AgentEnded(trouble=AgentErrorKind.OVERLOAD):
                    self._failed(record.at)
                case ev.AgentEnded(failure=failure, trouble=None) | ev.Rejected(failure=failure):
                    if failure and failure.kind in _STRAIN:
                        self._failed(record.at)

    def _failed(self, at: float) -> None:
        self._limit.record(at, ok=False)
        self.ref.try_tell(_Sample())
