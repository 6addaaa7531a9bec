"""ServiceNow's task records, through its Table API. Reports are work notes, which cannot be edited."""

import base64
import re
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import parse_qs, unquote

import httpx

from bernstein.errors import InputError
from bernstein.extras.forges.clients.http import Api, all_pages, ignored, timestamp
from bernstein.extras.forges.clients.sites import split
from bernstein.extras.forges.clients.trackers import named_site, not_named, plain
from bernstein.forges.contract import Access, Comment, ForgeError, Ticket, Tracker, User

_T = TypeVar("_T")
_ADVICE = "Set SERVICENOW_TOKEN, or SERVICENOW_USERNAME and SERVICENOW_PASSWORD."
_FRAME = "/now/nav/ui/classic/params/target/"
_PROJECT_LINKS = ("planned_task_rel_planned_task", "child", "parent")
# For each kind of record that has blocking links: their table, the field that waits, and the one that blocks.
_LINKS = {
    "rm_story": ("m2m_story_dependencies", "dependent_story", "prerequisite_story"),
    "pm_project_task": _PROJECT_LINKS,
    "planned_task": _PROJECT_LINKS,
}


def open_servicenow(url: str, access: Access) -> "ServiceNow | ServiceNowList | None":
    if not (parts := split(url)):
        return None
    page = f"{parts.path}?{parts.query}"
    if parts.path == "/nav_to.do":
        page = parse_qs(parts.query).get("uri", [""])[0]
    elif parts.path.startswith(_FRAME):
        page = unquote(parts.path.removeprefix(_FRAME))
    if not (found := re.fullmatch(r"/?(\w+?)(_list)?\.do\?(.*)", page, re.ASCII)):
        return None
    query = {name: values[0] for name, values in parse_qs(found[3]).items()}
    if not (found[2] or re.fullmatch("[0-9a-f]{32}", query.get("sys_id", ""))):
        return None
    if (site := f"{parts.scheme}://{parts.netloc}") != named_site(access, "servicenow"):
        raise not_named("ServiceNow", parts.netloc)
    tables = _Tables(access, site)
    if not found[2]:
        return ServiceNow(tables, found[1], query["sys_id"])
    if not query.get("sysparm_query"):
        raise InputError("That list has no filter. Right-click the end of its breadcrumbs, and copy the URL.")
    wanted = filter(None, map(query.get, ("sysparm_fixed_query", "sysparm_query")))
    return ServiceNowList(tables, found[1], "^".join(wanted))


class _Tables:
    def __init__(self, access: Access, site: str) -> None:
        token, user, password = (
            access.environment.get(f"SERVICENOW_{name}", "") for name in ("TOKEN", "USERNAME", "PASSWORD")
        )
        login = base64.b64encode(f"{user}:{password}".encode()).decode()

        async def headers() -> dict[str, str]:
            if not (token or (user and password)):
                raise ForgeError(f"ServiceNow needs a login. {_ADVICE}")
            proof = f"Bearer {token.strip()}" if token else f"Basic {login}"
            return {"Authorization": proof, "Accept": "application/json"}

        self.api, self.site = Api(access.web, "ServiceNow", f"{site}/api/now/table", headers, _ADVICE), site

    async def rows(
        self, table: str, where: str, fields: str, read: Callable[[Any], _T]
    ) -> tuple[list[_T], int]:
        """And how many more there are that this login may not read, which are left out without an error."""
        total = 0
        query = {"sysparm_query": where, "sysparm_fields": fields, "sysparm_limit": "100"}

        async def page(place: dict[str, Any]) -> tuple[list[_T], dict[str, Any] | None]:
            nonlocal total
            answer = await self.api.send("GET", f"/{table}", query | place)
            count, link = answer.response.headers.get("x-total-count", ""), answer.response.links.get("next")
            total = int(count) if count.isdecimal() else 0
            more = {"sysparm_offset": httpx.URL(link["url"]).params.get("sysparm_offset")} if link else None
            return self.api.read(answer, lambda it: list(map(read, it["result"]))), more

        found = await all_pages(table, page)
        return found, max(0, total - len(found))

    async def every_row(self, table: str, where: str, fields: str, read: Callable[[Any], _T]) -> list[_T]:
        found, hidden = await self.rows(table, where, fields, read)
        if hidden:
            raise ForgeError(
                f"ServiceNow hides rows of {table} from this login. Give it read access to them."
            )
        return found

    def url(self, table: str, record: str) -> str:
        return f"{self.site}/{table}.do?sys_id={record}"


class ServiceNowList:
    def __init__(self, tables: _Tables, table: str, query: str) -> None:
        self._tables, self._table, self._query = tables, table, query

    async def trackers(self) -> list[Tracker]:
        asked = _fields_in(self._query)

        def read(row: Any) -> Tracker | None:
            # ServiceNow ignores a condition on a field that it lacks, and would then match too much.
            if unknown := [it for it in asked if it not in row]:
                raise InputError(
                    f"{self._table} has no field `{unknown[0]}` that this login may read. Correct the filter."
                )
            is_open = row["active"] == "true"
            return ServiceNow(self._tables, row["sys_class_name"], row["sys_id"]) if is_open else None

        where = f"{self._query}^ORDERBYnumber"
        fields = ",".join(dict.fromkeys(("sys_id", "sys_class_name", "active", *asked)))
        found, _ = await self._tables.rows(self._table, where, fields, read)
        return list(filter(None, found))


def _fields_in(query: str) -> list[str]:
    """Of the table's own, in an encoded query. `^^` is a literal `^`, and RLQUERY is about another table."""
    own = re.sub(r"RLQUERY.*?ENDRLQUERY", "", query.replace("^^", ""), flags=re.DOTALL)
    names = re.findall(r"(?:^|\^(?:OR|NQ)?)([a-z][a-z0-9_]*)", own)
    return [it for it in names if it != "variables" and not it.startswith("ref_")]


class ServiceNow:
    def __init__(self, tables: _Tables, table: str, record: str) -> None:
        self._tables, self._table, self._record = tables, table, record
        self._path, self._url = f"/{table}/{record}", tables.url(table, record)

    async def me(self) -> User:
        def read(answer: Any) -> User:
            (row,) = answer["result"]
            return User(row["user_name"], row["name"])

        own = "sys_id=javascript:gs.getUserID()"
        return await self._tables.api.get(
            "/sys_user", read, sysparm_query=own, sysparm_fields="user_name,name"
        )

    async def ticket(self) -> Ticket:
        def read(answer: Any) -> Ticket:
            it = answer["result"]
            is_open = it["active"] == "true"
            return Ticket(
                self._url, it["number"], it["short_description"], it["description"], is_open, blockers
            )

        blockers, fields = await self._blockers(), "number,short_description,description,active"
        return await self._tables.api.get(self._path, read, sysparm_fields=fields)

    async def comments(self) -> list[Comment]:
        def read(row: Any) -> Comment:
            author, at = User(row["sys_created_by"], ""), timestamp(f"{row['sys_created_on']}Z")
            return Comment(row["sys_id"], author, row["value"], at, self._url)

        where = f"element_id={self._record}^element=work_notes^ORDERBYsys_created_on"
        fields = "sys_id,value,sys_created_by,sys_created_on"
        return await self._tables.every_row("sys_journal_field", where, fields, read)

    async def post(self, body: str) -> Comment:
        text = re.sub(r"(?i)\[(?=/?code)", "(", plain(body))  # Between those tags, HTML is shown as HTML.
        before = await self.comments()
        await self._tables.api.write("PATCH", self._path, {"work_notes": text}, ignored, safe=False)
        # A field that the login may not write is dropped without an error.
        for note in await self.comments():
            if note not in before and note.body.split()[-8:] == text.split()[-8:]:
                return note
        raise ForgeError(f"ServiceNow did not keep the work note on {self._url}. Let this login write them.")

    async def edit(self, comment: Comment, body: str) -> Comment:
        return await self.post(body)

    async def _blockers(self) -> tuple[str, ...]:
        if self._table not in _LINKS:
            return ()
        table, waits, blocks = _LINKS[self._table]
        fields = [f"{blocks}.{name}" for name in ("active", "sys_class_name", "sys_id")]

        def read(row: Any) -> str | None:
            active, kind, record = (row.get(name, "") for name in fields)
            return None if active == "false" else self._tables.url(kind, record)

        found = await self._tables.every_row(table, f"{waits}={self._record}", ",".join(fields), read)
        return tuple(filter(None, found))
