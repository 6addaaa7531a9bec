"""The router settles which agent a session runs, and when it may start."""

import zlib
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from bernstein.core.events import Routed, SessionOpened
from bernstein.core.routing import choose
from bernstein.runtime import messages as msg
from bernstein.runtime.context import Context
from bernstein_actors import Actor

if TYPE_CHECKING:
    from bernstein.runtime.signal_trials import SignalTrials

# Agents that share a login all refresh its token as they start, and each refresh voids the others'.
STAGGER_SECONDS = 1.0


@dataclass
class _Due:
    routed: Routed


class Router(Actor[msg.Choose | _Due]):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._next_start: dict[str, float] = {}

    async def receive(self, message: msg.Choose | _Due) -> None:
        if isinstance(message, _Due):
            await self._context.report(message.routed)
        elif message.try_signals:
            self.spawn(self._try_signals_first, message.opened)
        elif len(message.opened.options) == 1:
            opened = message.opened
            await self._in_turn(Routed(opened.task, opened.session, opened.options[0]))
        else:
            self.spawn(self._choose, message.opened)

    async def _try_signals_first(self, opened: SessionOpened) -> None:
        await self._context.submit(await self._trials.of_task(opened.task))
        await self._choose(opened)

    @cached_property
    def _trials(self) -> "SignalTrials":
        from bernstein.runtime.signal_trials import SignalTrials  # A run without signals never loads it.

        return SignalTrials(self._context)

    async def _choose(self, opened: SessionOpened) -> None:
        world = self._context.world
        seed = world.settings.routing.seed
        drawn = (
            int(world.random() * 2**32) if seed is None else zlib.crc32(f"{seed} {opened.session}".encode())
        )
        await self._in_turn(await self._context.read_state(partial(choose, name=opened.session, seed=drawn)))

    async def _in_turn(self, routed: Routed) -> None:
        world, route = self._context.world, routed.route
        if world.credentials.shares_a_login(world.adapter(route.cli).profile, route):
            start = max(world.now(), self._next_start.get(route.provider, 0))
            self._next_start[route.provider] = start + STAGGER_SECONDS
            self.send_after(max(0, start - world.now()), _Due(routed))
        else:
            await self._context.report(routed)
