"""`token` and `handoff`."""

import getpass
import time
from collections.abc import Callable
from functools import partial

import anyio
import click

from bernstein import server
from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import DURATION, in_repository, json_option
from bernstein.cli.text import columns, duration, say, say_json
from bernstein.core.requests import find_task
from bernstein.errors import BernsteinError, InputError, NoRunYet
from bernstein.server.address import find_url
from bernstein.server.tokens import HANDOFF_SECONDS, Grant, Role, Tokens

LONGEST_HANDOFF = 3600


def _tokens_of(orchestrator: Orchestrator) -> Tokens:
    return Tokens(orchestrator.root, orchestrator.environment)


def _tokens() -> Tokens:
    async def of(orchestrator: Orchestrator) -> Tokens:
        return _tokens_of(orchestrator)

    return in_repository(of)


@click.group()
def token() -> None:
    """Make, list or revoke the server's tokens. A running server follows at once."""


@token.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["viewer", "operator", "admin"]), help="By default, viewer.")
@click.option("--task", metavar="TASK", help="In place of a role: only for working on this task.")
@click.option("--ttl", type=DURATION, help="How long it lasts, such as 12h. By default, until it is revoked.")
def create(name: str, role: Role | None, task: str | None, ttl: float | None) -> None:
    """Print a new token. NAME is what the journal calls its holder."""
    if role and task:
        raise InputError("Give either --role or --task.")
    if not 0 < len(name) <= 200 or not name.isprintable() or (ttl is not None and ttl <= 0):
        raise InputError("A token needs a name of one short line, and a --ttl above zero if any.")

    async def issue(orchestrator: Orchestrator) -> str:
        run = orchestrator.records.state().run if task else None
        if task and not (run and find_task(run, task)):
            raise NoRunYet
        expires_at = ttl and time.time() + ttl
        grant = Grant(
            name,
            "agent" if task else role or "viewer",
            expires_at=expires_at,
            run=run.id if run else None,
            task=task,
        )
        return _tokens_of(orchestrator).issue(grant)[0]

    say(in_repository(issue))


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """Show the tokens that hold. The tokens themselves are not kept."""
    grants, now = _tokens().all(), time.time()
    if as_json:
        shown = ("name", "role", "kind", "task", "expires_at")
        say_json([{"id": it.short_id, **{name: getattr(it, name) for name in shown}} for it in grants])
        return
    rows = [
        (
            it.short_id,
            it.name,
            it.role,
            it.kind,
            it.task or "",
            f"in {duration(it.expires_at - now)}" if it.expires_at else "never",
        )
        for it in grants
    ]
    heading = ("ID", "NAME", "ROLE", "KIND", "TASK", "EXPIRES")
    say(
        "\n".join(columns([heading, *rows], ""))
        if rows
        else "There are none. `bernstein token create NAME` makes one."
    )


@token.command()
@click.argument("name", metavar="ID_OR_NAME")
def revoke(name: str) -> None:
    """End a token, with the sessions and leases' tokens that came from it."""
    say(f"Revoked {_tokens().revoke(name).name}.")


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
        show(_tokens_of(orchestrator), url)
        return
    if not orchestrator.records.is_live():
        raise BernsteinError("No run is live. `bernstein serve` opens one, with the dashboard.")
    with server.Listener(port=0) as listener:
        async with server.open_server(orchestrator, listener):
            show(_tokens_of(orchestrator), listener.url)
            say("Serving the dashboard until the run ends. Ctrl-C leaves the run going.", error=True)
            while orchestrator.records.is_live():
                await anyio.sleep(0.5)


@handoff.command()
@click.argument("secret", metavar="TOKEN")
@click.option("--no-watch", is_flag=True, help="Do not go on to `bernstein live`.")
@click.pass_context
def claim(context: click.Context, secret: str, no_watch: bool) -> None:
    """Take over from the browser that made TOKEN, which is signed out, and watch the run here."""
    grant = _tokens().claim_handoff(secret.rpartition("#handoff=")[2].strip())
    say("Control is here now." + (" The browser is signed out." if grant.replaces else ""))
    if not no_watch:
        commands = context.find_root().command
        assert isinstance(commands, click.Group)
        live = commands.get_command(context, "live")
        assert live
        context.invoke(live)
