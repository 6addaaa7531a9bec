"""`mcp`."""

import os
import signal
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import click

from bernstein import desk
from bernstein.cli.extras import require
from bernstein.cli.here import project_root
from bernstein.cli.text import say, warn
from bernstein.errors import InputError

if TYPE_CHECKING:
    from bernstein.api.orchestrator import Orchestrator
    from bernstein.mcp.server import Tier
    from bernstein.server import Listener, Options

DEFAULT_PORT = 8053
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)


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
@click.option("--host", metavar="ADDRESS", help="Where HTTP listens.  [default: 127.0.0.1]")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help=f"0 takes any.  [default: {DEFAULT_PORT}]"
)
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name that clients reach the server by.")
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM certificate.")
@click.option("--tls-key", type=_FILE, help="Its key, unless that is in the same file.")
@click.option("--no-auth", is_flag=True, help="Ask for no token. Only on a loopback address.")
def mcp(
    action: str | None,
    transport: str | None,
    tier: "Tier",
    folder: str,
    host: str | None,
    port: int | None,
    allow_host: tuple[str, ...],
    tls_cert: str | None,
    tls_key: str | None,
    no_auth: bool,
) -> None:
    """Serve Bernstein's tools to an MCP client. Runs that it starts go on when the client has gone.

    Inside an agent's session, it serves only load_skill, publish_fact and lookup_facts.
    """
    require("mcp", "mcp")
    over_http = port is not None or any((host, allow_host, tls_cert, tls_key, no_auth))
    if over_http and transport == "stdio":
        raise InputError("--host, --port, --allow-host, --no-auth and TLS are for --transport http.")
    over_http = over_http or transport == "http"
    if is_in_session():
        from bernstein.mcp.knowledge import session_server

        if over_http:
            raise InputError("Inside an agent's session, MCP is served over stdio only.")
        anyio.run(session_server(project_root(), os.environ.get(desk.FOLDER_VARIABLE)).run_stdio_async)
        return

    from bernstein import server
    from bernstein.cli.common import in_repository
    from bernstein.cli.serving import wants_auth
    from bernstein.mcp.serving import user_server

    if not over_http:
        in_repository(lambda orchestrator: user_server(orchestrator, tier).run_stdio_async(), folder)
        return
    options = server.Options(not no_auth and wants_auth(), (*allow_host, *filter(None, [host])))
    port = DEFAULT_PORT if port is None else port
    with server.Listener(host or "127.0.0.1", port, cert=tls_cert, key=tls_key) as listener:
        in_repository(partial(_serve_http, tier, listener, options), folder)


def is_in_session() -> bool:
    """Some agents start their MCP servers with few variables, so the place counts too."""
    in_worktree = (".sdd", "worktrees") in pairwise(Path.cwd().parts)
    return bool(os.environ.get(desk.FOLDER_VARIABLE)) or in_worktree


async def _serve_http(
    tier: "Tier", listener: "Listener", options: "Options", orchestrator: "Orchestrator"
) -> None:
    from bernstein.mcp.serving import over_http
    from bernstein.server.tokens import Tokens

    source = Tokens(orchestrator.root, orchestrator.environment).master_source
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with over_http(orchestrator, tier, listener, options) as url:
            say(f"Serving MCP on {url}" + (f" with the token in {source}" if options.auth else ""))
            if not options.auth:
                warn(["Tokens are off, so any program or user on this machine can run code as you."])
            elif not listener.is_loopback and not listener.tls:
                warn(["Tokens will cross the network unencrypted. Add --tls-cert and --tls-key."])
            await anext(signals)
