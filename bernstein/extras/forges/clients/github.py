"""GitHub, and GitHub Enterprise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import quote

from bernstein.extras.forges.clients.forge import CheckState, CiCheck, Pull, protected
from bernstein.extras.forges.clients.github_like import GitHubLike, read_comment, read_user, status_state
from bernstein.extras.forges.clients.http import Api, Web
from bernstein.extras.forges.clients.logins import Login, github_api
from bernstein.extras.forges.clients.sites import Site
from bernstein.forges.contract import Comment, ForgeError, User

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_CONCLUSIONS: dict[str, CheckState] = {
    **dict.fromkeys(("success", "neutral", "skipped"), "passed"),
    **dict.fromkeys(("failure", "timed_out"), "failed"),
}
_OUT_OF_TIME = "exceeded the maximum execution time"


def _check(data: Any, summary: str = "", job: str | None = None) -> CiCheck:
    """Check runs, workflow runs and jobs have these fields in common."""
    name = data["name"] or "a workflow"
    if data["status"] != "completed":
        return CiCheck(name, "pending")
    state = _CONCLUSIONS.get(data["conclusion"], "stopped")
    return CiCheck(name, state, str(data["conclusion"]) if state == "stopped" else summary, job)


def _is_denied(error: ForgeError) -> bool:
    return error.status in (403, 404) and not error.transient


class GitHub(GitHubLike):
    page: ClassVar = {"per_page": 100}
    comment_page: ClassVar = page

    def __init__(self, web: Web, site: Site, login: Login) -> None:
        async def headers() -> dict[str, str]:
            return _HEADERS | await login.headers()

        super().__init__(Api(web, "GitHub", github_api(site), headers, login.advice), site, login)

    async def missing_access(self) -> str | None:
        """Only a classic token has its scopes listed."""
        listed = (await self._api.send("GET", self._repository)).response.headers.get("x-oauth-scopes")
        if listed is None or {"repo", "public_repo"} & {it.strip() for it in listed.split(",")}:
            return None
        return "The GitHub token cannot open pull requests. Give it the scope `repo`."

    async def protection(self, branch: str, *, exists: bool, signed: bool) -> str | None:
        """Rulesets alone: GitHub shows classic branch protection only to administrators."""
        in_the_way = {"update", "pull_request", "merge_queue"} if exists else {"creation"}
        in_the_way |= set() if signed else {"required_signatures"}

        def ruleset(rule: Any) -> int | None:
            return int(rule["ruleset_id"]) if rule["type"] in in_the_way else None

        path = f"{self._repository}/rules/branches/{quote(branch, safe='')}"
        for number in dict.fromkeys(await self._api.pages(path, ruleset, "", **self.page)):
            path = f"{self._repository}/rulesets/{number}"
            bypass = await self._api.get(path, lambda it: it.get("current_user_can_bypass"))
            if bypass in ("never", "pull_requests_only"):
                return protected(branch, exists=exists)
        return None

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

    async def checks(self, pull: Pull) -> list[CiCheck]:
        def status(data: Any) -> CiCheck:
            return CiCheck(data["context"], status_state(data["state"]), data["description"] or "")

        try:
            found = await self._check_runs(pull)
        except ForgeError as error:
            if not _is_denied(error):
                raise
            found = await self._jobs(pull)  # No fine-grained token may call the Checks API.
        path = f"{self._repository}/commits/{pull.commit}/status"
        return found + await self._api.pages(path, status, "statuses", **self.page)

    async def _check_runs(self, pull: Pull) -> list[CiCheck]:
        def run(data: Any) -> CiCheck:
            output = data.get("output") or {}
            summary = "\n".join(filter(None, map(output.get, ("title", "summary", "text"))))
            # The check run of an Actions job has that job's id.
            job = str(int(data["id"])) if (data.get("app") or {}).get("slug") == "github-actions" else None
            return _check(data, summary, job)

        path = f"{self._repository}/commits/{pull.commit}/check-runs"
        found = [
            await self._why_cancelled(it)
            for it in await self._api.pages(path, run, "check_runs", **self.page)
        ]
        try:
            workflows = [check for _, check in await self._workflows(pull)]
        except ForgeError as error:
            if not _is_denied(error):
                raise
            return found
        # A workflow that never started has no check runs.
        return found + [it for it in workflows if it.summary in ("startup_failure", "action_required")]

    async def _why_cancelled(self, check: CiCheck) -> CiCheck:
        """A job that passes its `timeout-minutes` is `cancelled`, and only an annotation says why."""
        if (check.state, check.summary) != ("stopped", "cancelled") or not check.job:
            return check
        path = f"{self._repository}/check-runs/{check.job}/annotations"
        notes = await self._api.pages(path, lambda it: str(it["message"]), "", **self.page)
        reason = next((it for it in notes if _OUT_OF_TIME in it), None)
        return replace(check, state="failed", summary=reason) if reason else check

    async def _workflows(self, pull: Pull) -> list[tuple[int, CiCheck]]:
        """The id and outcome of each workflow's newest run on this commit."""

        def read(data: Any) -> tuple[int, object, CiCheck]:
            return int(data["id"]), (data["workflow_id"], data["event"]), _check(data)

        path = f"{self._repository}/actions/runs"
        runs = await self._api.pages(path, read, "workflow_runs", head_sha=pull.commit, **self.page)
        return list({key: (run, check) for run, key, check in sorted(runs, key=lambda it: it[0])}.values())

    async def _jobs(self, pull: Pull) -> list[CiCheck]:
        found: list[CiCheck] = []
        for run, workflow in await self._workflows(pull):
            path = f"{self._repository}/actions/runs/{run}/jobs"
            jobs = await self._api.pages(
                path, lambda it: _check(it, "", str(int(it["id"]))), "jobs", **self.page
            )
            is_told = workflow.state == "passed" or any(job.state == workflow.state for job in jobs)
            found += jobs if is_told else [*jobs, workflow]
        path = f"{self._repository}/pulls/{pull.number}"
        if all(it.state == "passed" for it in found) and await self._api.get(
            path, lambda it: it.get("mergeable_state") == "unstable"
        ):
            found.append(CiCheck("a check outside Actions", "stopped", "this token cannot read it"))
        return found

    async def log(self, check: CiCheck) -> str:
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
