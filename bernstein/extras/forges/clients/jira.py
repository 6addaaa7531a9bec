"""Jira tickets, through version 2 of its API, which Cloud and Data Center share."""

import base64
import re
from typing import Any
from urllib.parse import parse_qs, quote

from bernstein.errors import InputError
from bernstein.extras.forges.clients.http import MOST_PAGES, Api, ignored, timestamp
from bernstein.extras.forges.clients.sites import front_page, split
from bernstein.forges.contract import Access, Comment, ForgeError, Ticket, User

_KEY = r"[A-Z][A-Z0-9_]*-[0-9]+"
_ADVICE = "Set JIRA_API_TOKEN, and for Jira Cloud also JIRA_EMAIL."
_AS_IS = "{noformat}"
_GATEWAY = "https://api.atlassian.com/ex/jira/"
"""Scoped tokens, which are all that a service account has, work only here."""
_AT_GATEWAY = re.compile(r"/ex/jira/[0-9A-Za-z-]+$")


def open_jira(url: str, access: Access) -> "Jira | None":
    parts = split(url)
    if parts is None:
        return None
    named = re.search(rf"/browse/({_KEY})/?$", parts.path)
    key = named[1] if named else parse_qs(parts.query).get("selectedIssue", [""])[0]
    if not re.fullmatch(_KEY, key):
        return None
    given = access.addresses.get("jira") or access.environment.get("JIRA_URL")
    site = given and front_page(given, "forge.trackers.jira")
    if site and _AT_GATEWAY.search(site):
        return Jira(access, f"{parts.scheme}://{parts.netloc}", key, gateway=site)
    if not site or not f"{parts.scheme}://{parts.netloc}{parts.path}".startswith(site + "/"):
        raise _not_named(parts.netloc)
    return Jira(access, site, key)


def _not_named(site: str) -> InputError:
    return InputError(
        f"Jira's token is sent only to the site that you name, and {site} is not named. "
        "Set forge.trackers.jira in bernstein.yaml, or JIRA_URL, to its address."
    )


def _user(data: Any) -> User:
    return User(str(data.get("accountId") or data.get("key") or ""), data.get("displayName") or "")


def _wiki(markdown: str) -> str:
    """Jira has a markup of its own, with its own mentions and macros. In this block none of it counts."""
    plain = re.sub(r"\\([^\w\s])", r"\1", markdown)
    return f"{_AS_IS}\n{re.sub(r'(?i)[{](?=noformat)', '(', plain)}\n{_AS_IS}"


class Jira:
    def __init__(self, access: Access, site: str, key: str, gateway: str | None = None) -> None:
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
        self._key, self._path, self._url = key, f"/issue/{key}", f"{site}/browse/{key}"

    async def me(self) -> User:
        return await (await self._api()).get("/myself", _user)

    async def ticket(self) -> Ticket:
        def read(data: Any) -> Ticket:
            fields = data["fields"]
            is_open = fields["status"]["statusCategory"]["key"] != "done"
            return Ticket(self._url, self._key, fields["summary"], fields.get("description") or "", is_open)

        return await (await self._api()).get(self._path, read, fields="summary,description,status")

    async def comments(self) -> list[Comment]:
        def read(data: Any) -> tuple[list[Comment], int]:
            return list(map(self._comment, data["comments"])), int(data["total"])

        found: list[Comment] = []
        for _ in range(MOST_PAGES):
            page, total = await (await self._api()).get(
                f"{self._path}/comment", read, startAt=len(found), maxResults=100
            )
            found += page
            if not page or len(found) >= total:
                return found
        raise ForgeError(f"{self._key} has more than {MOST_PAGES} pages of comments, which is the limit.")

    async def post(self, body: str) -> Comment:
        return await (await self._api()).write(
            "POST", f"{self._path}/comment", {"body": _wiki(body)}, self._comment
        )

    async def edit(self, comment: Comment, body: str) -> Comment:
        path = f"{self._path}/comment/{comment.id}"
        return await (await self._api()).write("PUT", path, {"body": _wiki(body)}, self._comment)

    async def _api(self) -> Api:
        self._found = self._found or await self._find_api()
        return self._found

    def _api_at(self, root: str) -> Api:
        return Api(self._web, "Jira", f"{root}/rest/api/2", self._headers, _ADVICE)

    async def _find_api(self) -> Api:
        api = self._api_at(self._gateway or self._site)
        if self._gateway:
            # A gateway's address does not say whose it is, and another site may have a ticket of this name.
            if await api.get("/serverInfo", lambda it: str(it["baseUrl"]).rstrip("/")) != self._site:
                raise _not_named(self._site)
        elif self._may_be_scoped:
            try:  # Asked for a ticket, the site would take a scoped token for none, and answer 404.
                await api.get("/myself", ignored)
            except ForgeError as error:
                if error.status not in (401, 403):
                    raise
                cloud = await api.get(f"{self._site}/_edge/tenant_info", lambda it: str(it["cloudId"]))
                return self._api_at(_GATEWAY + quote(cloud, safe=""))
        return api

    def _comment(self, data: Any) -> Comment:
        name, body = (
            str(int(data["id"])),
            data["body"].strip().removeprefix(_AS_IS).removesuffix(_AS_IS).strip(),
        )
        url = f"{self._url}?focusedCommentId={name}"
        return Comment(name, _user(data.get("author") or {}), body, timestamp(data["created"]), url)
