"""GitHub, and GitHub Enterprise."""

from collections.abc import Sequence
from typing import Any, ClassVar

from bernstein.forges.contract import Check, Comment, ForgeError, Pull, User
from bernstein.forges.github_like import GitHubLike, read_comment, read_user, status_state
from bernstein.forges.http import Api, Web
from bernstein.forges.logins import Login, github_api
from bernstein.forges.sites import Site

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class GitHub(GitHubLike):
    page: ClassVar = {"per_page": 100}
    comment_page: ClassVar = page

    def __init__(self, web: Web, site: Site, login: Login) -> None:
        async def headers() -> dict[str, str]:
            return _HEADERS | await login.headers()

        super().__init__(Api(web, "GitHub", github_api(site), headers, login.advice), site, login)

    async def pulls_from(self, head: str) -> list[Pull]:
        found = await self._pulls(state="all", head=f"{self._site.repository.partition('/')[0]}:{head}")
        return [pull for pull in found if pull.head == head]

    async def open_pull(self, head: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        wanted = {"head": head, "base": base, "title": title, "body": body, "draft": draft}
        return await self._api.write("POST", f"{self._repository}/pulls", wanted, self._pull)

    async def label(self, pull: Pull, labels: Sequence[str]) -> None:
        await self._add_labels(pull, list(labels))

    async def review_comments(self, pull: Pull) -> list[Comment]:
        left_out = set()

        def review(data: Any) -> Comment | None:
            if data["state"] in ("PENDING", "DISMISSED"):
                left_out.add(data["id"])
            return read_comment(data, "r") if data["state"] in ("COMMENTED", "CHANGES_REQUESTED") else None

        def on_a_line(data: Any) -> Comment | None:
            line = data.get("line") or data.get("original_line")
            place = f"{data['path']}:{line}" if line else data["path"]
            return None if data.get("pull_request_review_id") in left_out else read_comment(data, "l", place)

        path = f"{self._repository}/pulls/{pull.number}"
        reviews = await self._api.pages(f"{path}/reviews", review, "", **self.page)
        return reviews + await self._api.pages(f"{path}/comments", on_a_line, "", **self.page)

    async def checks(self, pull: Pull) -> list[Check]:
        def run(data: Any) -> Check:
            if data["status"] != "completed":
                return Check(data["name"], "pending")
            output = data.get("output") or {}
            summary = "\n".join(filter(None, map(output.get, ("title", "summary", "text"))))
            # The check run of an Actions job has that job's id.
            job = str(int(data["id"])) if (data.get("app") or {}).get("slug") == "github-actions" else None
            failed = data["conclusion"] in ("failure", "timed_out")
            return Check(data["name"], "failed" if failed else "passed", summary, job)

        def status(data: Any) -> Check:
            return Check(data["context"], status_state(data["state"]), data["description"] or "")

        path = f"{self._repository}/commits/{pull.commit}"
        runs = await self._api.pages(f"{path}/check-runs", run, "check_runs", **self.page)
        return runs + await self._api.pages(f"{path}/status", status, "statuses", **self.page)

    async def log(self, check: Check) -> str:
        return await self._api.tail(f"{self._repository}/actions/jobs/{check.job}/logs") if check.job else ""

    async def _ask_who(self) -> User:
        """An app's token, such as that of Actions, may not ask for /user."""
        try:
            return await super()._ask_who()
        except ForgeError as error:
            if error.status != 403 or error.transient:
                raise
        login = await self._api.write(
            "POST",
            self._api.base.removesuffix("/v3") + "/graphql",
            {"query": "query { viewer { login } }"},
            lambda it: str(it["data"]["viewer"]["login"]),
            safe=True,
        )
        return read_user({"login": login.removesuffix("[bot]") + "[bot]"})
