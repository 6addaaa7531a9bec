"""The clients of trackers, against fakes."""

import re

import httpx
import pytest

from bernstein.errors import InputError
from bernstein.extras.forges.clients import http
from bernstein.extras.forges.clients.http import Web
from bernstein.extras.forges.clients.registry import open_tracker
from bernstein.extras.forges.clients.sites import Site
from bernstein.extras.forges.delivery.markup import Marker, inert, marker_of
from bernstein.forges.contract import Access, ForgeError
from bernstein_supervisors import Backoff
from tests.forges.fake_trackers import (
    TRACKERS,
    FakeClickUp,
    FakeGitHubProject,
    FakeJira,
    FakeLinear,
    FakePlane,
    FakeServiceNow,
)
from tests.forges.loopback import Reply

pytestmark = pytest.mark.trio
SITE, GATEWAY = "https://team.atlassian.net", "https://api.atlassian.com/ex/jira/cloud-7"


def jira(url, given, works_at):
    """No socket is opened: the transport answers in this process."""

    def answer(request):
        address = str(request.url.copy_with(query=None))
        if address == f"{SITE}/_edge/tenant_info":
            return httpx.Response(200, json={"cloudId": "cloud-7"})
        assert address.startswith((SITE, GATEWAY))
        if not address.startswith(works_at):
            return httpx.Response(401 if address.endswith("/myself") else 404)
        fields = {"summary": "Greet", "status": {"statusCategory": {"key": "new"}}}
        return httpx.Response(200, json={"baseUrl": SITE, "fields": fields})

    web = Web(httpx.AsyncClient(transport=httpx.MockTransport(answer)))
    return open_tracker(url, Access(web, {"JIRA_API_TOKEN": "made-up", "JIRA_URL": given}, {}), None)


@pytest.mark.parametrize(("given", "works_at"), [(SITE, SITE), (SITE, GATEWAY), (GATEWAY, GATEWAY)])
async def test_an_ordinary_link_works_with_any_jira_token(given, works_at):
    ticket = await jira(f"{SITE}/browse/ENG-7", given, works_at).ticket()
    assert (ticket.title, ticket.url) == ("Greet", f"{SITE}/browse/ENG-7")


async def test_another_sites_ticket_is_not_read_from_our_gateway():
    with pytest.raises(InputError, match="is not named"):
        await jira("https://other.atlassian.net/browse/ENG-7", GATEWAY, GATEWAY).ticket()


@pytest.mark.parametrize(("state", "is_open"), [("triage", True), ("canceled", False), ("duplicate", False)])
async def test_a_duplicate_on_linear_is_closed(state, is_open):
    with FakeLinear() as fake:
        fake.state = state
        async with httpx.AsyncClient() as client:
            access = Access(Web(client), fake.environment, fake.settings["trackers"])
            assert (await open_tracker(fake.ticket, access, None).ticket()).is_open == is_open


async def use_every_request(fake, listing=None):
    """Reads a list of several pages, then posts and rewrites a report behind a page of other comments."""
    fake.file(7, "Greet people", "Say hello.", blocked_by=(8, 9, 10))
    fake.file(8, "Done", done=True)
    fake.file(9, "Unwanted", wanted=False)
    fake.file(10, "First")
    fake.file(11, "Last", blocked_by=(7,))
    for number in range(3):
        fake.say("stranger", f"Comment {number}", on=7)
    own = Site("github", fake.url, "team/app") if isinstance(fake, FakeGitHubProject) else None
    async with httpx.AsyncClient(verify=False) as client:
        access = Access(Web(client), fake.environment, fake.settings.get("trackers", {}))
        trackers = await open_tracker(listing or fake.listing, access, own).trackers()
        tickets = [await it.ticket() for it in trackers]
        assert [(it.url, it.title, it.blocked_by) for it in tickets] == [
            (fake.address(7), "Greet people", (fake.address(9), fake.address(10))),
            (fake.address(10), "First", ()),
            (fake.address(11), "Last", (fake.address(7),)),
        ]
        assert not (await open_tracker(fake.address(8), access, own).ticket()).is_open

        tracker, marker = open_tracker(tickets[0].url, access, own), Marker("report", {"run": "1"})
        hostile = inert("@admin @[1:Admin] https://app.asana.com/0/1/list [code]<b>{noformat}")
        posted = await tracker.post(f"{hostile}\n\n{marker}")
        assert not re.search(r"@[\w\[]|://", fake.said_on(7)[-1])
        assert {FakeServiceNow: "[code]", FakePlane: "<b>"}.get(type(fake), "@admin") not in fake.said_on(7)[
            -1
        ]
        await tracker.edit(posted, f"Again\n\n{marker.but(run='2')}")
        comments = await tracker.comments()
        assert [it.body for it in comments[:3]] == ["Comment 0", "Comment 1", "Comment 2"]
        assert len(comments) == 4 + isinstance(fake, FakeServiceNow)
        assert marker_of(comments[-1].body)["run"] == "2"
        assert comments[0].author.id != comments[-1].author.id == (await tracker.me()).id
        assert tickets[0].body == "Say hello."


@pytest.mark.parametrize("kind", TRACKERS)
async def test_each_tracker_lists_links_and_reports_through_a_rate_limit_and_an_outage(kind, monkeypatch):
    monkeypatch.setattr(http, "Backoff", lambda *_: Backoff(0.001, 0.001))
    with kind() as fake:
        fake.trouble = [fake.limit, Reply({}, 503)]
        await use_every_request(fake)


@pytest.mark.parametrize(
    ("kind", "listing"),
    [
        (FakeJira, None),
        (FakeLinear, "https://linear.app/team/team/ENG/active"),
        (FakeClickUp, "https://app.clickup.com/5/v/l/li/40"),
    ],
)
async def test_other_lists(kind, listing):
    with kind() as fake:
        fake.is_cloud = False
        await use_every_request(fake, listing)


async def test_what_would_take_every_ticket_post_twice_or_leak_a_key_is_refused():
    async with httpx.AsyncClient(verify=False) as client:

        def opened(fake, url, **environment):
            return open_tracker(
                url, Access(Web(client), fake.environment | environment, fake.settings["trackers"]), None
            )

        with FakeServiceNow() as fake, FakePlane() as plane, FakeClickUp() as clickup:
            for tracker, url, said in [
                (fake, f"{fake.url}/incident_list.do?sysparm_query=", "no filter"),
                (fake, fake.ticket.replace(fake.url, plane.url), "is not named"),
                (plane, plane.listing.replace("label", "lable"), "Use label or state"),
                (plane, plane.listing.replace(plane.url, fake.url), "forge.trackers.plane"),
            ]:
                with pytest.raises(InputError, match=said):
                    opened(tracker, url)
            plane.trouble = [Reply({}, 302, {"Location": fake.url})]
            with pytest.raises(ForgeError, match="may have moved"):
                await opened(plane, plane.ticket).me()
            assert not fake.requests
            with pytest.raises(InputError, match="no field `prority`"):
                await opened(
                    fake, f"{fake.url}/rm_story_list.do?sysparm_query=theme=agent^prority=1"
                ).trackers()
            with pytest.raises(ForgeError, match=r"401.*: No\. Set PLANE_API_KEY"):
                await opened(plane, plane.ticket, PLANE_API_KEY="wrong").me()
            assert (await opened(clickup, "https://app.clickup.com/t/5/ENG-7").ticket()).url == clickup.ticket

            fake.lose_answer_to = "PATCH"
            with pytest.raises(ForgeError, match="may have taken effect"):
                await opened(fake, fake.ticket).post("Once")
            fake.hides_notes = True
            with pytest.raises(ForgeError, match="hides rows of sys_journal_field"):
                await opened(fake, fake.ticket).post("Once")
            assert fake.said_on(7) == ["Once"]
