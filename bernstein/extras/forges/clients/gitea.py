"""Gitea."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import quote

from bernstein.extras.forges.clients.forge import CiCheck, Pull, protected
from bernstein.extras.forges.clients.github_like import GitHubLike, read_comment, status_state
from bernstein.extras.forges.clients.http import Api, Web, ignored
from bernstein.extras.forges.clients.logins import Login
from bernstein.extras.forges.clients.sites import Site
from bernstein.forges.contract import Comment, ForgeError, User

_JOB_PAGE = re.compile(r"/actions/runs/\d+/jobs/\d+$")


class Gitea(GitHubLike):
    page: ClassVar = {"limit": 50}
    comment_page: ClassVar = {}  # They all come at once.

    def __init__(self, web: Web, site: Site, login: Login) -> None:
        super().__init__(Api(web, "Gitea", f"{site.url}/api/v1", login.headers, login.advice), site, login)

    async def may_write(self, user: User) -> bool:
        try:
            return await super().may_write(user)
        except ForgeError as error:
            if error.status != 403:
                raise
            raise ForgeError(
                f"Gitea tells only a repository's administrators who may write to it. "
                f"Make {(await self.me()).name} an administrator of {self._site.repository}."
            ) from None

    async def missing_access(self) -> str | None:
        """A dry run of a push passes for a mere reader, who may propose changes that way."""
        if await self._api.get(self._repository, lambda it: bool(it["permissions"]["push"])):
            return None
        name = (await self.me()).name
        return f"{name} may not push to {self._site.repository}. Set GITEA_TOKEN to the token of someone who may."

    async def protection(self, branch: str, *, exists: bool, signed: bool) -> str | None:
        def allows(rule: Any) -> bool | None:
            """None if the rule is for other branches. `*` stops at a slash, and `**` does not."""
            pattern = re.escape(rule["rule_name"]).replace(r"\*\*", ".*").replace(r"\*", "[^/]*")
            if not re.fullmatch(pattern, branch):
                return None
            is_listed = me in (name.lower() for name in rule["push_whitelist_usernames"] or ())
            may_be_listed = is_listed or rule["push_whitelist_teams"] or rule["push_whitelist_deploy_keys"]
            return bool(
                rule["enable_push"]
                and (may_be_listed or not rule["enable_push_whitelist"])
                and (signed or not rule["require_signed_commits"])
            )

        me = (await self.me()).id
        if exists:
            path = f"{self._repository}/branches/{quote(branch, safe='')}"
            may = await self._api.get(path, lambda it: bool(it["user_can_push"]))
        else:
            # They come in order of priority, and the first that matches decides.
            may = next(iter(await self._api.pages(f"{self._repository}/branch_protections", allows)), True)
        return None if may else protected(branch, exists=exists)

    async def pulls_from(self, head: str) -> list[Pull]:
        """Gitea cannot search by branch, so of the closed ones only our own are read."""
        closed = await self._pulls(state="closed", poster=(await self.me()).name)
        return [pull for pull in (*await self.open_pulls(), *closed) if pull.head == head]

    async def open_pull(self, head: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        wanted = {"head": head, "base": base, "title": f"WIP: {title}" if draft else title, "body": body}
        return await self._api.write("POST", f"{self._repository}/pulls", wanted, self._pull)

    async def label(self, pull: Pull, labels: Sequence[str]) -> None:
        """Gitea passes over a label that neither the repository nor its owner has."""
        await self._add_labels(pull, list(labels))
        now = await self.pull(pull.number) or pull
        if unknown := [name for name in labels if name not in now.labels]:
            for name in unknown:
                wanted = {"name": name, "color": "#ededed"}
                await self._api.write("POST", f"{self._repository}/labels", wanted, ignored)
            await self._add_labels(pull, unknown)

    async def review_comments(self, pull: Pull) -> list[Comment]:
        def review(data: Any) -> tuple[Comment, bool, bool] | None:
            if data["state"] not in ("APPROVED", "COMMENT", "REQUEST_CHANGES") or data["dismissed"]:
                return None
            return read_comment(data, "r"), data["state"] == "APPROVED", bool(data["comments_count"])

        def on_a_line(data: Any) -> Comment | None:
            place = f"{data['path']}:{data['position'] or data['original_position']}"
            return None if data.get("resolver") else read_comment(data, "l", place)

        path, found = f"{self._repository}/pulls/{pull.number}/reviews", []
        for comment, approves, has_more in await self._api.pages(path, review, "", **self.page):
            found += [] if approves else [comment]
            found += await self._api.pages(f"{path}/{comment.id[1:]}/comments", on_a_line) if has_more else []
        return found

    async def checks(self, pull: Pull) -> list[CiCheck]:
        def status(data: Any) -> CiCheck:
            page = _JOB_PAGE.search(data["target_url"] or "")
            return CiCheck(
                data["context"], status_state(data["status"]), data["description"], page and page[0]
            )

        path = f"{self._repository}/commits/{pull.commit}/status"
        checks = await self._api.pages(path, status, "statuses", **self.page)
        wanted = any(check.job and check.state == "failed" for check in checks)
        jobs = await self._jobs(pull.commit) if wanted else {}
        return [replace(check, job=jobs.get(check.job or "")) for check in checks]

    async def log(self, check: CiCheck) -> str:
        return await self._api.tail(f"{self._repository}/actions/jobs/{check.job}/logs") if check.job else ""

    async def _jobs(self, commit: str) -> dict[str, str]:
        """A status links to its job's page, and the log goes by its id. Only an owner may list runs."""

        def job(data: Any) -> tuple[str, str] | None:
            page = _JOB_PAGE.search(data["html_url"])
            return (page[0], str(int(data["id"]))) if page else None

        path, found = f"{self._repository}/actions/runs", []
        try:
            runs = await self._api.pages(path, lambda it: int(it["id"]), "workflow_runs", head_sha=commit)
            for run in runs:
                found += await self._api.pages(f"{path}/{run}/jobs", job, "jobs", **self.page)
        except ForgeError as error:
            if error.transient:
                raise
        return dict(found)
