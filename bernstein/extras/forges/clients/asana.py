"""Asana tasks, and the tasks of a project."""

import re
from typing import Any

from bernstein.extras.forges.clients.http import Api, Read, all_pages, timestamp
from bernstein.extras.forges.clients.sites import split
from bernstein.extras.forges.clients.trackers import conditions, fits, named_site, plain, token_api
from bernstein.forges.contract import Access, Comment, Ticket, Tracker, User

_PROJECT = re.compile(
    r"/0/(\d+)(?:/(?:\1|list|board))?/?|/1/\d+/project/(\d+)(?:/(?:list|board)(?:/\d+)?)?/?"
)
_TASK = re.compile(r"/0/\d+/(\d+)(?:/f)?/?|/1/\d+(?:/[\w/]+)?/task/(\d+)(?:/f)?/?")
_STORY = "text,type,created_at,created_by.name"


def open_asana(url: str, access: Access) -> "Asana | AsanaProject | None":
    if not (parts := split(url)) or parts.netloc != "app.asana.com":
        return None
    base = f"{named_site(access, 'asana') or 'https://app.asana.com'}/api/1.0"
    api = token_api(access, "Asana", base, "ASANA_ACCESS_TOKEN", prefix="Bearer ")
    if found := _PROJECT.fullmatch(parts.path):
        return AsanaProject(api, found[1] or found[2], conditions(parts.query, "tag", "section"))
    return Asana(api, found[1] or found[2]) if (found := _TASK.fullmatch(parts.path)) else None


async def _listed(api: Api, path: str, read: Read[Any], **query: str) -> list[Any]:
    def page(data: Any) -> tuple[list[Any], dict[str, Any] | None]:
        more = data.get("next_page")
        return list(map(read, data["data"])), more and {"offset": more["offset"]}

    found = await all_pages(path, lambda place: api.get(path, page, limit=100, **query, **place))
    return list(filter(None, found))


def _user(data: Any) -> User:
    return User(data["gid"], data.get("name") or "") if data else User("", "")


class AsanaProject:
    def __init__(self, api: Api, project: str, wanted: dict[str, set[str]]) -> None:
        self._api, self._project, self._wanted = api, project, wanted

    async def trackers(self) -> list[Tracker]:
        def read(task: Any) -> Asana | None:
            places = (it for it in task["memberships"] if it["project"]["gid"] == self._project)
            has = {"tag": task["tags"], "section": [it["section"] for it in places if it["section"]]}
            return Asana(self._api, str(int(task["gid"]))) if fits(self._wanted, has) else None

        path, fields = (
            f"/projects/{self._project}/tasks",
            "tags.name,memberships.project,memberships.section.name",
        )
        return await _listed(self._api, path, read, completed_since="now", opt_fields=fields)


class Asana:
    def __init__(self, api: Api, task: str) -> None:
        self._api, self._task, self._path = api, task, f"/tasks/{task}"

    async def me(self) -> User:
        return await self._api.get("/users/me", lambda it: _user(it["data"]))

    async def ticket(self) -> Ticket:
        def read(answer: Any) -> Ticket:
            it = answer["data"]
            return Ticket(
                it["permalink_url"], self._task, it["name"], it["notes"], not it["completed"], tuple(blockers)
            )

        blockers = await _listed(
            self._api,
            f"{self._path}/dependencies",
            lambda it: None if it["completed"] else it["permalink_url"],
            opt_fields="completed,permalink_url",
        )
        return await self._api.get(self._path, read, opt_fields="name,notes,completed,permalink_url")

    async def comments(self) -> list[Comment]:
        def read(story: Any) -> Comment | None:
            return self._comment(story) if story["type"] == "comment" else None

        return await _listed(self._api, f"{self._path}/stories", read, opt_fields=_STORY)

    async def post(self, body: str) -> Comment:
        return await self._write("POST", f"{self._path}/stories", body)

    async def edit(self, comment: Comment, body: str) -> Comment:
        return await self._write("PUT", f"/stories/{comment.id}", body)

    async def _write(self, method: str, path: str, body: str) -> Comment:
        wanted = {"data": {"text": plain(body)}}
        return await self._api.write(method, path, wanted, lambda it: self._comment(it["data"]))

    def _comment(self, story: Any) -> Comment:
        name = str(int(story["gid"]))
        url = f"https://app.asana.com/0/0/{self._task}/{name}/f"
        return Comment(name, _user(story["created_by"]), story["text"], timestamp(story["created_at"]), url)
