"""The dashboard's files. They hold no data, so they need no token."""

from functools import cache
from importlib.resources import files

from fastapi import HTTPException, Response
from fastapi.responses import RedirectResponse

from bernstein.extras.server.routes.common import new_router

public = new_router("dashboard", public=True)

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@cache
def _files() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in (files("bernstein.extras.server") / "static").iterdir()}


@public.get("/static/{name}", include_in_schema=False)
async def static(name: str) -> Response:
    if name not in _files():
        raise HTTPException(404, "Not Found")
    return Response(_files()[name], media_type=_TYPES.get(name.rpartition(".")[2]))


@public.get("/", include_in_schema=False)
async def page() -> Response:
    return await static("index.html")


@public.get("/dashboard", include_in_schema=False)
async def page_by_name() -> Response:
    return RedirectResponse("./")
