"""The public surface, a line for each part. `make docs` pins new parts and writes the command reference."""

import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

import click
from pydantic import BaseModel

import bernstein
from bernstein.cli import COMMANDS
from bernstein.cli import bernstein as root
from bernstein.core.events import EVENT_TYPES

ROOT = Path(__file__).parents[2]
PINNED = Path(__file__).with_name("surface.txt")
REFERENCE = ROOT / "docs/commands.md"


def commands(name, command=None):
    """It and its subcommands, by their full names."""
    command = command or root.get_command(click.Context(root), name)
    yield name, command
    for sub in command.list_commands(click.Context(command)) if isinstance(command, click.Group) else ():
        yield from commands(f"{name} {sub}", command.get_command(click.Context(command), sub))


def members(name, kind):
    if issubclass(kind, BaseModel):
        yield from (f"python {name}.{field}" for field in kind.model_fields)
        return
    for member, value in vars(kind).items():
        if member.startswith("_") and member != "__init__":
            continue
        yield from parameters(f"{name}.{member}", value)
        # What `orchestrator.tasks` and the like give is as public as the orchestrator.
        given = isinstance(value, property) and value.fget.__annotations__.get("return")
        if isinstance(given, str):  # It is imported on first use.
            given = getattr(import_module(f"bernstein.api.{given.lower()}"), given)
        if inspect.isclass(given) and given.__module__.startswith("bernstein.api."):
            yield from (line for line in members(f"{name}.{member}", given) if "__init__" not in line)


def parameters(name, value):
    yield f"python {name}"
    if inspect.isfunction(value):
        yield from (f"python {name}({it})" for it in inspect.signature(value).parameters if it != "self")


def surface():
    from bernstein.server.app import GUARDED, PUBLIC

    for top in (name for group in COMMANDS.values() for name in group):
        for name, command in commands(top):
            yield f"command {name}"
            options = (it for it in command.params if isinstance(it, click.Option))
            yield from (f"flag {name} {flag}" for it in options for flag in (*it.opts, *it.secondary_opts))
    for name in bernstein.__all__:
        value = getattr(bernstein, name)
        yield from parameters(name, value)
        yield from members(name, value) if inspect.isclass(value) else ()
    for route in (route for router in (*GUARDED, *PUBLIC) for route in router.routes):
        yield from (f"route {method} {route.path}" for method in route.methods)
    for name, kind in EVENT_TYPES.items():
        yield f"event {name}"
        yield from (f"event {name} {field.name}" for field in dataclasses.fields(kind))


def reference():
    lines = ["# Commands", "", "This page is made from the code. `bernstein COMMAND --help` says the same."]
    for heading, group in COMMANDS.items():
        lines += ["", f"## {heading}"]
        for name, command in (it for top in group for it in commands(top)):
            context = click.Context(command)
            usage = [it for it in command.collect_usage_pieces(context) if it != "[OPTIONS]"]
            lines += [
                "",
                f"### `{' '.join([name, *usage])}`",
                "",
                inspect.cleandoc(command.help).replace("\b\n", ""),
            ]
            options = (it for it in command.params if isinstance(it, click.Option))
            if rows := [row for it in options if (row := it.get_help_record(context))]:
                lines += ["", "| Option | |", "|---|---|"]
                lines += ["| `{}` | {} |".format(*(cell.replace("|", "\\|") for cell in row)) for row in rows]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    pinned = PINNED.read_text().splitlines() if PINNED.exists() else []
    PINNED.write_text("\n".join(sorted({*pinned, *surface()})) + "\n")
    REFERENCE.write_text(reference())
