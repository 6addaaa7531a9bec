"""The server card, which tells a client how to connect before it has a token, and the catalog that points to it."""

import hashlib
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

import orjson
from mcp_types.version import SUPPORTED_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bernstein.extras.mcp.server import Json

_CARD_TYPE = "application/mcp-server-card+json"
_TOKEN = {
    "name": "Authorization",
    "value": "Bearer {token}",
    "isRequired": True,
    "variables": {
        "token": {"description": "From `bernstein token create`.", "isRequired": True, "isSecret": True}
    },
}


def card_routes(path: str, *, needs_token: bool) -> list[Route]:
    """`path` is where MCP is served."""

    def endpoint(request: Request) -> str:
        return f"{request.url.scheme}://{request.url.netloc}{path}"  # The guard has checked the Host.

    def card(request: Request) -> Json:
        remote = {
            "type": "streamable-http",
            "url": endpoint(request),
            "supportedProtocolVersions": SUPPORTED_PROTOCOL_VERSIONS,
        }
        return {
            "$schema": "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json",
            "name": "local.bernstein/bernstein",
            "title": "Bernstein",
            "description": "Runs coding agents in parallel, and lands only the work that passes.",
            "version": version("bernstein"),
            "remotes": [remote | ({"headers": [_TOKEN]} if needs_token else {})],
        }

    def catalog(request: Request) -> Json:
        name, url = f"urn:air:{request.url.hostname}:mcp:bernstein", f"{endpoint(request)}/server-card"
        return {"specVersion": "1.0", "entries": [{"identifier": name, "type": _CARD_TYPE, "url": url}]}

    documents = {
        f"{path}/server-card": (card, _CARD_TYPE),
        "/.well-known/mcp/server-card.json": (card, _CARD_TYPE),
        "/.well-known/ai-catalog.json": (catalog, "application/ai-catalog+json"),
    }
    return [Route(place, partial(_serve, *document)) for place, document in documents.items()]


async def _serve(make: Callable[[Request], Json], media_type: str, request: Request) -> Response:
    body = orjson.dumps(make(request))
    headers = {"etag": f'"{hashlib.sha256(body).hexdigest()[:16]}"', "cache-control": "public, max-age=3600"}
    if headers["etag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, media_type=media_type, headers=headers)
