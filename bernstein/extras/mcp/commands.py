"""`mcp`. The SDK and the task server's parts are install extras, so they load once they are known to be there."""

import os
import signal
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio
import click

from bernstein import agent_requests
from bernstein.api.agents import is_workspace
from bernstein.cli.common import in_repository, is_given, project_root
from bernstein.cli.text import say
from bernstein.errors import InputError
from bernstein.extras.server.commands import listen, listening_options, warn_if_exposed
from bernstein.extras.server.tokens import Tokens
from bernstein.plugins import require

if TYPE_CHECKING:
    from bernstein.api.orchestrator import Orchestrator
    from bernstein.extras.mcp.server import Tier
    from bernstein.extras.server.listening import Listener
    from bernstein.extras.server.options import Options

DEFAULT_PORT = 8053
PATH = "/mcp"


@click.command()
@click.argument("action", required=False, type=click.Choice(["serve"]), metavar="[serve]")
@click.option(
    "--transport", type=click.Choice(["stdio", "http"]), help="stdio, unless an HTTP option is given."
)
@click.option(
    "--mcp-tier",
    "tier",
    type=click.Choice(["core", "standard", "all"]),
    default="standard",
    show_default=True,
    envvar="BERNSTEIN_MCP_TOOL_TIER",
    help="How many tools to offer.",
)
@click.option(
    "--dir", "folder", default=".", type=click.Path(exists=True, file_okay=False), help="The repository."
)
@click.option(
    "--client-dir", is_flag=True, help="Take the repository from the folder where the client works."
)
@listening_options(DEFAULT_PORT)
def mcp(
    action: str | None, transport: str | None, tier: "Tier", folder: str, client_dir: bool, **address: Any
) -> None:
    """Serve Bernstein's tools to an MCP client. Runs that it starts go on when the client has gone.

    Inside an agent's session, it serves only load_skill, publish_fact and lookup_facts.
    """
    require("mcp", "mcp")
    if client_dir:  # A plugin's server is started in the plugin's own folder.
        import psutil

        if is_given("folder"):
            raise InputError("Give --dir or --client-dir, not both.")
        try:
            os.chdir(psutil.Process(os.getppid()).cwd())
        except (psutil.Error, OSError):
            raise InputError(
                "The client's folder cannot be found out. Name the repository with --dir."
            ) from None
    over_http = any(map(is_given, address))
    if over_http and transport == "stdio":
        raise InputError("--host, --port, --allow-host, --no-auth and TLS are for --transport http.")
    over_http = over_http or transport == "http"
    if is_in_session():
        from bernstein.extras.mcp.knowledge import session_server

        if over_http:
            raise InputError("Inside an agent's session, MCP is served over stdio only.")
        anyio.run(session_server(os.environ.get(agent_requests.FOLDER_VARIABLE)).run_stdio_async)
    elif over_http:
        listener, options = listen(**address)
        with listener:
            in_repository(partial(_serve_http, tier, listener, options), folder)
    else:
        from bernstein.extras.mcp.tools import user_server

        in_repository(lambda orchestrator: user_server(orchestrator, tier).run_stdio_async(), folder)


def is_in_session() -> bool:
    """Some agents start their MCP servers with few variables, so the place counts too."""
    return bool(os.environ.get(agent_requests.FOLDER_VARIABLE)) or is_workspace(project_root())


async def _serve_http(
    tier: "Tier", listener: "Listener", options: "Options", orchestrator: "Orchestrator"
) -> None:
    """Behind the task server's tokens and checks."""
    from mcp.server.transport_security import TransportSecuritySettings

    from bernstein.extras.mcp.card import card_routes
    from bernstein.extras.mcp.tools import user_server
    from bernstein.extras.server.guard import Guard
    from bernstein.extras.server.listening import listening

    options = listener.check(options, orchestrator.environment)
    # With no sessions, each request stands on its own token, and a client outlives a restart.
    app = user_server(orchestrator, tier).streamable_http_app(
        streamable_http_path=PATH,
        stateless_http=True,
        max_request_body_size=options.max_body,
        # That is the guard's job.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    tokens = Tokens(orchestrator.root, orchestrator.environment)
    app.router.routes += (cards := card_routes(PATH, needs_token=options.auth))
    public = {it.path for it in cards}
    guard = Guard(app, tokens, options, public.__contains__, is_agents=orchestrator.is_agents_connection)
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with listening(guard, listener):
            with_token = f" with the token in {tokens.master_source}" if options.auth else ""
            say(f"Serving MCP on {listener.url}{PATH}{with_token}")
            warn_if_exposed(listener, options)
            await anext(signals)
