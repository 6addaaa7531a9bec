"""`mcp`."""

import os
import signal
from functools import partial
from typing import TYPE_CHECKING

import anyio
import click

from bernstein import agent_requests
from bernstein.cli.here import project_root
from bernstein.cli.text import say
from bernstein.errors import InputError
from bernstein.extras.server import require_extra
from bernstein.extras.server.commands.options import (
    NAMES,
    is_given,
    listening_options,
    wants_auth,
    warn_if_exposed,
)
from bernstein.git.private import MARKER
from bernstein.plugins import require

if TYPE_CHECKING:
    from bernstein.api.orchestrator import Orchestrator
    from bernstein.extras.mcp.server import Tier
    from bernstein.extras.server.listening import Listener
    from bernstein.extras.server.options import Options

DEFAULT_PORT = 8053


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
@listening_options(DEFAULT_PORT)
def mcp(
    action: str | None,
    transport: str | None,
    tier: "Tier",
    folder: str,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    tls_cert: str | None,
    tls_key: str | None,
    no_auth: bool,
) -> None:
    """Serve Bernstein's tools to an MCP client. Runs that it starts go on when the client has gone.

    Inside an agent's session, it serves only load_skill, publish_fact and lookup_facts.
    """
    require("mcp", "mcp")
    over_http = any(map(is_given, NAMES))
    if over_http and transport == "stdio":
        raise InputError("--host, --port, --allow-host, --no-auth and TLS are for --transport http.")
    over_http = over_http or transport == "http"
    if is_in_session():
        from bernstein.extras.mcp.knowledge import session_server

        if over_http:
            raise InputError("Inside an agent's session, MCP is served over stdio only.")
        anyio.run(
            session_server(project_root(), os.environ.get(agent_requests.FOLDER_VARIABLE)).run_stdio_async
        )
        return

    from bernstein.cli.common import in_repository
    from bernstein.extras.mcp.serving import user_server

    if not over_http:
        in_repository(lambda orchestrator: user_server(orchestrator, tier).run_stdio_async(), folder)
        return
    require_extra()
    from bernstein.extras.server.listening import Listener
    from bernstein.extras.server.options import Options

    options = Options(not no_auth and wants_auth(), allow_host)
    with Listener(host, port, cert=tls_cert, key=tls_key) as listener:
        in_repository(partial(_serve_http, tier, listener, options), folder)


def is_in_session() -> bool:
    """Some agents start their MCP servers with few variables, so the place counts too."""
    return bool(os.environ.get(agent_requests.FOLDER_VARIABLE)) or (project_root() / ".git" / MARKER).exists()


async def _serve_http(
    tier: "Tier", listener: "Listener", options: "Options", orchestrator: "Orchestrator"
) -> None:
    from bernstein.extras.mcp.serving import over_http
    from bernstein.extras.server.tokens import Tokens

    source = Tokens(orchestrator.root, orchestrator.environment).master_source
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with over_http(orchestrator, tier, listener, options) as url:
            say(f"Serving MCP on {url}" + (f" with the token in {source}" if options.auth else ""))
            warn_if_exposed(listener, options)
            await anext(signals)
