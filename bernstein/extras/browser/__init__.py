"""A browser on the project's dev server: Playwright's tools for an agent, and the `page` signal."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bernstein.extension import Extension
from bernstein.extras.browser.names import SERVER

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from bernstein.config.model import GateSpec, Settings
    from bernstein.extension import AgentSetup, PromptSection
    from bernstein.extras.server.service import Service
    from bernstein.gates.contract import GatePlugin
    from bernstein.plan.model import Signal, Task
    from bernstein.process.note import JobNote
    from bernstein.runtime.ports import World
    from bernstein.runtime.preflight.checks import ProposedRun
    from bernstein.runtime.prompts.sections import Audience
    from bernstein.runtime.session.launch import AgentSpec


def _has_tools(settings: Settings, task: Task, *roles: str) -> bool:
    """A server of that name in the settings is the user's own."""
    of_roles = (name for it in roles if it in settings.roles for name in settings.roles[it].mcp_servers)
    return SERVER in (*task.mcp_servers, *of_roles) and SERVER not in settings.mcp_servers


def _checks_a_page(task: Task) -> bool:
    return any(it.type == "page" for it in task.signals)


class BrowserExtension(Extension):
    mcp_servers = (SERVER,)

    def settings(self) -> Mapping[str, Any]:
        from bernstein.extras.browser.settings import BrowserSettings

        return {"browser": BrowserSettings}

    async def routes(self, service: Service) -> Sequence[Any]:
        from bernstein.extras.browser.routes import router

        return [router]

    async def preflight(self, run: ProposedRun) -> Sequence[str]:
        if not any(
            _checks_a_page(it) or _has_tools(run.settings, it, it.role, "reviewer") for it in run.tasks
        ):
            return ()
        from bernstein.extras.browser.preflight import try_first_page

        return await try_first_page(run)

    async def prompt_sections(self, world: World, audience: Audience) -> Sequence[PromptSection]:
        if not (session := audience.session):
            return ()
        tools = _has_tools(world.settings, session.task, session.role)
        if not (tools or _checks_a_page(session.task)):
            return ()
        from bernstein.extras.browser.agents import prompt_sections

        return await prompt_sections(world, session, tools=tools)

    async def set_up_agent(
        self, world: World, name: str, agent: AgentSpec, note: JobNote
    ) -> AgentSetup | None:
        if agent.read_only:
            from bernstein.extras.browser.screenshots import give_to_reviewer

            give_to_reviewer(world, agent.variables, note.worktree)
        if SERVER not in agent.mcp_servers or SERVER in world.settings.mcp_servers:
            return None
        from bernstein.extras.browser.agents import set_up

        return await set_up(world, agent, note)

    def signal_gate(
        self, world: World, run: str, task: Task, signal: Signal, spec: GateSpec
    ) -> GatePlugin | None:
        if signal.type != "page":
            return None
        from bernstein.extras.browser.page_signal import PageSignal

        return PageSignal(world, run, task, signal, spec)


extension = BrowserExtension()
