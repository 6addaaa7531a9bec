"""ClickUp tasks, and the tasks of a list or a view."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from bernstein.extras.forges.clients.http import Api, all_pages, ignored
from bernstein.extras.forges.clients.sites import split
from bernstein.extras.forges.clients.trackers import named_site, plain, token_api
from bernstein.forges.contract import Access, Comment, ForgeError, Ticket, Tracker, User

_SITE = "https://app.clickup.com"


def open_clickup(url: str, access: Access) -> "ClickUp | ClickUpList | None":
    if not (parts := split(url)) or parts.netloc != "app.clickup.com":
        return None
    base = f"{named_site(access, 'clickup') or 'https://api.clickup.com'}/api/v2"
    api = token_api(access, "ClickUp", base, "CLICKUP_API_TOKEN")
    if found := re.fullmatch(r"/t/(?:(\d+)/)?([\w-]+)/?", parts.path):
        return ClickUp(api, found[2], found[1] if "-" in found[2] else None)
    if found := re.fullmatch(r"/\d+/v/(?:\w+/)?li/(\d+)/?", parts.path):
        return ClickUpList(api, f"/list/{found[1]}/task")
    found = re.fullmatch(r"/\d+/v/\w+/([\w-]+)/?", parts.path)
    return ClickUpList(api, f"/view/{found[1]}/task") if found else None


def _is_open(task: Any) -> bool:
    return task["status"]["type"] not in ("done", "closed")


def _user(data: Any) -> User:
    return User(str(data["id"]), data.get("username") or "")


class ClickUpList:
    def __init__(self, api: Api, path: str) -> None:
        self._api, self._path = api, path

    async def trackers(self) -> list[Tracker]:
        async def page(place: dict[str, Any]) -> tuple[list[Tracker], dict[str, Any] | None]:
            def read(data: Any) -> tuple[list[Tracker], dict[str, Any] | None]:
                more = {"page": number + 1} if data["tasks"] and not data.get("last_page") else None
                return [ClickUp(self._api, it["id"]) for it in data["tasks"] if _is_open(it)], more

            number = place.get("page", 0)
            return await self._api.get(self._path, read, page=number)

        return await all_pages(self._path, page)


class ClickUp:
    def __init__(self, api: Api, task: str, team: str | None = None) -> None:
        """With a `team`, the task is named by its custom id."""
        self._api, self._task, self._team = api, quote(task, safe=""), team

    async def me(self) -> User:
        return await self._api.get("/user", lambda it: _user(it["user"]))

    async def ticket(self) -> Ticket:
        def read(it: Any) -> Ticket:
            # A link is listed at both of its ends.
            waits = (str(link["depends_on"]) for link in it["dependencies"] if link["task_id"] == it["id"])
            key, text = it.get("custom_id") or it["id"], it.get("text_content") or ""
            return Ticket(f"{_SITE}/t/{self._task}", key, it["name"], text, _is_open(it), tuple(waits))

        ticket = await self._api.get(await self._path(), read)
        names = [quote(it, safe="") for it in ticket.blocked_by]
        return replace(
            ticket, blocked_by=tuple([f"{_SITE}/t/{it}" for it in names if await self._blocks(it)])
        )

    async def comments(self) -> list[Comment]:
        def read(data: Any) -> tuple[list[Comment], dict[str, Any] | None]:
            page = data["comments"]
            older = {"start": page[-1]["date"], "start_id": page[-1]["id"]} if page else None
            return [self._comment(it, _user(it["user"]), it["comment_text"]) for it in page], older

        path = f"{await self._path()}/comment"
        return (await all_pages(path, lambda place: self._api.get(path, read, **place)))[::-1]

    async def post(self, body: str) -> Comment:
        me, wanted = await self.me(), {"comment_text": plain(body), "notify_all": False}
        path = f"{await self._path()}/comment"
        return await self._api.write("POST", path, wanted, lambda it: self._comment(it, me, body))

    async def edit(self, comment: Comment, body: str) -> Comment:
        wanted = {"comment_text": plain(body), "resolved": False}
        await self._api.write("PUT", f"/comment/{comment.id}", wanted, ignored)
        return replace(comment, body=body)

    async def _path(self) -> str:
        if self._team:
            path = f"/task/{self._task}"
            name = await self._api.get(
                path, lambda it: str(it["id"]), custom_task_ids="true", team_id=self._team
            )
            self._task, self._team = quote(name, safe=""), None
        return f"/task/{self._task}"

    async def _blocks(self, task: str) -> bool:
        """One that this key may not see is not known to be done."""
        try:
            return await self._api.get(f"/task/{task}", _is_open)
        except ForgeError as error:
            if error.transient:
                raise
            return True

    def _comment(self, data: Any, author: User, body: str) -> Comment:
        name = str(int(data["id"]))
        return Comment(name, author, body, int(data["date"]) / 1000, f"{_SITE}/t/{self._task}?comment={name}")
