"""Linear tickets, through its GraphQL API."""

import re
from typing import Any, TypeVar

from bernstein.extras.forges.clients.http import MOST_PAGES, Api, Read, timestamp
from bernstein.extras.forges.clients.sites import front_page, split
from bernstein.forges.contract import Access, Comment, ForgeError, Ticket, User

_T = TypeVar("_T")
_ADVICE = "Set LINEAR_API_KEY to a key for that workspace."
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


def open_linear(url: str, access: Access) -> "Linear | None":
    parts = split(url)
    found = (
        parts and parts.netloc == "linear.app" and re.match(r"/([\w-]+)/issue/(\w+-[0-9]+)(/|$)", parts.path)
    )
    return Linear(access, found[1], found[2].upper()) if found else None


def _user(data: Any) -> User:
    return User(data["id"], data["name"]) if data else User("", "")


def _comment(data: Any) -> Comment:
    body = re.sub(r"(?m)^`(<!-- .* -->)`$", r"\1", data["body"])
    return Comment(data["id"], _user(data["user"]), body, timestamp(data["createdAt"]), data["url"])


def _kept(markdown: str) -> str:
    """Linear stores a document and not the Markdown. It has no hidden comments, but keeps code as it is."""
    return re.sub(r"(?m)^<!-- .* -->$", r"`\g<0>`", markdown)


class Linear:
    def __init__(self, access: Access, workspace: str, key: str) -> None:
        token = access.environment.get("LINEAR_API_KEY", "").strip()

        async def headers() -> dict[str, str]:
            if not token:
                raise ForgeError(f"Linear needs a key. {_ADVICE}")
            return {"Authorization": token}

        address = front_page(
            access.addresses.get("linear", "https://api.linear.app"), "forge.trackers.linear"
        )
        self._api, self._web = Api(access.web, "Linear", address, headers, _ADVICE), access.web
        self._workspace, self._key = workspace, key

    async def me(self) -> User:
        return await self._ask(VIEWER, lambda it: _user(it["viewer"]))

    async def ticket(self) -> Ticket:
        def read(data: Any) -> Ticket:
            issue = data["issue"]
            is_open = issue["state"]["type"] not in ("completed", "canceled", "duplicate")
            return Ticket(
                issue["url"], issue["identifier"], issue["title"], issue["description"] or "", is_open
            )

        ticket = await self._ask(ISSUE, read, id=self._key)
        # A key belongs to one workspace, which may have a ticket of the same name.
        if f"/{self._workspace.lower()}/issue/" not in ticket.url.lower():
            raise ForgeError(f"The ticket is in {self._workspace}, and the key is for another. {_ADVICE}")
        return ticket

    async def comments(self) -> list[Comment]:
        def read(data: Any) -> tuple[list[Comment], str | None]:
            page = data["issue"]["comments"]
            more = page["pageInfo"]["endCursor"] if page["pageInfo"]["hasNextPage"] else None
            return list(map(_comment, page["nodes"])), more

        found: list[Comment] = []
        after = None
        for _ in range(MOST_PAGES):
            page, after = await self._ask(COMMENTS, read, id=self._key, after=after)
            found += page
            if after is None:
                return sorted(found, key=lambda comment: comment.at)
        raise ForgeError(f"{self._key} has more than {MOST_PAGES} pages of comments, which is the limit.")

    async def post(self, body: str) -> Comment:
        issue = await self._ask(ISSUE, lambda it: str(it["issue"]["id"]), id=self._key)
        wanted = {"issueId": issue, "body": _kept(body)}
        return await self._ask(POST, lambda it: _comment(it["done"]["comment"]), input=wanted)

    async def edit(self, comment: Comment, body: str) -> Comment:
        wanted = {"body": _kept(body)}
        return await self._ask(EDIT, lambda it: _comment(it["done"]["comment"]), id=comment.id, input=wanted)

    async def _ask(self, query: str, read: Read[_T], **variables: object) -> _T:
        def checked(answer: Any) -> _T:
            if errors := answer.get("errors"):  # They may come with status 200.
                said = self._web.mask("; ".join(error["message"] for error in errors))
                raise ForgeError(f"Linear refused a request about {self._key}: {said[:400]}")
            return read(answer["data"])

        request = {"query": query, "variables": variables}
        return await self._api.write("POST", "/graphql", request, checked, safe=query != POST)
