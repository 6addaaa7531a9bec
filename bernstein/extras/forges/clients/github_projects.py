"""The issues of a GitHub project, or of one of its views. Each is then an issue like any other."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs

from bernstein.errors import InputError
from bernstein.extras.forges.clients.github import GitHub
from bernstein.extras.forges.clients.http import Api, Web, all_pages, next_cursor
from bernstein.extras.forges.clients.logins import Login, github_api
from bernstein.extras.forges.clients.sites import Site, issue_at, split
from bernstein.forges.contract import Access, Tracker

_PROJECT = re.compile(r"/(?:orgs|users)/([\w-]+)/projects/(\d{1,9})(?:/views/(\d{1,9}))?/?", re.ASCII)
_OF_PROJECT = (
    "query($owner: String!, $number: Int!, %s) { owner: repositoryOwner(login: $owner) "
    "{ __typename ... on ProjectV2Owner { projectV2(number: $number) { %s } } } }"
)
VIEW = _OF_PROJECT % ("$view: Int!", "view(number: $view) { filter }")
ITEMS = _OF_PROJECT % (
    "$query: String, $after: String",
    "items(first: 100, after: $after, query: $query) { pageInfo { hasNextPage endCursor } nodes { content "
    "{ __typename ... on Issue { number state repository { nameWithOwner } "
    "blockedBy(first: 100) { nodes { url state } } } } } }",
)


def open_project(url: str, access: Access, own: Site | None) -> "Tracker | GitHubProject | None":
    if not (parts := split(url)) or not (found := _PROJECT.fullmatch(parts.path)):
        return None
    front, own = f"{parts.scheme}://{parts.netloc}", own if own and own.kind == "github" else None
    if own and own.url == front:
        site, login = own, Login(access.web, own, access.environment)
    elif front == "https://github.com":
        site = Site("github", front, f"{found[1]}'s projects")
        login = Login(access.web, site, None if own else access.environment)
    else:
        return None
    query = {name: values[0] for name, values in parse_qs(parts.query, keep_blank_values=True).items()}
    if "itemId" not in query and "issue" not in query:
        view = int(found[3]) if found[3] else None
        return GitHubProject(access.web, site, login, found[1], int(found[2]), view, query.get("filterQuery"))
    repository, _, number = query.get("issue", "").rpartition("|")
    if not (issue := issue_at(f"{front}/{repository.replace('|', '/')}/issues/{number}", site)):
        raise InputError("That item is a draft. Convert it to an issue, and give the issue's address.")
    return GitHub(access.web, issue[0], login).issue(issue[1])


class GitHubProject:
    def __init__(
        self, web: Web, site: Site, login: Login, owner: str, number: int, view: int | None, query: str | None
    ) -> None:
        advice = f"{login.advice} It must also read projects, as with the scope `read:project`."
        self._api = Api(web, "GitHub", github_api(site).removesuffix("/v3"), login.headers, advice)
        self._web, self._site, self._login = web, site, login
        self._project, self._view, self._query = {"owner": owner, "number": number}, view, query

    async def trackers(self) -> list[Tracker]:
        """Drafts and pull requests are left out."""

        def read(data: Any) -> tuple[list[Tracker], dict[str, Any] | None]:
            items = data["owner"]["projectV2"]["items"]
            contents = (it["content"] for it in items["nodes"] if it and it["content"])
            issues = (it for it in contents if it["__typename"] == "Issue" and it["state"] == "OPEN")
            return list(map(self._issue, issues)), next_cursor(items)

        query = self._query
        if query is None and self._view:
            query = await self._api.graphql(
                VIEW,
                lambda it: it["owner"]["projectV2"]["view"]["filter"],
                self._project | {"view": self._view},
            )
        given = self._project | {"query": query or ""}
        return await all_pages("the project", lambda place: self._api.graphql(ITEMS, read, given | place))

    def _issue(self, data: Any) -> Tracker:
        site = replace(self._site, repository=data["repository"]["nameWithOwner"])
        issue = GitHub(self._web, site, self._login).issue(int(data["number"]))
        issue.blocked_by = tuple(
            it["url"] for it in data["blockedBy"]["nodes"] if it and it["state"] == "OPEN"
        )
        return issue
