"""The SDK's server, with tiers, roles and Bernstein's errors."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Literal, get_args

from mcp.server.context import ServerRequestContext
from mcp.server.extension import Extension
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import CallToolResult, ClientCapabilities, InputRequiredResult, ToolAnnotations

from bernstein.errors import BernsteinError

Tier = Literal["core", "standard", "all"]
Role = Literal["viewer", "operator", "admin"]
Json = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    """It takes its function's name, docstring and parameters."""

    function: Callable[..., Any]
    tier: Tier = "standard"
    role: Role = "operator"
    """The least that a token needs. A viewer's tools change nothing."""


class ToolServer(MCPServer):
    def __init__(
        self,
        tools: Iterable[Tool],
        instructions: str,
        tier: Tier = "all",
        extensions: Sequence[Extension] = (),
    ) -> None:
        super().__init__(
            "bernstein",
            version=version("bernstein"),
            instructions=instructions,
            log_level="WARNING",
            extensions=extensions,
        )
        self._roles: dict[str, Role] = {}
        for tool in tools:
            if get_args(Tier).index(tool.tier) <= get_args(Tier).index(tier):
                hints = ToolAnnotations(read_only_hint=tool.role == "viewer")
                self.add_tool(tool.function, description=inspect.getdoc(tool.function), annotations=hints)
                self._roles[tool.function.__name__] = tool.role

    async def call_tool(
        self, name: str, arguments: Json, context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        for tool in await self.list_tools():
            if tool.name == name:
                if refusal := lacking(self._roles[name], context.request_context if context else None):
                    raise ToolError(refusal)
                _check_names(arguments, tool.input_schema.get("properties", {}))
        try:
            return await super().call_tool(name, arguments, context)
        except UnexpectedToolError as error:
            if isinstance(error.__cause__, BernsteinError):
                raise ToolError(str(error.__cause__)) from None
            raise


def caller(context: ServerRequestContext[Any, Any] | None) -> tuple[str, str]:
    """The name and role. Over standard streams it is the user, who started the server."""
    request = context.request if context else None
    if request is None:
        return "mcp", "admin"
    from bernstein.extras.server.guard import GRANT

    grant = request.scope[GRANT]
    return f"{grant.name} over mcp", grant.role


def lacking(needed: Role, context: ServerRequestContext[Any, Any] | None) -> str | None:
    """Why the caller is refused, if it is."""
    _, role = caller(context)
    is_enough = role in get_args(Role)[get_args(Role).index(needed) :]
    return None if is_enough else f"This needs the role {needed}, and the token has {role}."


def has_forms(client: ClientCapabilities | None) -> bool:
    """Whether it can put a form to the person behind it."""
    forms = client.elicitation if client else None
    return forms is not None and (forms.url is None or forms.form is not None)


def _check_names(arguments: Json, known: Json) -> None:
    """The SDK would drop an argument that it does not know, and a misspelt one would be lost."""
    if unknown := [name for name, value in arguments.items() if name not in known and value is not None]:
        raise ToolError(f"There is no argument {unknown[0][:80]!r}. There are: {', '.join(known) or 'none'}.")
