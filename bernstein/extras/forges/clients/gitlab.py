"""GitLab, where a pull request is a merge request and a comment is a note."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from urllib.parse import quote

from bernstein.extras.forges.clients.forge import CheckState, CiCheck, Pull, protected
from bernstein.extras.forges.clients.http import Api, Web, ignored, timestamp
from bernstein.extras.forges.clients.logins import Login
from bernstein.extras.forges.clients.sites import Site
from bernstein.forges.contract import Comment, Ticket, User

DEVELOPER = 30
_WAITING = (
    "created",
    "waiting_for_resource",
    "waiting_for_callback",
    "preparing",
    "pending",
    "running",
    "scheduled",
    "canceling",
)


def _user(data: Any) -> User:
    return User(str(int(data["id"])), data["username"])


def _pull(data: Any) -> Pull:
    state = data["state"]
    return Pull(
        int(data["iid"]),
        data["web_url"],
        data["description"] or "",
        _user(data["author"]),
        data["source_branch"],
        data["sha"] or "",
        data["target_branch"],
        "merged" if state == "merged" else "closed" if state == "closed" else "open",
        tuple(data["labels"]),
    )


def _own_pull(data: Any) -> Pull | None:
    return _pull(data) if data["source_project_id"] == data["target_project_id"] else None


class Notes:
    """Those of an issue or of a merge request."""

    def __init__(self, api: Api, path: str, url: str, me: Callable[[], Awaitable[User]]) -> None:
        self._api, self._path, self._url, self._me = api, path, url, me

    async def me(self) -> User:
        return await self._me()

    async def ticket(self) -> Ticket:
        def read(data: Any) -> Ticket:
            is_open = data["state"] == "opened"
            return Ticket(
                data["web_url"], f"#{data['iid']}", data["title"], data["description"] or "", is_open
            )

        return await self._api.get(self._path, read)

    async def comments(self) -> list[Comment]:
        return await self.where(lambda note: True)

    async def where(self, wanted: Callable[[Any], bool]) -> list[Comment]:
        def read(note: Any) -> Comment | None:
            return self._comment(note) if not note["system"] and wanted(note) else None

        return await self._api.pages(
            f"{self._path}/notes", read, sort="asc", order_by="created_at", per_page=100
        )

    async def post(self, body: str) -> Comment:
        return await self._api.write("POST", f"{self._path}/notes", {"body": body}, self._comment)

    async def edit(self, comment: Comment, body: str) -> Comment:
        return await self._api.write("PUT", f"{self._path}/notes/{comment.id}", {"body": body}, self._comment)

    def _comment(self, note: Any) -> Comment:
        where, name = note.get("position") or {}, str(int(note["id"]))
        place = ":".join(map(str, filter(None, (where.get("new_path"), where.get("new_line")))))
        at = timestamp(note["created_at"])
        return Comment(name, _user(note["author"]), note["body"], at, f"{self._url}#note_{name}", place)


class GitLab:
    def __init__(self, web: Web, site: Site, login: Login) -> None:
        self._api = Api(web, "GitLab", f"{site.url}/api/v4", login.headers, login.advice)
        self._site, self._login = site, login
        self._project = f"/projects/{quote(site.repository, safe='')}"
        self._requests = f"{self._project}/merge_requests"
        self._me: User | None = None

    async def me(self) -> User:
        self._me = self._me or await self._api.get("/user", _user)
        return self._me

    async def clock(self) -> float:
        return (await self._api.send("GET", self._project)).time

    async def git_login(self) -> tuple[str, str] | None:
        token = await self._login.token()
        return ("oauth2", token) if token else None

    async def default_branch(self) -> str:
        return await self._api.get(self._project, lambda it: str(it["default_branch"]))

    async def may_write(self, user: User) -> bool:
        def read(member: Any) -> bool:
            return bool(member["access_level"] >= DEVELOPER and member["state"] == "active")

        return bool(await self._api.find(f"{self._project}/members/all/{user.id}", read))

    async def missing_access(self) -> str | None:
        scopes = await self._api.get("/personal_access_tokens/self", lambda it: list(it["scopes"]))
        is_too_narrow = "read_api" in scopes and "api" not in scopes
        return (
            "The GitLab token cannot open merge requests. Give it the scope `api`." if is_too_narrow else None
        )

    async def protection(self, branch: str, *, exists: bool, signed: bool) -> str | None:
        def allows(rule: Any) -> bool | None:
            """None if the rule is for other branches."""
            if not re.fullmatch(re.escape(rule["name"]).replace(r"\*", ".*"), branch):
                return None
            return any(map(admits, rule["push_access_levels"]))

        def admits(entry: Any) -> bool:
            if entry.get("user_id"):
                return str(entry["user_id"]) == me
            return bool(
                entry.get("group_id") or entry.get("deploy_key_id") or 0 < entry["access_level"] <= level
            )

        if exists:
            path = f"{self._project}/repository/branches/{quote(branch, safe='')}"
            may = await self._api.get(path, lambda it: bool(it["can_push"]))
        else:
            me = (await self.me()).id
            level = await self._api.get(
                f"{self._project}/members/all/{me}", lambda it: int(it["access_level"])
            )
            # Of several rules that match, the most permissive decides.
            may = any(
                await self._api.pages(f"{self._project}/protected_branches", allows, per_page=100) or [True]
            )
        return None if may else protected(branch, exists=exists)

    def issue(self, number: int) -> Notes:
        url = f"{self._site.url}/{self._site.repository}/-/issues/{number}"
        return Notes(self._api, f"{self._project}/issues/{number}", url, self.me)

    def conversation(self, pull: Pull) -> Notes:
        return Notes(self._api, f"{self._requests}/{pull.number}", pull.url, self.me)

    async def thumbs_up(self, issue: int, comment: Comment) -> list[Comment]:
        def read(data: Any) -> Comment | None:
            given = Comment(f"e{int(data['id'])}", _user(data["user"]), "", timestamp(data["created_at"]))
            return given if data["name"].partition("_tone")[0] == "thumbsup" else None

        path = f"{self._project}/issues/{issue}/notes/{comment.id}/award_emoji"
        return await self._api.pages(path, read, per_page=100)

    async def pull(self, number: int) -> Pull | None:
        return await self._api.find(f"{self._requests}/{number}", _own_pull)

    async def open_pulls(self) -> list[Pull]:
        return await self._api.pages(self._requests, _own_pull, state="opened", per_page=100)

    async def pulls_from(self, head: str) -> list[Pull]:
        return await self._api.pages(self._requests, _own_pull, state="all", source_branch=head, per_page=100)

    async def open_pull(self, head: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        title = f"Draft: {title}" if draft else title
        wanted = {"source_branch": head, "target_branch": base, "title": title, "description": body}
        return await self._api.write("POST", self._requests, wanted, _pull)

    async def describe(self, pull: Pull, body: str) -> None:
        await self._api.write("PUT", f"{self._requests}/{pull.number}", {"description": body}, ignored)

    async def label(self, pull: Pull, labels: Sequence[str]) -> None:
        await self._api.write(
            "PUT", f"{self._requests}/{pull.number}", {"add_labels": ",".join(labels)}, ignored
        )

    async def review_comments(self, pull: Pull) -> list[Comment]:
        """Notes on lines that are not resolved."""
        notes = self.conversation(pull)
        return await notes.where(lambda note: note.get("type") == "DiffNote" and not note.get("resolved"))

    async def checks(self, pull: Pull) -> list[CiCheck]:
        """A commit has the jobs of every pipeline that ran on it, so only the newest of each name counts."""

        def read(data: Any) -> CiCheck:
            # A job's status has that job's id. One that was set from outside has no log.
            job = str(int(data["id"]))
            if data["status"] in _WAITING:
                return CiCheck(data["name"], "pending", job=job)
            if data["status"] in ("success", "skipped") or data.get("allow_failure"):
                return CiCheck(data["name"], "passed", job=job)
            state: CheckState = "failed" if data["status"] == "failed" else "stopped"
            summary = (data["description"] or "") if state == "failed" else data["status"]
            return CiCheck(data["name"], state, summary, job)

        path = f"{self._project}/repository/commits/{await self._tested(pull)}/statuses"
        checks = await self._api.pages(path, read, per_page=100)
        newest = {it.name: it for it in sorted(checks, key=lambda it: int(it.job or 0))}
        return [check for check in checks if newest[check.name] is check]

    async def log(self, check: CiCheck) -> str:
        return await self._api.tail(f"{self._project}/jobs/{check.job}/trace")

    async def _tested(self, pull: Pull) -> str:
        """A merged-results pipeline runs on a merge of the request's commit, and not on that commit."""
        path = f"{self._requests}/{pull.number}"
        tested = await self._api.get(path, lambda it: str((it.get("head_pipeline") or {}).get("sha") or ""))
        if tested in ("", pull.commit):
            return pull.commit
        path = f"{self._project}/repository/commits/{tested}"
        return (
            tested if await self._api.find(path, lambda it: pull.commit in it["parent_ids"]) else pull.commit
        )
