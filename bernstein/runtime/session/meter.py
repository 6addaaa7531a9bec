"""What an agent has used, in dollars where that can be known, and whether that is too much."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import reduce
from operator import add

import anyio.to_thread

from bernstein.core.usage import Usage
from bernstein.core.values import Route
from bernstein.runtime.ports import World
from bernstein.runtime.session.stream import Stream
from bernstein.runtime.session.usage_log import UsageLog

# Each report is a line of the journal, so they are frequent only where a hard cap depends on them.
REPORT_SECONDS, REPORT_SECONDS_UNDER_A_CAP = 15.0, 0.5


class Meter:
    def __init__(
        self,
        world: World,
        route: Route,
        stream: Stream,
        report: Callable[[Usage], Awaitable[None]] | None = None,
    ) -> None:
        self._world, self._route, self._stream, self._report = world, route, stream, report
        self._read: list[Usage] = []
        self._priced, self._reported = Usage(), Usage()
        log = world.credentials.account(world.adapter(route.cli).profile).log
        self._log = UsageLog(log) if log else None
        self._reported_at = world.now()

    async def usage(self) -> Usage:
        """The CLI's own figure, where it gives one."""
        if self._log and (conversation := self._stream.conversation):
            self._stream.read_log(await anyio.to_thread.run_sync(self._log.new_lines, conversation))
        if (read := [*self._stream.lost, self._stream.usage]) != self._read:
            self._read, self._priced = read, reduce(add, [await self._with_cost(part) for part in read])
        return self._priced

    async def _with_cost(self, usage: Usage) -> Usage:
        if usage.cost_usd is not None or not (usage.tokens or self._world.settings.prices):
            return usage
        return replace(usage, cost_usd=await self._world.price(self._route, self._stream.model, usage))

    async def excess(self) -> str | None:
        """Looks at a live agent, and says why it must stop."""
        settings, now = self._world.settings, self._world.now()
        used = self._stream.usage
        if 0 < settings.max_tokens_per_agent <= used.tokens - used.cache_read_tokens:
            return f"it used more than max_tokens_per_agent, {settings.max_tokens_per_agent:,} tokens"
        capped = settings.hard_budget is not None or settings.agent_budget is not None
        if now - self._reported_at < (REPORT_SECONDS_UNDER_A_CAP if capped else REPORT_SECONDS):
            return None
        usage = await self.usage()
        if self._report and usage != self._reported and (usage.tokens or usage.cost_usd):
            self._reported, self._reported_at = usage, now
            await self._report(usage)
        if settings.agent_budget is not None and (usage.cost_usd or 0) >= settings.agent_budget:
            return f"it spent more than its agent_budget of ${settings.agent_budget:.2f}"
        return None
