"""`handoff`."""

import getpass
from collections.abc import Callable
from functools import partial

import anyio
import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import DURATION, in_repository, json_option
from bernstein.cli.text import duration, say, say_json
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.server import require_extra
from bernstein.extras.server.address import find_url
from bernstein.extras.server.commands.tokens import tokens_here, tokens_of
from bernstein.extras.server.tokens import HANDOFF_SECONDS, Tokens

LONGEST_HANDOFF = 3600


@click.group()
def handoff() -> None:
    """Move control of a live run between terminal and browser, with a token that works once."""


@handoff.command()
@click.option(
    "--ttl", type=DURATION, default=f"{HANDOFF_SECONDS}s", help="How long it lasts: 5m, and 1h at most."
)
@json_option
def emit(ttl: float, as_json: bool) -> None:
    """Print a link that opens the live run's dashboard as an operator.

    If the run has no server, this serves it on a free loopback port until the run ends.
    """
    if not 0 < ttl <= LONGEST_HANDOFF:
        raise InputError("A handoff lasts for more than no time, and for an hour at most.")

    def show(tokens: Tokens, url: str) -> None:
        secret, grant = tokens.emit_handoff(getpass.getuser(), ttl=ttl)
        link = f"{url}/#handoff={secret}"
        if as_json:
            say_json({"url": link, "token": secret, "expires_at": grant.expires_at})
            return
        say(link)
        say(f"It works once, within {duration(ttl)}.", error=True)

    in_repository(partial(_emit, show))


async def _emit(show: Callable[[Tokens, str], None], orchestrator: Orchestrator) -> None:
    if url := find_url(orchestrator.root):
        show(tokens_of(orchestrator), url)
        return
    if not orchestrator.is_live:
        raise BernsteinError("No run is live. `bernstein serve` opens one, with the dashboard.")
    require_extra()
    from bernstein.extras.server.listening import Listener, open_server

    with Listener(port=0) as listener:
        async with open_server(orchestrator, listener):
            show(tokens_of(orchestrator), listener.url)
            say("Serving the dashboard until the run ends. Ctrl-C leaves the run going.", error=True)
            while orchestrator.is_live:
                await anyio.sleep(0.5)


@handoff.command()
@click.argument("secret", metavar="TOKEN")
@click.option("--no-watch", is_flag=True, help="Do not go on to `bernstein live`.")
@click.pass_context
def claim(context: click.Context, secret: str, no_watch: bool) -> None:
    """Take over from the browser that made TOKEN, which is signed out, and watch the run here."""
    grant = tokens_here().claim_handoff(secret.rpartition("#handoff=")[2].strip())
    say("Control is here now." + (" The browser is signed out." if grant.replaces else ""))
    if not no_watch:
        commands = context.find_root().command
        assert isinstance(commands, click.Group)
        live = commands.get_command(context, "live")
        assert live
        context.invoke(live)
