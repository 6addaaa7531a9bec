"""Linear tickets, through its GraphQL API."""

import re
from dataclasses import replace
from typing import Any

from bernstein.errors import InputError
from bernstein.extras.forges.clients.http import Api, Read, all_pages, next_cursor, timestamp
from bernstein.extras.forges.clients.sites import split
from bernstein.extras.forges.clients.trackers import named_site, token_api
from bernstein.forges.contract import Access, Comment, ForgeError, Ticket, Tracker, User

_FIELDS = "id body createdAt url user { id name }"
VIEWER = "query { viewer { id name } }"
ISSUE = "query($id: String!) { issue(id: $id) { id identifier title description url state { type } } }"
COMMENTS = (
    "query($id: String!, $after: String) { issue(id: $id) { comments(first: 100, after: $after) "
    f"{{ nodes {{ {_FIELDS} }} pageInfo {{ hasNextPage endCursor }} }} }} }}"
)
POST = f"mutation($input: CommentCreateInput!) {{ done: commentCreate(input: $input) {{ comment {{ {_FIELDS} }} }} }}"
EDIT = (
    "mutation($id: String!, $input: CommentUpdateInput!) "
    f"{{ done: commentUpdate(id: $id, input: $input) {{ comment {{ {_FIELDS} }} }} }}"
)
_PAGE = "pageInfo { hasNextPage endCursor }"
BLOCKERS = (
    "query($id: String!, $after: String) { issue(id: $id) { inverseRelations(first: 100, after: $after) "
    f"{{ nodes {{ type issue {{ url state {{ type }} }} }} {_PAGE} }} }} }}"
)
LISTED = (
    "query($id: String!, $after: String, $filter: IssueFilter) { list: %s(id: $id) "
    f"{{ issues(first: 100, after: $after, filter: $filter) {{ nodes {{ identifier }} {_PAGE} }} }} }}"
)
_CLOSED = ["completed", "canceled", "duplicate"]
_TABS = {"active": {"in": ["unstarted", "started"]}, "backlog": {"in": ["backlog"]}}


def open_linear(url: str, access: Access) -> "Linear | LinearList | None":
    if not (parts := split(url)) or parts.netloc != "linear.app":
        return None
    api = token_api(
        access, "Linear", named_site(access, "linear") or "https://api.linear.app", "LINEAR_API_KEY"
    )
    if found := re.match(r"/([\w-]+)/issue/(\w+-[0-9]+)(/|$)", parts.path):
        return Linear(api, found[1], found[2].upper())
    if found := re.fullmatch(r"/([\w-]+)/team/(\w+)(?:/(all|active|backlog))?/?", parts.path):
        kind, states = "team", _TABS.get(found[3], {"nin": _CLOSED})
    elif found := re.fullmatch(
        r"/([\w-]+)/(?:view|project)/(?:[^/]*-)?(\w+)(?:/issues|/overview)?/?", parts.path
    ):
        kind, states = "customView" if parts.path.split("/")[2] == "view" else "project", {"nin": _CLOSED}
    else:
        return None
    if parts.query:
        raise InputError(
            "A filter in Linear's address cannot be read. Save it as a view, and give that address."
        )
    return LinearList(api, found[1], LISTED % kind, {"id": found[2], "filter": {"state": {"type": states}}})


def _user(data: Any) -> User:
    return User(data["id"], data["name"]) if data else User("", "")


def _comment(data: Any) -> Comment:
    body = re.sub(r"(?m)^`(<!-- .* -->)`$", r"\1", data["body"])
    return Comment(data["id"], _user(data["user"]), body, timestamp(data["createdAt"]), data["url"])


def _kept(markdown: str) -> str:
    """Linear stores a document and not the Markdown. It has no hidden comments, but keeps code as it is."""
    return re.sub(r"(?m)^<!-- .* -->$", r"`\g<0>`", markdown)


class LinearList:
    def __init__(self, api: Api, workspace: str, query: str, variables: dict[str, Any]) -> None:
        self._api, self._workspace, self._query, self._variables = api, workspace, query, variables

    async def trackers(self) -> list[Tracker]:
        def read(data: Any) -> tuple[list[Tracker], dict[str, Any] | None]:
            page = data["list"]["issues"]
            return [
                Linear(self._api, self._workspace, it["identifier"]) for it in page["nodes"]
            ], next_cursor(page)

        return await all_pages(
            "issues", lambda it: self._api.graphql(self._query, read, self._variables | it)
        )


class Linear:
    def __init__(self, api: Api, workspace: str, key: str) -> None:
        self._api, self._workspace, self._key = api, workspace, key

    async def me(self) -> User:
        return await self._api.graphql(VIEWER, lambda it: _user(it["viewer"]), {})

    async def ticket(self) -> Ticket:
        def read(data: Any) -> Ticket:
            it = data["issue"]
            is_open = it["state"]["type"] not in _CLOSED
            return Ticket(it["url"], it["identifier"], it["title"], it["description"] or "", is_open)

        def blocker(link: Any) -> str | None:
            blocks = link["type"] == "blocks" and link["issue"]["state"]["type"] not in _CLOSED
            return link["issue"]["url"] if blocks else None

        ticket = await self._api.graphql(ISSUE, read, {"id": self._key})
        # A key belongs to one workspace, which may have a ticket of the same name.
        if f"/{self._workspace.lower()}/issue/" not in ticket.url.lower():
            raise ForgeError(
                f"The ticket is in {self._workspace}, and the key is for another. "
                "Set LINEAR_API_KEY to a key for that workspace."
            )
        blockers = await self._listed(BLOCKERS, "inverseRelations", blocker)
        return replace(ticket, blocked_by=tuple(filter(None, blockers)))

    async def comments(self) -> list[Comment]:
        return sorted(await self._listed(COMMENTS, "comments", _comment), key=lambda comment: comment.at)

    async def post(self, body: str) -> Comment:
        issue = await self._api.graphql(ISSUE, lambda it: str(it["issue"]["id"]), {"id": self._key})
        wanted = {"input": {"issueId": issue, "body": _kept(body)}}
        return await self._api.graphql(POST, lambda it: _comment(it["done"]["comment"]), wanted, safe=False)

    async def edit(self, comment: Comment, body: str) -> Comment:
        wanted = {"id": comment.id, "input": {"body": _kept(body)}}
        return await self._api.graphql(EDIT, lambda it: _comment(it["done"]["comment"]), wanted)

    async def _listed(self, query: str, field: str, read: Read[Any]) -> list[Any]:
        def page(data: Any) -> tuple[list[Any], dict[str, Any] | None]:
            return list(map(read, data["issue"][field]["nodes"])), next_cursor(data["issue"][field])

        return await all_pages(field, lambda place: self._api.graphql(query, page, {"id": self._key} | place))
