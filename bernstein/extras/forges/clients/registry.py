"""The client for a site, and the tracker for a ticket's address."""

import re
from collections.abc import Iterator, Mapping

from bernstein import plugins
from bernstein.errors import InputError
from bernstein.extras.forges.clients.asana import open_asana
from bernstein.extras.forges.clients.clickup import open_clickup
from bernstein.extras.forges.clients.forge import Forge
from bernstein.extras.forges.clients.gitea import Gitea
from bernstein.extras.forges.clients.github import GitHub
from bernstein.extras.forges.clients.github_projects import open_project
from bernstein.extras.forges.clients.gitlab import GitLab
from bernstein.extras.forges.clients.http import Web
from bernstein.extras.forges.clients.jira import open_jira
from bernstein.extras.forges.clients.linear import open_linear
from bernstein.extras.forges.clients.logins import Login
from bernstein.extras.forges.clients.plane import open_plane
from bernstein.extras.forges.clients.servicenow import open_servicenow
from bernstein.extras.forges.clients.sites import Site, issue_at
from bernstein.forges.contract import Access, OpenTracker, TicketList, Tracker

GROUP = "bernstein.trackers"


def open_forge(web: Web, site: Site, environment: Mapping[str, str] | None) -> Forge:
    login = Login(web, site, environment)
    match site.kind:
        case "github":
            return GitHub(web, site, login)
        case "gitlab":
            return GitLab(web, site, login)
        case "gitea":
            return Gitea(web, site, login)


def open_tracker(url: str, access: Access, own: Site | None) -> Tracker | TicketList:
    if found := issue_at(url, own):
        site, number = found
        # Each kind has one variable. Where the repository's forge is of that kind, the token is that forge's.
        # Gitea has several public sites, so nothing else says which one its token is for.
        is_its_token = own.url == site.url if own and own.kind == site.kind else site.kind != "gitea"
        return open_forge(access.web, site, access.environment if is_its_token else None).issue(number)
    for open_one in _openers():
        if tracker := open_one(url, access):
            return tracker
    if project := open_project(url, access, own):
        return project
    if re.search(r"/(?:pulls?|merge_requests)/[0-9]+\b", url):
        raise InputError(
            "That is a pull request. Give an issue's address, or use `bernstein autofix --reviews`."
        )
    raise InputError(
        "That is not the address of a ticket or a list on GitHub, GitLab, Gitea, Jira, Linear, Asana, ClickUp, "
        "Plane or ServiceNow. For a self-hosted forge, set forge.kind and forge.url in bernstein.yaml, "
        "and for a self-hosted Plane forge.trackers.plane."
    )


def _openers() -> Iterator[OpenTracker]:
    """Other packages come before the newer trackers, so that one which was written to add them keeps its own."""
    yield from (open_plane, open_jira, open_linear)  # Jira would claim a work item's address.
    yield from (plugins.load(GROUP, name) for name in plugins.names(GROUP))
    yield from (open_asana, open_clickup, open_servicenow)
