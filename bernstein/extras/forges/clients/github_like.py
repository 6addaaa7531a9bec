"""The part of GitHub's API that Gitea has too."""

from collections.abc import Awaitable, Callable
from typing import Any, ClassVar
from urllib.parse import quote

from bernstein.errors import InputError
from bernstein.extras.forges.clients.forge import CheckState, Pull
from bernstein.extras.forges.clients.http import Api, ignored, timestamp
from bernstein.extras.forges.clients.logins import Login
from bernstein.extras.forges.clients.sites import Site
from bernstein.forges.contract import Comment, Ticket, User


def read_user(data: Any) -> User:
    """A deleted account comes as null. Logins are what both services look people up by."""
    login = str(data["login"]) if data else ""
    return User(login.lower(), login)


def read_comment(data: Any, kind: str = "", place: str = "") -> Comment:
    at = timestamp(data.get("created_at") or data.get("submitted_at"))
    url = data.get("html_url") or ""
    return Comment(f"{kind}{int(data['id'])}", read_user(data["user"]), data["body"] or "", at, url, place)


def status_state(word: str) -> CheckState:
    """Gitea alone has `warning` and `skipped`."""
    if word in ("success", "warning", "skipped"):
        return "passed"
    return "failed" if word in ("failure", "error") else "pending" if word == "pending" else "stopped"


class Issue:
    """A pull request's conversation is an issue's."""

    def __init__(
        self, api: Api, repository: str, number: int, me: Callable[[], Awaitable[User]], page: dict[str, int]
    ) -> None:
        self._api, self._me, self._page = api, me, page
        self._issues, self._number = f"{repository}/issues", number
        self.blocked_by: tuple[str, ...] = ()

    async def me(self) -> User:
        return await self._me()

    async def ticket(self) -> Ticket:
        def read(data: Any) -> Ticket:
            if data.get("pull_request"):
                raise InputError(f"{data['html_url']} is a pull request. Give an issue's address.")
            key, is_open = f"#{self._number}", data["state"] == "open"
            return Ticket(data["html_url"], key, data["title"], data["body"] or "", is_open, self.blocked_by)

        return await self._api.get(f"{self._issues}/{self._number}", read)

    async def comments(self) -> list[Comment]:
        return await self._api.pages(
            f"{self._issues}/{self._number}/comments", read_comment, "", **self._page
        )

    async def post(self, body: str) -> Comment:
        path = f"{self._issues}/{self._number}/comments"
        return await self._api.write("POST", path, {"body": body}, read_comment)

    async def edit(self, comment: Comment, body: str) -> Comment:
        path = f"{self._issues}/comments/{comment.id}"
        return await self._api.write("PATCH", path, {"body": body}, read_comment)


class GitHubLike:
    page: ClassVar[dict[str, int]]
    """How to ask for the largest page."""
    comment_page: ClassVar[dict[str, int]]
    """The same, for comments and their reactions."""

    def __init__(self, api: Api, site: Site, login: Login) -> None:
        self._api, self._site, self._login = api, site, login
        self._repository = f"/repos/{site.repository}"
        self._me: User | None = None

    async def me(self) -> User:
        self._me = self._me or await self._ask_who()
        return self._me

    async def clock(self) -> float:
        return (await self._api.send("GET", self._repository)).time

    async def git_login(self) -> tuple[str, str] | None:
        token = await self._login.token()
        return ("x-access-token", token) if token else None

    async def default_branch(self) -> str:
        return await self._api.get(self._repository, lambda it: str(it["default_branch"]))

    async def may_write(self, user: User) -> bool:
        path = f"{self._repository}/collaborators/{quote(user.name, safe='')}/permission"
        level = user.name and await self._api.find(path, lambda it: str(it["permission"]))
        return level in ("write", "admin", "owner")

    def issue(self, number: int) -> Issue:
        return Issue(self._api, self._repository, number, self.me, self.comment_page)

    def conversation(self, pull: Pull) -> Issue:
        return self.issue(pull.number)

    async def thumbs_up(self, issue: int, comment: Comment) -> list[Comment]:
        def read(data: Any) -> Comment | None:
            user, at = read_user(data["user"]), timestamp(data["created_at"])
            return Comment(f"{user.id}-{at:.0f}", user, "", at) if data["content"] == "+1" else None

        path = f"{self._repository}/issues/comments/{comment.id}/reactions"
        return await self._api.pages(path, read, "", **self.comment_page)

    async def pull(self, number: int) -> Pull | None:
        return await self._api.find(f"{self._repository}/pulls/{number}", self._own_pull)

    async def open_pulls(self) -> list[Pull]:
        return await self._pulls(state="open")

    async def describe(self, pull: Pull, body: str) -> None:
        await self._api.write("PATCH", f"{self._repository}/pulls/{pull.number}", {"body": body}, ignored)

    async def _add_labels(self, pull: Pull, labels: list[str]) -> None:
        path = f"{self._repository}/issues/{pull.number}/labels"
        await self._api.write("POST", path, {"labels": labels}, ignored, safe=True)

    async def _ask_who(self) -> User:
        return await self._api.get("/user", read_user)

    async def _pulls(self, **query: str) -> list[Pull]:
        return await self._api.pages(f"{self._repository}/pulls", self._own_pull, "", **query, **self.page)

    def _own_pull(self, data: Any) -> Pull | None:
        source = data["head"]["repo"]
        return self._pull(data) if source and source["id"] == data["base"]["repo"]["id"] else None

    def _pull(self, data: Any) -> Pull:
        return Pull(
            int(data["number"]),
            data["html_url"],
            data["body"] or "",
            read_user(data["user"]),
            # Gitea's `ref` changes once the branch is deleted. GitHub's `label` is OWNER:BRANCH.
            data["head"]["label"].rpartition(":")[2],
            data["head"]["sha"],
            data["base"]["ref"],
            "merged" if data.get("merged_at") else "open" if data["state"] == "open" else "closed",
            tuple(label["name"] for label in data["labels"] or ()),
        )
