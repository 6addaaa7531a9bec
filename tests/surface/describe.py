"""What the manual makes public, a line for each part. `make docs` pins new parts and writes the references."""

import dataclasses
import inspect
import os
import re
import subprocess
import tempfile
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import get_args

import anyio
import click

from bernstein import InputError, Orchestrator, Settings
from bernstein.cli import bernstein as root
from bernstein.server import Listener, open_app
from tests.manual.pages import prose

PINNED = Path(__file__).with_name("surface.txt")

MODULES = ("", "events", "results", "server")


def in_a_repository(look):
    """What `look` finds on a real orchestrator."""

    async def opened(folder):
        async with Orchestrator(folder, environment={"PATH": os.environ["PATH"]}) as orchestrator:
            return await look(orchestrator)

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        return anyio.run(opened, folder)


def passages():
    """The code spans of each paragraph of docs/reference/embedding.md, and of each row of a table after its header's."""
    for block in prose("docs/reference/embedding.md").split("\n\n"):
        header, *rows = block.strip().splitlines() or [""]
        for text in [header + row for row in rows] if header.startswith("|") else [block]:
            spans = re.findall(r"`([^`]+)`", text.replace("From `bernstein.server`", ""))
            yield [re.findall(r"\w+", span) for span in spans]


def shown(owner=None, *, as_subject=False):
    """The names in the passages that mention `owner`, or whose first span does."""
    return {
        word
        for spans in PASSAGES
        if not owner or any(owner in span for span in (spans[:1] if as_subject else spans))
        for span in spans
        for word in span
    }


PASSAGES = list(passages())


def commands(name, command=None):
    """It and its subcommands, by their full names."""
    command = command or root.get_command(click.Context(root), name)
    yield name, command
    for sub in command.list_commands(click.Context(command)) if isinstance(command, click.Group) else ():
        yield from commands(f"{name} {sub}", command.get_command(click.Context(command), sub))


def python_names(orchestrator):
    with Listener(port=0) as listener:
        # An instance also has the attributes that its constructor sets.
        instances = {"Orchestrator": orchestrator, "InputError": InputError(""), "Listener": listener}
        for module in MODULES:
            home = import_module(f"bernstein.{module}".rstrip("."))
            for name in home.__all__:
                yield from described(f"{module}.{name}".lstrip("."), instances.get(name, getattr(home, name)))


def described(name, value):
    yield name
    if inspect.isroutine(value):
        yield f"{name} is {'awaited' if inspect.iscoroutinefunction(value) else 'not awaited'}"
        yield from (f"{name}({it})" for it in parameters(value))
    elif isinstance(value, Orchestrator | Listener):
        yield from (f"{name}({it})" for it in parameters(type(value)))
    if inspect.isclass(value) and issubclass(value, Enum):
        yield from (f"{name}.{it.name}" for it in value)
    elif inspect.isclass(value) and (fields := fields_of(value)):
        properties = {it for it, member in vars(value).items() if isinstance(member, property)}
        yield from (f"{name}.{it}" for it in {*fields, *(properties & shown(value.__name__))})
    elif not (inspect.isroutine(value) or isinstance(value, Settings)) and name.count(".") < 2:
        owner = {"Orchestrator": None, "server.App": "app"}.get(name, name.rpartition(".")[2])
        for member in shown(owner, as_subject=True).intersection(dir(value)):
            yield from described(f"{name}.{member}", getattr(value, member))


def fields_of(kind):
    stated = [it.name for it in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    stated += Settings().model_extra if kind is Settings else []
    return [*stated, *getattr(kind, "model_fields", ()), *getattr(kind, "_fields", ())]


def parameters(function):
    given = inspect.signature(function).parameters.values()
    names = (
        name
        for it in given
        for name in (get_args(it.annotation)[0].__annotations__ if it.kind is it.VAR_KEYWORD else [it.name])
    )
    return shown().intersection(names)


async def surface(orchestrator):
    parts = {f"python {name}" for name in python_names(orchestrator)}
    for name, command in (it for top in root.list_commands(None) for it in commands(top)):
        options = (it for it in command.params if isinstance(it, click.Option))
        parts.add(f"command {name}")
        parts |= {f"flag {name} {flag}" for it in options for flag in (*it.opts, *it.secondary_opts)}
    async with open_app(orchestrator) as app:
        routes = [route for router in app.routers for route in router.routes]
    return parts | {f"route {method} {route.path}" for route in routes for method in route.methods}


if __name__ == "__main__":
    from tests.surface.references import references

    pinned = PINNED.read_text().splitlines() if PINNED.exists() else []
    PINNED.write_text("\n".join(sorted({*pinned, *in_a_repository(surface)})) + "\n")
    for path, text in in_a_repository(references).items():
        path.write_text(text, encoding="utf-8")
