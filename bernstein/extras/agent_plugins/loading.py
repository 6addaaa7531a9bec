"""Reads a plugin as Agent Plugins 1.0.0 says: a bad manifest rejects it, and any other bad part is left out."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import orjson
from pydantic import BaseModel, Field, ValidationError

from bernstein.config.fields import Model
from bernstein.config.model import McpServer, Settings
from bernstein.errors import InputError, Problem
from bernstein.extension import Skill
from bernstein.extras.agent_plugins.servers import inside, read_server
from bernstein.extras.knowledge.skills import read_skill
from bernstein.runtime.preflight.checks import ProposedRun

_NAME = r"(?!.*(?:--|\.\.))[a-z0-9](?:[a-z0-9.-]{0,62}[a-z0-9])?"
_Document = TypeVar("_Document", bound=BaseModel)


class _Author(Model):
    name: str = ""
    email: str = ""
    url: str = ""


class _Manifest(BaseModel):
    schema_: Literal["https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"] = Field(alias="$schema")
    name: str
    version: str = ""
    description: str = ""
    author: _Author = _Author()
    homepage: str = ""
    repository: str = ""
    license: str = ""
    keywords: list[str] = []
    extensions: Any = {}
    model_config = {"extra": "allow"}


class _Servers(Model):
    schema_: Literal["https://agent-plugins.org/schemas/1.0.0/mcp.schema.json"] = Field(alias="$schema")
    servers: dict[str, Any] = Field(alias="mcpServers")


@dataclass(frozen=True)
class Plugin:
    name: str
    folder: Path
    skills: list[Skill] = field(default_factory=list)
    servers: dict[str, McpServer] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def load_plugins(root: Path, settings: Settings) -> list[Plugin]:
    found: dict[str, Plugin] = {}
    for named in dict.fromkeys(settings.agent_plugins):
        plugin = _load(root, named)
        if found.setdefault(plugin.name, plugin).folder != plugin.folder:
            raise InputError(f"Two of `agent_plugins` are called {plugin.name}. Keep one.")
    return list(found.values())


def with_plugins(root: Path, settings: Settings) -> Settings:
    servers, protected = dict(settings.mcp_servers), []
    for plugin in load_plugins(root, settings):
        if taken := sorted(plugin.servers.keys() & servers.keys()):
            raise InputError(
                f"The plugin {plugin.name} brings the MCP server {taken[0]}, and there is one of that name. "
                "Rename the other."
            )
        servers |= plugin.servers
        if plugin.folder == root:
            protected += ["plugin.json", "mcp.json", "skills"]
        elif plugin.folder.is_relative_to(root):  # What lands there would run as the user.
            protected.append(plugin.folder.relative_to(root).as_posix())
    return settings.model_copy(update={"mcp_servers": servers}).protecting(protected)


def warnings_for(run: ProposedRun) -> list[str]:
    used = {name for it in run.settings.roles.values() for name in it.mcp_servers}
    used.update(name for it in run.plan.tasks for name in it.mcp_servers)
    plugins = load_plugins(run.project.repository.root, run.settings)
    return [warning for it in plugins for warning in it.warnings] + [
        f"No agent gets the MCP server {name} of the plugin {it.name}. List it in a role's `mcp_servers`."
        for it in plugins
        for name in it.servers
        if name not in used
    ]


def _load(root: Path, named: str) -> Plugin:
    folder = Path(os.path.realpath(root / os.path.expanduser(named)))
    try:
        manifest = _document(folder, "plugin.json", _Manifest)
        if not re.fullmatch(_NAME, manifest.name):
            raise ValueError("name: it takes up to 64 small letters and digits, with single - or . between")
    except ValueError as error:
        cause = f"This is no plugin of Agent Plugins 1.0.0: {_why(error)}."
        fix = "Mend it, or take it out of `agent_plugins`."
        raise InputError([Problem(cause, f"{named}/plugin.json", fix=fix)]) from None
    plugin = Plugin(manifest.name, folder)
    ignored = [
        *(manifest.model_extra or ()),
        *([] if isinstance(manifest.extensions, dict) else ["extensions"]),
    ]
    plugin.warnings.extend(f"{named}/plugin.json: {key!r} is ignored." for key in ignored)
    for part, read in (("skills", _read_skills), ("mcp.json", _read_servers)):
        try:
            if os.path.lexists(folder / part):
                read(root, named, plugin)
        except (ValueError, OSError) as error:
            plugin.warnings.append(f"{named}/{part} is left out: {_why(error)}.")
    return plugin


def _read_skills(root: Path, named: str, plugin: Plugin) -> None:
    for pack in sorted(inside(plugin.folder, "skills").iterdir()):
        if (file := pack / "SKILL.md").is_file():
            shown = f"{named}/skills/{pack.name}/SKILL.md"
            try:
                inside(plugin.folder, file)
                skill = read_skill(file, shown, True)
            except (ValueError, InputError) as error:
                plugin.warnings.append(f"The skill {pack.name} of {named} is left out: {error}")
                continue
            # With the plugin's name, so that none takes the place of a role's, such as the reviewer's.
            body = f"{skill.body}\n\nThis skill's files are in {pack}."
            plugin.skills.append(replace(skill, name=f"{plugin.name}:{skill.name}", body=body))


def _read_servers(root: Path, named: str, plugin: Plugin) -> None:
    data = root / ".sdd/plugin-data" / plugin.name
    for key, entry in _document(plugin.folder, "mcp.json", _Servers).servers.items():
        name = re.sub(r"[^A-Za-z0-9_-]", "-", key if key == plugin.name else f"{plugin.name}-{key}")
        try:
            if name in plugin.servers:
                raise ValueError(f"another is called {name} too")
            plugin.servers[name] = read_server(entry, plugin.folder, data)
        except ValueError as error:
            plugin.warnings.append(f"The MCP server {key} of {named} is left out: {_why(error)}.")


def _document(folder: Path, name: str, model: type[_Document]) -> _Document:
    if not (file := inside(folder, name)).is_file():
        raise ValueError("there is no such file")
    try:
        return model.model_validate(orjson.loads(file.read_bytes()))
    except OSError as error:
        raise ValueError(error.strerror) from None


def _why(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first["loc"] else "it is no JSON object"
