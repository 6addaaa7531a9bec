"""Model endpoints that ask for a client certificate, or have an authority of their own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Extension

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from bernstein.extension import AgentSetup
    from bernstein.process.note import JobNote
    from bernstein.runtime.ports import World
    from bernstein.runtime.preflight.checks import ProposedRun
    from bernstein.runtime.session.launch import AgentSpec


class EndpointsExtension(Extension):
    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.endpoints.settings import Endpoint

        return {"endpoints": tuple[Endpoint, ...]}

    async def preflight(self, run: ProposedRun) -> Sequence[str]:
        if not run.settings.endpoints:
            return ()
        from bernstein.extras.endpoints.preflight import check

        return check(run)

    async def set_up_agent(
        self, world: World, name: str, agent: AgentSpec, note: JobNote
    ) -> AgentSetup | None:
        settings = world.settings
        if (
            not (settings.endpoints and agent.route.base_url) or settings.cluster.address
        ):  # A worker does its own.
            return None
        from bernstein.extras.endpoints.agent_setup import set_up

        return await set_up(world, agent)


extension = EndpointsExtension()
