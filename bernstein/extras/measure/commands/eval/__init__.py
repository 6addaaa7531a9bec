"""The `eval` group. Each command is imported when it is called, since `routing` needs none of the rest."""

from importlib import import_module

import click

_MODULES = {
    "run": "run",
    "check": "run",
    "add-case": "run",
    "show": "results",
    "compare": "results",
    "predictions": "results",
    "routing": "routing",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"{__name__}.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command


@click.group(cls=_Commands)
def eval() -> None:
    """Score a configuration on coding tasks, or the router on recorded outcomes.

    Try `bernstein eval run golden --reference`, which needs no agent.
    """
