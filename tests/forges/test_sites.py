"""Which site an address names, and which site gets a token."""

import httpx
import pytest

from bernstein.errors import InputError
from bernstein.extras.forges.clients import registry
from bernstein.extras.forges.clients.http import Web
from bernstein.extras.forges.clients.sites import Site, site_of
from bernstein.extras.forges.settings import ForgeSettings
from bernstein.forges.contract import Access, ForgeError

OWN = Site("gitlab", "https://git.example.test/lab", "a/b")


@pytest.mark.parametrize(
    ("remote", "settings", "site"),
    [
        ("git@github.com:a/b.git", {}, ("github", "https://github.com", "a/b")),
        ("ssh://git@ssh.github.com:443/a/b", {}, ("github", "https://github.com", "a/b")),
        ("https://me:secret@GitLab.com:443/a/b/c.git/", {}, ("gitlab", "https://gitlab.com", "a/b/c")),
        ("https://codeberg.org/a/b", {}, ("gitea", "https://codeberg.org", "a/b")),
        ("http://[::1]:3000/a/b.git", {"kind": "gitea"}, ("gitea", "http://[::1]:3000", "a/b")),
        (
            "https://h.test/git/a/b.git",
            {"kind": "gitea", "url": "https://h.test/git/"},
            ("gitea", "https://h.test/git", "a/b"),
        ),
        ("work:a/b.git", {"url": "https://github.com"}, ("github", "https://github.com", "a/b")),
    ],
)
def test_a_remote_names_its_site(remote, settings, site):
    assert site_of(remote, ForgeSettings(**settings)) == Site(*site)


@pytest.mark.parametrize(
    ("remote", "settings", "fix"),
    [
        ("https://me:secret@github.com.example.test/a/b", {}, "Set forge.kind"),
        ("/srv/a/b.git", {}, "Set forge.url"),
        ("https://me:secret@github.com/a/../b", {}, "OWNER/NAME"),
        ("git@github.com:a/b", {"url": "github"}, "not a web address"),
    ],
)
def test_a_site_is_never_guessed(remote, settings, fix):
    with pytest.raises(InputError, match=fix) as raised:
        site_of(remote, ForgeSettings(**settings))
    assert "secret" not in str(raised.value)


def access(asked):
    def answer(request):
        asked.append((str(request.url.copy_with(query=None)), request.headers.get("authorization")))
        return httpx.Response(404)

    tokens = {
        name: name
        for name in ("GITHUB_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN", "JIRA_API_TOKEN", "LINEAR_API_KEY")
    }
    return Access(
        Web(httpx.AsyncClient(transport=httpx.MockTransport(answer))), tokens, {"jira": "https://jira.test"}
    )


@pytest.mark.trio
@pytest.mark.parametrize(
    ("ticket", "address", "token"),
    [
        (
            "http://github.com/c/d/issues/1#x",
            "https://api.github.com/repos/c/d/issues/1",
            "Bearer GITHUB_TOKEN",
        ),
        (f"{OWN.url}/c/d/-/work_items/1", f"{OWN.url}/api/v4/projects/c%2Fd/issues/1", "Bearer GITLAB_TOKEN"),
        ("https://gitlab.com/c/d/-/issues/1", "https://gitlab.com/api/v4/projects/c%2Fd/issues/1", None),
        ("https://codeberg.org/c/d/issues/1", "https://codeberg.org/api/v1/repos/c/d/issues/1", None),
        (
            "https://jira.test/boards/3?selectedIssue=A-1",
            "https://jira.test/rest/api/2/issue/A-1",
            "Bearer JIRA_API_TOKEN",
        ),
        ("https://linear.app/w/issue/A-1/title", "https://api.linear.app/graphql", "LINEAR_API_KEY"),
    ],
)
async def test_a_token_goes_only_to_its_own_site(ticket, address, token):
    asked = []
    with pytest.raises(ForgeError, match="does not exist.*" + ("Set " if token else "must be public")):
        await registry.open_tracker(ticket, access(asked), OWN).ticket()
    assert asked == [(address, token)]


@pytest.mark.parametrize(
    "ticket",
    [
        "https://github.com@other.test/a/b/issues/1",
        "https://git.example.test/a/b/-/issues/1",
        "https://jira.test.other.test/browse/A-1",
        "http://jira.test/browse/A-1",
        "https://github.com/a/b/pull/1",
        "https://[",
        "12",
    ],
)
def test_any_other_address_is_refused(ticket):
    with pytest.raises(InputError):
        registry.open_tracker(ticket, access([]), OWN)


def test_a_plugin_adds_a_tracker(monkeypatch, tmp_path):
    (tmp_path / "cards.py").write_text(
        "def open_card(url, access): return url.startswith('card:') and url or None"
    )
    (info := tmp_path / "cards-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: cards\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[bernstein.trackers]\ncards = cards:open_card\n")
    monkeypatch.syspath_prepend(tmp_path)

    assert registry.open_tracker("card:7", access([]), None) == "card:7"
