"""`serve`, `token` and `handoff`. What needs the `server` install extra loads once it is known to be there."""

import getpass
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio
import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.api.storage import Folder, sdd_folder
from bernstein.api.types import NO_TASKS_YET
from bernstein.cli.common import (
    DURATION,
    given_flags,
    in_repository,
    json_option,
    pass_orchestrator,
    run_flag,
    tunnel_options,
    with_options,
)
from bernstein.cli.foreground import OutputMode, RunCommand, Sidecar, carry_out
from bernstein.cli.text import columns, duration, say, say_json, warn
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.server.address import find_url
from bernstein.extras.server.options import DEFAULT_PORT, Options, require_extra
from bernstein.extras.server.tokens import HANDOFF_SECONDS, VARIABLE, Grant, Role, Tokens

if TYPE_CHECKING:
    from bernstein.extension import Proceed
    from bernstein.extras.server.listening import Listener

LONGEST_HANDOFF = 3600
_DEFAULTS = Options()
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)


def listening_options(default_port: int) -> Callable[[Any], Any]:
    """`listen` takes their values."""
    return with_options(
        click.option(
            "--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Where to listen."
        ),
        click.option(
            "--port",
            default=default_port,
            show_default=True,
            type=click.IntRange(0, 65535),
            metavar="N",
            help="0 takes any free one.",
        ),
        click.option(
            "--allow-host", multiple=True, metavar="NAME", help="A name that clients reach the server by."
        ),
        click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM certificate."),
        click.option("--tls-key", type=_FILE, help="Its key, unless that is in the same file."),
        click.option(
            "--spiffe-socket",
            metavar="PATH",
            help="Serve HTTPS with the identity from this SPIFFE Workload API.",
        ),
        click.option("--no-auth", is_flag=True, help="Ask for no token. Only on a loopback address."),
    )


def listen(
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    tls_cert: str | None,
    tls_key: str | None,
    spiffe_socket: str | None,
    no_auth: bool,
) -> tuple["Listener", Options]:
    require_extra()
    from bernstein.extras.server.listening import Listener

    return Listener(host, port, cert=tls_cert, key=tls_key, spiffe_socket=spiffe_socket), Options(
        not no_auth and _wants_auth(), allow_host
    )


def _wants_auth() -> bool:
    return os.environ.get("BERNSTEIN_AUTH_DISABLED", "").lower() not in ("1", "true", "yes")


def warn_if_exposed(listener: "Listener", options: "Options") -> None:
    if not options.auth:
        warn(["Tokens are off, so any program or user on this machine can run code as you."])
    elif not listener.is_loopback and not listener.tls:
        warn(
            ["Tokens will cross the network unencrypted. Add --tls-cert and --tls-key, or a proxy with TLS."]
        )


@click.command()
@listening_options(DEFAULT_PORT)
@tunnel_options
@click.option(
    "--max-body",
    default=_DEFAULTS.max_body,
    show_default=True,
    type=click.IntRange(1024),
    metavar="BYTES",
    help="The largest request.",
)
@click.option(
    "--rate-limit",
    default=_DEFAULTS.rate_limit,
    show_default=True,
    type=click.IntRange(0),
    metavar="N",
    help="Reads a second for each token; writes get a twentieth. 0 lifts it.",
)
@click.option("--target", metavar="BRANCH", help="Land here, and not on the branch that is checked out.")
@with_options(*map(run_flag, ("max_agents", "cli", "model", "budget", "sandbox", "remote", "merge")))
@click.option(
    "--webhooks", is_flag=True, help="Keep no run open, so that commands from a forge can start their own."
)
@click.option("--install", is_flag=True, help="Write a systemd or launchd unit with these options, and exit.")
def serve(
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    tls_cert: str | None,
    tls_key: str | None,
    spiffe_socket: str | None,
    no_auth: bool,
    tunnel: str | None,
    tunnel_url: str | None,
    max_body: int,
    rate_limit: int,
    install: bool,
    webhooks: bool,
    **run_options: Any,
) -> None:
    """Run the tasks that are sent over HTTP, and serve the web dashboard, until stopped.

    An interrupted run is taken up again. The admin's token is $BERNSTEIN_AUTH_TOKEN, or else is made in
    .sdd/runtime/auth.token.
    """
    # An installed server may be at work on that port while its unit is written anew.
    listener, options = listen(
        host, 0 if install else port, allow_host, tls_cert, tls_key, spiffe_socket, no_auth
    )
    options, mode = (
        replace(options, max_body=max_body, rate_limit=rate_limit, needs_webhooks=webhooks),
        OutputMode(non_interactive=True),
    )
    with listener:
        _check_tunnel(tunnel, tunnel_url, listener, options)
        serving = partial(_serving, listener, options, mode, tunnel, tunnel_url)
        if install:
            listener.check(Options(auth=not no_auth), {})
            in_repository(_install)
        elif webhooks:
            if given := [name for name, value in run_options.items() if value is not None]:
                raise InputError(
                    f"With --webhooks, set --{given[0].replace('_', '-')} in bernstein.yaml instead."
                )
            in_repository(partial(_serve_webhooks, serving()))
        else:
            sys.exit(in_repository(partial(_serve_tasks, mode, serving(), run_options)))


async def _serve_tasks(
    mode: OutputMode, sidecar: Sidecar, run_options: dict[str, Any], orchestrator: Orchestrator
) -> int:
    given = {name: value for name, value in run_options.items() if value is not None}
    begin, target = partial(Orchestrator.open, **run_options), given.pop("target", None)
    left = orchestrator.left_to_open(target)
    flags: Any = (left.overrides.model_dump() if left else {}) | given
    plan, target = (left.plan, left.target) if left else (NO_TASKS_YET, target)
    return await carry_out(RunCommand(orchestrator, begin, mode, flags, plan, target, False, True, sidecar))


async def serve_beside(command: RunCommand, proceed: "Proceed") -> int:
    """For `run --serve`."""
    if command.sidecar is not nullcontext:  # `serve` brings its own server.
        return await proceed(command)
    require_extra()
    from bernstein.extras.server.listening import Listener

    try:
        listener = Listener()
    except BernsteinError:
        warn([f"Port {DEFAULT_PORT} is taken, so the server gets another."])
        listener = Listener(port=0)
    with listener:
        sidecar = _serving(listener, Options(auth=_wants_auth()), command.mode)
        return await proceed(replace(command, sidecar=sidecar))


def _check_tunnel(tunnel: str | None, url: str | None, listener: "Listener", options: Options) -> None:
    from bernstein.extras.server.listening import SHORTEST_TOKEN

    if url and not tunnel:
        raise InputError("--tunnel-url needs --tunnel.")
    if tunnel and not options.auth:
        raise InputError(
            "Anyone who reaches the tunnel could run code here. Keep tokens on, or drop --tunnel."
        )
    if tunnel and 0 < len(os.environ.get(VARIABLE, "").strip()) < SHORTEST_TOKEN:
        raise InputError(
            f"{VARIABLE} is too short to guard a tunnel. Use {SHORTEST_TOKEN} characters or more."
        )
    if tunnel and not listener.url.startswith("http://127.0.0.1:"):
        raise InputError("A tunnel leads to plain HTTP on 127.0.0.1. Drop --host and the options for TLS.")

    async def check(orchestrator: Orchestrator) -> None:
        orchestrator.extension("preview").check_tunnel(tunnel, url)

    if tunnel:
        in_repository(check)


def _serving(
    listener: "Listener",
    options: Options,
    mode: OutputMode,
    tunnel: str | None = None,
    url: str | None = None,
) -> Sidecar:
    from bernstein.extras.server.listening import open_server

    listener.check(options, os.environ)

    @asynccontextmanager
    async def serving(orchestrator: Orchestrator) -> AsyncIterator[None]:
        def go_public(address: str) -> None:
            app.allow_host(address)
            say(f"Public address: {address}", error=mode.json_status)
            if (sys.stderr if mode.json_status else sys.stdout).isatty():
                secret, _ = _tokens_of(orchestrator).emit_handoff("browser")
                say(
                    f"Dashboard there, once within five minutes: {address}/#handoff={secret}",
                    error=mode.json_status,
                )

        async with open_server(orchestrator, listener, options) as app, AsyncExitStack() as stack:
            _announce(orchestrator, listener, options, error=mode.json_status)
            if tunnel:
                opened = orchestrator.extension("preview").tunnel
                await stack.enter_async_context(
                    opened(tunnel, url, listener.port, go_public, lambda it: warn([it]))
                )
            yield

    return serving


async def _serve_webhooks(serving: Sidecar, orchestrator: Orchestrator) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with serving(orchestrator):
            await anext(signals)


def _announce(orchestrator: Orchestrator, listener: "Listener", options: Options, *, error: bool) -> None:
    tokens = Tokens(orchestrator.root, orchestrator.environment)
    warn_if_exposed(listener, options)
    if not options.auth:
        say(f"Serving on {listener.url}", error=error)
        return
    say(f"Serving on {listener.url} with the token in {tokens.master_source}", error=error)
    if (sys.stderr if error else sys.stdout).isatty():  # A log is no place for a way in.
        say(
            f"Dashboard, once within five minutes: {listener.url}/#handoff={tokens.emit_handoff('browser')[0]}",
            error=error,
        )
    else:
        say("For the dashboard, `bernstein handoff emit` prints a link.", error=error)


async def _install(orchestrator: Orchestrator) -> None:
    from bernstein.extras.server.units import unit_for

    orchestrator.settings  # noqa: B018 - A mistake in them is better met now than in the service's log.
    command = [sys.executable, "-P", "-m", "bernstein", "serve", *given_flags("install")]
    unit = unit_for(sys.platform, orchestrator.root, command, os.environ)
    sdd_folder(orchestrator.root).create()
    Folder(unit.path.parent).write(unit.path.name, unit.text.encode())
    say(f"Wrote {unit.path}\n\nStart it:  {unit.start}\nRemove it: {unit.remove}\n")
    say(
        "It has this shell's PATH and none of its keys. Store those that agents need with `bernstein connect`."
    )


def _tokens_of(orchestrator: Orchestrator) -> Tokens:
    orchestrator.check_is_user()
    return Tokens(orchestrator.root, orchestrator.environment)


@click.group()
def token() -> None:
    """Make, list or revoke the server's tokens. A running server follows at once."""


@token.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["viewer", "operator", "admin"]), help="By default, viewer.")
@click.option("--task", metavar="TASK", help="In place of a role: only for working on this task.")
@click.option("--ttl", type=DURATION, help="How long it lasts, such as 12h. By default, until it is revoked.")
@json_option
@pass_orchestrator
async def create(
    orchestrator: Orchestrator,
    name: str,
    role: Role | None,
    task: str | None,
    ttl: float | None,
    as_json: bool,
) -> None:
    """Print a new token. NAME is what the journal calls its holder."""
    if role and task:
        raise InputError("Give either --role or --task.")
    if not 0 < len(name) <= 200 or not name.isprintable() or (ttl is not None and ttl <= 0):
        raise InputError("A token needs a name of one short line, and a --ttl above zero if any.")
    run = orchestrator.history.latest_run().id if task and orchestrator.history.latest_task(task) else None
    grant = Grant(name, "agent" if task else role or "viewer", run=run, task=task)
    secret, grant = _tokens_of(orchestrator).issue(grant, ttl=ttl)
    if as_json:
        say_json({**grant.shown(), "token": secret})
    else:
        say(secret)


@token.command("list")
@json_option
@pass_orchestrator
async def list_tokens(orchestrator: Orchestrator, as_json: bool) -> None:
    """Show the tokens that hold. The tokens themselves are not kept."""
    grants, now = _tokens_of(orchestrator).all(), time.time()
    if as_json:
        say_json([grant.shown() for grant in grants])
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
@pass_orchestrator
async def revoke(orchestrator: Orchestrator, name: str) -> None:
    """End a token, with the sessions and leases' tokens that came from it."""
    say(f"Revoked {_tokens_of(orchestrator).revoke(name).name}.")


@click.group()
def handoff() -> None:
    """Move control of a live run between terminal and browser, with a token that works once."""


@handoff.command()
@click.option(
    "--ttl", type=DURATION, default=f"{HANDOFF_SECONDS}s", help="How long it lasts: 5m, and 1h at most."
)
@json_option
@pass_orchestrator
async def emit(orchestrator: Orchestrator, ttl: float, as_json: bool) -> None:
    """Print a link that opens the live run's dashboard as an operator.

    If the run has no server, this serves it on a free loopback port until the run ends.
    """
    if not 0 < ttl <= LONGEST_HANDOFF:
        raise InputError("A handoff lasts for more than no time, and for an hour at most.")
    tokens, url = _tokens_of(orchestrator), find_url(orchestrator.root)
    if url:
        _show_link(tokens, url, ttl, as_json)
        return
    if not orchestrator.is_live:
        raise BernsteinError("No run is live. `bernstein serve` opens one, with the dashboard.")
    require_extra()
    from bernstein.extras.server.listening import Listener, open_server

    with Listener(port=0) as listener:
        async with open_server(orchestrator, listener):
            _show_link(tokens, listener.url, ttl, as_json)
            say("Serving the dashboard until the run ends. Ctrl-C leaves the run going.", error=True)
            await orchestrator.history.until_idle()


def _show_link(tokens: Tokens, url: str, ttl: float, as_json: bool) -> None:
    secret, grant = tokens.emit_handoff(getpass.getuser(), ttl=ttl)
    link = f"{url}/#handoff={secret}"
    if as_json:
        say_json({"url": link, "token": secret, "expires_at": grant.expires_at})
    else:
        say(link)
        say(f"It works once, within {duration(ttl)}.", error=True)


@handoff.command()
@click.argument("secret", metavar="TOKEN")
@click.option("--no-watch", is_flag=True, help="Do not go on to `bernstein live`.")
@click.pass_context
def claim(context: click.Context, secret: str, no_watch: bool) -> None:
    """Take over from the browser that made TOKEN, which is signed out, and watch the run here."""

    async def take_over(orchestrator: Orchestrator) -> Grant:
        return _tokens_of(orchestrator).claim_handoff(secret.rpartition("#handoff=")[2].strip())

    grant = in_repository(take_over)
    say("Control is here now." + (" The browser is signed out." if grant.replaces else ""))
    if not no_watch:
        commands = context.find_root().command
        assert isinstance(commands, click.Group)
        live = commands.get_command(context, "live")
        assert live
        context.invoke(live)
