"""Giving an agent Playwright's tools."""

from dataclasses import replace

from bernstein.adapters.contract import Launch
from bernstein.config.model import McpServer
from bernstein.extension import AgentSetup, PromptSection
from bernstein.extras.browser.in_sandbox import ADDRESS
from bernstein.extras.browser.launching import browser_command
from bernstein.extras.browser.names import SERVER
from bernstein.extras.preview.detect import dev_server_at
from bernstein.process import strays
from bernstein.process.note import JobNote
from bernstein.runtime.ports import World
from bernstein.runtime.session.launch import AgentSpec, sandbox_role
from bernstein.runtime.session.prompt import SessionInput

_HINT = (
    f"The project's dev server runs on your files at {ADDRESS}/, for this browser alone. It is started for you "
    "when you open a page. Other addresses are refused."
)


async def prompt_sections(world: World, session: SessionInput, *, tools: bool) -> list[PromptSection]:
    """A task that joined the run has had no preflight, so this raises if its page could never be checked."""
    settings, root = world.settings, world.repository.root
    server = await dev_server_at(world.repository, await world.repository.tip(session.branch), settings)
    if any(it.type == "page" for it in session.task.signals):
        browser_command(settings, root, world.environment, settings.sandbox.for_gates(), server)
    text = f"Pages are served by `{server['command']}`, which must keep listening on $PORT."
    if tools and world.adapter(session.route.cli).profile.capabilities.mcp:
        text += f" The MCP server `{SERVER}` gives you a browser. {_HINT}"
    return [PromptSection("The dev server", text)]


async def set_up(world: World, agent: AgentSpec, note: JobNote) -> AgentSetup | None:
    if not world.adapter(agent.route.cli).profile.capabilities.mcp:
        return None
    settings = world.settings
    given = await dev_server_at(world.repository, note.base, settings)
    # Some agents hand their servers their own keys, which the dev server has no need of.
    variables = list(world.workspaces.environment(note.worktree, world.gate_environment))
    given["tools"] = {"hint": _HINT, "variables": [*variables, strays.MARKER]}
    backend = settings.sandbox.for_role(sandbox_role(settings, agent))
    program, *arguments = browser_command(settings, world.repository.root, world.environment, backend, given)
    return _WithBrowser(McpServer(command=program, args=tuple(arguments)))


class _WithBrowser(AgentSetup):
    def __init__(self, server: McpServer) -> None:
        self._server = server

    def launch(self, launch: Launch) -> Launch:
        return replace(launch, mcp_servers={**launch.mcp_servers, SERVER: self._server})
