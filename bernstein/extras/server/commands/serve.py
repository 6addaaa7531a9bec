"""`serve`, and the server beside `run --serve`."""

import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import anyio
import click

from bernstein.api.orchestrator import Orchestrator
from bernstein.cli.common import MONEY, in_repository
from bernstein.cli.foreground import OutputMode, RunCommand, Sidecar, in_foreground
from bernstein.cli.text import say, warn
from bernstein.errors import BernsteinError, InputError
from bernstein.extras.server import require_extra
from bernstein.extras.server.commands.options import is_given, listening_options, wants_auth, warn_if_exposed
from bernstein.extras.server.options import DEFAULT_PORT, Options
from bernstein.extras.server.tokens import Tokens

if TYPE_CHECKING:
    from bernstein.extension import Proceed
    from bernstein.extras.server.listening import Listener

_DEFAULTS = Options()


@click.command()
@listening_options(DEFAULT_PORT)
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
@click.option("--max-agents", type=click.IntRange(1, 1000), metavar="N", help="The most agents at once.")
@click.option("--cli", metavar="NAME", help="The agent for every task. `outside` leaves them to workers.")
@click.option("--model", metavar="NAME", help="The model for every task.")
@click.option("--budget", type=MONEY, help="Start nothing once this much is spent.")
@click.option("--sandbox", metavar="NAME", help="Where agents and gates run.")
@click.option(
    "--remote", metavar="HOST:PORT", help="Run agents and gates on the workers of this Temporal server."
)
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
    no_auth: bool,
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
    require_extra()
    from bernstein.extras.server.listening import Listener

    options = Options(not no_auth and wants_auth(), allow_host, max_body, rate_limit)
    # An installed server may be at work on that port while its unit is written anew.
    with Listener(host, 0 if install else port, cert=tls_cert, key=tls_key) as listener:
        if install:
            listener.check(Options(auth=not no_auth), {})
            _install(click.get_current_context())
            return
        if webhooks:
            _serve_forge(listener, options, run_options)
        begin, mode = partial(Orchestrator.open, **run_options), OutputMode(non_interactive=True)
        sys.exit(in_foreground(begin, mode, sidecar=_serving(listener, options, mode)))


async def serve_beside(command: RunCommand, proceed: "Proceed") -> int:
    require_extra()
    from bernstein.extras.server.listening import Listener

    try:
        listener = Listener()
    except BernsteinError:
        warn([f"Port {DEFAULT_PORT} is taken, so the server gets another."])
        listener = Listener(port=0)
    with listener:
        sidecar = _serving(listener, Options(auth=wants_auth()), command.mode)
        return await proceed(replace(command, sidecar=sidecar))


def _serving(listener: "Listener", options: Options, mode: OutputMode) -> Sidecar:
    from bernstein.extras.server.listening import open_server

    listener.check(options, os.environ)

    @asynccontextmanager
    async def serving(orchestrator: Orchestrator) -> AsyncIterator[None]:
        async with open_server(orchestrator, listener, options):
            _announce(orchestrator, listener, options, error=mode.json_status)
            yield

    return serving


def _serve_forge(listener: "Listener", options: Options, run_options: dict[str, Any]) -> NoReturn:
    from bernstein.extras.forges.commands.common import forge_session_for
    from bernstein.extras.server.listening import open_server
    from bernstein.extras.server.webhooks import SECRET

    if given := [name for name, value in run_options.items() if value is not None]:
        raise InputError(f"With --webhooks, set --{given[0].replace('_', '-')} in bernstein.yaml instead.")
    if not os.environ.get(SECRET):
        raise InputError(f"--webhooks needs {SECRET}, set to the secret that the forge's webhook has.")
    listener.check(options, os.environ)

    async def serving(orchestrator: Orchestrator) -> int:
        async with forge_session_for(orchestrator, OutputMode(), {}) as session:
            await session.check_login()
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async with open_server(orchestrator, listener, options):
                _announce(orchestrator, listener, options, error=False)
                await anext(signals)
        return 0

    sys.exit(in_repository(serving))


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


def _install(context: click.Context) -> None:
    from bernstein.extras.server.units import unit_for
    from bernstein.journal import layout
    from bernstein.journal.disk import Folder

    async def root_of(orchestrator: Orchestrator) -> Path:
        orchestrator.settings  # noqa: B018 - A mistake in them is better met now than in the service's log.
        return orchestrator.root

    flags = []
    for option in context.command.params:
        name = option.name or ""
        if name != "install" and is_given(name):
            values = context.params[name] if option.multiple else [context.params[name]]
            flags += [option.opts[0] if value is True else f"{option.opts[0]}={value}" for value in values]
    root = in_repository(root_of)
    unit = unit_for(
        sys.platform, root, [sys.executable, "-P", "-m", "bernstein", "serve", *flags], os.environ
    )
    Folder(root / layout.FOLDER).create()
    Folder(unit.path.parent).write(unit.path.name, unit.text.encode())
    say(f"Wrote {unit.path}\n\nStart it:  {unit.start}\nRemove it: {unit.remove}\n")
    say(
        "It has this shell's PATH and none of its keys. Store those that agents need with `bernstein connect`."
    )
