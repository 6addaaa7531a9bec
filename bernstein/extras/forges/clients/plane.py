"""Plane's work items, and those of a project."""

import html
import re
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from bernstein.extras.forges.clients.http import Api, Read, all_pages, timestamp
from bernstein.extras.forges.clients.sites import split
from bernstein.extras.forges.clients.trackers import conditions, fits, named_site, plain, token_api
from bernstein.forges.contract import Access, Comment, ForgeError, Ticket, Tracker, User

_CLOUD = "https://app.plane.so"
_ADDRESS = re.compile(r"/([\w-]+)/(?:browse/(\w+-\d+)|projects/([0-9a-f-]{36})/issues)/?")


def open_plane(url: str, access: Access) -> "Plane | PlaneProject | None":
    if not (parts := split(url)) or not (found := _ADDRESS.fullmatch(parts.path)):
        return None
    site = f"{parts.scheme}://{parts.netloc}"
    # The key is for one server: the one that is named, or else Plane's own.
    if site != (named_site(access, "plane") or _CLOUD):
        return None
    base = f"{'https://api.plane.so' if site == _CLOUD else site}/api/v1"
    space = _Workspace(token_api(access, "Plane", base, "PLANE_API_KEY", header="X-API-Key"), site, found[1])
    if found[2]:
        return Plane(space, found[2].upper())
    return PlaneProject(space, found[3], conditions(parts.query, "label", "state"))


@dataclass(frozen=True)
class _Workspace:
    api: Api
    site: str
    name: str

    def url(self, key: str) -> str:
        return f"{self.site}/{self.name}/browse/{key}/"

    def items(self, project: str) -> str:
        return f"/workspaces/{self.name}/projects/{UUID(project)}/work-items/"

    async def listed(self, path: str, read: Read[Any], **query: str) -> list[Any]:
        def page(data: Any) -> tuple[list[Any], dict[str, Any] | None]:
            more = {"cursor": data["next_cursor"]} if data["next_page_results"] else None
            return list(map(read, data["results"])), more

        return await all_pages(path, lambda place: self.api.get(path, page, per_page=100, **query, **place))


def _key(item: Any) -> str:
    return f"{item['project']['identifier']}-{int(item['sequence_id'])}"


def _is_open(item: Any) -> bool:
    return item["state"]["group"] not in ("completed", "cancelled")


def _text(markup: str | None) -> str:
    lines = re.sub(r"(?i)<br\s*/?>|</(?:p|li|h\d|pre|div|tr)>", "\n", markup or "")
    return html.unescape(re.sub(r"<[^<>]*>", "", lines)).strip()


class PlaneProject:
    def __init__(self, space: _Workspace, project: str, wanted: dict[str, set[str]]) -> None:
        self._space, self._project, self._wanted = space, project, wanted

    async def trackers(self) -> list[Tracker]:
        def read(item: Any) -> Plane | None:
            has = {"label": item["labels"], "state": [item["state"]]}
            return Plane(self._space, _key(item)) if fits(self._wanted, has) and _is_open(item) else None

        path = f"/workspaces/{self._space.name}/projects/{self._project}/work-items/"
        return list(filter(None, await self._space.listed(path, read, expand="project,state,labels")))


class Plane:
    def __init__(self, space: _Workspace, key: str) -> None:
        self._space, self._api, self._key = space, space.api, key
        self._path = ""

    async def me(self) -> User:
        return await self._api.get("/users/me/", lambda it: User(it["id"], it.get("display_name") or ""))

    async def ticket(self) -> Ticket:
        def place(link: Any) -> str:
            return f"{self._space.items(link['project_id'])}{UUID(link['id'])}/"

        def if_open(item: Any) -> str | None:
            return self._space.url(_key(item)) if _is_open(item) else None

        ticket, blockers = await self._read(), list[str | None]()
        links = await self._api.find(
            f"{self._path}dependencies/", lambda it: list(map(place, it["blocked_by"]))
        )
        for path in links or ():  # An older server has no such list.
            try:
                blockers.append(await self._api.get(path, if_open, expand="project,state"))
            except ForgeError as error:
                if error.transient:
                    raise
                blockers.append(self._api.base + path)  # It is not known to be done.
        return replace(ticket, blocked_by=tuple(filter(None, blockers)))

    async def comments(self) -> list[Comment]:
        return sorted(await self._space.listed(await self._comments(), self._comment), key=lambda it: it.at)

    async def post(self, body: str) -> Comment:
        return await self._write("POST", await self._comments(), body)

    async def edit(self, comment: Comment, body: str) -> Comment:
        return await self._write("PATCH", f"{await self._comments()}{comment.id}/", body)

    async def _read(self) -> Ticket:
        def read(it: Any) -> Ticket:
            self._path = f"{self._space.items(it['project']['id'])}{UUID(it['id'])}/"
            key = _key(it)
            return Ticket(self._space.url(key), key, it["name"], _text(it["description_html"]), _is_open(it))

        path = f"/workspaces/{self._space.name}/work-items/{self._key}/"
        return await self._api.get(path, read, expand="project,state")

    async def _comments(self) -> str:
        if not self._path:
            await self._read()
        return f"{self._path}comments/"

    async def _write(self, method: str, path: str, body: str) -> Comment:
        markup = "".join(f"<p>{html.escape(line)}</p>" for line in plain(body).split("\n") if line)
        return await self._api.write(method, path, {"comment_html": markup}, self._comment)

    def _comment(self, data: Any) -> Comment:
        name, author = str(UUID(data["id"])), User(data["actor"] or "", "")
        url = f"{self._space.url(self._key)}#comment-{name}"
        return Comment(name, author, _text(data["comment_html"]), timestamp(data["created_at"]), url)
