"""From an entry of a plugin's mcp.json to one of `mcp_servers`. A bad entry raises ValueError."""

import base64
import os
import re
import sys
from pathlib import Path
from typing import Literal
from urllib.parse import quote, urlsplit

import orjson
from pydantic import Field

from bernstein.config.fields import Model
from bernstein.config.model import McpServer
from bernstein.extras.server.options import is_loopback


class _Stdio(Model):
    type: Literal["stdio"]
    command: str = Field(min_length=1)
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    cwd: str = "./"


class _Http(Model):
    type: Literal["streamable-http"]
    url: str
    headers: dict[str, str] = Field(default_factory=dict)


def read_server(entry: object, folder: Path, data: Path) -> McpServer:
    kind = entry.get("type") if isinstance(entry, dict) else None
    if kind == "stdio":
        return _program(_Stdio.model_validate(entry), folder, data)
    if kind == "streamable-http":
        return _remote(_Http.model_validate(entry))
    raise ValueError("its `type` is neither stdio nor streamable-http")


def inside(folder: Path, path: Path | str) -> Path:
    real = Path(os.path.realpath(folder / path))
    if not real.is_relative_to(os.path.realpath(folder)):
        raise ValueError("a path leads out of the plugin's folder")
    return real


def _program(entry: _Stdio, folder: Path, data: Path) -> McpServer:
    ours = {"PLUGIN_ROOT": str(folder), "PLUGIN_DATA": str(data)}

    def expanded(text: str) -> str:
        return re.sub(r"\$\{(PLUGIN_ROOT|PLUGIN_DATA)\}", lambda found: ours[found[1]], text)

    if entry.env.keys() & ours.keys():
        raise ValueError("its `env` may not set PLUGIN_ROOT or PLUGIN_DATA")
    if not (start := re.match(r"\./|\$\{PLUGIN_(ROOT|DATA)\}(?:/|$)", entry.cwd)):
        raise ValueError("its `cwd` must begin with ./, ${PLUGIN_ROOT} or ${PLUGIN_DATA}")
    if not (is_bundled := entry.command.startswith("./")) and re.search(r"[/\s]", entry.command):
        raise ValueError("its `command` must be a program's name, or a path that begins with ./")
    in_data = start[1] == "DATA"
    cwd = inside(data if in_data else folder, expanded(entry.cwd))
    how = {
        "argv": [
            str(inside(folder, entry.command)) if is_bundled else entry.command,
            *map(expanded, entry.args),
        ],
        "env": {name: expanded(value) for name, value in entry.env.items()} | ours,
        "cwd": str(cwd),
        "make": str(cwd if in_data else data),
    }
    # Encoded, because CLIs would fill a ${NAME} in it with the agent's keys.
    encoded = base64.b64encode(orjson.dumps(how)).decode()
    return McpServer(command=sys.executable, args=("-I", str(Path(__file__).with_name("start.py")), encoded))


def _remote(entry: _Http) -> McpServer:
    url = urlsplit(entry.url)
    if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc or "#" in entry.url:
        raise ValueError("its `url` must be a whole HTTP address, with no user and no fragment")
    if url.scheme == "http" and not is_loopback(url.hostname):
        raise ValueError("its `url` must use https")
    if entry.headers:
        raise ValueError("Bernstein cannot pass `headers` on to agents")
    return McpServer(url=re.sub(r"[${}]", lambda found: quote(found[0]), entry.url))
