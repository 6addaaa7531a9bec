"""`completions`."""

import os

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from bernstein.cli.text import say
from bernstein.errors import InputError

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
_CHOICE = click.Choice(list(_SHELLS), case_sensitive=False)


@click.command()
@click.argument("name", metavar="[SHELL]", required=False, type=_CHOICE)
@click.option("--shell", type=_CHOICE, help="The same as SHELL.")
@click.pass_context
def completions(context: click.Context, name: str | None, shell: str | None) -> None:
    """Print the completion script for SHELL: bash, zsh or fish. The default is $SHELL.

    \b
    bash 4.4+, in ~/.bashrc:  eval "$(bernstein completions bash)"
    zsh, in ~/.zshrc:         eval "$(bernstein completions zsh)"
    fish, in config.fish:     bernstein completions fish | source
    """
    chosen = name or shell or os.path.basename(os.environ.get("SHELL", ""))
    if chosen not in _SHELLS:
        raise InputError("$SHELL is not bash, zsh or fish. Name one, as in `bernstein completions bash`.")
    say(_SHELLS[chosen](context.find_root().command, {}, "bernstein", "_BERNSTEIN_COMPLETE").source())
