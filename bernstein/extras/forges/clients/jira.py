"""Jira tickets, through version 2 of its API, which Cloud and Data Center share."""

import base64
import re
from typing import Any
from urllib.parse import parse_qs, quote

from bernstein.extras.forges.clients.http import Api, all_pages, ignored, timestamp
from bernstein.extras.forges.clients.sites import front_page, split
from bernstein.extras.forges.clients.trackers import not_named, plain
from bernstein.forges.contract import Access, Comment, ForgeError, Ticket, Tracker, User

_KEY = r"[A-Z][A-Z0-9_]*-[0-9]+"
_ADVICE = "Set JIRA_API_TOKEN, and for Jira Cloud also JIRA_EMAIL."
_AS_IS = "{noformat}"
_GATEWAY = "https://api.atlassian.com/ex/jira/"
"""Scoped tokens, which are all that a service account has, work only here."""
_AT_GATEWAY = re.compile(r"/ex/jira/[0-9A-Za-z-]+$")


def open_jira(url: str, access: Access) -> "Jira | JiraSearch | None":
    parts = split(url)
    if parts is None:
        return None
    query = {name: values[0] for name, values in parse_qs(parts.query).items()}
    named = re.search(rf"/browse/({_KEY})/?$", parts.path)
    key = named[1] if named else query.get("selectedIssue", "")
    saved = query.get("filter", "")
    jql = query.get("jql") or (f"filter = {saved}" if saved.isdecimal() else "")
    if not re.fullmatch(_KEY, key) and not (jql and re.search(r"/issues/?$", parts.path)):
        return None
    given = access.addresses.get("jira") or access.environment.get("JIRA_URL")
    address = given and front_page(given, "forge.trackers.jira")
    if address and _AT_GATEWAY.search(address):
        site = _Site(access, f"{parts.scheme}://{parts.netloc}", gateway=address)
    elif address and f"{parts.scheme}://{parts.netloc}{parts.path}".startswith(address + "/"):
        site = _Site(access, address)
    else:
        raise not_named("Jira", parts.netloc, "JIRA_URL")
    if re.fullmatch(_KEY, key):
        return Jira(site, key)
    if project := re.search(r"/projects/(\w+)/issues/?$", parts.path):  # That page shows one project's alone.
        where, order = re.split(r"(?i)(?=\border by\b)|$", jql, maxsplit=1)
        jql = f'project = "{project[1]}"{f" AND ({where})" if where.strip() else ""} {order}'.strip()
    return JiraSearch(site, jql)


def _user(data: Any) -> User:
    return User(str(data.get("accountId") or data.get("key") or ""), data.get("displayName") or "")


def _wiki(markdown: str) -> str:
    """Jira has a markup of its own, with its own mentions and macros. In this block none of it counts."""
    return f"{_AS_IS}\n{re.sub(r'(?i)[{](?=noformat)', '(', plain(markdown))}\n{_AS_IS}"


def _is_open(issue: Any) -> bool:
    return bool(issue["fields"]["status"]["statusCategory"]["key"] != "done")


class _Site:
    def __init__(self, access: Access, site: str, gateway: str | None = None) -> None:
        token, email = (access.environment.get(name, "").strip() for name in ("JIRA_API_TOKEN", "JIRA_EMAIL"))
        proof = (
            f"Basic {base64.b64encode(f'{email}:{token}'.encode()).decode()}" if email else f"Bearer {token}"
        )

        async def headers() -> dict[str, str]:
            return {"Authorization": proof} if token else {}

        self._web, self._headers = access.web, headers
        self._site, self._gateway = site, gateway
        self._may_be_scoped = bool(token) and site.endswith(".atlassian.net")
        self._found: Api | None = None

    async def api(self) -> Api:
        self._found = self._found or await self._find_api()
        return self._found

    def url(self, key: str) -> str:
        return f"{self._site}/browse/{key}"

    def _api_at(self, root: str) -> Api:
        return Api(self._web, "Jira", f"{root}/rest/api/2", self._headers, _ADVICE)

    async def _find_api(self) -> Api:
        api = self._api_at(self._gateway or self._site)
        if self._gateway:
            # A gateway's address does not say whose it is, and another site may have a ticket of this name.
            if await api.get("/serverInfo", lambda it: str(it["baseUrl"]).rstrip("/")) != self._site:
                raise not_named("Jira", self._site, "JIRA_URL")
        elif self._may_be_scoped:
            try:  # Asked for a ticket, the site would take a scoped token for none, and answer 404.
                await api.get("/myself", ignored)
            except ForgeError as error:
                if error.status not in (401, 403):
                    raise
                cloud = await api.get(f"{self._site}/_edge/tenant_info", lambda it: str(it["cloudId"]))
                return self._api_at(_GATEWAY + quote(cloud, safe=""))
        return api


class JiraSearch:
    def __init__(self, site: _Site, jql: str) -> None:
        self._site, self._jql = site, jql

    async def trackers(self) -> list[Tracker]:
        def read(data: Any) -> tuple[list[Tracker], dict[str, Any] | None]:
            issues, token = data["issues"], data.get("nextPageToken")
            reached = data.get("startAt", 0) + len(issues)
            more = {"startAt": reached} if issues and reached < data.get("total", 0) else None
            found: list[Tracker] = [Jira(self._site, it["key"]) for it in issues if _is_open(it)]
            return found, {"nextPageToken": token} if token else more

        async def search(path: str) -> list[Tracker]:
            query: dict[str, Any] = {"jql": self._jql, "fields": "status", "maxResults": 100}
            return await all_pages("issues", lambda place: api.get(path, read, **query, **place))

        api = await self._site.api()
        await api.get("/myself", ignored)  # With a wrong token, a search finds nothing and does not fail.
        try:
            return await search("/search/jql")
        except ForgeError as error:
            if error.status != 404:
                raise
        return await search("/search")  # Data Center has only this one, and Cloud only the other.


class Jira:
    def __init__(self, site: _Site, key: str) -> None:
        self._site, self._api = site, site.api
        self._key, self._path, self._url = key, f"/issue/{quote(key, safe='')}", site.url(key)

    async def me(self) -> User:
        return await (await self._api()).get("/myself", _user)

    async def ticket(self) -> Ticket:
        def read(data: Any) -> Ticket:
            fields = data["fields"]
            links = (it for it in fields.get("issuelinks") or () if it["type"]["name"] == "Blocks")
            others = filter(None, (it.get("inwardIssue") for it in links))
            blockers = tuple(self._site.url(it["key"]) for it in others if _is_open(it))
            text = fields.get("description") or ""
            return Ticket(self._url, self._key, fields["summary"], text, _is_open(data), blockers)

        return await (await self._api()).get(self._path, read, fields="summary,description,status,issuelinks")

    async def comments(self) -> list[Comment]:
        async def page(place: dict[str, Any]) -> tuple[list[Comment], dict[str, Any] | None]:
            def read(data: Any) -> tuple[list[Comment], dict[str, Any] | None]:
                reached = start + len(found := list(map(self._comment, data["comments"])))
                return found, {"startAt": reached} if found and reached < int(data["total"]) else None

            start = place.get("startAt", 0)
            return await (await self._api()).get(f"{self._path}/comment", read, startAt=start, maxResults=100)

        return await all_pages(f"comments on {self._key}", page)

    async def post(self, body: str) -> Comment:
        return await (await self._api()).write(
            "POST", f"{self._path}/comment", {"body": _wiki(body)}, self._comment
        )

    async def edit(self, comment: Comment, body: str) -> Comment:
        path = f"{self._path}/comment/{comment.id}"
        return await (await self._api()).write("PUT", path, {"body": _wiki(body)}, self._comment)

    def _comment(self, data: Any) -> Comment:
        name, body = (
            str(int(data["id"])),
            data["body"].strip().removeprefix(_AS_IS).removesuffix(_AS_IS).strip(),
        )
        url = f"{self._url}?focusedCommentId={name}"
        return Comment(name, _user(data.get("author") or {}), body, timestamp(data["created"]), url)
