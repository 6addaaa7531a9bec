"""The pages of the manual that are made from the code, and the JSON Schemas. `make docs` writes them."""

import ast
import inspect
import json
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
from fastapi.openapi.utils import get_openapi

from bernstein.api.init import editor_schemas
from bernstein.cli import commands_by_heading
from bernstein.config import fields as kinds
from bernstein.config.load import settings_reader
from bernstein.config.reader.schema import descriptions
from bernstein.extras.mcp.tools import user_server, user_tools
from bernstein.plan.model import SET_BY_THE_RUN
from bernstein.plan.steps import PLAN, STAGE, STEP
from bernstein.server import open_app
from tests.manual.pages import ROOT
from tests.surface.describe import MODULES, commands, parameters, python_names

MADE = "This page is made from the code."


async def references(orchestrator):
    """Each file, with the text that it should have."""
    pages = {
        "commands": command_page(),
        "settings": settings_page(),
        "plan-keys": plan_page(),
        "rest": await rest_page(orchestrator),
        "mcp": await mcp_page(orchestrator),
        "python": python_page(orchestrator),
    }
    files = {f"reference/{name}.md": "\n\n".join(filter(None, it)) + "\n" for name, it in pages.items()}
    files |= {f"schemas/{name}": text for name, text in editor_schemas().items()}
    return {ROOT / "docs" / name: text for name, text in files.items()}


def table(header, rows):
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows)
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines]) if lines else ""


def spans(names):
    return ", ".join(f"`{it}`" for it in names)


def command_page():
    blocks = ["# Commands", f"{MADE} `bernstein COMMAND --help` says the same."]
    for heading, group in commands_by_heading().items():
        blocks.append(f"## {heading}")
        for name, command in (it for top in group for it in commands(top.name)):
            context = click.Context(command)
            usage = [it for it in command.collect_usage_pieces(context) if it != "[OPTIONS]"]
            records = (it.get_help_record(context) for it in command.params if isinstance(it, click.Option))
            blocks += [
                f"### `{' '.join([name, *usage])}`",
                inspect.cleandoc(command.help).replace("\b\n", ""),
                table(["Option", "Meaning"], [(f"`{it[0]}`", it[1]) for it in records if it]),
            ]
    return blocks


_KINDS = {"Money": "money", "Budget": "money", "Duration": "time", "Minutes": "minutes"}
_KINDS |= {"Url": "address", "RepoPath": "path", "Glob": "glob"}
_PLAIN = {bool: "switch", int: "whole number", float: "number", str: "text"}


def type_of(reader):
    if reader.item:
        item = re.sub("^(section|path|glob)$", r"\1s", type_of(reader.item))
        return f"{'map' if get_origin(reader.type) is dict else 'list'} of {item}"
    if reader.model:
        return "section"
    for name, word in _KINDS.items():
        if reader.parser in get_args(getattr(kinds, name)):
            return word

    def plain(kind):
        if get_origin(kind) is Literal:
            return spans(get_args(kind))
        return _PLAIN.get(kind) or " or ".join(map(plain, get_args(kind)))

    limits = reader.limits("ge", "le")
    return plain(reader.type) + (" from {ge} to {le}".format(**limits) if len(limits) == 2 else "")


def default_of(field, kind):
    if field.is_required():
        return "Required"
    value = field.get_default(call_default_factory=True)
    if value in (None, "", (), {}):
        return ""
    if kind == "time":
        size, unit = next(it for it in ((3600, "h"), (60, "m"), (1, "s")) if value % it[0] == 0 or it[0] == 1)
        return f"`{value / size:g}{unit}`"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def inner_section(reader):
    """The reader of the keys below this one, if it has any, and what stands between."""
    if reader.item:
        model, between = inner_section(reader.item)
        return model, (".NAME" if get_origin(reader.type) is dict else "[]") + between
    return reader.model, ""


def key_row(reader, key, meaning, name=None):
    kind = type_of(reader.readers[key])
    others = [it for it, same in reader.names.items() if same == key and it != (name or key)]
    default = default_of(reader.fields[key], kind) if key in reader.fields else ""
    return (
        f"`{name or key}`",
        kind,
        default,
        f"{meaning} Also written {spans(others)}." if others else meaning,
    )


_WITHOUT_A_FIELD = {
    "version": "The version of the file's format, which is 1.",
    "agent_plugins": "The [Agent Plugins](instructions.md#agent-plugins) to load.",
}
KEY_COLUMNS = ("Key", "Value", "Default", "Meaning")
EXPLAINED_IN = {
    "config.md#who-does-what": "roles fallback planner mcp_servers",
    "config.md#timeouts": "timeouts",
    "agents.md#any-command": "generic",
    "cost.md": "routing prices model_policy",
    "gates.md": "quality_gates",
    "merge-queue.md": "merge_queue",
    "../concepts/proof.md#review": "review",
    "../concepts/workspaces.md#settings": "worktree_setup",
    "../concepts/knowledge.md": "knowledge",
    "sandboxes.md": "sandbox",
    "permissions.md": "permissions approvals",
    "audit.md": "audit",
    "previews.md": "browser preview",
    "chat.md": "chat",
    "evolve.md": "evolve",
    "cluster.md": "cluster",
    "secrets.md": "secrets endpoints",
    "pull-requests.md": "forge",
    "running.md#notifications-and-hooks": "notify webhooks hooks",
    "task-lists.md": "task_lists",
}


def setting_sections(reader, path="", about=""):
    """Each section's name, what it is for, and a row for each key that is no section itself."""
    meanings = _WITHOUT_A_FIELD | descriptions(reader)
    inner = {key: inner_section(it) for key, it in reader.readers.items()}
    yield path, about, [key_row(reader, key, meanings.get(key, "")) for key in inner if not inner[key][0]]
    for key, (model, between) in sorted(inner.items()):
        if model:
            yield from setting_sections(model, f"{path}.{key}{between}".lstrip("."), meanings.get(key, ""))


def settings_page():
    blocks = [
        "# All settings",
        f"{MADE} It has every key of `bernstein.yaml`. `bernstein config` shows their values in your\n"
        "repository, with those of any extension that you have installed. [Settings files](config.md) says where they\n"
        "are read from, and [Plans](plans.md#how-values-are-read) how to write money, times and lists. There is also a\n"
        "[JSON Schema](../schemas/settings.json) for [your editor](../guides/your-project.md#completion-in-your-editor).",
        "In a heading, `[]` stands for each entry of a list, and `NAME` for a name that you choose.",
    ]
    pages = {key: page for page, keys in EXPLAINED_IN.items() for key in keys.split()}
    for path, about, rows in setting_sections(settings_reader()):
        heading = "## Top level" if not path else f"{'###' if re.search('[.][a-z]', path) else '##'} `{path}`"
        page = pages.get(re.sub(r"\[]$|\.NAME$", "", path))
        link = f"See [how to use it]({page})." if page else ""
        blocks += [heading, " ".join(f"{about} {link}".split()), table(KEY_COLUMNS, rows)]
    return blocks


# What a file may have beside the fields of the models.
_SAME_AS_VALUE = ("path", "file", "glob", "pattern", "command", "run", "cmd", "instruction", "prompt")
_PLAN_PARTS = {
    "The plan": {
        "title": "The name, if there is no `name`.",
        "goal": "Text that is put before the description.",
        "version": _WITHOUT_A_FIELD["version"],
        "stages": "Its [stages](#a-stage).",
        "steps": "Its [steps](#a-step) that are in no stage.",
        "tasks": "The same as `steps`.",
        "repos": "The [repositories](#a-repository) that it works in.",
    },
    "A stage": {
        "name": "What `depends_on` calls it.",
        "title": "The name, if there is no `name`.",
        "description": "A note for whoever reads the plan. No agent sees it.",
        "depends_on": "The stages that each of its steps waits for.",
        "steps": "Its [steps](#a-step).",
    },
    "A step": {
        "name": "Another way to give the id.",
        "goal": "More text for the agent. It can stand in for the title.",
        "instruction": "The same as `goal`.",
        "depends_on_repo": "[Another repository](repositories.md) whose work it waits for.",
    },
    "A completion signal": {
        "type": "One of [the kinds of check](plans.md#completion-signals).",
        **dict.fromkeys(_SAME_AS_VALUE, "Another way to give `value`."),
    },
    "A repository": {},
}


def plan_sections():
    readers = (PLAN, STAGE, STEP, STEP.readers["signals"].item.model, PLAN.readers["repos"].item.model)
    for (heading, own), reader in zip(_PLAN_PARTS.items(), readers, strict=True):
        meanings, rows = descriptions(reader) | own, []
        for key in (it for it in reader.readers if it not in SET_BY_THE_RUN):
            shown = "completion_signals" if key == "signals" else None
            name, kind, default, meaning = key_row(reader, key, meanings.get(key, ""), shown)
            # The reader fills these in from the other keys.
            is_filled_in = reader in (PLAN, STEP) and default == "Required"
            rows.append(
                (
                    name,
                    "list of text" if key == "depends_on" else kind,
                    "" if is_filled_in else default,
                    meaning,
                )
            )
        yield heading, "", rows


def plan_page():
    blocks = [
        "# All plan keys",
        f"{MADE} It has every key of a YAML or JSON plan. [Write a plan](../guides/write-a-plan.md) has an\n"
        "example, [Plans](plans.md) the rules, and [Task lists](task-lists.md) the other formats. There is also a\n"
        "[JSON Schema](../schemas/plan.json) for [your editor](../guides/your-project.md#completion-in-your-editor).",
    ]
    for heading, _, rows in plan_sections():
        blocks += [f"## {heading}", table(KEY_COLUMNS, rows)]
    return blocks


def arguments_of(schema):
    return [f"**{it}**" if it in schema.get("required", ()) else it for it in schema.get("properties", ())]


async def rest_page(orchestrator):
    async with open_app(orchestrator) as app:
        routes = [route for router in app.routers for route in router.routes]
    document, groups = get_openapi(title="Bernstein", version="1", routes=routes), {}
    for path, operations in document["paths"].items():
        first = path.split("/")[1]
        is_a_group = sum(it.split("/")[1] == first for it in document["paths"]) > 2
        for method, it in operations.items():
            query = [each["name"] for each in it.get("parameters", ()) if each["in"] == "query"]
            model = re.search(r'#/components/schemas/([^"]+)', json.dumps(it.get("requestBody")))
            body = arguments_of(document["components"]["schemas"][model[1]]) if model else []
            row = f"`{method.upper()} {path}`", it.get("description", ""), ", ".join(query), ", ".join(body)
            groups.setdefault(f"`/{first}`" if is_a_group else "The rest", []).append(row)
    blocks = [
        "# REST routes",
        f"{MADE} It has every route of `bernstein serve`. [Server](server.md#the-task-server) explains tokens,\n"
        "errors, events and limits, and a running server's `/openapi.json` has the type of each field and answer. Fields\n"
        "in bold are required.",
    ]
    for heading in sorted(groups, key=lambda it: (it != "`/tasks`", it == "The rest", it)):
        blocks += [f"## {heading}", table(["Route", "Does", "Query", "Body"], groups[heading])]
    return blocks


async def mcp_page(orchestrator):
    schemas = {it.name: it.input_schema for it in await user_server(orchestrator, "all").list_tools()}
    blocks = [
        "# MCP tools",
        f"{MADE} It has every tool of `bernstein mcp`, with the words that a client's model is given.\n"
        "[Server](server.md#mcp) says how to connect. Arguments in bold are required, and one that is not\n"
        "listed is refused. The role is the lowest that a [token](server.md#tokens) needs over HTTP.",
    ]
    tools = user_tools(orchestrator)
    for tier in ("core", "standard", "all"):
        blocks.append(f"## The tier `{tier}`")
        for tool in (it for it in tools if it.tier == tier):
            arguments = ", ".join(arguments_of(schemas[name := tool.function.__name__])) or "none"
            blocks += [
                f"### `{name}`",
                inspect.getdoc(tool.function),
                f"Arguments: {arguments}. Role: {tool.role}.",
            ]
    return blocks


@cache
def definitions(module):
    """From the source, since each version of Python prints annotations in its own way."""
    found = {}
    for node in ast.parse(Path(import_module(module).__file__).read_text()).body:
        found[name := getattr(node, "name", None)] = node
        if isinstance(node, ast.ClassDef):
            found |= {f"{name}.{it.name}": it for it in node.body if hasattr(it, "name")}
    return found


def definition(value):
    value = inspect.unwrap(value)
    return definitions(value.__module__).get(value.__qualname__)


def signature(name, function):
    """With only the parameters that are public or required."""
    node, public = definition(function), parameters(function)
    given = node.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults

    def written(arguments, defaults):
        return [
            ast.unparse(it) + (f" = {ast.unparse(default)}" if default else "")
            for it, default in zip(arguments, defaults, strict=True)
            if it.arg != "self" and (it.arg in public or not default)
        ]

    named = written(given.kwonlyargs, given.kw_defaults)
    parts = written(given.args, defaults)
    parts += [f"*{ast.unparse(given.vararg)}"] if given.vararg else ["*"] * bool(named)
    parts += [*named, *([f"**{given.kwarg.arg}"] if given.kwarg else [])]
    inside = ", ".join(parts)
    if len(name + inside) >= 60:
        inside = "".join(f"\n    {it}," for it in parts) + "\n"
    result = "" if node.name == "__init__" else f" -> {ast.unparse(node.returns)}"
    kind = "async def" if isinstance(node, ast.AsyncFunctionDef) else "class" if not result else "def"
    return f"```py\n{kind} {name}({inside}){result}\n```"


def member_rows(kind, names):
    rows = {}
    for ancestor in (it for it in reversed(kind.__mro__) if it.__module__.startswith("bernstein")):
        body = getattr(definition(ancestor), "body", [])
        for node, after in zip(body, [*body[1:], None], strict=False):
            said = after.value.value if isinstance(after, ast.Expr) else ""
            match node:
                case ast.AnnAssign(ast.Name(name), annotation) | ast.Assign([ast.Name(name)], annotation):
                    rows[name] = ast.unparse(annotation), said
                case ast.FunctionDef(name) if node.returns:
                    rows[name] = ast.unparse(node.returns), ast.get_docstring(node) or ""
    return [(f"`{name}`", f"`{it[0]}`", it[1]) for name, it in rows.items() if name in names]


def python_page(orchestrator):
    public = {it for it in python_names(orchestrator) if re.fullmatch(r"[\w.]+", it)}

    def describe(name, shown, value, level):
        members = sorted(it.rpartition(".")[2] for it in public if it.rpartition(".")[0] == name)
        kind = value if inspect.isclass(value) or inspect.isroutine(value) else type(value)
        node = definition(kind)
        yield f"{'#' * min(level, 4)} `{shown}`"
        if inspect.isroutine(value):
            yield signature(shown.rpartition(".")[2], value)
        elif shown in ("Orchestrator", "Listener"):
            yield signature(shown, kind.__init__)
        yield node and ast.get_docstring(node)
        if shown == "Settings":
            yield "Its fields are the [settings](settings.md)."
        elif not inspect.isroutine(value):
            inner = {it: getattr(value, it, None) for it in members}
            nested = [
                it
                for it in members
                if inspect.isroutine(inner[it]) or any(f"{name}.{it}." in x for x in public)
            ]
            yield table(["Member", "Type or value", "Meaning"], member_rows(kind, {*members} - {*nested}))
            for it in nested:
                yield from describe(f"{name}.{it}", f"{shown}.{it}", inner[it], level + 1)

    blocks = [
        "# Python signatures",
        f"{MADE} It has every public name. [The Python API](embedding.md) has examples, says what each call\n"
        "does, and says what is kept from one release to the next. `**options` are the flags of `bernstein run`.",
    ]
    for module in MODULES:
        home = import_module(f"bernstein.{module}".rstrip("."))
        blocks.append(f"## `{home.__name__}`")
        for name in sorted(home.__all__, key=lambda it: (it not in ("Orchestrator", "Run"), it)):
            value = orchestrator if name == "Orchestrator" else getattr(home, name)
            blocks += describe(f"{module}.{name}".lstrip("."), name, value, 3)
    return blocks
