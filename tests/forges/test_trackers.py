"""Jira's gateway, and Linear's states."""

import httpx
import pytest

from bernstein.errors import InputError
from bernstein.extras.forges.clients.http import Web
from bernstein.extras.forges.clients.registry import open_tracker
from bernstein.forges.contract import Access
from tests.forges.fake_trackers import FakeLinear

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
