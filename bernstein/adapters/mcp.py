"""Passing MCP servers on. Their variables may hold keys, so the values travel only in the environment."""

import re
from collections.abc import Mapping

from bernstein.adapters.contract import Launch
from bernstein.config.model import McpServer
from bernstein.errors import BernsteinError


def by_reference(launch: Launch) -> tuple[dict[str, McpServer], dict[str, str]]:
    """The servers with each value replaced by a ${NAME}, and the variables that those name."""
    servers: dict[str, McpServer] = {}
    variables: dict[str, str] = {}
    for number, (name, server) in enumerate(launch.mcp_servers.items()):
        values = server_environment(server, launch.environment)
        variables |= {f"MCP_{number}_{key}": value for key, value in values.items()}
        servers[name] = server.model_copy(update={"env": {key: f"${{MCP_{number}_{key}}}" for key in values}})
    return servers, variables


def usual_form(server: McpServer) -> dict[str, object]:
    """An entry of `mcpServers`."""
    if server.url:
        return {"type": "http", "url": server.url}
    return {"command": server.command, "args": server.args, "env": server.env}


def server_environment(server: McpServer, environment: Mapping[str, str]) -> dict[str, str]:
    """With each ${NAME} expanded."""
    return {
        name: re.sub(r"\$\{(\w+)\}", lambda found: environment.get(found[1], found[0]), value)
        for name, value in server.env.items()
    }


def server_variables(launch: Launch) -> dict[str, str]:
    """For a CLI that expands nothing, but passes its own variables on to the servers."""
    variables: dict[str, str] = {}
    for server in launch.mcp_servers.values():
        for name, value in server_environment(server, launch.environment).items():
            if variables.setdefault(name, value) != value:
                raise BernsteinError(f"This agent cannot give two MCP servers different values of {name}.")
    return variables
