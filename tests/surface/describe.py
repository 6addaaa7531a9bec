"""The public surface, a line for each part. `make docs` pins new parts and writes the command reference."""

import dataclasses
import inspect
import re
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import get_args

import click

from bernstein.cli import bernstein as root
from bernstein.cli import commands_by_heading
from bernstein.core.events import EVENT_TYPES

ROOT = Path(__file__).parents[2]
PINNED = Path(__file__).with_name("surface.txt")
REFERENCE = ROOT / "docs/commands.md"

MODULES = ("", "events", "results", "server")
BUILT_BY_USERS = ("Orchestrator", "server.Listener")
NOT_PUBLIC = ("Orchestrator.internal",)
PROPERTIES = (
    "Report.exit_code",
    "events.Record.type",
    "events.Record.task",
    "results.Card.id",
    "results.Card.digest",
)
"""Of a class with fields, only these are public beside them."""
ONLY = {
    "Run": ("id", "events", "wait", "stop", "abort"),
    "InputError": ("exit_code", "problems"),
    "Orchestrator.audit": ("verify", "taint", "public_key"),
    "Orchestrator.knowledge": ("lessons", "add", "forget", "facts", "publish"),
    "server.App": ("close",),
    "server.Listener": ("url", "port"),
}
"""Where some members serve only our own commands."""


def commands(name, command=None):
    """It and its subcommands, by their full names."""
    command = command or root.get_command(click.Context(root), name)
    yield name, command
    for sub in command.list_commands(click.Context(command)) if isinstance(command, click.Group) else ():
        yield from commands(f"{name} {sub}", command.get_command(click.Context(command), sub))


def python_names():
    """What docs/embedding.md calls public."""
    for module in MODULES:
        home = import_module(f"bernstein.{module}".rstrip("."))
        for name in home.__all__:
            yield from described(f"{module}.{name}".lstrip("."), getattr(home, name))


def described(name, value):
    yield name
    if inspect.isfunction(value):
        yield f"{name} is {'awaited' if inspect.iscoroutinefunction(value) else 'not awaited'}"
        yield from (f"{name}({it})" for it in parameters(value))
    elif inspect.isclass(value):
        yield from members(name, value)


def members(name, kind):
    if issubclass(kind, Enum):
        yield from (f"{name}.{it.name}" for it in kind)
        return
    if name in BUILT_BY_USERS:
        yield from (f"{name}({it})" for it in parameters(kind.__init__))
    fields = [*getattr(kind, "model_fields", ()), *getattr(kind, "_fields", ())]
    fields += [it.name for it in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    properties = [it for it in vars(kind) if f"{name}.{it}" in PROPERTIES]
    for member in ONLY.get(name) or [*fields, *properties] or vars(kind):
        if member.startswith("_") or f"{name}.{member}" in NOT_PUBLIC:
            continue
        value = vars(kind).get(member)
        yield from described(f"{name}.{member}", _part(value) if isinstance(value, property) else value)


def _part(given):
    """The class behind `orchestrator.tasks` and the like, which is imported on first use."""
    name = given.fget.__annotations__.get("return")
    source = inspect.getsource(inspect.getmodule(given.fget))
    home = isinstance(name, str) and re.search(rf"from (\S+) import {name}\b", source)
    return getattr(import_module(home[1]), name) if home else None


def parameters(function):
    for name, it in inspect.signature(function).parameters.items():
        if it.kind is it.VAR_KEYWORD:
            yield from get_args(it.annotation)[0].__annotations__
        elif name != "self":
            yield name


def surface():
    from bernstein.extras.server.app import GUARDED, PUBLIC

    for top in root.list_commands(None):
        for name, command in commands(top):
            yield f"command {name}"
            options = (it for it in command.params if isinstance(it, click.Option))
            yield from (f"flag {name} {flag}" for it in options for flag in (*it.opts, *it.secondary_opts))
    yield from (f"python {name}" for name in python_names())
    for route in (route for router in (*GUARDED, *PUBLIC) for route in router.routes):
        yield from (f"route {method} {route.path}" for method in route.methods)
    for name, kind in EVENT_TYPES.items():
        yield f"event {name}"
        yield from (f"event {name} {field.name}" for field in dataclasses.fields(kind))


def reference():
    lines = ["# Commands", "", "This page is made from the code. `bernstein COMMAND --help` says the same."]
    for heading, group in commands_by_heading().items():
        lines += ["", f"## {heading}"]
        for name, command in (it for top in group for it in commands(top.name)):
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
