"""What the commands that listen on a port share: their options, and their warnings."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from bernstein.cli.text import warn

if TYPE_CHECKING:
    from bernstein.extras.server.listening import Listener
    from bernstein.extras.server.options import Options

_Command = TypeVar("_Command", bound=Callable[..., Any])
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)
NAMES = ("host", "port", "allow_host", "tls_cert", "tls_key", "no_auth")


def listening_options(default_port: int) -> Callable[[_Command], _Command]:
    options = (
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
        click.option("--no-auth", is_flag=True, help="Ask for no token. Only on a loopback address."),
    )

    def add(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def is_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE


def wants_auth() -> bool:
    return os.environ.get("BERNSTEIN_AUTH_DISABLED", "").lower() not in ("1", "true", "yes")


def warn_if_exposed(listener: "Listener", options: "Options") -> None:
    if not options.auth:
        warn(["Tokens are off, so any program or user on this machine can run code as you."])
    elif not listener.is_loopback and not listener.tls:
        warn(
            ["Tokens will cross the network unencrypted. Add --tls-cert and --tls-key, or a proxy with TLS."]
        )
